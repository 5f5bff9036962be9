package delivery

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// ErrBacklog says that some reports did not fit in the queue, and have to be offered again.
var ErrBacklog = errors.New("the queue of compliance events is full")

// Feed queues each report once. It starts out knowing nothing, so after a restart it queues all that
// the cluster still holds, and the server drops what it has. Calls for one policy must not overlap.
type Feed struct {
	Queue Queue
	// Cluster lists the events that were pushed out before the feed saw them. It must not be a cache.
	Cluster client.Reader
	// Window is how many events of a template the feed is shown at most, or 0 if it is shown all.
	Window int

	// sweeper, if set, looks for the reports of templates that have left.
	sweeper *Sweeper
	// policies maps a policy's key to its *progress. inherited does so for those that were there before
	// any controller ran, until they are first tracked.
	policies, inherited sync.Map
}

// progress is how far the reports of one policy have been queued.
type progress struct {
	uid        types.UID
	generation int64
	parent     complianceevents.Request
	templates  map[string]*templateProgress
	replays    []replay
}

// Track takes note of a policy's templates, and queues Disabled for those that it has lost.
func (f *Feed) Track(policy *policyv1.Policy, all []templates.Template) {
	name := client.ObjectKeyFromObject(policy)
	p := f.claim(name)
	if p != nil && p.uid != policy.UID {
		// The old one left before this one came, and so before any of this one's reports.
		f.retireAll(name.Name, p, policy.CreationTimestamp.Time)
		p = nil
	}
	if p == nil {
		p = fromStatus(policy)
	}
	f.policies.Store(name, p)
	for template, t := range p.templates {
		if t.hearsay = t.hearsay && !hasTemplate(all, template); !hasTemplate(all, template) {
			f.retire(name.Name, p, t, templateRemoved, time.Now())
			delete(p.templates, template)
		}
	}
	p.describe(policy, all)
}

// Forget queues Disabled for each template of a policy that is gone.
func (f *Feed) Forget(name client.ObjectKey) {
	if p := f.claim(name); p != nil {
		f.retireAll(name.Name, p, time.Now())
		f.policies.Delete(name)
	}
}

// Offer queues those reports of a tracked policy that have not been queued, oldest first.
// The events are the ones that the histories were merged from. What has passed by unseen is left to [Feed.Replay].
func (f *Feed) Offer(ctx context.Context, name client.ObjectKey, histories []compliance.History, events map[string][]compliance.Report) error {
	p := f.claim(name)
	var backlog error
	for _, history := range histories {
		t := p.templates[history.Template]
		if since, gap := t.gapBelow(events[history.Template], f.Window); gap {
			p.scheduleReplay(since)
		}
		if !f.offer(ctx, name.Name, t, history) {
			backlog = ErrBacklog
		}
	}
	return backlog
}

// claim returns what is known of a policy, or nil.
func (f *Feed) claim(name client.ObjectKey) *progress {
	stored, tracked := f.policies.Load(name)
	if !tracked {
		stored, _ = f.inherited.LoadAndDelete(name)
	}
	p, _ := stored.(*progress)
	return p
}

// fromStatus starts a policy's progress from its status, which may still name templates that have left.
// The generation that they belonged to is unknown, and a negative one stands for it.
func fromStatus(policy *policyv1.Policy) *progress {
	p := &progress{uid: policy.UID, generation: -policy.Generation, templates: map[string]*templateProgress{}}
	for _, details := range policy.Status.Details {
		if name := details.TemplateMeta.Name; name != "" {
			p.templates[name] = &templateProgress{
				description: describe(policy, templates.Template{Name: name}), waiting: compliance.FromStatus(policy.Status, name), hearsay: true,
			}
		}
	}
	return p
}

// describe leaves unchanged descriptions alone, so that all queued requests share one copy of a spec.
func (p *progress) describe(policy *policyv1.Policy, all []templates.Template) {
	parent := describeParent(policy)
	unchanged := p.generation == policy.Generation && p.generation > 0 && p.parent == parent
	for _, template := range all {
		if t := p.templates[template.Name]; t == nil {
			p.templates[template.Name] = &templateProgress{description: describe(policy, template)}
		} else if p.generation <= 0 {
			t.description = describe(policy, template)
		} else if !unchanged {
			t.edit(describe(policy, template))
		}
	}
	p.generation, p.parent = policy.Generation, parent
}

func hasTemplate(all []templates.Template, name string) bool {
	return slices.ContainsFunc(all, func(t templates.Template) bool { return t.Name == name })
}
