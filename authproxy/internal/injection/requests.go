package injection

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	resourcehelper "k8s.io/component-helpers/resource"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
)

var defaultRequests = corev1.ResourceList{
	corev1.ResourceCPU:    resource.MustParse("1"),
	corev1.ResourceMemory: resource.MustParse("2Gi"),
}

// defaultResources leaves out what the pod sets for all its containers together. The proxy shares that.
func defaultResources(spec *corev1.PodSpec) corev1.ResourceRequirements {
	requests := defaultRequests.DeepCopy()
	for name := range requested(spec.Resources) {
		delete(requests, name)
	}
	if len(requests) == 0 {
		return corev1.ResourceRequirements{}
	}
	return corev1.ResourceRequirements{Requests: requests}
}

// requested returns the requests, and the limit where there is no request, as the API server fills it in.
func requested(resources *corev1.ResourceRequirements) corev1.ResourceList {
	if resources == nil {
		return nil
	}
	amounts := corev1.ResourceList{}
	maps.Copy(amounts, resources.Limits)
	maps.Copy(amounts, resources.Requests)
	return amounts
}

// checkBudget finds a proxy whose request takes the containers past the pod's own resources. The API server would
// refuse that pod.
func checkBudget(pod *corev1.Pod, proxies []*proxy) *Conflict {
	budget := requested(pod.Spec.Resources)
	if len(budget) == 0 {
		return nil
	}
	pod = editable(pod)
	for c := range allContainers(&pod.Spec) {
		c.Resources.Requests = requested(&c.Resources)
	}
	total := resourcehelper.AggregateContainerRequests(pod, resourcehelper.PodResourcesOptions{})
	for _, name := range slices.Sorted(maps.Keys(budget)) {
		for _, p := range proxies {
			own, all, allowed := proxyOf(pod, p.resource).Resources.Requests[name], total[name], budget[name]
			if !own.IsZero() && all.Cmp(allowed) > 0 {
				return &Conflict{
					Code: cloudsqlv1.ReasonResourceConflict,
					Detail: fmt.Sprintf("with the %s of AuthProxyWorkload %q the containers request %s of %s, but the pod's spec.resources allows %s",
						&own, p.resource.Name, &all, name, &allowed),
					Resources: []string{p.resource.Name},
				}
			}
		}
	}
	return nil
}
