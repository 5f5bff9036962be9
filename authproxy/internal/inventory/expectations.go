package inventory

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
)

// expectationTime is how long a resource that was admitted is waited for. After a restart of the API server a watch
// can pause for a minute. If the resource was never stored, the wait costs its namespace's pods one list each.
const expectationTime = 90 * time.Second

type expectation struct {
	uid        types.UID
	generation int64
	until      time.Time
}

// Expect tells the store of a resource that is about to be written. A pod that is applied together with its
// resource may otherwise arrive before the news of that.
func (s *Store) Expect(r *cloudsqlv1.AuthProxyWorkload) {
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.expected, func(key client.ObjectKey, e expectation) bool { return !s.awaits(key, e) })
	s.expected[client.ObjectKeyFromObject(r)] = expectation{r.UID, r.Generation, time.Now().Add(expectationTime)}
}

// settle drops an expectation that is met, so that a deletion does not revive it. The lock must be held.
func (s *Store) settle(key client.ObjectKey) {
	if e, found := s.expected[key]; found && !s.awaits(key, e) {
		delete(s.expected, key)
	}
}

// knows reports whether the store is filled, and has every resource that it expects in a namespace.
func (s *Store) knows(namespace string) bool {
	if !s.Filled() {
		return false
	}
	s.mu.RLock()
	defer s.mu.RUnlock()
	for key, e := range s.expected {
		if key.Namespace == namespace && s.awaits(key, e) {
			return false
		}
	}
	return true
}

func (s *Store) awaits(key client.ObjectKey, e expectation) bool {
	if namespace := s.namespaces[key.Namespace]; namespace != nil {
		if r := namespace.Resource(key.Name); r != nil && r.UID == e.uid && r.Generation >= e.generation {
			return false
		}
	}
	return time.Now().Before(e.until)
}
