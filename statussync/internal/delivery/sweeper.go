package delivery

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/eventlog"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// sweepInterval lets one walk serve many departures, and a controller's last report arrive before it.
const sweepInterval = 3 * time.Second

const policiesPerPage = 200

// Sweeper queues the events that the cluster still holds of templates that have left it, which no
// reconciliation would look at again.
type Sweeper struct {
	feed      *Feed
	cluster   client.Reader
	namespace string
	// existed has the policies that were there at the start, until the first sweep is done.
	existed map[types.UID]bool

	mu       sync.Mutex
	departed map[subject]*departure
}

// subject is a template of one incarnation of a policy.
type subject struct {
	policy   types.UID
	template string
}

// departure is a template that has left.
type departure struct {
	policy, message string
	template        *templateProgress
	// since leaves out the events that are known to have been queued.
	since time.Time
	// disabled is the time of the Disabled that has been queued, if any. newest is that of the newest event found since.
	disabled, newest time.Time
}

// NewSweeper attaches a sweeper to a feed that is not in use yet. It tells the feed of the policies that
// exist now, so that it misses no removal that a controller makes before the first reconciliation.
// The reader must not be a cache.
func NewSweeper(ctx context.Context, feed *Feed, cluster client.Reader, namespace string) (*Sweeper, error) {
	feed.sweeper = &Sweeper{feed: feed, cluster: cluster, namespace: namespace, existed: map[types.UID]bool{}, departed: map[subject]*departure{}}
	return feed.sweeper, feed.sweeper.eachPolicy(ctx, func(policy *policyv1.Policy) {
		feed.sweeper.existed[policy.UID] = true
		p := fromStatus(policy)
		p.describe(policy, templates.Decode(policy))
		for _, t := range p.templates {
			t.hearsay = true // This replica may stand by for long before it leads.
		}
		feed.inherited.Store(client.ObjectKeyFromObject(policy), p)
	})
}

func (s *Sweeper) note(key subject, left *departure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if earlier := s.departed[key]; earlier != nil && earlier.since.Before(left.since) {
		left.since = earlier.since
	}
	s.departed[key] = left
}

// Start sweeps once for what has left before this process, and then after each departure.
func (s *Sweeper) Start(ctx context.Context) error {
	first := true
	_ = wait.PollUntilContextCancel(ctx, sweepInterval, false, func(ctx context.Context) (bool, error) {
		if err := s.sweep(ctx, first); err == nil {
			first, s.existed = false, nil
		} else if ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot look for the compliance events of removed templates")
		}
		return false, nil
	})
	return nil
}

func (s *Sweeper) sweep(ctx context.Context, first bool) (err error) {
	var present map[subject]bool
	if first {
		if present, err = s.settleInheritance(ctx); err != nil {
			return err
		}
	}
	s.mu.Lock()
	departed := s.departed
	s.departed = map[subject]*departure{}
	s.mu.Unlock()
	if len(departed) == 0 && !first {
		return nil
	}

	err = s.eachEvent(ctx, narrowest(departed, first), func(event *corev1.Event, template string) (err error) {
		key := subject{event.InvolvedObject.UID, template}
		if first && departed[key] == nil && !present[key] {
			if present[key], err = s.discover(ctx, event, key, departed); err != nil {
				return err
			}
		}
		report := compliance.FromEvent(event)
		if left := departed[key]; left != nil && !report.Time.Before(left.since) && !left.template.has(report) {
			s.feed.add(ctx, left.policy, left.template, report)
			if report.Time.After(left.newest) {
				left.newest = report.Time
			}
		}
		return nil
	})
	for key, left := range departed {
		if err == nil && left.newest.After(left.disabled) {
			err = s.haveTheLastWord(ctx, key, left)
		}
		if err != nil {
			s.note(key, left)
		}
	}
	return err
}

// narrowest spares a single policy's removal the events of all others.
func narrowest(departed map[subject]*departure, all bool) client.MatchingFields {
	var only types.UID
	for key := range departed {
		only = cmp.Or(only, key.policy)
		all = all || only != key.policy
	}
	if all {
		return client.MatchingFields{"involvedObject.kind": policyv1.Kind}
	}
	return client.MatchingFields{"involvedObject.uid": string(only)}
}

