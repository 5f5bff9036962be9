package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"time"

	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/finalizer"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	imageutil "github.com/quintet-operators/quintet/extensions/image"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/resolve"
)

// reconcileState is what the steps of one pass hand on to each other.
type reconcileState struct {
	revisions RevisionStates
	resolved  *RevisionMetadata
	content   fs.FS
	// hold says why the extension stays on its installed bundle, or does not get a first one.
	hold *resolve.Hold
	// overdue, unless empty, says that the rollout under way has passed its deadline.
	overdue string
	// undone is true if the resolved bundle was put aside, as it has been rolled back.
	undone bool
	// again, unless zero, is how soon another pass is due although nothing has changed.
	again time.Duration
}

func (s *reconcileState) comeBack(after time.Duration) {
	if s.again == 0 || after < s.again {
		s.again = after
	}
}

// stay puts the installed bundle in the place of the resolved one, which must wait.
func (s *reconcileState) stay(ext *ocv1.ClusterExtension, hold *resolve.Hold) {
	ext.Status.PendingUpgrade = new(s.resolved.BundleMetadata)
	s.resolved, s.hold = s.revisions.Installed, hold
}

// ReconcileStepFunc is one step of an extension's pass. It returns nil, nil to go on; a result or an error ends the pass.
type ReconcileStepFunc func(context.Context, *reconcileState, *ocv1.ClusterExtension) (*ctrl.Result, error)

// ReconcileSteps is a pass over an extension.
type ReconcileSteps []ReconcileStepFunc

// Reconcile runs the steps in order on a fresh state. They may change the status and finalizers of ext.
func (steps *ReconcileSteps) Reconcile(ctx context.Context, ext *ocv1.ClusterExtension) (ctrl.Result, error) {
	state := &reconcileState{}
	for _, step := range *steps {
		result, err := step(ctx, state, ext)
		if err != nil {
			return ctrl.Result{}, err
		}
		if result != nil {
			return cmp.Or(*result, ctrl.Result{RequeueAfter: state.again}), nil
		}
	}
	return ctrl.Result{RequeueAfter: state.again}, nil
}

var errNothingResolved = errors.New("no bundle is resolved: ResolveBundle must be an earlier step")

// HandleFinalizers runs f, and ends the pass if that changed anything or the extension is being deleted.
func HandleFinalizers(f finalizer.Finalizer) ReconcileStepFunc {
	return func(ctx context.Context, _ *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		result, err := f.Finalize(ctx, ext)
		if err != nil {
			conditionsOf(ext).Fail(err)
			if errors.Is(err, pacing.ErrWaiting) {
				return &ctrl.Result{RequeueAfter: retryInterval}, nil
			}
			return nil, err
		}
		if result.Updated || result.StatusUpdated || ext.DeletionTimestamp != nil {
			return &ctrl.Result{}, nil
		}
		return nil, nil
	}
}

// StorageMigrator moves an extension from an earlier form of storage to revisions.
type StorageMigrator interface {
	// Migrate gets the labels for the extension's objects. It is idempotent, and does nothing if there is nothing to move.
	Migrate(context.Context, *ocv1.ClusterExtension, map[string]string) error
}

// MigrateStorage runs m.
func MigrateStorage(m StorageMigrator) ReconcileStepFunc {
	return func(ctx context.Context, _ *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		if err := m.Migrate(ctx, ext, revision.OwnerLabels(ext.Name)); err != nil {
			err = fmt.Errorf("migrating storage: %w", err)
			conditionsOf(ext).Fail(err)
			return nil, err
		}
		return nil, nil
	}
}

// RetrieveRevisionStates tells the later steps what is installed and what is rolling out.
func RetrieveRevisionStates(r RevisionStatesGetter) ReconcileStepFunc {
	return func(ctx context.Context, state *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		states, err := r.GetRevisionStates(ctx, ext)
		if err != nil {
			ext.Status.Install = state.lost(ext) // It may be the only record of what was approved.
			markStatesUnknown(ext, err)
			return nil, err
		}
		if states != nil {
			state.revisions = *states
		}
		return nil, nil
	}
}

