package aaq_operator

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/events"
	sdkapi "kubevirt.io/controller-lifecycle-operator-sdk/api"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/drift"
	"github.com/quintet-operators/quintet/aaq-operator/internal/lifecycle"
	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
	"github.com/quintet-operators/quintet/aaq-operator/internal/teardown"
)

// LastAppliedConfigAnnotation holds, on each installed object, the JSON of what the operator last wanted it to be.
const LastAppliedConfigAnnotation = drift.LastApplied

const (
	// versionAnnotation tells an observed version of ours from that of another operator, which had the AAQ before.
	versionAnnotation = "operator.aaq.kubevirt.io/quintetVersion"

	passInterval = time.Minute
	waitInterval = time.Second
)

// ReconcileAAQ keeps the installation that an AAQ asks for. [NewReconciler] makes one; passes must not overlap.
type ReconcileAAQ struct {
	settings     manifest.Settings
	client       client.Client
	events       events.EventRecorder
	certificates *certManager
	manager      manager.Manager
	discovery    rest.Interface
	watchErr     error

	inOrder   map[objectID]fingerprint
	trusted   string    // The bundle that both webhook configurations were last given.
	trustedAt time.Time // When API servers can be taken to have loaded it.
}

// Reconcile makes one pass over the installation, and asks for the next within a minute.
func (r *ReconcileAAQ) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if err := r.usable(); err != nil {
		return reconcile.Result{}, err
	}
	aaq := &v1alpha1.AAQ{}
	if err := r.client.Get(ctx, client.ObjectKey{Name: request.Name}, aaq); err != nil {
		return reconcile.Result{}, client.IgnoreNotFound(err)
	}
	var spareErr error // It stops every deletion, but not the upkeep: certificates would run out.
	if r.settings.ClusterResources {
		spareErr = teardown.SpareQuotas(ctx, r.client)
	}
	if aaq.DeletionTimestamp != nil {
		if spareErr != nil {
			return reconcile.Result{}, spareErr
		}
		return reconcile.Result{}, r.finalize(ctx, aaq)
	}
	switch standing, err := r.claim(ctx, aaq); {
	case err != nil:
		return reconcile.Result{}, fmt.Errorf("claiming the ConfigMap %s: %w", manifest.Config, err)
	case standing == waiting:
		return reconcile.Result{RequeueAfter: waitInterval}, nil
	case standing == unwanted:
		status := aaq.Status.DeepCopy()
		lifecycle.Reject(&status.Status, time.Now())
		return reconcile.Result{RequeueAfter: passInterval}, r.saveStatus(ctx, aaq, status, corev1.EventTypeWarning, &lifecycle.Unwanted)
	}
	return r.maintain(ctx, aaq, spareErr)
}

func (r *ReconcileAAQ) maintain(ctx context.Context, aaq *v1alpha1.AAQ, spareErr error) (reconcile.Result, error) {
	status := aaq.Status.DeepCopy()
	started, err := lifecycle.Begin(&status.Status, r.settings.Version, aaq.Annotations[versionAnnotation] == status.ObservedVersion)
	if err != nil {
		r.events.Eventf(aaq, nil, corev1.EventTypeWarning, "Downgraded", "Reconcile", "%v: version %s is installed, and this operator is %s",
			err, status.ObservedVersion, r.settings.Version)
		return reconcile.Result{}, err
	}
	if err := r.mark(ctx, aaq, nil); err != nil {
		return reconcile.Result{}, err
	}
	input, err := r.gather(ctx, aaq)
	if err != nil {
		return reconcile.Result{}, err
	}
	installation, err := manifest.Build(input)
	if err != nil {
		return r.stall(ctx, aaq, status, err)
	}
	if err := r.rememberSpec(ctx, aaq, installation); errors.Is(err, errRefused) {
		return r.stall(ctx, aaq, status, err)
	} else if err != nil {
		return reconcile.Result{}, err
	}
	if aaq.Status.Phase == sdkapi.PhaseEmpty {
		if left, err := r.hasLeftovers(ctx, aaq, installation); err != nil || left {
			return retryAfter(waitInterval, err)
		}
	}

	if err := r.markSettings(ctx, aaq, installation); err != nil {
		return reconcile.Result{}, err
	}
	problem, err := r.install(ctx, aaq, installation)
	err = errors.Join(spareErr, err)
	if problem == "" && !input.Serving {
		problem = "the webhooks are not registered"
	}
	if err == nil && problem == "" && status.Phase == sdkapi.PhaseUpgrading {
		err = r.prune(ctx, aaq, installation)
	}
	if err != nil {
		problem = err.Error()
	}
	completed := lifecycle.Settle(&status.Status, problem, time.Now())
	if completed != nil {
		if err := r.mark(ctx, aaq, map[string]string{versionAnnotation: status.ObservedVersion}); err != nil {
			return reconcile.Result{}, err
		}
	}
	err = errors.Join(err, r.saveStatus(ctx, aaq, status, corev1.EventTypeNormal, started, completed))
	return retryAfter(r.nextPass(installation), err)
}

