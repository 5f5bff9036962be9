package kinds

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/authorship"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
)

const (
	byPolicy          = "policy"
	crdSyncTimeout    = 2 * time.Minute
	objectSyncTimeout = 15 * time.Second
)

// scope is what one watch covers. The name is set only where rights are granted by name.
type scope struct {
	kind            schema.GroupVersionKind
	namespace, name string
}

func scopeOf(kind Kind, namespace string) scope {
	if !kind.Namespaced {
		namespace = ""
	}
	return scope{kind: kind.GroupVersionKind, namespace: namespace}
}

type objectWatch struct {
	kind     Kind
	informer toolscache.SharedIndexInformer
	stop     context.CancelFunc
	// deadline is when callers stop waiting for the first list. The informer retries some failures without a word.
	deadline time.Time
	// failure is why the watch last failed.
	failure atomic.Pointer[error]
	// refusals counts the tries in a row that were forbidden.
	refusals atomic.Int32
}

// refusalLimit is when a cache is no longer trusted. An API server that is starting may forbid a request or two.
const refusalLimit = 3

// failed and succeeded take note of a try, and say whether it changes the trust in the cache.
func (w *objectWatch) failed(err error) bool {
	if !Unreadable(err) && w.refusals.Load() >= refusalLimit {
		return false
	}
	w.failure.Store(&err)
	return Unreadable(err) && w.refusals.Add(1) == refusalLimit
}

func (w *objectWatch) succeeded() bool { return w.refusals.Swap(0) >= refusalLimit }

// usable says whether the cache can be read, or why there is no point in waiting for that.
func (w *objectWatch) usable(context.Context) (bool, error) {
	refused := w.refusals.Load() >= refusalLimit
	switch failure := w.failure.Load(); {
	case refused:
		return false, *failure
	case w.informer.HasSynced():
		return true, nil
	case failure == nil:
		return false, nil
	case Unreadable(*failure): // Not wrapped, since it is too early to call the kind unreadable.
		return false, fmt.Errorf("%w: %s", requeue.ErrStale, (*failure).Error())
	default:
		return false, *failure
	}
}

// Unreadable says whether an error means that the kind's objects are off limits, not just out of reach.
func Unreadable(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err)
}

// store returns the objects in a scope, and starts to watch them if this is the first call.
func (c *Catalog) store(ctx context.Context, kind Kind, where scope) (toolscache.Indexer, error) {
	w, err := c.watchOf(kind, where)
	if err != nil {
		return nil, err
	}
	usable, err := w.usable(ctx)
	if !usable && err == nil {
		err = wait.PollUntilContextTimeout(ctx, 5*time.Millisecond, time.Until(w.deadline), true, w.usable)
	}
	if err != nil {
		return nil, fmt.Errorf("watch %s: %w", kind.Plural, err)
	}
	return w.informer.GetIndexer(), nil
}

func (c *Catalog) watchOf(kind Kind, where scope) (*objectWatch, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if w := c.watches[where]; w != nil {
		return w, nil
	}
	w := &objectWatch{kind: kind, deadline: time.Now().Add(objectSyncTimeout)}
	if !w.suits(c.kinds[kind.GroupKind()]) {
		return nil, fmt.Errorf("the CRD of %s has just changed", kind.Kind)
	}
	w.informer = toolscache.NewSharedIndexInformer(c.listWatch(w, where), &unstructured.Unstructured{}, 0, toolscache.Indexers{
		byPolicy: func(item any) ([]string, error) {
			object, _ := item.(*unstructured.Unstructured)
			return []string{object.GetLabels()[policyv1.PolicyLabel]}, nil
		},
	})
	_, err := w.informer.AddEventHandler(onChange(func(object *unstructured.Unstructured, _ bool) {
		c.publish(Change{GroupKind: kind.GroupKind(), Name: object.GetName(), Policy: object.GetLabels()[policyv1.PolicyLabel]})
	}))
	err = errors.Join(err,
		w.informer.SetTransform(transform(func(object *unstructured.Unstructured) { trimObject(object, kind.Template || where.name != "") })),
		w.informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *toolscache.Reflector, err error) {
			if w.failed(err) {
				c.publish(Change{GroupKind: kind.GroupKind()})
			}
			toolscache.DefaultWatchErrorHandler(ctx, r, err)
		}))
	if err != nil {
		return nil, err
	}
	w.stop = c.run(w.informer)
	c.watches[where] = w
	return w, nil
}

// Retire stops the watches that were started for dependencies and are no longer needed. The namespace is
// empty for a kind that has none. needed must not call the catalog.
func (c *Catalog) Retire(needed func(kind schema.GroupKind, namespace string) bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for where, w := range c.watches {
		if !w.kind.Template && where.name == "" && !needed(where.kind.GroupKind(), where.namespace) {
			w.stop()
			delete(c.watches, where)
		}
	}
}

func (c *Catalog) listWatch(w *objectWatch, where scope) *toolscache.ListWatch {
	note := func(err error) error {
		if err == nil && w.succeeded() {
			c.publish(Change{GroupKind: w.kind.GroupKind()})
		}
		return err
	}
	objects, selector := c.Client(w.kind, where.namespace), ""
	if where.name != "" {
		selector = fields.OneTermEqualSelector("metadata.name", where.name).String()
	}
	return &toolscache.ListWatch{
		ListWithContextFunc: func(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
			options.FieldSelector = selector
			list, err := objects.List(ctx, options)
			return list, note(err)
		},
		WatchFuncWithContext: func(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
			options.FieldSelector = selector
			changes, err := objects.Watch(ctx, options)
			return changes, note(err)
		},
	}
}

// suits says whether the watch is still right for one of a kind's versions.
func (w *objectWatch) suits(versions []Kind) bool {
	return slices.ContainsFunc(versions, func(k Kind) bool {
		return k.Version == w.kind.Version && k.Template == w.kind.Template && k.Namespaced == w.kind.Namespaced
	})
}

func trimObject(object *unstructured.Unstructured, whole bool) {
	if whole {
		authorship.Trim(object)
		return
	}
	object.SetManagedFields(nil)
	state, _, _ := unstructured.NestedString(object.Object, "status", "compliant")
	object.SetAnnotations(nil)
	object.Object = map[string]any{
		"apiVersion": object.GetAPIVersion(), "kind": object.GetKind(), "metadata": object.Object["metadata"],
		"status": map[string]any{"compliant": state},
	}
}

func transform[T runtime.Object](trim func(T)) toolscache.TransformFunc {
	return func(item any) (any, error) {
		if object, ok := item.(T); ok {
			trim(object)
		}
		return item, nil
	}
}

func onChange[T runtime.Object](changed func(object T, deleted bool)) toolscache.ResourceEventHandler {
	call := func(item any, deleted bool) {
		if tombstone, ok := item.(toolscache.DeletedFinalStateUnknown); ok {
			item = tombstone.Obj
		}
		if object, ok := item.(T); ok {
			changed(object, deleted)
		}
	}
	return toolscache.ResourceEventHandlerFuncs{
		AddFunc:    func(item any) { call(item, false) },
		UpdateFunc: func(_, item any) { call(item, false) },
		DeleteFunc: func(item any) { call(item, true) },
	}
}
