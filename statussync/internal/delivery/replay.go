package delivery

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/eventlog"
)

// pagesPerReplay keeps a long walk from holding up the policy's status, and its worker.
const pagesPerReplay = 5

// ErrUnfinished says that there are more events to replay.
var ErrUnfinished = errors.New("there are more earlier events")

// replay is one walk through the events that the cluster holds for a policy.
type replay struct {
	eventlog.Walk
	// since leaves out the events that are known to have been queued.
	since time.Time
}

// gapBelow says whether events may have passed through a full window unseen, and since when.
func (t *templateProgress) gapBelow(events []compliance.Report, window int) (time.Time, bool) {
	if window == 0 || len(events) < window || t.has(slices.MaxFunc(events, compliance.NewestFirst)) {
		return time.Time{}, false
	}
	if len(t.queued) == 0 {
		return time.Time{}, true
	}
	return t.queued[0].Time, true
}

// scheduleReplay widens a walk that has not begun, or adds one. So there are never more than two.
func (p *progress) scheduleReplay(since time.Time) {
	last := len(p.replays) - 1
	switch {
	case last < 0 || p.replays[last].Begun():
		p.replays = append(p.replays, replay{since: since})
	case since.Before(p.replays[last].since):
		p.replays[last].since = since
	}
}

// Replay queues a few pages of the events that offers have found to be missing, as far as the queue has room.
func (f *Feed) Replay(ctx context.Context, name client.ObjectKey) error {
	p := f.claim(name)
	for pages := 0; len(p.replays) > 0; pages++ {
		if full(f.Queue, 1) {
			return ErrBacklog
		}
		if pages == pagesPerReplay {
			return ErrUnfinished
		}
		walk := &p.replays[0]
		events, err := nextEvents(ctx, &walk.Walk, f.Cluster, name.Namespace, client.MatchingFields{"involvedObject.uid": string(p.uid)})
		if err != nil {
			return fmt.Errorf("list the policy's earlier events: %w", err)
		}
		for i := range events {
			template, _ := compliance.TemplateOf(&events[i])
			report := compliance.FromEvent(&events[i])
			if t := p.templates[template]; t != nil && !report.Time.Before(walk.since) && !t.has(report) {
				f.add(ctx, name.Name, t, report)
			}
		}
		if walk.Done() {
			p.replays = p.replays[1:]
		}
	}
	return nil
}

// nextEvents returns a walk's next page, which is empty if the walk had to be resumed.
func nextEvents(ctx context.Context, walk *eventlog.Walk, cluster client.Reader, namespace string, selector client.MatchingFields) ([]corev1.Event, error) {
	page, err := walk.Next(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
		page := &corev1.EventList{}
		return page, cluster.List(ctx, page, client.InNamespace(namespace), selector, client.Limit(options.Limit), client.Continue(options.Continue))
	})
	if walk.Resume(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return page.Items, nil
}
