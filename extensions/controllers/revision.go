package controllers

import (
	"context"
	"fmt"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/builder"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/tools/events"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/source"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/engine"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/machinery"
	machinerytypes "github.com/quintet-operators/quintet/extensions/machinery/types"
)

// retryInterval paces the waits that no watch ends, such as for another owner's object to go.
const retryInterval = 10 * time.Second

// RevisionEngine makes one pass, which never waits, over a revision.
type RevisionEngine interface {
	Teardown(ctx context.Context, rev machinerytypes.Revision, opts ...machinerytypes.RevisionTeardownOption) (machinery.RevisionTeardownResult, error)
	Reconcile(ctx context.Context, rev machinerytypes.Revision, opts ...machinerytypes.RevisionReconcileOption) (machinery.RevisionResult, error)
}

// Sourcerer makes event sources.
type Sourcerer interface {
	Source(handler handler.EventHandler, predicates ...predicate.Predicate) source.Source
}

// trackingCache watches a kind for as long as one of its users needs it.
type trackingCache interface {
	client.Reader
	Sourcerer
	Watch(ctx context.Context, user client.Object, gvks sets.Set[schema.GroupVersionKind]) error
	Free(ctx context.Context, user client.Object) error
}

// ClusterExtensionRevisionReconciler rolls out, maintains and tears down ClusterExtensionRevisions.
type ClusterExtensionRevisionReconciler struct {
	Client         client.Client
	RevisionEngine RevisionEngine
	TrackingCache  trackingCache
	// SystemNamespace holds the Secrets that revisions may refer to. Without it, references are refused.
	SystemNamespace string
	// Recorder, if set, is told when objects are left behind.
	Recorder events.EventRecorder
}

// SetupWithManager queues a revision when it, its extension's spec, or an object that it owns changes.
func (c *ClusterExtensionRevisionReconciler) SetupWithManager(mgr ctrl.Manager) error {
	owners := handler.EnqueueRequestForOwner(mgr.GetScheme(), mgr.GetRESTMapper(), &ocv1.ClusterExtensionRevision{})
	return ctrl.NewControllerManagedBy(mgr).Named("revision").
		For(&ocv1.ClusterExtensionRevision{}).
		Watches(&ocv1.ClusterExtension{}, handler.EnqueueRequestsFromMapFunc(c.revisionsOf), builder.WithPredicates(predicate.GenerationChangedPredicate{})).
		WatchesRawSource(c.TrackingCache.Source(owners)).
		WithOptions(pacing.Options(workers, maxBackoff, pacing.Pass)).
		Complete(c)
}

// Reconcile makes one pass over a revision.
func (c *ClusterExtensionRevisionReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	rev := &ocv1.ClusterExtensionRevision{}
	if err := c.Client.Get(ctx, req.NamespacedName, rev); apierrors.IsNotFound(err) {
		rev.Name = req.Name
		return ctrl.Result{}, c.TrackingCache.Free(ctx, rev)
	} else if err != nil {
		return ctrl.Result{}, err
	}
	ext, err := c.extensionOf(ctx, rev)
	if err != nil {
		return ctrl.Result{}, err
	}
	suspended := ext != nil && ext.Spec.Suspend
	if rev.Archived() || rev.DeletionTimestamp != nil {
		if suspended {
			return ctrl.Result{}, nil
		}
		return c.retire(ctx, rev, ext)
	}
	if err := c.prepare(ctx, rev, ext); err != nil {
		return pacing.Retry(nil, err)
	}

	before := rev.Status.DeepCopy()
	earlier, result, err := c.rollOut(ctx, rev, suspended)
	watched := markRollout(rev, result, err)
	if saveErr := c.saveStatus(ctx, before, rev); saveErr != nil || err != nil {
		return pacing.Retry(err, saveErr)
	}
	// Success is on record before the earlier revisions go, so that the extension always has an installed one.
	if rolledOut(result) && !suspended {
		if err := c.archive(ctx, earlier); err != nil {
			return ctrl.Result{}, err
		}
	}
	switch {
	case !watched:
		return ctrl.Result{RequeueAfter: retryInterval}, nil
	case !result.Due.IsZero():
		return ctrl.Result{RequeueAfter: max(time.Until(result.Due), time.Second)}, nil
	}
	return ctrl.Result{}, nil
}

// rollOut runs the engine, and also returns the earlier revisions of the same extension.
func (c *ClusterExtensionRevisionReconciler) rollOut(ctx context.Context, rev *ocv1.ClusterExtensionRevision, suspended bool) (revision.History, machinery.RevisionResult, error) {
	var history revision.History
	input, err := c.track(ctx, rev)
	if extension := rev.Labels[ocv1.OwnerNameLabel]; err == nil && extension != "" {
		history, err = revision.List(ctx, c.Client, extension)
	}
	if err != nil {
		return nil, machinery.RevisionResult{}, err
	}

	earlier := history.Before(rev.Spec.Revision)
	options := []machinerytypes.RevisionReconcileOption{machinerytypes.WithProbe(engine.Readiness)}
	for _, owner := range earlier {
		options = append(options, machinerytypes.WithPreviousOwners(owner))
	}
	if suspended || rev.Spec.LifecycleState == ocv1.ClusterExtensionRevisionLifecycleStatePaused {
		options = append(options, machinerytypes.WithPaused())
	}
	result, err := c.RevisionEngine.Reconcile(ctx, input, options...)
	return earlier, result, err
}

// track loads a revision's objects and watches their kinds.
func (c *ClusterExtensionRevisionReconciler) track(ctx context.Context, rev *ocv1.ClusterExtensionRevision) (machinerytypes.Revision, error) {
	phases, err := revision.Store{Client: c.Client, Namespace: c.SystemNamespace}.Load(ctx, rev)
	if err != nil {
		return machinerytypes.Revision{}, err
	}
	kinds := sets.New[schema.GroupVersionKind]()
	for _, obj := range revision.Objects(phases) {
		if gvk := obj.GroupVersionKind(); gvk.Kind != "" && gvk.Version != "" {
			kinds.Insert(gvk)
		}
	}
	return machinerytypes.Revision{Name: rev.Name, Owner: rev, Number: rev.Spec.Revision, Phases: phases}, c.TrackingCache.Watch(ctx, rev, kinds)
}

func (c *ClusterExtensionRevisionReconciler) archive(ctx context.Context, earlier revision.History) error {
	for _, rev := range earlier {
		if rev.Archived() {
			continue
		}
		before := rev.DeepCopy()
		before.UID = "" // That puts the UID in the patch, which then cannot hit a later revision of this name.
		patch := client.MergeFrom(before)
		rev.Spec.LifecycleState = ocv1.ClusterExtensionRevisionLifecycleStateArchived
		if err := c.Client.Patch(ctx, rev, patch, client.FieldOwner(ocv1.RevisionFieldManager)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("archiving revision %s: %w", rev.Name, err)
		}
	}
	return nil
}

func (c *ClusterExtensionRevisionReconciler) saveStatus(ctx context.Context, before *ocv1.ClusterExtensionRevisionStatus, rev *ocv1.ClusterExtensionRevision) error {
	if equality.Semantic.DeepEqual(before, &rev.Status) {
		return nil
	}
	// A patch, as an update would send all the objects along.
	base := rev.DeepCopy()
	base.Status = *before
	return c.Client.Status().Patch(ctx, rev, optimistic.Patch(base))
}
