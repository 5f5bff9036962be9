package kinds

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	toolscache "k8s.io/client-go/tools/cache"
)

var gates = Kind{GroupVersionKind: schema.GroupVersionKind{Group: "example.com", Version: "v1", Kind: "Gate"}, Plural: "gates"}

// unanswered returns a catalog whose watches never get their first list.
func unanswered() *Catalog {
	return &Catalog{
		objects: dynamic.New(nil), kinds: map[schema.GroupKind][]Kind{gates.GroupKind(): {gates}}, watches: map[scope]*objectWatch{},
		run: func(toolscache.SharedInformer) context.CancelFunc { return func() {} },
	}
}

func TestAllCallersTogetherWaitOnlyOnceForASilentKind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, began := unanswered(), time.Now()
		for range 3 {
			_, err := c.Get(t.Context(), gates, "", "gate")
			assert.ErrorIs(t, err, context.DeadlineExceeded)
		}
		assert.Equal(t, objectSyncTimeout, time.Since(began))
	})
}

func TestAKindThatWasNeverListedIsUnreadableOnlyAfterSeveralRefusals(t *testing.T) {
	c := unanswered()
	w, err := c.watchOf(gates, scopeOf(gates, ""))
	require.NoError(t, err)
	unreadable := func() bool {
		_, err := c.Get(t.Context(), gates, "", "gate")
		require.Error(t, err)
		return Unreadable(err)
	}
	for try := 1; try <= refusalLimit; try++ {
		announced := w.failed(apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("starting")))
		assert.Equal(t, try == refusalLimit, announced, "try %d", try)
		assert.Equal(t, announced, unreadable(), "try %d", try)
	}
	assert.True(t, w.succeeded())
	assert.False(t, unreadable(), "the pass that the recovery brings may come before the list is stored")
}
