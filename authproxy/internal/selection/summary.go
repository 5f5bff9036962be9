package selection

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/quintet-operators/quintet/authproxy/internal/naming"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
)

// tokenVolumePrefix starts the name of the service account's volume, whose end differs in every pod.
const tokenVolumePrefix = "kube-api-access-"

// PodSummary is what decisions read of an existing pod. Every pod of the cluster is remembered, and even an
// empty corev1.Pod is several times as large.
type PodSummary struct {
	metav1.ObjectMeta
	// Live and Failing are what IsLive and IsFailing said.
	Live, Failing bool
	// Proxies names the containers that are named like a proxy.
	Proxies []string
	// Shape is the trimmed spec in protobuf. Pods of one shape have the same conflicts.
	Shape string
}

// Summarize does not change the pod, and keeps only its labels and owner references.
func Summarize(pod *corev1.Pod) *PodSummary {
	spec := TrimSpec(&pod.Spec)
	shape, _ := spec.Marshal() // Generated code, which fails for no value.
	s := &PodSummary{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID, ResourceVersion: pod.ResourceVersion,
			CreationTimestamp: pod.CreationTimestamp, DeletionTimestamp: pod.DeletionTimestamp,
			Labels: pod.Labels, Annotations: stamp.Only(pod.Annotations), OwnerReferences: pod.OwnerReferences,
		},
		Live: IsLive(pod), Failing: IsFailing(pod), Shape: string(shape),
	}
	for _, c := range slices.Concat(spec.InitContainers, spec.Containers) {
		if strings.HasPrefix(c.Name, naming.Prefix) {
			s.Proxies = append(s.Proxies, c.Name)
		}
	}
	return s
}

// ShareWith makes a new summary use another's memory wherever the two agree, as replicas mostly do.
func (s *PodSummary) ShareWith(sibling *PodSummary) {
	if s.Namespace == sibling.Namespace {
		s.Namespace = sibling.Namespace
	}
	if s.Shape == sibling.Shape {
		s.Shape, s.Proxies = sibling.Shape, sibling.Proxies
	}
	if maps.Equal(s.Labels, sibling.Labels) {
		s.Labels = sibling.Labels
	}
	if maps.Equal(s.Annotations, sibling.Annotations) {
		s.Annotations = sibling.Annotations
	}
	if reflect.DeepEqual(s.OwnerReferences, sibling.OwnerReferences) {
		s.OwnerReferences = sibling.OwnerReferences
	}
}

// Pod returns a pod that has the same summary.
func (s *PodSummary) Pod() *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: s.ObjectMeta}
	_ = pod.Spec.Unmarshal([]byte(s.Shape)) // Summarize wrote it.
	if !s.Live {
		pod.Status.Phase = corev1.PodSucceeded
	}
	if s.Failing {
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: crashLoop}}}}
	}
	return pod
}

// GetObjectKind and DeepCopyObject let an informer hold a summary in place of its pod.
func (*PodSummary) GetObjectKind() schema.ObjectKind { return schema.EmptyObjectKind }

// DeepCopyObject returns a copy that shares no memory which can change.
func (s *PodSummary) DeepCopyObject() runtime.Object {
	c := *s
	c.ObjectMeta, c.Proxies = *s.DeepCopy(), slices.Clone(s.Proxies)
	return &c
}

// TrimSpec returns what identifies a proxy and its settings, and what a conflict or a warning can come from.
func TrimSpec(spec *corev1.PodSpec) corev1.PodSpec {
	trimmed := corev1.PodSpec{
		InitContainers:                trimContainers(spec.InitContainers, spec.Resources != nil),
		Containers:                    trimContainers(spec.Containers, spec.Resources != nil),
		Resources:                     spec.Resources,
		TerminationGracePeriodSeconds: spec.TerminationGracePeriodSeconds,
	}
	for _, volume := range spec.Volumes {
		if volume.EmptyDir != nil || strings.HasPrefix(volume.Name, naming.Prefix) {
			trimmed.Volumes = append(trimmed.Volumes, volume)
		}
	}
	return trimmed
}

// trimContainers keeps what the containers request only if the pod has a budget to compare that with.
func trimContainers(containers []corev1.Container, budgeted bool) []corev1.Container {
	trimmed := slices.Clone(containers)
	isToken := func(m corev1.VolumeMount) bool { return strings.HasPrefix(m.Name, tokenVolumePrefix) }
	for i, c := range containers {
		trimmed[i] = corev1.Container{Name: c.Name, Ports: c.Ports, VolumeMounts: slices.DeleteFunc(slices.Clone(c.VolumeMounts), isToken)}
		if budgeted {
			trimmed[i].Resources, trimmed[i].RestartPolicy = c.Resources, c.RestartPolicy
		}
		if strings.HasPrefix(c.Name, naming.Prefix) {
			trimmed[i].Image, trimmed[i].Args, trimmed[i].Env, trimmed[i].EnvFrom = c.Image, c.Args, c.Env, c.EnvFrom
		}
	}
	return trimmed
}
