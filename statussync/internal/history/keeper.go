package history

import (
	"context"
	"errors"
	"net/http"
	"sync/atomic"
	"time"

	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/statussync/internal/history/store"
)

const (
	checkInterval = time.Second
	checkTimeout  = 15 * time.Second
)

// keeper keeps a database open. It opens it again, and migrates it, when it has been lost or replaced,
// or when the source names another.
type keeper struct {
	source func(context.Context) (store.Source, error)

	current atomic.Pointer[store.Store]
	opened  store.Source
	// served says that a database has been open at some time.
	served      atomic.Bool
	lastTrouble string
}

func (*keeper) NeedLeaderElection() bool { return false }

// Start returns an error only if the first database is from a newer release.
func (k *keeper) Start(ctx context.Context) error {
	for {
		err := k.tend(ctx)
		if errors.Is(err, store.ErrNewer) && !k.served.Load() {
			return err
		}
		if err == nil {
			k.lastTrouble = ""
		} else if ctx.Err() == nil && err.Error() != k.lastTrouble {
			k.lastTrouble = err.Error()
			log.FromContext(ctx).Error(err, "Trouble with the database: trying again every second")
		}
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(checkInterval):
		}
	}
}

func (k *keeper) tend(ctx context.Context) error {
	brief, cancel := context.WithTimeout(ctx, checkTimeout)
	defer cancel()
	source, sourceErr := k.source(brief)
	if sourceErr != nil {
		source = k.opened // A Secret that is deleted or half edited does not stop a database that works.
	}
	if source == (store.Source{}) {
		return sourceErr
	}
	if current := k.current.Load(); current != nil {
		if source == k.opened {
			err := current.Check(brief)
			if err == nil || ctx.Err() != nil {
				return sourceErr
			}
			log.FromContext(ctx).Error(err, "Lost the database", "database", current.String())
		}
		if err := k.close(); err != nil {
			return err
		}
	}
	k.opened = source
	opened, err := store.Open(ctx, source) // It bounds all but a migration, which may take long.
	if err != nil {
		return err
	}
	k.current.Store(opened)
	k.served.Store(true)
	log.FromContext(ctx).Info("Opened the database", "database", opened.String())
	return sourceErr
}

func (k *keeper) close() error {
	if current := k.current.Swap(nil); current != nil {
		return current.Close()
	}
	return nil
}

// ready passes from the first opening on. Later, a refusal that names the cause helps callers more than
// a Service with no endpoint.
func (k *keeper) ready(*http.Request) error {
	if !k.served.Load() {
		return errors.New("the database has not been opened yet")
	}
	return nil
}