// mark adds the finalizer and some annotations.
func (r *ReconcileAAQ) mark(ctx context.Context, aaq *v1alpha1.AAQ, annotations map[string]string) error {
	before := aaq.DeepCopy()
	controllerutil.AddFinalizer(aaq, manifest.Finalizer)
	aaq.Annotations = labels.Merge(aaq.Annotations, annotations)
	if equality.Semantic.DeepEqual(before.ObjectMeta, aaq.ObjectMeta) {
		return nil
	}
	return r.client.Patch(ctx, aaq, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
}

// markSettings stops the controllers that count in an earlier way, before anything of the new way is installed.
func (r *ReconcileAAQ) markSettings(ctx context.Context, aaq *v1alpha1.AAQ, installation *manifest.Installation) error {
	return r.mark(ctx, aaq, map[string]string{manifest.SettingsAnnotation: installation.SettingsDigest})
}

// finalize opens the gates before the AAQ goes, and with it the controller that would have opened them.
func (r *ReconcileAAQ) finalize(ctx context.Context, aaq *v1alpha1.AAQ) error {
	if !controllerutil.ContainsFinalizer(aaq, manifest.Finalizer) {
		return nil
	}
	enter := func(phase sdkapi.Phase) error {
		status := aaq.Status.DeepCopy()
		status.Phase = phase
		return r.saveStatus(ctx, aaq, status, corev1.EventTypeNormal)
	}
	ours, err := r.answersForGates(ctx, aaq)
	if err != nil {
		return fmt.Errorf("finding the owner of the ConfigMap %s: %w", manifest.Config, err)
	}
	if ours {
		if err := enter(sdkapi.PhaseDeleting); err != nil {
			return err
		}
		if err := teardown.OpenGates(ctx, r.client); err != nil {
			return err
		}
		if err := enter(sdkapi.PhaseDeleted); err != nil {
			return err
		}
	}
	return teardown.LetGo(ctx, r.client, aaq)
}

// saveStatus writes the status if it has changed, and only then announces the notes.
func (r *ReconcileAAQ) saveStatus(ctx context.Context, aaq *v1alpha1.AAQ, status *v1alpha1.AAQStatus, eventType string, notes ...*lifecycle.Note) error {
	if equality.Semantic.DeepEqual(&aaq.Status, status) {
		return nil
	}
	aaq.Status = *status
	if err := r.client.Status().Update(ctx, aaq); apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return nil // The change that got in first brings another pass.
	} else if err != nil {
		return fmt.Errorf("saving the status: %w", err)
	}
	for _, note := range notes {
		if note != nil {
			r.events.Eventf(aaq, nil, eventType, note.Reason, "Reconcile", "%s", lifecycle.Shorten(note.Message))
		}
	}
	return nil
}

func retryAfter(delay time.Duration, err error) (reconcile.Result, error) {
	if err != nil {
		return reconcile.Result{}, err
	}
	return reconcile.Result{RequeueAfter: delay}, nil
}

var errNotMade = errors.New("a ReconcileAAQ must be made by NewReconciler")

func (r *ReconcileAAQ) usable() error {
	if r.client == nil {
		return errNotMade
	}
	return r.watchErr
}

// Create returns a new, empty AAQ.
func (r *ReconcileAAQ) Create() client.Object { return &v1alpha1.AAQ{} }

// Status returns the status inside an AAQ, so that writes through it change the AAQ. For another kind it returns nil.
func (r *ReconcileAAQ) Status(cr client.Object) *sdkapi.Status {
	if aaq, ok := cr.(*v1alpha1.AAQ); ok {
		return &aaq.Status.Status
	}
	return nil
}

// IsCreating reports whether no AAQ has claimed the installation: the ConfigMap aaq-config does not exist.
func (r *ReconcileAAQ) IsCreating(_ client.Object) (bool, error) {
	if err := r.usable(); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
	defer cancel()
	err := r.client.Get(ctx, r.key(manifest.Config), &corev1.ConfigMap{})
	return apierrors.IsNotFound(err), client.IgnoreNotFound(err)
}
