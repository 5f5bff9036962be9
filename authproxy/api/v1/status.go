package v1

import metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

// Condition types.
const (
	// ConditionUpToDate is true when every live pod of every selected workload has the current proxy.
	ConditionUpToDate = "UpToDate"
	// ConditionWorkloadUpToDate says the same of one workload.
	ConditionWorkloadUpToDate = "WorkloadUpToDate"
)

// Reasons of ConditionUpToDate.
const (
	// ReasonNoWorkloadsFound means that the resource selects nothing.
	ReasonNoWorkloadsFound = "NoWorkloadsFound"
	// ReasonFinishedReconcile means that every selected workload is up to date.
	ReasonFinishedReconcile = "FinishedReconcile"
	// ReasonWorkloadNeedsUpdate means that some are not; their entries say why.
	ReasonWorkloadNeedsUpdate = "WorkloadNeedsUpdate"
	// ReasonInvalidSpec means that the stored spec breaks a rule, so nothing is rolled for it.
	ReasonInvalidSpec = "InvalidSpec"
	// ReasonNamespaceExcluded means that pods in the resource's namespace are never injected.
	ReasonNamespaceExcluded = "NamespaceExcluded"
	// ReasonStartedReconcile is known to clients and never written.
	ReasonStartedReconcile = "StartedReconcile"
)

// Reasons of ConditionWorkloadUpToDate.
const (
	// ReasonUpToDate means that every live pod has the current proxy.
	ReasonUpToDate = "UpToDate"
	// ReasonRollingOut means that the pod template was marked and Kubernetes has pods left to replace.
	ReasonRollingOut = "RollingOut"
	// ReasonRolloutQueued means that the workload waits its turn for a new default image.
	ReasonRolloutQueued = "RolloutQueued"
	// ReasonProxyMissing means that pods lack the proxy and no rollout will replace them.
	ReasonProxyMissing = "ProxyMissing"
	// ReasonProxyStale means that pods run earlier settings and no rollout will replace them.
	ReasonProxyStale = "ProxyStale"
)

// Reasons of both conditions. The conflicts are also the codes with which a pod is denied.
const (
	// ReasonPortConflict means that one port is claimed twice in a pod.
	ReasonPortConflict = "PortConflict"
	// ReasonEnvVarConflict means that one environment variable is given two values.
	ReasonEnvVarConflict = "EnvVarConflict"
	// ReasonSocketConflict means that a socket's path or directory is not available in a pod.
	ReasonSocketConflict = "SocketConflict"
	// ReasonResourceConflict means that a proxy's requests do not fit in a pod's own resources.
	ReasonResourceConflict = "ResourceConflict"
	// ReasonRolloutFailed means that the API server refused the change to a pod template, or cannot reach
	// the webhooks that the new pods would need.
	ReasonRolloutFailed = "RolloutFailed"
	// ReasonRolloutPaused means that a new default image is held back, because the workloads that got it
	// first have not come up.
	ReasonRolloutPaused = "RolloutPaused"
)

// AuthProxyWorkloadStatus reports how far the selected workloads are from the spec.
type AuthProxyWorkloadStatus struct {
	// The condition UpToDate is true when every live pod of every selected workload has the current proxy.
	// +listType=map
	// +listMapKey=type
	// +optional
	Conditions []metav1.Condition `json:"conditions,omitempty"`

	// The pods of the selected workloads that have neither finished nor been deleted.
	// +optional
	Pods *PodCounts `json:"pods,omitempty"`

	// The operator's default image when this status was written. It is absent if the resource names an
	// image or a container.
	// +optional
	DefaultProxyImage string `json:"defaultProxyImage,omitempty"`

	// The selected workloads, by name. Of more than 1000, those that are not up to date are listed first
	// and the rest are cut off.
	// +optional
	WorkloadStatus []WorkloadStatus `json:"WorkloadStatus,omitempty"`
}

// PodCounts counts live pods by the state of one resource's proxy.
type PodCounts struct {
	// How many pods the resource applies to.
	// +optional
	Matching int32 `json:"matching"`

	// How many of them have the proxy as it is specified now.
	// +optional
	Current int32 `json:"current"`

	// How many of them have no proxy, or one with earlier settings.
	// +optional
	Lacking int32 `json:"lacking"`

	// Up to five of the pods that lack the current proxy. Those with no proxy at all come first.
	// +listType=atomic
	// +optional
	LackingNames []string `json:"lackingNames,omitempty"`
}

// The state of one selected workload.
type WorkloadStatus struct {
	// The workload's kind.
	// +kubebuilder:validation:Enum=Pod;Deployment;StatefulSet;ReplicaSet;DaemonSet;Job;CronJob
	// +optional
	Kind string `json:"kind,omitempty"`

	// The workload's API version, such as apps/v1.
	// +optional
	Version string `json:"version,omitempty"`

	// The workload's namespace.
	// +optional
	Namespace string `json:"namespace,omitempty"`

	// The workload's name.
	// +optional
	Name string `json:"name,omitempty"`

	// The condition WorkloadUpToDate is true when every live pod of the workload has the current proxy.
	// Otherwise its message says what is in the way.
	// +required
	Conditions []metav1.Condition `json:"conditions"`
}
