package aaq_operator

import (
	"reflect"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	sdkapi "kubevirt.io/controller-lifecycle-operator-sdk/api"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
)

func controlledBy(uid types.UID) *corev1.ConfigMap {
	return &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{OwnerReferences: []metav1.OwnerReference{{Kind: "AAQ", UID: uid, Controller: new(true)}}}}
}

func TestAnObjectGetsTheOwnerOfTheConfigMap(t *testing.T) {
	config, object := controlledBy("active"), &corev1.Secret{}
	for range 2 {
		require.NoError(t, SetConfigAsOwner(config, object))
		assert.Equal(t, config.OwnerReferences, object.OwnerReferences)
	}
	require.EqualError(t, SetConfigAsOwner(&corev1.ConfigMap{}, object), "configmap has no owner")
	require.ErrorContains(t, SetConfigAsOwner(config, controlledBy("other")), "already owned by")
}

func TestWritesThroughStatusChangeTheAAQ(t *testing.T) {
	var r ReconcileAAQ
	aaq := r.Create()
	r.Status(aaq).Phase = sdkapi.PhaseDeployed
	assert.Equal(t, sdkapi.PhaseDeployed, aaq.(*v1alpha1.AAQ).Status.Phase)
}

func TestThePromisedAnnotationAndDependantKinds(t *testing.T) {
	assert.Equal(t, "operator.aaq.kubevirt.io/lastAppliedConfiguration", LastAppliedConfigAnnotation)
	var kinds []string
	for _, list := range new(ReconcileAAQ).GetDependantResourcesListObjects() {
		assert.Zero(t, meta.LenList(list))
		kinds = append(kinds, reflect.TypeOf(list).Elem().Name())
	}
	assert.ElementsMatch(t, []string{
		"CustomResourceDefinitionList", "ClusterRoleBindingList", "ClusterRoleList",
		"DeploymentList", "ServiceList", "RoleBindingList", "RoleList", "ServiceAccountList",
	}, kinds)
}

func TestAReconcilerThatWasNotMadeSaysSo(t *testing.T) {
	var r ReconcileAAQ
	r.SetController(nil)
	_, reconcileErr := r.Reconcile(t.Context(), reconcile.Request{})
	_, resourcesErr := r.GetAllResources(r.Create())
	_, creatingErr := r.IsCreating(nil)
	assert.Equal(t, []error{errNotMade, errNotMade, errNotMade}, []error{reconcileErr, resourcesErr, creatingErr})
}

func TestTheEnvironmentHasDefaultsAndRefusesNonsense(t *testing.T) {
	only := func(name, value string) func(string) string {
		return func(asked string) string { return map[string]string{name: value}[asked] }
	}
	settings, err := settingsFrom(only("DEPLOY_CLUSTER_RESOURCES", "FALSE"))
	require.NoError(t, err)
	assert.False(t, settings.ClusterResources)
	assert.Equal(t, "ghcr.io/quintet-operators/aaq-operator:"+settings.Version, settings.ServerImage)

	for name, value := range map[string]string{
		"VERBOSITY": "loud", "PULL_POLICY": "Sometimes", "OPERATOR_VERSION": "1.0.0+build", "LOG_FORMAT": "xml", "SERVICE_MONITOR_LABELS": "release",
	} {
		_, err := settingsFrom(only(name, value))
		assert.ErrorContains(t, err, name)
	}
}
