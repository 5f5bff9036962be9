package catalog

import (
	"context"
	"io"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/image"
	"github.com/quintet-operators/quintet/extensions/internal/fbc"
	"github.com/quintet-operators/quintet/extensions/internal/imagecache"
)

// slowPuller gives an image whose one file is its reference. That of last arrives only when the test says so.
type slowPuller struct{ begun, arrive chan struct{} }

func (p slowPuller) Pull(_ context.Context, _, ref string, _ image.Cache) (image.Pulled, error) {
	if ref == last {
		close(p.begun)
		<-p.arrive
	}
	return image.Pulled{Ref: ref, FS: fstest.MapFS{"f": {Data: []byte(ref)}}}, nil
}

func serving(ref string) *ocv1.ClusterCatalog {
	catalog := &ocv1.ClusterCatalog{}
	catalog.Status.Conditions = []metav1.Condition{{Type: ocv1.TypeServing, Status: metav1.ConditionTrue}}
	catalog.Status.ResolvedSource = &ocv1.ResolvedCatalogSource{Image: &ocv1.ResolvedImageSource{Ref: ref}}
	return catalog
}

func openFiles(dir string) (count int) {
	links, _ := filepath.Glob("/proc/self/fd/*")
	for _, link := range links {
		if target, _ := os.Readlink(link); strings.HasPrefix(target, dir) {
			count++
		}
	}
	return count
}

func TestASlowPullAndASlowReaderHoldUpNothingAndLeaveNoHandle(t *testing.T) {
	puller := slowPuller{make(chan struct{}), make(chan struct{})}
	library := &Library{Puller: puller, Dir: t.TempDir()}
	open := func(ref string) io.Reader {
		content, err := library.Content(t.Context(), serving(ref))
		require.NoError(t, err)
		return content.Select(fbc.Key{})
	}
	rest := func(r io.Reader) string {
		text, err := io.ReadAll(r)
		require.NoError(t, err)
		return string(text)
	}
	slow := open(first)
	_, err := io.CopyN(io.Discard, slow, 5)
	require.NoError(t, err)

	fetched := make(chan error)
	go func() {
		_, err := library.Fetch(t.Context(), "", last)
		fetched <- err
	}()
	<-puller.begun
	assert.JSONEq(t, first, rest(open(first)), "during the pull")
	close(puller.arrive)
	require.NoError(t, <-fetched)

	assert.JSONEq(t, last, rest(open(last)))
	runtime.GC()
	assert.Equal(t, 2, openFiles(library.Dir))
	assert.Equal(t, first[5:], rest(slow))
	assert.Eventually(t, func() bool {
		runtime.GC()
		return openFiles(library.Dir) == 1
	}, time.Minute, 10*time.Millisecond, "only the served version stays open")
	runtime.KeepAlive(library)
}

// silentPuller fails after a minute, and counts its attempts.
type silentPuller struct{ attempts atomic.Int32 }

func (p *silentPuller) Pull(context.Context, string, string, image.Cache) (image.Pulled, error) {
	p.attempts.Add(1)
	time.Sleep(time.Minute)
	return image.Pulled{}, assert.AnError
}

func TestRequestsShareOnePullAndMayLeaveIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		puller := &silentPuller{}
		library := &Library{Puller: puller}
		for range 10 {
			brief, cancel := context.WithTimeout(t.Context(), time.Second)
			_, err := library.Ahead(brief, serving(first))
			cancel()
			require.ErrorIs(t, err, context.DeadlineExceeded)
		}
		_, err := library.Ahead(t.Context(), serving(first))
		require.ErrorIs(t, err, assert.AnError)
		assert.EqualValues(t, 1, puller.attempts.Load())
	})
}

func TestARemovedCatalogLeavesNoShelf(t *testing.T) {
	library := &Library{Puller: slowPuller{}, Images: imagecache.ForCatalogs(t.TempDir()), Dir: t.TempDir()}
	_, err := library.Fetch(t.Context(), "gone", first)
	require.NoError(t, err)

	require.NoError(t, library.Remove("gone"))

	content, err := library.Get("gone", first)
	require.NoError(t, err)
	assert.Nil(t, content)
	assert.Empty(t, library.shelves)
}
