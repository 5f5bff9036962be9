// Package api holds the kinds of the stand-in infrastructure provider. It is for this workspace only.
// +kubebuilder:object:generate=true
// +groupName=infrastructure.cluster.x-k8s.io
// +versionName=v1alpha1
package api

import (
	"embed"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
)

// Definitions holds the generated CRDs.
//
//go:embed definitions/*.yaml
var Definitions embed.FS

// GroupVersion identifies this API.
var GroupVersion = schema.GroupVersion{Group: "infrastructure.cluster.x-k8s.io", Version: "v1alpha1"}

// AddToScheme registers this API's kinds.
func AddToScheme(s *runtime.Scheme) error {
	s.AddKnownTypes(GroupVersion, &StandInCluster{}, &StandInClusterList{},
		&StandInMachine{}, &StandInMachineList{}, &StandInMachineTemplate{}, &StandInMachineTemplateList{})
	metav1.AddToGroupVersion(s, GroupVersion)
	return nil
}

// StandInCluster is a load balancer on a loopback address.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1";"clusterctl.cluster.x-k8s.io="
type StandInCluster struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   ClusterSpec `json:"spec,omitempty"`
	Status Status      `json:"status,omitempty"`
}

// ClusterSpec describes a load balancer.
type ClusterSpec struct {
	// ControlPlaneEndpoint is filled in by the provider. One that is given is of a load balancer that runs already.
	// +optional
	ControlPlaneEndpoint clusterv1.APIEndpoint `json:"controlPlaneEndpoint,omitzero"`
	// FailureDomains are offered to the control plane.
	FailureDomains []string `json:"failureDomains,omitempty"`
	// Hangs makes the load balancer take connections and pass nothing on.
	Hangs bool `json:"hangs,omitempty"`
}

// StandInMachine is a loopback address and a private root in which bootstrap data runs.
// +kubebuilder:object:root=true
// +kubebuilder:subresource:status
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1";"clusterctl.cluster.x-k8s.io="
// +kubebuilder:printcolumn:name="Address",type=string,JSONPath=`.status.addresses[0].address`
// +kubebuilder:printcolumn:name="State",type=string,JSONPath=`.status.state`
type StandInMachine struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec   MachineSpec `json:"spec,omitempty"`
	Status Status      `json:"status,omitempty"`
}

// MachineSpec describes a machine and its faults.
type MachineSpec struct {
	// ProviderID is filled in by the provider. One that is given is of a machine that runs already.
	ProviderID string `json:"providerID,omitempty"`

	Faults `json:",inline"`
}

// Faults can be turned on and off while a machine runs.
type Faults struct {
	// PoweredOff kills a running machine for good, and keeps a new one from booting.
	PoweredOff bool `json:"poweredOff,omitempty"`
	// StaysLearner keeps a joining server's etcd member from being promoted.
	StaysLearner bool `json:"staysLearner,omitempty"`
	// WithholdsProviderID leaves the Node without one.
	WithholdsProviderID bool `json:"withholdsProviderID,omitempty"`
	// LosesAcknowledgement has the member removed on request without a word of it on the Node.
	LosesAcknowledgement bool `json:"losesAcknowledgement,omitempty"`
	// NotReady is reported by the Node.
	NotReady bool `json:"notReady,omitempty"`
	// NoSpace raises etcd's NOSPACE alarm for the member.
	NoSpace bool `json:"noSpace,omitempty"`
	// RefusesWebSocket has the kubelet forward ports by SPDY alone.
	RefusesWebSocket bool `json:"refusesWebSocket,omitempty"`
}

// Status reports on a load balancer or a machine.
type Status struct {
	// +optional
	Initialization Initialization             `json:"initialization,omitzero"`
	Addresses      []clusterv1.MachineAddress `json:"addresses,omitempty"`
	FailureDomains []clusterv1.FailureDomain  `json:"failureDomains,omitempty"`
	// State is Running, PoweredOff, or why the boot failed.
	State string `json:"state,omitempty"`
	// Root is the machine's file system. Its logs are in the folder above.
	Root string `json:"root,omitempty"`
}

// Initialization tells Cluster API that the infrastructure exists.
type Initialization struct {
	Provisioned bool `json:"provisioned,omitempty"`
}

// StandInMachineTemplate is the pattern for StandInMachines.
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1";"clusterctl.cluster.x-k8s.io="
type StandInMachineTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec TemplateSpec `json:"spec,omitempty"`
}

// TemplateSpec holds the pattern.
type TemplateSpec struct {
	Template Template `json:"template"`
}

// Template is what a StandInMachine is made from.
type Template struct {
	Spec MachineSpec `json:"spec,omitempty"`
}

// StandInClusterList is a list of StandInClusters.
// +kubebuilder:object:root=true
type StandInClusterList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StandInCluster `json:"items"`
}

// StandInMachineList is a list of StandInMachines.
// +kubebuilder:object:root=true
type StandInMachineList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StandInMachine `json:"items"`
}

// StandInMachineTemplateList is a list of StandInMachineTemplates.
// +kubebuilder:object:root=true
type StandInMachineTemplateList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`
	Items           []StandInMachineTemplate `json:"items"`
}

// StandInClusterTemplate lets a ClusterClass use the stand-in. There is nothing to set, and only Cluster API reads it.
// +kubebuilder:object:root=true
// +kubebuilder:metadata:labels="cluster.x-k8s.io/v1beta2=v1alpha1";"clusterctl.cluster.x-k8s.io="
type StandInClusterTemplate struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	Spec ClusterTemplateSpec `json:"spec,omitempty"`
}

// ClusterTemplateSpec holds the pattern.
type ClusterTemplateSpec struct {
	Template ClusterTemplate `json:"template"`
}

// ClusterTemplate is what a StandInCluster is made from.
type ClusterTemplate struct {
	Spec ClusterSpec `json:"spec,omitempty"`
}
