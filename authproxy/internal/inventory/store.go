package inventory

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"

	corev1 "k8s.io/api/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
)

// Change is an object before and after an event. Old is nil for a creation, and New for a deletion. A pod is
// a summary.
type Change struct{ Old, New client.Object }

// Store keeps an index of every namespace, fed by a manager's informers. It is safe for concurrent use.
type Store struct {
	feeds  []toolscache.InformerSynced
	filled atomic.Bool

	mu         sync.RWMutex
	namespaces map[string]*selection.Namespace
	expected   map[client.ObjectKey]expectation
	listeners  []func(Change)
}

// nothing stands for every namespace that holds no object.
var nothing = selection.NewNamespace()

// NewStore returns a store that fills once the informers run, on every replica, leader or not.
func NewStore(ctx context.Context, informers cache.Informers) (*Store, error) {
	s := &Store{namespaces: map[string]*selection.Namespace{}, expected: map[client.ObjectKey]expectation{}}
	if err := s.follow(ctx, informers, &cloudsqlv1.AuthProxyWorkload{}); err != nil {
		return nil, fmt.Errorf("caching AuthProxyWorkloads (is the CRD installed?): %w", err)
	}
	for _, kind := range selection.Kinds {
		if err := s.follow(ctx, informers, kind.New()); err != nil {
			return nil, fmt.Errorf("caching %ss: %w", kind, err)
		}
	}
	return s, nil
}

func (s *Store) follow(ctx context.Context, informers cache.Informers, kind client.Object) error {
	informer, err := informers.GetInformer(ctx, kind)
	if err != nil {
		return err
	}
	feed, err := informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(o any) { s.apply(Change{New: stored(o)}) },
		UpdateFunc: func(old, o any) { s.apply(Change{Old: stored(old), New: stored(o)}) },
		DeleteFunc: func(o any) { s.apply(Change{Old: stored(o)}) },
	})
	if err == nil {
		s.feeds = append(s.feeds, feed.HasSynced)
	}
	return err
}

// stored returns an informer's object in the form in which the store holds it.
func stored(cached any) client.Object {
	switch o := cached.(type) {
	case toolscache.DeletedFinalStateUnknown:
		return stored(o.Obj)
	case *corev1.Pod:
		return selection.Summarize(o)
	case client.Object:
		return o
	}
	return nil
}

func (s *Store) apply(change Change) {
	subject := change.Subject()
	if subject == nil {
		return
	}
	s.mu.Lock()
	name := subject.GetNamespace()
	namespace := s.namespaces[name]
	if namespace == nil {
		namespace = selection.NewNamespace()
		s.namespaces[name] = namespace
	}
	switch resource, isResource := subject.(*cloudsqlv1.AuthProxyWorkload); {
	case isResource && change.New != nil:
		namespace.PutResource(resource)
	case isResource:
		namespace.RemoveResource(resource.Name)
	case change.New != nil:
		namespace.Put(subject)
	default:
		namespace.Remove(selection.KeyOf(subject))
	}
	if namespace.IsEmpty() {
		delete(s.namespaces, name)
	}
	listeners := s.listeners
	s.settle(client.ObjectKeyFromObject(subject))
	s.mu.Unlock()

	for _, listen := range listeners {
		listen(change)
	}
}

// Subject returns the latest state of the changed object.
func (c Change) Subject() client.Object {
	if c.New != nil {
		return c.New
	}
	return c.Old
}

// Listen has a function called after each later change, when the store already shows it.
func (s *Store) Listen(listener func(Change)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, listener)
}

// Filled reports whether the store has seen every object that existed when its informers started. A nil
// store never has.
func (s *Store) Filled() bool {
	if s == nil {
		return false
	}
	if !s.filled.Load() && !slices.ContainsFunc(s.feeds, func(synced toolscache.InformerSynced) bool { return !synced() }) {
		s.filled.Store(true)
	}
	return s.filled.Load()
}

// Read lends a namespace to a function, which must be quick and must not use the store.
func Read[T any](s *Store, namespace string, read func(*selection.Namespace) T) T {
	s.mu.RLock()
	defer s.mu.RUnlock()
	if found := s.namespaces[namespace]; found != nil {
		return read(found)
	}
	return read(nothing)
}

// Find returns the workloads of some kinds that pass a quick test, from all namespaces that have a resource.
func (s *Store) Find(wanted func(selection.Workload) bool, kinds ...selection.Kind) []selection.Workload {
	s.mu.RLock()
	defer s.mu.RUnlock()
	var found []selection.Workload
	for _, namespace := range s.namespaces {
		if !namespace.HasResources() {
			continue
		}
		for w := range namespace.All(kinds...) {
			if wanted(w) {
				found = append(found, w)
			}
		}
	}
	return found
}

// Get returns a workload, or nil. A nil store has none.
func (s *Store) Get(namespace string, key selection.Key) selection.Workload {
	if s == nil {
		return nil
	}
	return Read(s, namespace, func(n *selection.Namespace) selection.Workload { return n.Get(key) })
}
