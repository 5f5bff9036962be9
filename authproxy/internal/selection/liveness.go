package selection

import (
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// IsLive reports whether a pod has neither finished nor been deleted.
func IsLive(pod *corev1.Pod) bool {
	phase := pod.Status.Phase
	return pod.DeletionTimestamp == nil && phase != corev1.PodSucceeded && phase != corev1.PodFailed
}

// IsFailing reports whether a live pod has a container or init container that crashes.
func IsFailing(pod *corev1.Pod) bool {
	return IsLive(pod) &&
		(slices.ContainsFunc(pod.Status.InitContainerStatuses, IsCrashing) || slices.ContainsFunc(pod.Status.ContainerStatuses, IsCrashing))
}

const crashLoop = "CrashLoopBackOff"

// IsCrashing reports whether a container has just failed or waits to be started again after failing.
func IsCrashing(status corev1.ContainerStatus) bool {
	state := status.State
	return state.Waiting != nil && state.Waiting.Reason == crashLoop || state.Terminated != nil && state.Terminated.Reason == "Error"
}

// IsSpent reports whether a workload has run its course and makes no more pods.
func IsSpent(w Workload) bool {
	switch w := w.(type) {
	case *PodSummary:
		return !w.Live
	case *batchv1.Job:
		return slices.ContainsFunc(w.Status.Conditions, func(c batchv1.JobCondition) bool {
			return c.Status == corev1.ConditionTrue && (c.Type == batchv1.JobComplete || c.Type == batchv1.JobFailed)
		})
	case *appsv1.ReplicaSet:
		return ptr.Deref(w.Spec.Replicas, 1) == 0 && IsOfDeployment(w)
	}
	return false
}

// IsOfDeployment reports whether a Deployment controls w.
func IsOfDeployment(w Workload) bool {
	ref := metav1.GetControllerOfNoCopy(w)
	if ref == nil {
		return false
	}
	kind, known := ownerKind(*ref)
	return known && kind == Deployment
}
