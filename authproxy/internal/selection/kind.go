// Package selection decides which resources apply to a pod: it knows the seven workload kinds, how
// they own each other, and what a workload selector matches.
package selection

import (
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Workload is an object of one of the seven kinds.
type Workload interface {
	metav1.Object
	runtime.Object
}

// WorkloadList is a list of one of the seven kinds.
type WorkloadList interface {
	metav1.ListInterface
	runtime.Object
}

// Kind is a kind that a resource can select.
type Kind string

// The kinds that a resource can select.
const (
	CronJob     Kind = "CronJob"
	DaemonSet   Kind = "DaemonSet"
	Deployment  Kind = "Deployment"
	Job         Kind = "Job"
	Pod         Kind = "Pod"
	ReplicaSet  Kind = "ReplicaSet"
	StatefulSet Kind = "StatefulSet"
)

// Kinds lists every Kind.
var Kinds = []Kind{CronJob, DaemonSet, Deployment, Job, Pod, ReplicaSet, StatefulSet}

var kindTypes = map[Kind]struct {
	version schema.GroupVersion
	object  Workload
	list    WorkloadList
}{
	CronJob:     {batchv1.SchemeGroupVersion, &batchv1.CronJob{}, &batchv1.CronJobList{}},
	DaemonSet:   {appsv1.SchemeGroupVersion, &appsv1.DaemonSet{}, &appsv1.DaemonSetList{}},
	Deployment:  {appsv1.SchemeGroupVersion, &appsv1.Deployment{}, &appsv1.DeploymentList{}},
	Job:         {batchv1.SchemeGroupVersion, &batchv1.Job{}, &batchv1.JobList{}},
	Pod:         {corev1.SchemeGroupVersion, &corev1.Pod{}, &corev1.PodList{}},
	ReplicaSet:  {appsv1.SchemeGroupVersion, &appsv1.ReplicaSet{}, &appsv1.ReplicaSetList{}},
	StatefulSet: {appsv1.SchemeGroupVersion, &appsv1.StatefulSet{}, &appsv1.StatefulSetList{}},
}

// ownerKind returns the kind of an owner. A custom kind that shares a built-in name is not one of ours.
func ownerKind(ref metav1.OwnerReference) (Kind, bool) {
	types, known := kindTypes[Kind(ref.Kind)]
	return Kind(ref.Kind), known && schema.FromAPIVersionAndKind(ref.APIVersion, ref.Kind).Group == types.version.Group
}

// KindOf returns a workload's kind from its Go type, since typed objects often have no TypeMeta.
func KindOf(w Workload) Kind {
	switch w.(type) {
	case *batchv1.CronJob:
		return CronJob
	case *appsv1.DaemonSet:
		return DaemonSet
	case *appsv1.Deployment:
		return Deployment
	case *batchv1.Job:
		return Job
	case *corev1.Pod, *PodSummary:
		return Pod
	case *appsv1.ReplicaSet:
		return ReplicaSet
	case *appsv1.StatefulSet:
		return StatefulSet
	}
	return ""
}

// APIVersion returns the kind's group and version, such as "apps/v1".
func (k Kind) APIVersion() string { return kindTypes[k].version.String() }

// New returns an empty object of the kind.
func (k Kind) New() Workload { return kindTypes[k].object.DeepCopyObject().(Workload) }

// NewList returns an empty list of the kind.
func (k Kind) NewList() WorkloadList { return kindTypes[k].list.DeepCopyObject().(WorkloadList) }

// Template returns a workload's pod template, not a copy, or nil for a pod.
func Template(w Workload) *corev1.PodTemplateSpec {
	switch w := w.(type) {
	case *batchv1.CronJob:
		return &w.Spec.JobTemplate.Spec.Template
	case *appsv1.DaemonSet:
		return &w.Spec.Template
	case *appsv1.Deployment:
		return &w.Spec.Template
	case *batchv1.Job:
		return &w.Spec.Template
	case *appsv1.ReplicaSet:
		return &w.Spec.Template
	case *appsv1.StatefulSet:
		return &w.Spec.Template
	}
	return nil
}

// PodSelector returns the selector of a workload whose template can be marked, or nil.
func PodSelector(w Workload) *metav1.LabelSelector {
	switch w := w.(type) {
	case *appsv1.DaemonSet:
		return w.Spec.Selector
	case *appsv1.Deployment:
		return w.Spec.Selector
	case *appsv1.ReplicaSet:
		return w.Spec.Selector
	case *appsv1.StatefulSet:
		return w.Spec.Selector
	}
	return nil
}
