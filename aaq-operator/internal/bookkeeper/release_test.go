package bookkeeper

import (
	"context"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
)

// hanging is an API server whose admission webhook never answers.
type hanging struct {
	client.Client
	lastTimeout time.Time
}

func (h *hanging) Patch(ctx context.Context, _ client.Object, _ client.Patch, _ ...client.PatchOption) error {
	<-ctx.Done()
	h.lastTimeout = time.Now()
	return ctx.Err()
}

func (*hanging) Get(_ context.Context, _ client.ObjectKey, object client.Object, _ ...client.GetOption) error {
	object.SetResourceVersion("1")
	return nil
}

func TestAReleaseThatKeepsTimingOutGivesUpItsShareOnceItCannotHappen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		server, events := &hanging{}, record.NewFakeRecorder(1)
		k := &Keeper{
			Options: Options{SafelyLeads: func() bool { return true }},
			live:    server, writer: server, events: events, slots: newSlots(), ledger: ledger.New(),
		}
		k.ledger.SetNamespace(ledger.Namespace{Name: "a"})
		k.ledger.SetPod(ledger.Pod{NamespacedName: types.NamespacedName{Namespace: "a", Name: "p"}, UID: "p", Version: "1", State: ledger.Candidate})
		admitted, _ := k.ledger.Admit(time.Now())
		require.Len(t, admitted, 1)
		require.True(t, k.ledger.Confirm(admitted[0]))
		ctx, cancel := context.WithTimeout(t.Context(), time.Hour)
		defer cancel()

		k.release(ctx, admitted[0])

		require.False(t, k.releasing(admitted[0]))
		assert.Contains(t, <-events.Events, reasonReleaseFailed)
		assert.GreaterOrEqual(t, time.Since(server.lastTimeout), serverTimeout)
	})
}

func TestReleasesThatHangInOneNamespaceDelayNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		slots, began := newSlots(), time.Now()
		var hung sync.WaitGroup
		for range 200 {
			hung.Go(func() {
				giveBack := slots.take("hanging")
				time.Sleep(writeTimeout)
				giveBack()
			})
		}
		synctest.Wait()

		slots.take("healthy")()

		assert.Zero(t, time.Since(began))
		hung.Wait()
		assert.Empty(t, slots.shares)
	})
}
