package catalog

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/quintet-operators/quintet/extensions/internal/dependency"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/prometheus/client_golang/prometheus"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
	"github.com/quintet-operators/quintet/extensions/internal/resolution"
	"github.com/quintet-operators/quintet/extensions/resolve"
	"github.com/quintet-operators/quintet/shared/metric"
)

// ResolutionDuration is the time that choosing a bundle takes.
var ResolutionDuration = metric.Declare("extensions_resolution_duration_seconds",
	"Time taken to choose an extension's bundle.").Histogram(0.0001, 0.001, 0.01, 0.1, 1, 10)

// Resolver is a resolve.Resolver over the cluster's catalogs.
type Resolver struct {
	Reader  client.Reader
	Library *Library
	// Patience, unless zero, is how long a catalog that is being pulled is waited for. The error is then a [pacing.ErrWaiting].
	Patience time.Duration
}

// Resolve implements resolve.Resolver.
func (r *Resolver) Resolve(ctx context.Context, ext *ocv1.ClusterExtension, installed *ocv1.BundleMetadata) (*resolve.Result, error) {
	defer prometheus.NewTimer(ResolutionDuration).ObserveDuration()
	view, err := r.View(ctx, ext.Spec.Source.Catalog)
	if err != nil {
		return nil, err
	}
	offers, err := view.Offers(ext.Spec.Source.Catalog.PackageName)
	if err != nil {
		return nil, err
	}
	var all ocv1.ClusterExtensionList
	if err := r.Reader.List(ctx, &all, client.UnsafeDisableDeepCopy); err != nil {
		return nil, fmt.Errorf("listing extensions: %w", err)
	}
	return resolution.Next(ext, installed, offers, dependency.Demands(all.Items, ext))
}

// View opens every catalog that a filter selects. If one is unreadable it fails, since that one might have won.
func (r *Resolver) View(ctx context.Context, filter *ocv1.CatalogFilter) (View, error) {
	if filter == nil {
		return nil, reconcile.TerminalError(errors.New("spec.source.catalog is not set"))
	}
	selector, err := metav1.LabelSelectorAsSelector(cmp.Or(filter.Selector, &metav1.LabelSelector{}))
	if err != nil {
		return nil, reconcile.TerminalError(fmt.Errorf("the catalog selector is invalid: %w", err))
	}
	var catalogs ocv1.ClusterCatalogList
	if err := r.Reader.List(ctx, &catalogs, client.MatchingLabelsSelector{Selector: selector}); err != nil {
		return nil, fmt.Errorf("listing catalogs: %w", err)
	}
	slices.SortFunc(catalogs.Items, func(a, b ocv1.ClusterCatalog) int { return cmp.Compare(a.Name, b.Name) })

	if r.Patience > 0 {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeoutCause(ctx, r.Patience, fmt.Errorf("%w for it to be pulled", pacing.ErrWaiting))
		defer cancel()
	}
	var view View
	for _, catalog := range catalogs.Items {
		if catalog.Spec.AvailabilityMode == ocv1.AvailabilityModeUnavailable {
			continue
		}
		content, err := r.Library.Content(ctx, &catalog)
		if err != nil {
			return nil, fmt.Errorf("reading catalog %q: %w", catalog.Name, err)
		}
		view = append(view, Opened{Name: catalog.Name, Priority: catalog.Spec.Priority, Content: content})
	}
	return view, nil
}
