package rollout

import (
	"maps"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
)

// markTimeout is how long a place is kept for a workload whose template has yet to be marked.
const markTimeout = time.Minute

// Limits bound the rollout of a new default image.
type Limits struct {
	// MaxConcurrent is how many workloads may have the image and not be up yet. 0 rolls none.
	MaxConcurrent int
	// Timeout is how long all of those may take before the rollout counts as paused.
	Timeout time.Duration
}

// DefaultLimits are the limits unless flags say otherwise.
var DefaultLimits = Limits{MaxConcurrent: 10, Timeout: 5 * time.Minute}

// Fleet is the workloads of the whole cluster.
type Fleet interface {
	// Get returns a workload, or nil.
	Get(namespace string, key selection.Key) selection.Workload
	Find(wanted func(selection.Workload) bool, kinds ...selection.Kind) []selection.Workload
}

// Pace hands out the places in the rollout of a new default image. A workload keeps its place until it is up,
// so an image that does not work reaches no more workloads than there are places. It is safe for concurrent use.
type Pace struct {
	limits Limits
	image  string
	fleet  Fleet

	mu sync.Mutex
	// places is nil until the first is asked for.
	places map[types.UID]*place
	// moved is when a place was last given to a workload that had none.
	moved time.Time
	// waiting holds the resources that were refused a place, the longest first.
	waiting []types.NamespacedName
}

type place struct {
	namespace string
	key       selection.Key
	// before is the workload's generation without the mark. A cache that still shows it says nothing of the roll.
	before int64
	since  time.Time
	// earlier is the place that the workload already had, which stays if this roll is not made.
	earlier *place
}

// NewPace returns the pace of one default image.
func NewPace(limits Limits, defaultImage string, fleet Fleet) *Pace {
	return &Pace{limits: limits, image: defaultImage, fleet: fleet}
}

// Admit splits a resource's rolls into those to make now and those that wait. A nil Pace admits all.
func (p *Pace) Admit(resource types.NamespacedName, rolls []Roll, now time.Time) (admitted, queued []Roll) {
	if p == nil {
		return rolls, nil
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.review(now)
	for _, roll := range rolls {
		if !roll.Paced || p.take(roll.Workload, now) {
			admitted = append(admitted, roll)
		} else {
			queued = append(queued, roll)
		}
	}
	if i := slices.Index(p.waiting, resource); i < 0 && len(queued) > 0 {
		p.waiting = append(p.waiting, resource)
	} else if i >= 0 && len(queued) == 0 {
		p.waiting = slices.Delete(p.waiting, i, i+1)
	}
	return admitted, queued
}

func (p *Pace) take(w selection.Workload, now time.Time) bool {
	if p.places == nil {
		p.resume(now)
	}
	earlier := p.places[w.GetUID()]
	if earlier == nil {
		if len(p.places) >= p.limits.MaxConcurrent {
			return false
		}
		p.moved = now
	}
	p.places[w.GetUID()] = &place{w.GetNamespace(), selection.KeyOf(w), w.GetGeneration(), now, earlier}
	return true
}

// resume gives places to the workloads that an earlier leader rolled and that are not up. The marks on their
// templates are all the state there is.
func (p *Pace) resume(now time.Time) {
	p.places, p.moved = map[types.UID]*place{}, now
	for _, w := range p.fleet.Find(p.inFlight, selection.Deployment, selection.StatefulSet, selection.DaemonSet) {
		p.places[w.GetUID()] = &place{w.GetNamespace(), selection.KeyOf(w), w.GetGeneration() - 1, now, nil}
	}
}

// inFlight reports whether a workload is marked with the image and is not up.
func (p *Pace) inFlight(w selection.Workload) bool {
	for _, s := range stamp.All(selection.Template(w).Annotations) {
		if !s.Withdrawn && s.Image == p.image {
			return !IsUp(w)
		}
	}
	return false
}

// review frees the places that are no longer needed.
func (p *Pace) review(now time.Time) {
	maps.DeleteFunc(p.places, func(uid types.UID, held *place) bool {
		w := p.fleet.Get(held.namespace, held.key)
		switch {
		case w == nil || w.GetUID() != uid || w.GetDeletionTimestamp() != nil:
			return true
		case w.GetGeneration() > held.before:
			return IsUp(w)
		}
		return now.Sub(held.since) > markTimeout
	})
}

// Abandon undoes the admission of rolls that were certainly not made.
func (p *Pace) Abandon(rolls ...Roll) {
	if p == nil {
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, roll := range rolls {
		uid := roll.Workload.GetUID()
		switch held := p.places[uid]; {
		case !roll.Paced || held == nil:
		case held.earlier != nil:
			p.places[uid] = held.earlier
		default:
			delete(p.places, uid)
		}
	}
}

// Refuse abandons a roll that the API server turned down. Its resource stops waiting until it asks again, or the
// free place would wake it to fail without a pause.
func (p *Pace) Refuse(resource types.NamespacedName, roll Roll) {
	if p == nil || !roll.Paced {
		return
	}
	p.Abandon(roll)
	p.mu.Lock()
	defer p.mu.Unlock()
	p.waiting = slices.DeleteFunc(p.waiting, func(other types.NamespacedName) bool { return other == resource })
}

// Outlook is the state of the rollout.
type Outlook struct {
	// Places names the workloads that hold one, in order, and Limit is how many may.
	Places []string
	Limit  int
	// Paused is set when resources wait and no place has come free for the timeout. Until then, Patience is
	// what is left of that.
	Paused   bool
	Patience time.Duration
	// Next holds the waiting resources for which there is a free place.
	Next []types.NamespacedName
}

// Outlook returns the state of the rollout.
func (p *Pace) Outlook(now time.Time) Outlook {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.review(now)
	free := max(p.limits.MaxConcurrent-len(p.places), 0)
	o := Outlook{
		Limit:    p.limits.MaxConcurrent,
		Patience: max(p.limits.Timeout-now.Sub(p.moved), 0),
		Next:     slices.Clone(p.waiting[:min(free, len(p.waiting))]),
	}
	o.Paused = len(p.waiting) > 0 && free == 0 && (o.Patience == 0 || o.Limit == 0)
	for _, held := range p.places {
		o.Places = append(o.Places, string(held.key.Kind)+" "+held.namespace+"/"+held.key.Name)
	}
	slices.Sort(o.Places)
	return o
}
