package bookkeeper

import "sync"

// A webhook may hang on the pods of one namespace. Those must leave slots for the others, and not queue ahead of them.
const (
	parallelReleases     = 20
	releasesPerNamespace = 16
)

// slots bounds the releases in flight. It is safe for concurrent use.
type slots struct {
	all chan struct{}

	mu     sync.Mutex
	shares map[string]*share
}

// share is the slots that one namespace may use.
type share struct {
	taken chan struct{}
	users int // Those that wait count too.
}

func newSlots() *slots {
	return &slots{all: make(chan struct{}, parallelReleases), shares: map[string]*share{}}
}

// take waits for a slot.
func (s *slots) take(namespace string) (giveBack func()) {
	s.mu.Lock()
	own := s.shares[namespace]
	if own == nil {
		own = &share{taken: make(chan struct{}, releasesPerNamespace)}
		s.shares[namespace] = own
	}
	own.users++
	s.mu.Unlock()

	own.taken <- struct{}{}
	s.all <- struct{}{}
	return func() {
		<-s.all
		<-own.taken
		s.mu.Lock()
		defer s.mu.Unlock()
		if own.users--; own.users == 0 {
			delete(s.shares, namespace)
		}
	}
}