// settleInheritance retires the inherited policies that have gone unreconciled, and returns the templates that exist.
func (s *Sweeper) settleInheritance(ctx context.Context) (map[subject]bool, error) {
	present, exists := map[subject]bool{}, map[string]bool{}
	err := s.eachPolicy(ctx, func(policy *policyv1.Policy) {
		exists[policy.Name] = true
		for _, template := range templates.Decode(policy) {
			present[subject{policy.UID, template.Name}] = true
		}
	})
	if err != nil {
		return nil, err
	}
	listed := time.Now()
	for key := range s.feed.inherited.Range {
		if name, _ := key.(client.ObjectKey); !exists[name.Name] {
			stored, _ := s.feed.inherited.LoadAndDelete(key)
			if p, ours := stored.(*progress); ours {
				s.feed.retireAll(name.Name, p, listed)
			}
		}
	}
	return present, nil
}

// discover says whether the template of an event exists after all, and otherwise adds its departure.
// Its spec has gone with it.
func (s *Sweeper) discover(ctx context.Context, event *corev1.Event, key subject, departed map[subject]*departure) (bool, error) {
	policy, err := s.policy(ctx, event.InvolvedObject.Name)
	if err != nil {
		return false, err
	}
	left := &departure{policy: policy.Name, message: policyRemoved}
	if policy.UID == key.policy && hasTemplate(templates.Decode(policy), key.template) {
		return true, nil
	}
	if policy.UID == key.policy || s.existed[key.policy] { // The template went first, even if its policy has followed.
		left.message = templateRemoved
	}
	left.template = &templateProgress{description: describe(policy, templates.Template{Name: key.template})}
	if related := event.Related; related != nil && related.Kind != "" {
		left.template.description.APIGroup, left.template.description.Kind = groupOf(related.GroupVersionKind()), related.Kind
	}
	departed[key] = left
	return false, nil
}

// haveTheLastWord queues Disabled after a template's last report, unless the template is back.
func (s *Sweeper) haveTheLastWord(ctx context.Context, key subject, left *departure) error {
	at := compliance.After(compliance.Report{Time: left.newest}, time.Now())
	policy, err := s.policy(ctx, left.policy)
	if err != nil || hasTemplate(templates.Decode(policy), key.template) {
		return err
	}
	left.disabled = at
	s.feed.Queue.Add(disabled(left.policy, left.template.description, fmt.Sprintf("%s.%x", key.policy, left.newest.UnixNano()), left.message, at, true))
	return nil
}

// policy returns one with nothing but the name if there is none.
func (s *Sweeper) policy(ctx context.Context, name string) (*policyv1.Policy, error) {
	policy := &policyv1.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: s.namespace, Name: name}}
	if len(content.IsPathSegmentName(name)) > 0 { // An event can name anything.
		return policy, nil
	}
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	return policy, client.IgnoreNotFound(s.cluster.Get(ctx, client.ObjectKeyFromObject(policy), policy))
}

func (s *Sweeper) eachPolicy(ctx context.Context, visit func(*policyv1.Policy)) error {
	for next, more := "", true; more; more = next != "" {
		var page policyv1.PolicyList
		bounded, cancel := context.WithTimeout(ctx, eventlog.PageTimeout)
		err := s.cluster.List(bounded, &page, client.InNamespace(s.namespace), client.Limit(policiesPerPage), client.Continue(next))
		cancel()
		if err != nil {
			return fmt.Errorf("list the policies: %w", err)
		}
		for i := range page.Items {
			visit(&page.Items[i])
		}
		next = page.Continue
	}
	return nil
}

// eachEvent visits the selected compliance events, a page whenever the queue has room.
func (s *Sweeper) eachEvent(ctx context.Context, selector client.MatchingFields, visit func(*corev1.Event, string) error) error {
	for walk := (&eventlog.Walk{}); !walk.Done(); {
		err := wait.PollUntilContextCancel(ctx, firstRetry, true, func(context.Context) (bool, error) { return !full(s.feed.Queue, 1), nil })
		if err != nil {
			return err
		}
		events, err := nextEvents(ctx, walk, s.cluster, s.namespace, selector)
		if err != nil {
			return err
		}
		for i := range events {
			if template, counts := compliance.TemplateOf(&events[i]); counts && events[i].InvolvedObject.Name != "" {
				if err := visit(&events[i], template); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
