package test

import (
	"context"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/controllers"
	"github.com/quintet-operators/quintet/extensions/image"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/extensions/internal/catalogserver"
	"github.com/quintet-operators/quintet/extensions/internal/catalogsource"
	"github.com/quintet-operators/quintet/extensions/internal/imagecache"
	"github.com/quintet-operators/quintet/extensions/internal/registry"
)

// frozenCache is that of a replica whose watch has stalled.
type frozenCache struct{ catalogs []ocv1.ClusterCatalog }

func (f *frozenCache) Get(_ context.Context, key client.ObjectKey, obj client.Object, _ ...client.GetOption) error {
	if len(f.catalogs) == 0 {
		return apierrors.NewNotFound(schema.GroupResource{}, key.Name)
	}
	f.catalogs[0].DeepCopyInto(obj.(*ocv1.ClusterCatalog))
	return nil
}

func (f *frozenCache) List(_ context.Context, list client.ObjectList, _ ...client.ListOption) error {
	list.(*ocv1.ClusterCatalogList).Items = f.catalogs
	return nil
}

func TestAReplicaThatLagsServesWhatTheStatusSays(t *testing.T) {
	s := parallelScenario(t, "follower")
	cache := &frozenCache{}
	follower := &catalogserver.Cluster{Live: s.client, Cached: cache, Library: &catalog.Library{
		Puller: &registry.Puller{}, Images: imagecache.ForCatalogs(t.TempDir()), Dir: t.TempDir(),
	}}
	request := httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/catalogs/follower/api/v1/all", nil)
	get := func() string {
		answer := httptest.NewRecorder()
		catalogserver.Handler(follower.Find, true).ServeHTTP(answer, request)
		require.Equal(t, http.StatusOK, answer.Code)
		return answer.Body.String()
	}

	cat := s.publish()
	s.await(cat, ocv1.TypeServing, "True/Available")
	assert.Contains(t, get(), "follower.v1.1.0")

	cache.catalogs = []ocv1.ClusterCatalog{*cat.DeepCopy()}
	ref, _ := s.pushCatalog("next", s.example("catalog", adding("news.yaml", "schema: news")))
	s.moveCatalog(cat, ref)
	s.await(cat, ocv1.TypeProgressing, "True/Succeeded")
	assert.Contains(t, get(), `{"schema":"news"}`)

	newcomer := &catalogserver.Cluster{Cached: cache, Library: &catalog.Library{
		Puller: &registry.Puller{}, Images: imagecache.ForCatalogs(t.TempDir()), Dir: t.TempDir(),
	}}
	require.ErrorContains(t, newcomer.Ready(request), `catalog "follower" is not stored yet`)
	_, err := newcomer.Library.PopulateCache(t.Context(), &cache.catalogs[0])
	require.NoError(t, err)
	assert.NoError(t, newcomer.Ready(request))
}

// unreachable is a registry that fails a pull once the channel is closed.
type unreachable chan struct{}

func (u unreachable) Pull(context.Context, string, string, image.Cache) (image.Pulled, error) {
	<-u
	return image.Pulled{}, assert.AnError
}

// statusSpy keeps the status writes of a second operator to itself.
func (s scenario) statusSpy(written *[]client.Object) client.Client {
	watching, err := client.NewWithWatch(s.cluster.Config, client.Options{Scheme: s.client.Scheme()})
	require.NoError(s.t, err)
	return interceptor.NewClient(watching, interceptor.Funcs{
		SubResourceUpdate: func(_ context.Context, _ client.Client, _ string, obj client.Object, _ ...client.SubResourceUpdateOption) error {
			*written = append(*written, obj)
			return nil
		},
	})
}

func TestARestartWithAnEmptyCacheHoldsUpNoPassAndOwnsUpToLostContent(t *testing.T) {
	s := parallelScenario(t, "emptied")
	cat := s.publish()
	ext := s.install("1.0.0")
	var written []client.Object
	spy, silence := s.statusSpy(&written), make(unreachable)
	library := &catalog.Library{Puller: silence}
	own := ctrl.Request{NamespacedName: client.ObjectKeyFromObject(ext)}

	extensions := &controllers.ClusterExtensionReconciler{Client: spy, ReconcileSteps: controllers.ReconcileSteps{
		controllers.ResolveBundle(&catalog.Resolver{Reader: spy, Library: library, Patience: time.Millisecond}),
	}}
	result, err := extensions.Reconcile(t.Context(), own)
	require.NoError(t, err)
	assert.Positive(t, result.RequeueAfter)
	assert.Empty(t, written)

	close(silence)
	answer := httptest.NewRecorder()
	catalogserver.Handler((&catalogserver.Cluster{Live: spy, Cached: spy, Library: library}).Find, true).
		ServeHTTP(answer, httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/catalogs/emptied/api/v1/all", nil))
	assert.Equal(t, http.StatusServiceUnavailable, answer.Code)

	_, err = (&catalogsource.Reconciler{Client: spy, Library: library}).Reconcile(t.Context(), ctrl.Request{NamespacedName: client.ObjectKeyFromObject(cat)})
	require.ErrorIs(t, err, assert.AnError)
	require.Len(t, written, 1)
	assert.True(t, meta.IsStatusConditionFalse(conditionsOf(written[0]), ocv1.TypeServing))
}
