// Package informer mends the informers of controller-runtime's caches.
//
// It is for this workspace only.
package informer

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/tools/cache"
)

// Constructor is the type of a cache's option NewInformer.
type Constructor = func(cache.ListerWatcher, runtime.Object, time.Duration, cache.Indexers) cache.SharedIndexInformer

// Draining returns a constructor whose watches of metadata leave nothing behind. Such a watch passes through
// [watch.Filter], which waits for ever if it is stopped with an event in hand, as after an API server's restart.
// A nil inner is client-go's own constructor.
func Draining(inner Constructor) Constructor {
	if inner == nil {
		inner = cache.NewSharedIndexInformer
	}
	return func(source cache.ListerWatcher, example runtime.Object, resync time.Duration, indexers cache.Indexers) cache.SharedIndexInformer {
		if _, filtered := example.(*metav1.PartialObjectMetadata); filtered {
			source = draining(cache.ToListerWatcherWithContext(source))
		}
		return inner(source, example, resync, indexers)
	}
}

func draining(source cache.ListerWatcherWithContext) *cache.ListWatch {
	return &cache.ListWatch{
		ListWithContextFunc: source.ListWithContext,
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			events, err := source.WatchWithContext(ctx, options)
			if err != nil {
				return nil, err
			}
			return drained{events}, nil
		},
	}
}

type drained struct{ watch.Interface }

func (d drained) Stop() {
	d.Interface.Stop()
	go func() {
		for range d.ResultChan() { //nolint:revive // The events are of no use.
		}
	}()
}
