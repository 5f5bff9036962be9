package v1alpha1

import (
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	sdkapi "kubevirt.io/controller-lifecycle-operator-sdk/api"
)

// AAQ installs and configures Application Aware Quota: the webhook server that gates new pods, and the
// controller that releases them as quota allows. A cluster has one.
//
// +kubebuilder:object:root=true
// +kubebuilder:resource:path=aaqs,scope=Cluster,shortName=aaq;aaqs
// +kubebuilder:subresource:status
// +kubebuilder:printcolumn:name="Age",type=date,JSONPath=`.metadata.creationTimestamp`
// +kubebuilder:printcolumn:name="Phase",type=string,JSONPath=`.status.phase`
// +kubebuilder:printcolumn:name="Version",type=string,JSONPath=`.status.observedVersion`
// +kubebuilder:printcolumn:name="Problem",type=string,JSONPath=`.status.conditions[?(@.type=="Degraded")].message`
type AAQ struct {
	metav1.TypeMeta   `json:",inline"`
	metav1.ObjectMeta `json:"metadata,omitempty"`

	// spec says which namespaces are gated and how the server and the controller run.
	Spec AAQSpec `json:"spec"`
	// status reports the phase, the versions and the health of the installation.
	// +optional
	Status AAQStatus `json:"status,omitzero"`
}

// AAQSpec is the configuration of an installation.
type AAQSpec struct {
	// imagePullPolicy applies to the server and the controller. It overrides the operator's PULL_POLICY.
	// +kubebuilder:validation:Enum=Always;IfNotPresent;Never
	ImagePullPolicy corev1.PullPolicy `json:"imagePullPolicy,omitempty"`
	// infra places the pods of the server and the controller. With no affinity, replicas prefer different nodes.
	// +optional
	Infra sdkapi.NodePlacement `json:"infra,omitzero"`
	// workload is accepted so that existing manifests apply. It has no effect.
	// +optional
	Workload sdkapi.NodePlacement `json:"workload,omitzero"`
	// priorityClass names the priority class of the server and the controller, by default
	// kubevirt-cluster-critical. A class that does not exist is left off the pods.
	PriorityClass string `json:"priorityClass,omitempty"`
	// namespaceSelector picks the namespaces whose pods wait for quota. If absent, it picks those that have the
	// label application-aware-quota/enable-gating; {} picks all. The install namespace and kube-system are never gated.
	NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector,omitempty"`
	// certConfig sets the lifetimes of the certificates that the operator issues.
	CertConfig *AAQCertConfig `json:"certConfig,omitempty"`
	// tlsSecurityProfile limits the TLS versions and ciphers of every listener. New connections follow a change at once.
	TLSSecurityProfile *TLSSecurityProfile `json:"tlsSecurityProfile,omitempty"`
	// configuration says how usage is counted and which kinds of quota exist.
	// +optional
	Configuration AAQConfiguration `json:"configuration,omitzero"`
}

// AAQConfiguration says how usage is counted and which kinds of quota exist.
type AAQConfiguration struct {
	// vmiCalculatorConfiguration says what the pod of a KubeVirt virtual machine is charged.
	// +optional
	VmiCalculatorConfiguration VmiCalculatorConfiguration `json:"vmiCalculatorConfiguration,omitzero"`
	// sidecarEvaluators are containers that run beside the controller and put their own price on pods.
	SidecarEvaluators []corev1.Container `json:"sidecarEvaluators,omitempty"`
	// allowApplicationAwareClusterResourceQuota turns on quotas that span namespaces. Turning it off again keeps
	// the stored cluster quotas, and stops enforcing them.
	AllowApplicationAwareClusterResourceQuota bool `json:"allowApplicationAwareClusterResourceQuota,omitempty"`
	// countingRules change what pods cost, with no sidecar. They apply in order, each to the result of the last.
	// +listType=map
	// +listMapKey=name
	// +kubebuilder:validation:MaxItems=32
	CountingRules []CountingRule `json:"countingRules,omitempty"`
	// reservations keep small pods from starving a large one.
	// +optional
	Reservations Reservations `json:"reservations,omitzero"`
}

// CountingRule sets what some pods cost, by CEL expressions over the variables pod and usage.
type CountingRule struct {
	// name stands for the rule in messages.
	// +kubebuilder:validation:MinLength=1
	// +kubebuilder:validation:MaxLength=63
	Name string `json:"name"`
	// match is an expression that is true for the pods that the rule applies to. If absent, it applies to all.
	Match string `json:"match,omitempty"`
	// usage maps quota keys to expressions, each of which gives a number, or a quantity such as '2Gi'. The pod's
	// usage under other keys stays as it is.
	// +kubebuilder:validation:MinProperties=1
	// +kubebuilder:validation:MaxProperties=16
	Usage map[corev1.ResourceName]string `json:"usage"`
}

// Reservations says when freed room is saved for the first pod that waits for a quota.
type Reservations struct {
	// after is how old a waiting pod must be to reserve, by default 1m. It is also the pause that a quota takes
	// after a reservation has run out.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('1s')",message="must be a duration of at least 1s"
	After *metav1.Duration `json:"after,omitempty"`
	// duration is how long a pod's first reservation lasts at most, by default 10m. Each that runs out doubles the
	// pod's next, up to eight times this. 0s turns reservations off.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration such as 10m"
	Duration *metav1.Duration `json:"duration,omitempty"`
}

