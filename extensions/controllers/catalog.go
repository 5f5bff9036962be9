package controllers

import (
	"context"
	"fmt"
	"io/fs"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
)

// CatalogCache holds the content of catalogs, as trees of <package>/<schema>/<name>.json.
type CatalogCache interface {
	// Get returns nil, nil for an unknown name or another reference, and the remembered error after a failed fill.
	Get(catalogName, resolvedRef string) (fs.FS, error)
	// Remove succeeds for an unknown name.
	Remove(catalogName string) error
}

// CatalogCachePopulator fills a CatalogCache.
type CatalogCachePopulator interface {
	// PopulateCache stores the content of a catalog that is being served, in place of its earlier content.
	PopulateCache(ctx context.Context, catalog *ocv1.ClusterCatalog) (fs.FS, error)
}

// ClusterCatalogReconciler keeps the cache at the content that each catalog's status names.
type ClusterCatalogReconciler struct {
	client.Client
	CatalogCache          CatalogCache
	CatalogCachePopulator CatalogCachePopulator
}

// Reconcile fills or drops the cached content of one catalog.
func (r *ClusterCatalogReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	catalog := &ocv1.ClusterCatalog{}
	err := r.Get(ctx, req.NamespacedName, catalog)
	switch {
	case apierrors.IsNotFound(err) || catalog.Spec.AvailabilityMode == ocv1.AvailabilityModeUnavailable:
		return ctrl.Result{}, r.CatalogCache.Remove(req.Name)
	case err != nil || catalog.ResolvedRef() == "":
		return ctrl.Result{}, err
	}
	if content, err := r.CatalogCache.Get(catalog.Name, catalog.ResolvedRef()); err == nil && content != nil {
		return ctrl.Result{}, nil
	}
	if _, err := r.CatalogCachePopulator.PopulateCache(ctx, catalog); err != nil {
		return ctrl.Result{}, fmt.Errorf("caching catalog %q: %w", catalog.Name, err)
	}
	return ctrl.Result{}, nil
}

// SetupWithManager runs the reconciler in every replica, since each serves catalogs.
func (r *ClusterCatalogReconciler) SetupWithManager(mgr ctrl.Manager) error {
	options := pacing.Options(2, maxBackoff, pacing.PullingPass)
	options.NeedLeaderElection = new(false)
	return ctrl.NewControllerManagedBy(mgr).Named("catalog-cache").For(&ocv1.ClusterCatalog{}).WithOptions(options).Complete(r)
}
