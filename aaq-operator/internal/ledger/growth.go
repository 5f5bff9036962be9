package ledger

import (
	"errors"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
)

// ErrBehind says that the ledger cannot decide yet: it has still to see the pod's version, or a price.
var ErrBehind = errors.New("the ledger is behind")

// Refusal says why a released pod cannot be updated, or "" if it can. The pod is given as the update would leave it,
// with the version that the update starts from.
func (l *Ledger) Refusal(after Pod) (string, error) {
	e := l.pods[after.UID]
	switch {
	case l.halt != "":
		return l.halt, nil
	case e == nil || compareVersions(e.Version, after.Version) < 0:
		return "", ErrBehind
	case e.Version != after.Version: // The update cannot be stored. The API server asks again with the newer version.
		return "", nil
	}
	var objections []objection
	more := func(a *account) corev1.ResourceList {
		if a.covers(&e.Pod) {
			return usage.Beyond(after.Usage, e.Usage)
		}
		return after.Usage
	}
	// Its other claims are for the same version, so none can come true beside this one.
	claims := e.claims
	if len(claims) > 0 {
		l.amend(e, func() { e.claims = nil })
		defer l.amend(e, func() { e.claims = claims })
	}
	for a := range e.home.accounts {
		extra := more(a)
		if a.parts(&after) && !a.parts(&e.Pod) {
			objections = append(objections, objection{account: a, kind: astray})
		}
		if !a.covers(&after) || after.Unpriced == "" && !a.limitsAny(extra) {
			continue
		}
		if o, objects := a.object(&after, extra, a.holder != nil && a.holder.Priority >= after.Priority); objects {
			objections = append(objections, o)
		}
	}
	if len(objections) == 0 {
		return "", nil
	}
	o := chief(objections)
	if o.kind == unquoted {
		return "", ErrBehind
	}
	return o.message(&after, more(o.account)), nil
}

func (a *account) limitsAny(amounts corev1.ResourceList) bool {
	for name := range a.limits {
		if amount := amounts[name]; !amount.IsZero() {
			return true
		}
	}
	return false
}

// Claim keeps room for an update, whether or not it fits, until a later version of the pod is seen or the claim is
// withdrawn. Meanwhile the pod costs each quota the larger of before and after.
func (l *Ledger) Claim(id types.UID, after Pod) {
	if e := l.pods[after.UID]; e != nil && compareVersions(e.Version, after.Version) <= 0 {
		l.amend(e, func() {
			if e.claims == nil {
				e.claims = map[types.UID]Pod{}
			}
			e.claims[id] = after
		})
	}
}

// Claimed reports whether a claim for a pod stands.
func (l *Ledger) Claimed(id, pod types.UID) (stands bool) {
	if e := l.pods[pod]; e != nil {
		_, stands = e.claims[id]
	}
	return stands
}

// Withdraw ends a claim for an update that can no longer happen.
func (l *Ledger) Withdraw(id, pod types.UID) {
	if e := l.pods[pod]; l.Claimed(id, pod) {
		l.amend(e, func() { delete(e.claims, id) })
	}
}
