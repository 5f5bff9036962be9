package eventlog

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	toolscache "k8s.io/client-go/tools/cache"
	watchtools "k8s.io/client-go/tools/watch"
	"sigs.k8s.io/controller-runtime/pkg/log"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
)

// The addon's notes on its own writes are most of a namespace's events, and never reports.
const aboutPolicies = "involvedObject.kind=" + policyv1.Kind + ",reason!=PolicySpecSync,reason!=PolicyStatusSync,reason!=PolicyTemplateSync"

// Follow keeps the log current until the context ends, and calls changed with the name of each policy
// that has news. It returns once the log is filled.
func (l *Log) Follow(ctx context.Context, events corev1client.EventInterface, changed func(policy string)) error {
	version, err := l.fill(ctx, events, changed)
	if err != nil {
		return err
	}
	go wait.UntilWithContext(ctx, func(ctx context.Context) {
		if version == "" {
			version, err = l.fill(ctx, events, changed)
			l.frozen.Store(err != nil)
		}
		if version != "" {
			version, err = "", l.watch(ctx, events, version, changed)
		}
		// The events of a quiet namespace get no bookmarks, so an expired version is routine.
		if err != nil && !apierrors.IsResourceExpired(err) && ctx.Err() == nil {
			log.FromContext(ctx).Error(err, "Cannot follow compliance events")
		}
	}, time.Second)
	return nil
}

// Check is a readiness check that fails while the log cannot be kept current.
func (l *Log) Check(*http.Request) error {
	if l.frozen.Load() {
		return errors.New("compliance events cannot be listed")
	}
	return nil
}

// fill lists page by page, so that it never holds all events, and returns the version to watch from.
func (l *Log) fill(ctx context.Context, events corev1client.EventInterface, changed func(string)) (string, error) {
	fresh, policies := &Log{}, map[string]bool{}
	var walk Walk // It is never resumed: the watch needs all pages to be of one version.
	for {
		page, err := walk.Next(ctx, func(ctx context.Context, options metav1.ListOptions) (*corev1.EventList, error) {
			options.FieldSelector = aboutPolicies
			return events.List(ctx, options)
		})
		if err != nil {
			return "", fmt.Errorf("list compliance events: %w", err)
		}
		for i := range page.Items {
			if event := &page.Items[i]; fresh.Add(event) {
				policies[event.InvolvedObject.Name] = true
			}
		}
		if walk.Done() {
			l.replace(fresh, page.ResourceVersion)
			for policy := range policies {
				changed(policy)
			}
			return page.ResourceVersion, nil
		}
	}
}

func (l *Log) watch(ctx context.Context, events corev1client.EventInterface, version string, changed func(string)) error {
	watcher, err := watchtools.NewRetryWatcherWithContext(ctx, version, &toolscache.ListWatch{
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = aboutPolicies
			return events.Watch(ctx, options)
		},
	})
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for change := range watcher.ResultChan() {
		event, ok := change.Object.(*corev1.Event)
		switch {
		case !ok:
			return apierrors.FromObject(change.Object)
		case change.Type == watch.Deleted:
			l.remove(event)
		case l.Add(event):
			changed(event.InvolvedObject.Name)
		}
	}
	return nil
}