// ResolveBundle keeps the bundle that is rolling out, unless the extension has since asked for something
// else. Otherwise it asks r, and sets the deprecation conditions.
func ResolveBundle(r resolve.Resolver) ReconcileStepFunc {
	return func(ctx context.Context, state *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		ext.Status.PendingUpgrade = nil
		if state.resolved = state.revisions.underWay(revision.SourceDigest(ext)); state.resolved != nil && !state.mayBeWaiting(ext) {
			keepDeprecations(ext)
			return nil, nil
		}
		state.resolved = nil
		var installed *ocv1.BundleMetadata
		if state.revisions.Installed != nil {
			installed = &state.revisions.Installed.BundleMetadata
		}
		result, err := r.Resolve(ctx, state.request(ext), installed)
		if err != nil {
			keepDeprecations(ext)
			return nil, state.fail(ext, err)
		}
		markDeprecations(ext, result.Deprecations)
		state.resolved = &RevisionMetadata{Package: result.Package, Image: result.Image, BundleMetadata: result.BundleMetadata, Requires: result.Requires}
		if result.Hold != nil && installed != nil {
			state.stay(ext, result.Hold)
		}
		return nil, nil
	}
}

// UnpackBundle pulls the resolved bundle's image into the extension's part of the cache.
func UnpackBundle(i imageutil.Puller, cache imageutil.Cache) ReconcileStepFunc {
	return func(ctx context.Context, state *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		if state.resolved == nil {
			return nil, errNothingResolved
		}
		pulled, err := i.Pull(ctx, ext.Name, state.resolved.Image, cache)
		if err != nil {
			return nil, state.fail(ext, err)
		}
		state.content = pulled.FS
		return nil, nil
	}
}

// Applier rolls out bundles.
type Applier interface {
	// Apply gets a bundle's files, the labels for its objects and the annotations that describe it.
	// It returns whether the bundle has rolled out and, if not, how far it has come.
	Apply(context.Context, fs.FS, *ocv1.ClusterExtension, map[string]string, map[string]string) (bool, string, error)
}

// ApplyBundle hands the unpacked bundle to a, and sets Installed and Progressing from its answer.
func ApplyBundle(a Applier) ReconcileStepFunc {
	return func(ctx context.Context, state *reconcileState, ext *ocv1.ClusterExtension) (*ctrl.Result, error) {
		if state.resolved == nil {
			return nil, errNothingResolved
		}
		rolledOut, progress, err := a.Apply(ctx, state.content, ext, revision.OwnerLabels(ext.Name), state.resolved.annotations())
		switch {
		case rolledOut:
			state.revisions = RevisionStates{Installed: state.resolved}
		case err == nil:
			state.revisions.RollingOut = append(state.revisions.RollingOut, state.resolved)
		}
		if err != nil {
			return nil, state.fail(ext, err)
		}
		markInstalled(ext, state.revisions)
		switch {
		case rolledOut && state.hold != nil:
			markHeld(ext, state.hold)
		case !rolledOut && state.overdue != "":
			markOverdue(ext, state.overdue, progress)
		default:
			markProgress(ext, rolledOut, progress)
		}
		return nil, nil
	}
}

// fail puts err in the status, beside what is still installed, and returns it as reported.
func (s *reconcileState) fail(ext *ocv1.ClusterExtension, err error) error {
	if s.resolved != nil {
		err = fmt.Errorf("error for resolved bundle %q with version %q: %w", s.resolved.Name, s.resolved.Version, err)
	}
	lost := s.lost(ext)
	markInstalled(ext, s.revisions)
	if lost != nil {
		ext.Status.Install = lost // It is the only record of what was approved.
	}
	conditionsOf(ext).Fail(err)
	return err
}
