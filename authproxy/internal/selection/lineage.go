package selection

import (
	"regexp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

// Lineage is a workload followed by all of its ancestors.
type Lineage []Workload

// FindOwner returns the object that an owner reference names, or nil if it no longer exists.
type FindOwner func(kind Kind, ref metav1.OwnerReference) (Workload, error)

// Trace follows every owner reference of the seven kinds upward from w. Each owner is visited once, so
// objects that own each other end the walk.
func Trace(w Workload, find FindOwner) (Lineage, error) {
	lineage := Lineage{w}
	visited := []types.UID{w.GetUID()}
	for i := 0; i < len(lineage); i++ {
		for _, ref := range lineage[i].GetOwnerReferences() {
			kind, known := ownerKind(ref)
			if !known || slices.Contains(visited, ref.UID) {
				continue
			}
			visited = append(visited, ref.UID)
			owner, err := find(kind, ref)
			if err != nil {
				return nil, err
			}
			if owner != nil {
				lineage = append(lineage, owner)
			}
		}
	}
	return lineage, nil
}

// NextPod predicts the next pod of the lineage's first workload, and that pod's own lineage. A pod
// predicts itself. The result shares memory with the workload.
func (l Lineage) NextPod() (*corev1.Pod, Lineage) {
	switch pod := l[0].(type) {
	case *corev1.Pod:
		return pod, l
	case *PodSummary:
		return pod.Pod(), l
	}
	template := Template(l[0])
	pod := &corev1.Pod{ObjectMeta: template.ObjectMeta, Spec: template.Spec}
	made := Lineage{pod}
	switch w := l[0].(type) {
	case *appsv1.Deployment:
		made = append(made, &appsv1.ReplicaSet{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}})
	case *batchv1.CronJob:
		made = append(made, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Labels: jobLabels(w.Spec.JobTemplate.Labels, template)}})
	}
	return pod, append(made, l...)
}

// jobLabels returns the labels with which a Job is stored: those of its pod template unless it has its own.
func jobLabels(own map[string]string, template *corev1.PodTemplateSpec) map[string]string {
	if len(own) == 0 {
		return template.Labels
	}
	return own
}

// scheduledJob matches the name that a CronJob gives a Job, which ends in the minutes since 1970.
var scheduledJob = regexp.MustCompile(`^(.+)-\d{8}$`)

// unknownLabels is the UID of a presumed workload, whose lack of a label must not satisfy a selector.
const unknownLabels types.UID = "unknown-labels"

// Presume stands in for a pod's owner that cannot be read, and for the ancestor that the owner's name
// implies. They have names, and labels only where the pod gives those away.
func Presume(pod *corev1.Pod, kind Kind, name string) Lineage {
	named := func(kind Kind, name string) Workload {
		w := kind.New()
		w.SetName(name)
		w.SetUID(unknownLabels)
		return w
	}
	owner := named(kind, name)
	deployment, hashed := strings.CutSuffix(name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	if kind == ReplicaSet && hashed {
		owner.SetUID("")
		owner.SetLabels(pod.Labels)
		return Lineage{owner, named(Deployment, deployment)}
	}
	if match := scheduledJob.FindStringSubmatch(name); kind == Job && match != nil {
		return Lineage{owner, named(CronJob, match[1])}
	}
	return Lineage{owner}
}
