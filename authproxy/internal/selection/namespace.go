package selection

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/naming"
)

// Key names a workload within its namespace.
type Key struct {
	Kind Kind
	Name string
}

// KeyOf returns a workload's key.
func KeyOf(w Workload) Key { return Key{KindOf(w), w.GetName()} }

// Namespace indexes the resources and workloads of one namespace. It holds pods as summaries, never changes
// an object, and is not safe for concurrent use.
type Namespace struct {
	resources map[string]*cloudsqlv1.AuthProxyWorkload
	workloads map[Kind]map[string]Workload
	// Snapshots share the lists of these two, so an entry of a list is never overwritten.
	byTrait map[trait][]*cloudsqlv1.AuthProxyWorkload
	byOwner map[types.UID][]Key
}

// NewNamespace returns a namespace with these resources.
func NewNamespace(resources ...*cloudsqlv1.AuthProxyWorkload) *Namespace {
	n := &Namespace{
		resources: map[string]*cloudsqlv1.AuthProxyWorkload{},
		workloads: map[Kind]map[string]Workload{},
		byTrait:   map[trait][]*cloudsqlv1.AuthProxyWorkload{},
		byOwner:   map[types.UID][]Key{},
	}
	for _, r := range resources {
		n.PutResource(r)
	}
	return n
}

// Snapshot returns a read-only copy that later changes do not reach.
func (n *Namespace) Snapshot() *Namespace {
	c := &Namespace{maps.Clone(n.resources), maps.Clone(n.workloads), maps.Clone(n.byTrait), maps.Clone(n.byOwner)}
	for kind, byName := range c.workloads {
		c.workloads[kind] = maps.Clone(byName)
	}
	return c
}

// IsEmpty reports whether the namespace holds no object.
func (n *Namespace) IsEmpty() bool { return len(n.resources) == 0 && len(n.workloads) == 0 }

// Get returns a workload, or nil.
func (n *Namespace) Get(key Key) Workload { return n.workloads[key.Kind][key.Name] }

// All yields the workloads of some kinds, in no order.
func (n *Namespace) All(kinds ...Kind) iter.Seq[Workload] {
	return func(yield func(Workload) bool) {
		for _, kind := range kinds {
			for _, w := range n.workloads[kind] {
				if !yield(w) {
					return
				}
			}
		}
	}
}

// Put adds a workload, or replaces its namesake.
func (n *Namespace) Put(w Workload) {
	if pod, ok := w.(*corev1.Pod); ok {
		w = Summarize(pod)
	}
	key := KeyOf(w)
	sameOwner := func(a, b metav1.OwnerReference) bool { return a.UID == b.UID }
	if old := n.Get(key); old == nil || !slices.EqualFunc(old.GetOwnerReferences(), w.GetOwnerReferences(), sameOwner) {
		n.Remove(key)
		for _, ref := range w.GetOwnerReferences() {
			n.byOwner[ref.UID] = append(n.byOwner[ref.UID], key)
		}
	}
	if n.workloads[key.Kind] == nil {
		n.workloads[key.Kind] = map[string]Workload{}
	}
	n.workloads[key.Kind][key.Name] = w
}

// Remove removes a workload, if it is there.
func (n *Namespace) Remove(key Key) {
	w := n.Get(key)
	if w == nil {
		return
	}
	for _, ref := range w.GetOwnerReferences() {
		unlist(n.byOwner, ref.UID, key)
	}
	if delete(n.workloads[key.Kind], key.Name); len(n.workloads[key.Kind]) == 0 {
		delete(n.workloads, key.Kind)
	}
}

// unlist takes an entry out of a copy of its list.
func unlist[K, V comparable](lists map[K][]V, key K, entry V) {
	if lists[key] = slices.DeleteFunc(slices.Clone(lists[key]), func(v V) bool { return v == entry }); len(lists[key]) == 0 {
		delete(lists, key)
	}
}

// Selected returns the workloads that r selects, by name, without those being deleted.
func (n *Namespace) Selected(r *cloudsqlv1.AuthProxyWorkload) []Workload {
	var found []Workload
	for w := range n.All(SelectedKind(r)) {
		if Selects(r, w) {
			found = append(found, w)
		}
	}
	return present(found)
}

// Carrying returns the workloads of r's kind that have a live pod with r's proxy, in the manner of Selected.
func (n *Namespace) Carrying(r *cloudsqlv1.AuthProxyWorkload) []Workload {
	var found []Workload
	container, kind := naming.Container(r), SelectedKind(r)
	for w := range n.All(Pod) {
		if pod := w.(*PodSummary); pod.Live && slices.Contains(pod.Proxies, container) {
			found = append(found, slices.DeleteFunc(n.Lineage(pod), func(w Workload) bool { return KindOf(w) != kind })...)
		}
	}
	return present(found)
}

func present(workloads []Workload) []Workload {
	workloads = slices.DeleteFunc(workloads, func(w Workload) bool { return w.GetDeletionTimestamp() != nil })
	slices.SortFunc(workloads, func(a, b Workload) int { return cmp.Compare(a.GetName(), b.GetName()) })
	return slices.Compact(workloads)
}

// owner returns the object that an owner reference names, or nil.
func (n *Namespace) owner(kind Kind, ref metav1.OwnerReference) Workload {
	if w := n.Get(Key{kind, ref.Name}); w != nil && w.GetUID() == ref.UID {
		return w
	}
	return nil
}

// Lineage returns w and its ancestors.
func (n *Namespace) Lineage(w Workload) Lineage {
	// A map cannot fail, so neither can the trace.
	lineage, _ := Trace(w, func(kind Kind, ref metav1.OwnerReference) (Workload, error) { return n.owner(kind, ref), nil })
	return lineage
}

// LivePods returns the live pods that have w in their lineage.
func (n *Namespace) LivePods(w Workload) []*PodSummary {
	var pods []*PodSummary
	visited := map[types.UID]bool{}
	for queue := []Workload{w}; len(queue) > 0; queue = queue[1:] {
		next := queue[0]
		if visited[next.GetUID()] {
			continue
		}
		visited[next.GetUID()] = true
		if pod, ok := next.(*PodSummary); ok && pod.Live {
			pods = append(pods, pod)
		}
		for _, key := range n.byOwner[next.GetUID()] {
			queue = append(queue, n.Get(key))
		}
	}
	return pods
}
