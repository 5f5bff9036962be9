// Package preview works out from files, with the webhook's own rules, what admission would do.
package preview

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/authproxy/internal/manifest"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/validation"
)

// Result is what would happen to a set of objects.
type Result struct {
	// Pods holds, as JSON, one admitted pod for each workload that is not denied.
	Pods [][]byte
	// Explanations has one for each resource.
	Explanations []Explanation
	Warnings     []string
	// Problems are the refusals of resources and of pods.
	Problems []string
}

// candidate is a workload of the files, and the lineage of its next pod.
type candidate struct {
	manifest.Workload
	raw     []byte
	pod     *corev1.Pod
	lineage selection.Lineage
}

func (c candidate) String() string {
	return fmt.Sprintf("%s %s/%s", selection.KindOf(c.Workload.Workload), c.GetNamespace(), cmp.Or(c.GetName(), c.GetGenerateName()+"*"))
}

// cluster is the set's objects as an API server would hold them.
type cluster struct {
	namespaces map[string]*selection.Namespace
	settings   injection.Settings
	excludes   func(namespace string) bool
}

// Admit previews a set, whose objects it completes as the API server would. An error is a fault of the input.
func Admit(set *manifest.Set, settings injection.Settings, excludes func(namespace string) bool) (Result, error) {
	c := cluster{map[string]*selection.Namespace{}, settings, excludes}
	var result Result
	valid := map[*cloudsqlv1.AuthProxyWorkload]bool{}
	for _, r := range set.Resources {
		r.Generation = max(r.Generation, 1)
		if errs := validation.Resource(r.AuthProxyWorkload); len(errs) > 0 {
			result.Problems = append(result.Problems, fmt.Sprintf("%s: %s is invalid: %v", r.Origin, nameOf(r), errs.ToAggregate()))
			continue
		}
		valid[r.AuthProxyWorkload] = true
		c.namespace(r.Namespace).PutResource(r.AuthProxyWorkload)
	}
	for _, w := range set.Workloads {
		c.store(w.Workload)
	}

	candidates := make([]candidate, len(set.Workloads))
	for i, w := range set.Workloads {
		var err error
		if candidates[i], err = c.candidate(w); err == nil {
			err = c.admit(candidates[i], &result)
		}
		if err != nil {
			return Result{}, fmt.Errorf("%s: %w", w.Origin, err)
		}
	}
	for _, r := range set.Resources {
		explanation := Explanation{Resource: nameOf(r), Lines: []string{"applies to nothing: it is invalid"}}
		if valid[r.AuthProxyWorkload] {
			explanation = c.explain(r, candidates)
			c.check(r, explanation.Matches > 0, &result)
		}
		result.Explanations = append(result.Explanations, explanation)
	}
	return result, nil
}

func nameOf(r manifest.Resource) string {
	return fmt.Sprintf("AuthProxyWorkload %s/%s", r.Namespace, r.Name)
}

func (c cluster) namespace(name string) *selection.Namespace {
	if c.namespaces[name] == nil {
		c.namespaces[name] = selection.NewNamespace()
	}
	return c.namespaces[name]
}

// store makes UIDs from names, since files have none or those of another cluster.
func (c cluster) store(w selection.Workload) {
	w.SetUID(types.UID(string(selection.KindOf(w)) + "/" + w.GetName()))
	owners := w.GetOwnerReferences()
	for i, ref := range owners {
		owners[i].UID = types.UID(ref.Kind + "/" + ref.Name)
	}
	if job, ok := w.(*batchv1.Job); ok && len(job.Labels) == 0 {
		job.Labels = podMetadata(job).Labels // The API server does that.
	}
	c.namespace(w.GetNamespace()).Put(w)
}

func (c cluster) candidate(w manifest.Workload) (candidate, error) {
	found := candidate{Workload: w, pod: &corev1.Pod{}}
	var err error
	if found.raw, err = nextPod(w); err != nil {
		return found, err
	}
	if err := json.Unmarshal(found.raw, found.pod); err != nil {
		return found, err
	}
	if len(found.pod.Spec.Containers) == 0 {
		return found, errors.New(found.String() + " has no containers")
	}
	_, lineage := c.namespace(w.GetNamespace()).Lineage(w.Workload).NextPod()
	found.lineage = append(selection.Lineage{found.pod}, lineage[1:]...)
	return found, nil
}

func (c cluster) admit(w candidate, result *Result) error {
	var resources []*cloudsqlv1.AuthProxyWorkload
	if !c.excludes(w.GetNamespace()) {
		resources = c.namespace(w.GetNamespace()).Applied(w.lineage)
	}
	injected, conflict := injection.Inject(w.pod, resources, c.settings)
	if conflict != nil {
		result.Problems = append(result.Problems, fmt.Sprintf("%s: the pods of %s would be denied: %v", w.Origin, w, conflict))
		return nil
	}
	for _, r := range resources {
		if warning := injection.DrainWarning(w.pod, r); warning != "" {
			result.Warnings = append(result.Warnings, fmt.Sprintf("%s: %s", w, warning))
		}
	}
	admitted, err := patched(w.raw, w.pod, injected)
	result.Pods = append(result.Pods, admitted)
	return err
}

// check finds what is wrong with a resource whatever its workloads are like.
func (c cluster) check(r manifest.Resource, matched bool, result *Result) {
	for _, warning := range validation.SpecWarnings(r.AuthProxyWorkload) {
		result.Warnings = append(result.Warnings, nameOf(r)+": "+warning)
	}
	if matched || c.excludes(r.Namespace) {
		return
	}
	conflict := injection.Rehearse(selection.Lineage{selection.Imagined(r.AuthProxyWorkload)}, c.namespace(r.Namespace))
	if conflict != nil && slices.Contains(conflict.Resources, r.Name) {
		result.Problems = append(result.Problems, fmt.Sprintf("%s: the pods that %s selects would be denied: %v", r.Origin, nameOf(r), conflict))
	}
}
