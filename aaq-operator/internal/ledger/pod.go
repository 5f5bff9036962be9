package ledger

import (
	"maps"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
)

// State says where a pod stands with its scheduling gates.
type State int

const (
	// Released pods have no gate, and are charged.
	Released State = iota
	// Candidate pods have our gate and no other.
	Candidate
	// Shared pods have our gate and another. They are judged once the other is lifted.
	Shared
	// Idle pods have only other gates, or were deleted before their release.
	Idle
)

// Pod is one version of a pod, as far as quota goes.
type Pod struct {
	types.NamespacedName
	Price

	UID     types.UID
	Version string
	State   State

	Priority int32
	Created  time.Time

	Traits usage.Traits
	Labels map[string]string
}

// Price is what a pod costs.
type Price struct {
	Usage corev1.ResourceList
	// Unpriced says why the pod cannot be judged. It then waits if any quota applies to it.
	Unpriced string
	// Doubtful says that Usage may be too low. If the pod runs, its quotas then admit nobody. If Unpriced gives no
	// reason, the price is on its way, and pods wait for it without a word.
	Doubtful bool
	// Source has the traits and labels of the pod that pays the rest of Usage, until this one takes its place. The
	// two must be under the same quotas, or that moment would overfill one or escape another.
	Source *Pod
}

func (p *Pod) costsTheSame(other *Pod) bool {
	sameSource := p.Source == other.Source || p.Source != nil && other.Source != nil && p.Source.costsTheSame(other.Source)
	return sameSource && p.Traits == other.Traits && p.Unpriced == other.Unpriced && p.Doubtful == other.Doubtful &&
		maps.Equal(p.Labels, other.Labels) && maps.EqualFunc(p.Usage, other.Usage, resource.Quantity.Equal)
}

// stage is how far a candidate's release has come.
type stage int

const (
	unjudged  stage = iota
	admitted        // Charged, on rules that may prove to be out of date.
	confirmed       // Charged, and its gate may be gone at any moment.
	suspended       // Its release was refused, and is not to be tried again before Resume.
)

type entry struct {
	Pod

	home    *namespace
	arrival string // The first version seen, which orders the pods of one second.
	stage   stage
	edition int               // That of its namespace when it was admitted.
	claims  map[types.UID]Pod // What it may be about to grow into.

	heldBy   []*account // Nothing but a change of one of these, or of the pod, can help it.
	reserves sets.Set[*account]
	cause    cause // Why it was last held.
	message  string

	doublings int // Of the length of its next reservation.
}

func (e *entry) charged() bool {
	return e.State == Released || e.stage == admitted || e.stage == confirmed
}

func (e *entry) waits() bool { return e.State == Candidate && !e.charged() && e.message != "" }

// SetPod records a new pod, or a new version or price of a known one.
func (l *Ledger) SetPod(pod Pod) {
	e := l.pods[pod.UID]
	if e == nil {
		e = &entry{Pod: Pod{State: Idle}, home: l.namespace(pod.Namespace), arrival: pod.Version}
		l.pods[pod.UID] = e
		e.home.pods.Insert(e)
	}
	sameVersion, sameCost := pod.Version == e.Version, e.costsTheSame(&pod)
	switch {
	case sameCost && sameVersion:
		return
	case sameCost && e.charged() && pod.State == Released && len(e.claims) == 0:
		// Most events are a release or a running pod's status, and must wake nobody.
		e.Pod, e.stage = pod, unjudged
		return
	}
	l.amend(e, func() {
		if e.stage == admitted || e.stage == confirmed && !sameVersion {
			e.stage = unjudged
		}
		if !sameCost {
			e.cause = cause{}
		}
		maps.DeleteFunc(e.claims, func(_ types.UID, claim Pod) bool { return compareVersions(claim.Version, pod.Version) < 0 })
		e.Pod = pod
	})
	l.reconsider(e)
}

// RemovePod forgets a pod that has finished or gone, and frees its share.
func (l *Ledger) RemovePod(uid types.UID) {
	e := l.pods[uid]
	if e == nil {
		return
	}
	l.post(e, refund)
	l.unqueue(e)
	l.giveUpReservations(e)
	delete(l.pods, uid)
	e.home.pods.Delete(e)
	l.dropIfUnused(e.home)
}

// amend makes a change to an entry, and moves its charge accordingly.
func (l *Ledger) amend(e *entry, change func()) {
	l.post(e, refund)
	change()
	l.post(e, charge)
}

func (l *Ledger) post(e *entry, d direction) {
	for a := range e.home.accounts {
		l.book(a, e, d)
	}
}