// VmiCalculatorConfiguration says what the pod of a virtual machine is charged.
type VmiCalculatorConfiguration struct {
	// configName is the way of counting. VmiPodUsage charges what the pod asks for. VirtualResources charges the
	// guest's size on the standard keys, DedicatedVirtualResources on the keys that end in /vmi.
	// GuestEffectiveResources charges the compute container less KubeVirt's memory overhead.
	// IgnoreVmiCalculator treats the pod like any other, also during a migration.
	// +kubebuilder:default=DedicatedVirtualResources
	ConfigName VmiCalcConfigName `json:"configName,omitempty"`
}

// VmiCalcConfigName is a way of counting virtual machines.
// +kubebuilder:validation:Enum=VmiPodUsage;VirtualResources;DedicatedVirtualResources;GuestEffectiveResources;IgnoreVmiCalculator
type VmiCalcConfigName string

// The ways of counting virtual machines.
const (
	VmiPodUsage               VmiCalcConfigName = "VmiPodUsage"
	VirtualResources          VmiCalcConfigName = "VirtualResources"
	DedicatedVirtualResources VmiCalcConfigName = "DedicatedVirtualResources"
	GuestEffectiveResources   VmiCalcConfigName = "GuestEffectiveResources"
	IgnoreVmiCalculator       VmiCalcConfigName = "IgnoreVmiCalculator"
)

// AAQCertConfig holds the lifetimes of the two certificates.
type AAQCertConfig struct {
	// ca is the authority that the API server trusts. By default it lasts 48h and is renewed after 24h.
	CA *CertConfig `json:"ca,omitempty"`
	// server is the certificate that the listeners present. By default it lasts 24h and is renewed after 12h.
	Server *CertConfig `json:"server,omitempty"`
}

// CertConfig is the lifetime of one certificate.
type CertConfig struct {
	// duration is how long the certificate is valid, such as 12h.
	// +kubebuilder:validation:XValidation:rule="duration(self) > duration('0s')",message="must be a positive duration such as 12h"
	Duration *metav1.Duration `json:"duration,omitempty"`
	// renewBefore is how long before its end the certificate is replaced. It must be shorter than the duration.
	// Whatever it says, a certificate is replaced once 80% of its life has passed.
	// +kubebuilder:validation:XValidation:rule="duration(self) >= duration('0s')",message="must be a duration such as 4h"
	RenewBefore *metav1.Duration `json:"renewBefore,omitempty"`
}

// TLSSecurityProfile is a named or a custom set of TLS versions and ciphers.
type TLSSecurityProfile struct {
	// type names the profile. Old accepts TLS 1.0 and later; Intermediate, the default, 1.2 and later with
	// forward-secret AEAD ciphers; Modern, 1.3 only. Custom takes its settings from the field custom.
	// +kubebuilder:validation:Enum=Old;Intermediate;Modern;Custom
	Type string `json:"type,omitempty"`
	// old may accompany the type Old. It has no settings.
	// +nullable
	Old *NamedTLSProfile `json:"old,omitempty"`
	// intermediate may accompany the type Intermediate. It has no settings.
	// +nullable
	Intermediate *NamedTLSProfile `json:"intermediate,omitempty"`
	// modern may accompany the type Modern. It has no settings.
	// +nullable
	Modern *NamedTLSProfile `json:"modern,omitempty"`
	// custom spells the settings out. If present, it wins over the type.
	// +nullable
	Custom *CustomTLSProfile `json:"custom,omitempty"`
}

// NamedTLSProfile marks a profile whose name says everything.
type NamedTLSProfile struct{}

// CustomTLSProfile spells TLS settings out.
type CustomTLSProfile struct {
	// ciphers are the suites allowed below TLS 1.3, by their OpenSSL or IANA names. Unknown names are skipped.
	// +listType=atomic
	Ciphers []string `json:"ciphers"`
	// minTLSVersion is the oldest protocol version accepted.
	// +kubebuilder:validation:Enum=VersionTLS10;VersionTLS11;VersionTLS12;VersionTLS13
	MinTLSVersion string `json:"minTLSVersion"`
}

// AAQStatus is the state of an installation.
type AAQStatus struct {
	sdkapi.Status `json:",inline"`
}

// AAQList is a list of AAQs.
//
// +kubebuilder:object:root=true
type AAQList struct {
	metav1.TypeMeta `json:",inline"`
	metav1.ListMeta `json:"metadata,omitempty"`

	Items []AAQ `json:"items"`
}

// Active returns the AAQ that the installation follows, or nil: the oldest that is not in the phase Error.
func (l *AAQList) Active() *AAQ {
	var active *AAQ
	for i := range l.Items {
		aaq := &l.Items[i]
		if aaq.Status.Phase != sdkapi.PhaseError && (active == nil || aaq.CreationTimestamp.Before(&active.CreationTimestamp)) {
			active = aaq
		}
	}
	return active
}
