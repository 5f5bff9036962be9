package ledger

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"
)

// Hold says why a pod waits.
type Hold struct {
	Pod     Pod
	Message string
	// Again says that this ledger has given the pod another reason before.
	Again bool
}

// Due returns roughly how many pods are to be judged. It is zero only if none is.
func (l *Ledger) Due() int { return len(l.due) + len(l.loosened) }

// Admit judges the pods that are due, by priority and then by age. It charges and returns each that fits; the
// caller must [Ledger.Confirm] or [Ledger.Retract] it. Of the others it returns those whose reason for waiting is new.
func (l *Ledger) Admit(now time.Time) (fitting []Pod, holds []Hold) {
	for _, e := range l.takeDue() {
		if !e.home.known || e.home.Terminating {
			l.giveUpReservations(e)
			continue // SetNamespace makes it due again.
		}
		if l.halt != "" && !e.home.exempt {
			if e.message == "" { // An earlier reason most likely still holds.
				l.amend(e, func() { e.message = l.halt })
				holds = append(holds, Hold{Pod: e.Pod, Message: l.halt})
			}
			continue
		}
		objections := e.objections()
		if len(objections) == 0 {
			l.amend(e, func() { e.stage, e.edition = admitted, e.home.edition })
			l.giveUpReservations(e)
			fitting = append(fitting, e.Pod)
			continue
		}
		for _, o := range objections {
			o.account.held.Insert(e)
			e.heldBy = append(e.heldBy, o.account)
		}
		l.reserve(e, objections, now)
		if hold, isNew := l.explain(e, chief(objections)); isNew {
			holds = append(holds, hold)
		}
	}
	return fitting, holds
}

func (l *Ledger) takeDue() []*entry {
	for e := range l.due { // If it goes, those that it held are next, and not the newcomers.
		for a := range e.reserves {
			l.loosen(a)
		}
	}
	for a := range l.loosened {
		for e := range a.held {
			l.reconsider(e)
		}
	}
	batch := slices.SortedFunc(maps.Keys(l.due), inTurn)
	clear(l.due)
	clear(l.loosened)
	return batch
}

func inTurn(a, b *entry) int {
	if order := cmp.Or(cmp.Compare(b.Priority, a.Priority), a.Created.Compare(b.Created), compareVersions(a.arrival, b.arrival)); order != 0 {
		return order
	}
	return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
}

// compareVersions orders the resource versions of pods, which are decimal numbers of any length.
func compareVersions(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }

// explain words an objection, unless the pod has been told the same cause. That others' usage has moved is no news.
func (l *Ledger) explain(e *entry, o objection) (hold Hold, isNew bool) {
	if o.kind == unquoted || o.cause() == e.cause {
		return hold, false
	}
	hold = Hold{Pod: e.Pod, Message: o.message(&e.Pod, e.Usage), Again: e.message != ""}
	isNew = hold.Message != e.message
	l.amend(e, func() { e.cause, e.message = o.cause(), hold.Message })
	return hold, isNew
}

// Confirm lets the release of an admitted pod go ahead, if neither it nor its rules have changed since. Otherwise
// the pod is due again.
func (l *Ledger) Confirm(pod Pod) bool {
	e := l.pods[pod.UID]
	if e == nil || e.stage != admitted || e.edition != e.home.edition {
		l.Retract(pod)
		return false
	}
	e.stage = confirmed
	return true
}

// Retract takes back the admission of a pod, which is due again.
func (l *Ledger) Retract(pod Pod) {
	if e := l.pods[pod.UID]; e != nil && e.stage == admitted {
		l.amend(e, func() { e.stage = unjudged })
		l.reconsider(e)
	}
}

// Releasing reports whether the release of this version of a pod is confirmed and not yet settled.
func (l *Ledger) Releasing(pod Pod) bool {
	e := l.pods[pod.UID]
	return e != nil && e.stage == confirmed && e.Version == pod.Version
}

// Recall takes back a release whose rules have changed since it was confirmed, and reports whether it did. No request
// for that release may be under way.
func (l *Ledger) Recall(pod Pod) bool {
	e := l.pods[pod.UID]
	if !l.Releasing(pod) || e.edition == e.home.edition {
		return false
	}
	e.stage = admitted
	l.Retract(pod)
	return true
}

// Suspend gives back the share of a pod whose release certainly did not happen, so that others can use the room.
// The pod is not judged again before Resume.
func (l *Ledger) Suspend(pod Pod) {
	if e := l.pods[pod.UID]; l.Releasing(pod) {
		l.amend(e, func() { e.stage = suspended })
	}
}

// Resume makes a suspended pod due.
func (l *Ledger) Resume(uid types.UID) {
	if e := l.pods[uid]; e != nil && e.stage == suspended {
		e.stage = unjudged
		l.reconsider(e)
	}
}

func (l *Ledger) reconsider(e *entry) {
	l.unqueue(e)
	if e.stage == unjudged && (e.State == Candidate || e.State == Shared && e.home.exempt) {
		l.due.Insert(e)
	} else {
		l.giveUpReservations(e)
	}
}

func (l *Ledger) unqueue(e *entry) {
	l.due.Delete(e)
	for _, a := range e.heldBy {
		a.held.Delete(e)
	}
	e.heldBy = nil
}

func (l *Ledger) loosen(a *account) {
	if len(a.held) > 0 {
		l.loosened.Insert(a)
	}
}
