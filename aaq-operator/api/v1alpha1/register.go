// Package v1alpha1 holds the resources of the API group aaq.kubevirt.io.
//
// +kubebuilder:object:generate=true
// +groupName=aaq.kubevirt.io
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quintet-operators/quintet/shared/scheme"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "aaq.kubevirt.io", Version: "v1alpha1"}

// The kinds that other objects refer to.
const (
	KindAAQ          = "AAQ"
	KindQuota        = "ApplicationAwareResourceQuota"
	KindClusterQuota = "ApplicationAwareClusterResourceQuota"
	KindAppliedQuota = "ApplicationAwareAppliedClusterResourceQuota"
	KindJobQueue     = "AAQJobQueueConfig"
)

// ControllerRef returns a reference to an owner of one of these kinds. It does not block the owner's deletion:
// API servers that check the right to do so refuse it for half a minute after a kind is defined.
func ControllerRef(owner metav1.Object, kind string) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: GroupVersion.String(), Kind: kind, Name: owner.GetName(), UID: owner.GetUID(), Controller: new(true)}
}

// AddToScheme registers the kinds of this package.
func AddToScheme(s *runtime.Scheme) error {
	return scheme.Kinds(GroupVersion,
		&AAQ{}, &AAQList{},
		&ApplicationAwareResourceQuota{}, &ApplicationAwareResourceQuotaList{},
		&ApplicationAwareClusterResourceQuota{}, &ApplicationAwareClusterResourceQuotaList{},
		&ApplicationAwareAppliedClusterResourceQuota{}, &ApplicationAwareAppliedClusterResourceQuotaList{},
		&AAQJobQueueConfig{}, &AAQJobQueueConfigList{},
	)(s)
}
