// Package publish turns the ledger's figures into what users see: the status of quotas, the native quotas that
// take delegated resources, the copies of cluster quotas in namespaces, and metrics.
package publish

import (
	"context"
	"errors"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/bookkeeper"
	"github.com/quintet-operators/quintet/aaq-operator/internal/drift"
)

const (
	managedLabel = "aaq.kubevirt.io"
	// gatherFor is how long changes to one quota pile up before its status is written.
	gatherFor   = 250 * time.Millisecond
	staleRetry  = time.Second
	passTimeout = time.Minute
	workers     = 4
)

// publisher is what the reconcilers of both kinds of quota have.
type publisher struct {
	client    client.Client
	live      client.Reader
	events    record.EventRecorder
	keeper    *bookkeeper.Keeper
	pace      *pace
	openShift bool
}

// Add registers the reconcilers and the metrics. On OpenShift, the manager's scheme must have the foreign kinds.
func Add(mgr manager.Manager, events record.EventRecorder, keeper *bookkeeper.Keeper, openShift bool) error {
	p := publisher{client: mgr.GetClient(), live: mgr.GetAPIReader(), events: events, keeper: keeper, pace: newPace(keeper.Bursting), openShift: openShift}
	if err := addQuotas(mgr, p); err != nil {
		return err
	}
	if keeper.ClusterQuotas {
		if err := addClusterQuotas(mgr, p); err != nil {
			return err
		}
	}
	return metrics.Registry.Register(collector{quotas: mgr.GetCache(), keeper: keeper})
}

var errStale = errors.New("the cache is behind")

// remove deletes an object that is kept for a quota, if neither has changed since the cache saw it.
func (p publisher) remove(ctx context.Context, object, quota client.Object) error {
	current := drift.Empty(quota)
	if err := p.live.Get(ctx, client.ObjectKeyFromObject(quota), current); err != nil {
		return err
	}
	if current.GetUID() != quota.GetUID() || current.GetGeneration() != quota.GetGeneration() {
		return errStale
	}
	return p.client.Delete(ctx, object, client.Preconditions{UID: new(object.GetUID()), ResourceVersion: new(object.GetResourceVersion())})
}

// adopt marks an object as kept for a quota.
func adopt(object, quota metav1.Object, kind string) {
	object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedLabel: "true"}))
	if !metav1.IsControlledBy(object, quota) {
		object.SetOwnerReferences([]metav1.OwnerReference{v1alpha1.ControllerRef(quota, kind)})
	}
}

// isStale reports whether an error says no more than that a cache is behind.
func isStale(err error) bool {
	return errors.Is(err, errStale) || apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || apierrors.IsNotFound(err)
}

// outcome ends a pass. A stale cache is no failure, but the pass is repeated.
func outcome(after time.Duration, errs ...error) (reconcile.Result, error) {
	if slices.ContainsFunc(errs, isStale) {
		after = staleRetry
	}
	if err := errors.Join(slices.DeleteFunc(errs, isStale)...); err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: after}, nil
}

type queue = workqueue.TypedRateLimitingInterface[reconcile.Request]

// gatheringQueue holds each request back, so that a burst of pods costs a few status writes and not one each.
type gatheringQueue struct{ queue }

func (q gatheringQueue) Add(request reconcile.Request) { q.AddAfter(request, gatherFor) }

func controllerOptions() controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   passTimeout,
		NewQueue: func(name string, limiter workqueue.TypedRateLimiter[reconcile.Request]) queue {
			config := workqueue.TypedRateLimitingQueueConfig[reconcile.Request]{Name: name}
			return gatheringQueue{workqueue.NewTypedRateLimitingQueueWithConfig(limiter, config)}
		},
	}
}
