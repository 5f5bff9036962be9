// Package pacing says when the controllers try again.
package pacing

import (
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

const afterConflict = 500 * time.Millisecond

// The deadlines of a pass, and of one that may also wait out the 30 minutes of a pull.
const (
	Pass        = 10 * time.Minute
	PullingPass = Pass + 30*time.Minute
)

// ErrWaiting marks a wait that is part of normal work. It is shown in the status, but not logged as a failure.
var ErrWaiting = errors.New("waiting")

// Options caps a controller's back-off, since what cures most errors (a granted permission, a new
// namespace, a registry coming back) sends it no event.
func Options(workers int, maxBackoff, deadline time.Duration) controller.Options {
	return controller.Options{
		MaxConcurrentReconciles: workers,
		ReconciliationTimeout:   deadline,
		RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](100*time.Millisecond, maxBackoff),
	}
}

// Retry is the outcome of a pass that failed, or that could not save the reconciled object. A conflict there is
// routine and not logged. It is tried again by the clock, since one from an admission plug-in brings no event.
func Retry(passErr, saveErr error) (reconcile.Result, error) {
	if client.IgnoreNotFound(saveErr) != nil && errors.Is(passErr, reconcile.TerminalError(nil)) {
		passErr = errors.New(passErr.Error()) // It is not final until the status says so.
	}
	switch {
	case apierrors.IsConflict(saveErr) && passErr == nil:
		return reconcile.Result{RequeueAfter: afterConflict}, nil
	case apierrors.IsConflict(saveErr) || apierrors.IsNotFound(saveErr):
		return reconcile.Result{}, passErr
	}
	return reconcile.Result{}, errors.Join(passErr, saveErr)
}
