// Package catalogsource fetches and polls the images of ClusterCatalogs, and writes their status.
package catalogsource

import (
	"context"
	"net/url"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/extensions/internal/condition"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
)

const (
	pollJitter         = 0.01
	unavailableMessage = "Catalog availability mode is set to Unavailable"
)

// Reconciler decides which digest each catalog serves. It runs in the leader only.
type Reconciler struct {
	Client  client.Client
	Library *catalog.Library
	// BaseURL is the scheme and address at which clients reach the catalog server.
	BaseURL *url.URL

	mu      sync.Mutex
	fetches map[string]fetch
}

// fetch is the last successful look at a catalog's source.
type fetch struct {
	uid        types.UID
	generation int64
	ref        string
	// nextPoll is zero if the source is not polled.
	nextPoll time.Time
}

// SetupWithManager registers the reconciler.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.fetches = map[string]fetch{}
	return ctrl.NewControllerManagedBy(mgr).Named("catalog-source").
		For(&ocv1.ClusterCatalog{}).
		WithOptions(pacing.Options(2, 2*time.Minute, pacing.PullingPass)).
		Complete(r)
}

// Reconcile brings one catalog's content and status up to date.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	cat := &ocv1.ClusterCatalog{}
	if err := r.Client.Get(ctx, req.NamespacedName, cat); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if cat.DeletionTimestamp != nil || cat.Spec.AvailabilityMode == ocv1.AvailabilityModeUnavailable {
		return pacing.Retry(nil, r.withdraw(ctx, cat))
	}
	if err := r.saveMetadata(ctx, cat, controllerutil.AddFinalizer); err != nil {
		return pacing.Retry(nil, err)
	}

	before := cat.DeepCopy()
	last, err := r.refresh(ctx, cat)
	if err != nil {
		r.markFailed(ctx, cat, err)
	} else {
		r.markServing(cat, last.ref)
	}
	if saveErr := r.saveStatus(ctx, before, cat); saveErr != nil || err != nil || last.nextPoll.IsZero() {
		return pacing.Retry(err, saveErr)
	}
	return ctrl.Result{RequeueAfter: max(time.Until(last.nextPoll), time.Second)}, nil
}

// refresh fetches the source unless the last fetch still stands.
func (r *Reconciler) refresh(ctx context.Context, cat *ocv1.ClusterCatalog) (fetch, error) {
	r.mu.Lock()
	last := r.fetches[cat.Name]
	r.mu.Unlock()
	if last.uid == cat.UID && last.generation == cat.Generation && (last.nextPoll.IsZero() || time.Now().Before(last.nextPoll)) {
		return last, nil
	}

	source := cat.Spec.Source.Image
	ref, err := r.Library.Fetch(ctx, cat.Name, source.Ref)
	if err != nil {
		return fetch{}, err
	}
	last = fetch{uid: cat.UID, generation: cat.Generation, ref: ref}
	if minutes := source.PollIntervalMinutes; minutes != nil {
		last.nextPoll = time.Now().Add(wait.Jitter(time.Duration(*minutes)*time.Minute, pollJitter))
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.fetches[cat.Name] = last
	return last, nil
}

func (r *Reconciler) markServing(cat *ocv1.ClusterCatalog, ref string) {
	status := &cat.Status
	if ref != cat.ResolvedRef() || status.LastUnpacked == nil {
		now := time.Now().Truncate(time.Second)
		// This time is Last-Modified, which has whole seconds and must differ for different content.
		if status.LastUnpacked != nil && !now.After(status.LastUnpacked.Time) {
			now = status.LastUnpacked.Add(time.Second)
		}
		status.LastUnpacked = &metav1.Time{Time: now}
	}
	status.ResolvedSource = &ocv1.ResolvedCatalogSource{Type: ocv1.SourceTypeImage, Image: &ocv1.ResolvedImageSource{Ref: ref}}
	status.URLs = &ocv1.ClusterCatalogURLs{Base: r.BaseURL.JoinPath("catalogs", cat.Name).String()}
	conditions := condition.Of(cat, &status.Conditions)
	conditions.Set(ocv1.TypeProgressing, metav1.ConditionTrue, ocv1.ReasonSucceeded, "Successfully unpacked and stored content from resolved source")
	conditions.Set(ocv1.TypeServing, metav1.ConditionTrue, ocv1.ReasonAvailable, "Serving desired content from resolved source")
}

// markFailed leaves the old content in service, if this process has it or can still get it.
func (r *Reconciler) markFailed(ctx context.Context, cat *ocv1.ClusterCatalog, cause error) {
	conditions := condition.Of(cat, &cat.Status.Conditions)
	conditions.Fail(cause)
	conditions.Keep(ocv1.TypeServing)
	if !catalog.Served(cat) {
		return
	}
	if _, err := r.Library.Content(ctx, cat); err != nil {
		markNotServing(cat, ocv1.ReasonUnavailable, "The content was lost in a restart and cannot be pulled again")
	}
}

func markNotServing(cat *ocv1.ClusterCatalog, reason, message string) {
	cat.Status = ocv1.ClusterCatalogStatus{Conditions: cat.Status.Conditions}
	condition.Of(cat, &cat.Status.Conditions).Set(ocv1.TypeServing, metav1.ConditionFalse, reason, message)
}

// withdraw stops serving a catalog that is switched off or being deleted. The status goes first, as replicas follow it.
func (r *Reconciler) withdraw(ctx context.Context, cat *ocv1.ClusterCatalog) error {
	before := cat.DeepCopy()
	if cat.DeletionTimestamp != nil {
		markNotServing(cat, ocv1.ReasonUnavailable, "The catalog is being deleted")
	} else {
		markNotServing(cat, ocv1.ReasonUserSpecifiedUnavailable, unavailableMessage)
		condition.Of(cat, &cat.Status.Conditions).Set(ocv1.TypeProgressing, metav1.ConditionTrue, ocv1.ReasonSucceeded, unavailableMessage)
	}
	if err := r.saveStatus(ctx, before, cat); err != nil {
		return err
	}
	r.mu.Lock()
	delete(r.fetches, cat.Name)
	r.mu.Unlock()
	if err := r.Library.Remove(cat.Name); err != nil {
		return err
	}
	return r.saveMetadata(ctx, cat, controllerutil.RemoveFinalizer)
}

// saveMetadata adds or removes the finalizer, and corrects the name label.
func (r *Reconciler) saveMetadata(ctx context.Context, cat *ocv1.ClusterCatalog, editFinalizer func(client.Object, string) bool) error {
	before := cat.DeepCopy()
	metav1.SetMetaDataLabel(&cat.ObjectMeta, ocv1.MetadataNameLabel, cat.Name)
	if !editFinalizer(cat, ocv1.ServerCacheFinalizer) && before.Labels[ocv1.MetadataNameLabel] == cat.Name {
		return nil
	}
	return r.Client.Patch(ctx, cat, optimistic.Patch(before))
}

func (r *Reconciler) saveStatus(ctx context.Context, before, after *ocv1.ClusterCatalog) error {
	if equality.Semantic.DeepEqual(before.Status, after.Status) {
		return nil
	}
	return r.Client.Status().Update(ctx, after)
}
