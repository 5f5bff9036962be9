package statuses

import (
	"context"
	"errors"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/delivery"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

const backlogRetry, replayPause = 2 * time.Second, 50 * time.Millisecond

// result comes back for the reports that did not fit in the history's queue, or in one pass.
func result(err error) (reconcile.Result, error) {
	if errors.Is(err, delivery.ErrBacklog) {
		return reconcile.Result{RequeueAfter: backlogRetry}, nil
	}
	if errors.Is(err, delivery.ErrUnfinished) {
		return reconcile.Result{RequeueAfter: replayPause}, nil
	}
	return requeue.Result(err)
}

func (r *Reconciler) track(policy *policyv1.Policy, all []templates.Template) {
	if r.Feed != nil {
		r.Feed.Track(policy, all)
	}
}

func (r *Reconciler) offer(ctx context.Context, key client.ObjectKey, found findings) error {
	if r.Feed == nil {
		return nil
	}
	return r.Feed.Offer(ctx, key, found.histories, found.events)
}

func (r *Reconciler) replay(ctx context.Context, key client.ObjectKey) error {
	if r.Feed == nil {
		return nil
	}
	return r.Feed.Replay(ctx, key)
}

func (r *Reconciler) forget(key client.ObjectKey) {
	if r.Feed != nil {
		r.Feed.Forget(key)
	}
}
