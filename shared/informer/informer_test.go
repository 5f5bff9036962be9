package informer_test

import (
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"runtime/pprof"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"

	"github.com/quintet-operators/quintet/shared/informer"
)

// A real API server leaves an event in the filter only by chance, which the soak sees. This one does each time.
func TestAWatchOfMetadataThatExpiresLeavesNoGoroutine(t *testing.T) {
	const expired = `{"type": "ERROR", "object": {"apiVersion": "v1", "kind": "Status", "status": "Failure", "reason": "Expired", "code": 410}}`
	ctx, stop := context.WithCancel(t.Context())
	defer stop()
	var watches atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		_, _ = io.WriteString(w, strings.Repeat(expired, 3))
		if watches.Add(1) == 20 {
			stop()
		}
	}))
	defer server.Close()
	secrets, mapper := &metav1.PartialObjectMetadata{}, meta.NewDefaultRESTMapper(nil)
	secrets.SetGroupVersionKind(corev1.SchemeGroupVersion.WithKind("Secret"))
	mapper.Add(secrets.GroupVersionKind(), meta.RESTScopeNamespace)
	objects, err := cache.New(&rest.Config{Host: server.URL, QPS: -1}, cache.Options{Mapper: mapper, NewInformer: informer.Draining(nil)})
	require.NoError(t, err)
	_, err = objects.GetInformer(ctx, secrets)
	require.NoError(t, err)

	require.NoError(t, objects.Start(ctx))

	assert.EventuallyWithT(t, func(c *assert.CollectT) {
		var stacks strings.Builder
		require.NoError(c, pprof.Lookup("goroutine").WriteTo(&stacks, 1))
		assert.NotContains(c, stacks.String(), "filteredWatch")
	}, 10*time.Second, 10*time.Millisecond)
}
