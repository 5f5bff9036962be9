package ledger

import (
	"time"

	"k8s.io/apimachinery/pkg/util/sets"
)

// Patience says when a quota saves freed room for the first pod that lacks it. The zero value never does.
type Patience struct {
	// After is how old that pod must be, and how long the quota pauses once a reservation has run out.
	After time.Duration
	// For is how long a pod's first reservation lasts at most.
	For time.Duration
}

// maxDoublings limits how a pod's reservations grow as they run out. They must come to outlast the pods in its way,
// but those may never end, and smaller pods wait meanwhile.
const maxDoublings = 3

// reservation is the part of an account that keeps small pods from starving a large one.
type reservation struct {
	holder *entry
	until  time.Time // The end of the holder's reservation, or with no holder, of the pause.
	alarm  time.Time

	doublings int // Of this reservation's length.
}

// SetPatience changes the terms of reservations. Those that stand begin anew.
func (l *Ledger) SetPatience(patience Patience) {
	if patience == l.patience {
		return
	}
	l.patience = patience
	for _, a := range l.accounts {
		l.endReservation(a)
	}
}

// Ring tells the ledger that the time of an alarm has come.
func (l *Ledger) Ring(alarm Alarm) {
	a := l.accounts[alarm.Quota]
	if a == nil || !a.alarm.Equal(alarm.At) {
		return
	}
	a.alarm = time.Time{}
	if a.holder != nil && !alarm.At.Before(a.until) {
		a.holder.doublings = max(a.holder.doublings, min(a.doublings+1, maxDoublings))
		l.endReservation(a)
		a.until = alarm.At.Add(l.patience.After) // Or a row of large pods could hold the small ones for ever.
	} else if a.holder != nil {
		l.setAlarm(a, a.until)
	}
	l.loosen(a)
}

// reserve lets a held pod save room in the quotas that are too full for it, if its turn has come.
func (l *Ledger) reserve(e *entry, objections []objection, now time.Time) {
	if l.patience.For == 0 || e.Unpriced != "" || !e.couldFit() {
		l.giveUpReservations(e)
		return
	}
	for a := range e.reserves {
		if !a.covers(&e.Pod) {
			l.endReservation(a)
		}
	}
	ripe := e.Created.Add(l.patience.After)
	for _, o := range objections {
		switch a := o.account; {
		case o.kind != full, a.holder != nil && inTurn(a.holder, e) <= 0:
		case now.Before(ripe):
			l.setAlarm(a, ripe)
		case a.holder != nil: // It takes over what time is left.
			a.holder.reserves.Delete(a)
			e.take(a)
			l.loosen(a)
		case now.Before(a.until):
			l.setAlarm(a, a.until)
		default:
			e.take(a)
			a.doublings, a.until = e.doublings, now.Add(l.patience.For<<e.doublings)
			l.setAlarm(a, a.until)
		}
	}
}

// couldFit reports whether a pod would fit if nothing else ran.
func (e *entry) couldFit() bool {
	for a := range e.home.accounts {
		if a.covers(&e.Pod) && len(a.short(e.Usage)) > 0 {
			return false
		}
	}
	return true
}

func (e *entry) take(a *account) {
	if e.reserves == nil {
		e.reserves = sets.New[*account]()
	}
	e.reserves.Insert(a)
	a.holder = e
}

func (l *Ledger) giveUpReservations(e *entry) {
	for a := range e.reserves {
		l.endReservation(a)
	}
}

func (l *Ledger) endReservation(a *account) {
	if a.holder != nil {
		a.holder.reserves.Delete(a)
	}
	a.holder, a.until = nil, time.Time{}
	l.loosen(a)
}

// setAlarm keeps only a quota's earliest alarm. When that rings, its pods are judged, and ask for the next.
func (l *Ledger) setAlarm(a *account, at time.Time) {
	if a.alarm.IsZero() || at.Before(a.alarm) {
		a.alarm = at
		l.news.Alarms = append(l.news.Alarms, Alarm{a.ID, at})
	}
}
