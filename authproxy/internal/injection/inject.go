// Package injection adds proxies to a pod. Its functions depend on their arguments alone and change none of them.
package injection

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
)

// Conflict is the reason why a pod cannot have all of its proxies.
type Conflict struct {
	// Code is one of the conflict reasons of the API.
	Code string
	// Detail names the port, variable, path or amount, and both parties.
	Detail string
	// Resources names the one or two resources among the parties.
	Resources []string
}

func (c *Conflict) Error() string { return c.Code + ": " + c.Detail }

// proxy is one resource with the ports that it was given in one pod.
type proxy struct {
	resource *cloudsqlv1.AuthProxyWorkload
	options  cloudsqlv1.AuthProxyContainerSpec

	healthPort, adminPort int32
	// instancePorts has one entry per instance, which is zero for a socket.
	instancePorts []int32
}

// generated reports whether the container is built here and not supplied by the resource.
func (p *proxy) generated() bool { return p.options.Container == nil }

// Inject returns pod with one proxy for each resource. The order of the resources does not matter, and
// injecting the result again changes nothing. The result shares memory with pod wherever they agree.
func Inject(pod *corev1.Pod, resources []*cloudsqlv1.AuthProxyWorkload, settings Settings) (*corev1.Pod, *Conflict) {
	pod = editable(pod)
	if len(resources) == 0 {
		return pod, nil
	}
	proxies := inNameOrder(resources)
	if conflict := assignPorts(&pod.Spec, proxies); conflict != nil {
		return nil, conflict
	}
	env, conflict := planEnvironment(proxies, settings.UserAgent)
	if conflict != nil {
		return nil, conflict
	}

	for _, p := range proxies {
		place(&pod.Spec, p.container(&pod.Spec, env, settings.DefaultImage), settings.NativeSidecars)
		p.addCredentialsVolume(&pod.Spec)
		metav1.SetMetaDataAnnotation(&pod.ObjectMeta, stamp.Key(p.resource), stamp.Current(p.resource, settings.DefaultImage))
	}
	if conflict := checkBudget(pod, proxies); conflict != nil {
		return nil, conflict
	}
	env.share(&pod.Spec)
	if conflict := mountSockets(&pod.Spec, proxies); conflict != nil {
		return nil, conflict
	}
	return pod, nil
}

// Rehearse returns the conflict that would deny the next pod of a workload, if there is one.
func Rehearse(workload selection.Lineage, namespace *selection.Namespace) *Conflict {
	pod, lineage := workload.NextPod()
	// Only pod-level resources make the place matter, and every server that has them has native sidecars.
	_, conflict := Inject(pod, namespace.Applied(lineage), Settings{NativeSidecars: true})
	return conflict
}

// editable copies the parts of a pod that injection changes.
func editable(original *corev1.Pod) *corev1.Pod {
	pod := *original
	pod.Annotations = maps.Clone(pod.Annotations)
	pod.Spec.Volumes = slices.Clone(pod.Spec.Volumes)
	pod.Spec.InitContainers = slices.Clone(pod.Spec.InitContainers)
	pod.Spec.Containers = slices.Clone(pod.Spec.Containers)
	for c := range allContainers(&pod.Spec) {
		c.Env, c.VolumeMounts = slices.Clone(c.Env), slices.Clone(c.VolumeMounts)
	}
	return &pod
}

func inNameOrder(resources []*cloudsqlv1.AuthProxyWorkload) []*proxy {
	proxies := make([]*proxy, len(resources))
	for i, r := range resources {
		proxies[i] = &proxy{resource: r, options: r.Spec.ContainerSettings()}
	}
	slices.SortFunc(proxies, func(a, b *proxy) int { return cmp.Compare(a.resource.Name, b.resource.Name) })
	return proxies
}

// place puts a proxy container into the pod. One from an earlier admission is replaced where it stands.
func place(spec *corev1.PodSpec, c corev1.Container, native bool) {
	home, other, position := &spec.Containers, &spec.InitContainers, len(spec.Containers)
	c.RestartPolicy = nil
	if native {
		home, other, position = other, home, 0
		c.RestartPolicy = new(corev1.ContainerRestartPolicyAlways)
	}
	*other = slices.DeleteFunc(*other, named(c.Name))
	if i := slices.IndexFunc(*home, named(c.Name)); i >= 0 {
		(*home)[i] = c
		return
	}
	*home = slices.Insert(*home, position, c)
}

func named(name string) func(corev1.Container) bool {
	return func(c corev1.Container) bool { return c.Name == name }
}

// allContainers yields the init containers and then the containers.
func allContainers(spec *corev1.PodSpec) iter.Seq[*corev1.Container] {
	return func(yield func(*corev1.Container) bool) {
		for _, list := range [][]corev1.Container{spec.InitContainers, spec.Containers} {
			for i := range list {
				if !yield(&list[i]) {
					return
				}
			}
		}
	}
}
