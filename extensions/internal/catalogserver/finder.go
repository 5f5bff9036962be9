package catalogserver

import (
	"context"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
)

const liveTimeout = 2 * time.Second

// Cluster finds the content that each ClusterCatalog's status names.
type Cluster struct {
	Live, Cached client.Reader
	Library      *catalog.Library

	stocked atomic.Bool
}

// Find is a Finder. It asks the API server, since the client may have seen a status that this replica's cache
// has not. The cache answers only when the API server does not.
func (c *Cluster) Find(ctx context.Context, name string) (*catalog.Content, time.Time, error) {
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, time.Time{}, errNotServed
	}
	var found ocv1.ClusterCatalog
	brief, cancel := context.WithTimeout(ctx, liveTimeout)
	defer cancel()
	err := c.Live.Get(brief, client.ObjectKey{Name: name}, &found)
	if client.IgnoreNotFound(err) != nil {
		err = c.Cached.Get(ctx, client.ObjectKey{Name: name}, &found)
	}
	if err != nil && !apierrors.IsNotFound(err) {
		return nil, time.Time{}, err
	}
	if !catalog.Served(&found) || found.Status.LastUnpacked == nil {
		return nil, time.Time{}, errNotServed
	}
	content, err := c.Library.Ahead(ctx, &found)
	return content, found.Status.LastUnpacked.Time, err
}

// Ready is a readiness check that keeps a new replica out of the Service until it has every catalog that is served.
// It never fails again, as all replicas would then leave at once whenever a catalog changes.
func (c *Cluster) Ready(req *http.Request) error {
	if c.stocked.Load() {
		return nil
	}
	var catalogs ocv1.ClusterCatalogList
	if err := c.Cached.List(req.Context(), &catalogs); err != nil {
		return err
	}
	for _, cat := range catalogs.Items {
		if content, _ := c.Library.Get(cat.Name, cat.ResolvedRef()); content == nil && catalog.Served(&cat) {
			return fmt.Errorf("catalog %q is not stored yet", cat.Name)
		}
	}
	c.stocked.Store(true)
	return nil
}
