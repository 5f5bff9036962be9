package store_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

func TestMain(m *testing.M) { historybed.RunTests(m) }

var (
	everything = store.Scope{All: true}
	fleet      = historybed.Fleet{Clusters: 3, Start: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Interval: time.Hour}
)

func parse(t require.TestingT, route query.Route, arguments string) query.Query {
	q, err := route.Parse(arguments)
	require.NoError(t, err)
	return q
}

func collect[T any](into *[]T) func(T) error {
	return func(item T) error {
		*into = append(*into, item)
		return nil
	}
}

func events(t require.TestingT, s *store.Store, arguments string) (all []complianceevents.Event) {
	require.NoError(t, s.Events(context.Background(), parse(t, query.Events, arguments), everything, collect(&all)))
	return all
}

func stateAt(t require.TestingT, s *store.Store, at time.Time) (all []complianceevents.Standing) {
	require.NoError(t, s.State(context.Background(), at, parse(t, query.State, ""), everything, collect(&all)))
	return all
}

func TestANewerDatabaseIsRefusedUntouched(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		require.NoError(t, fleet.Fill(t.Context(), source.Location, 0, 5))
		running := historybed.Open(t, source)
		historybed.Exec(t, source, "UPDATE history_meta SET version = 999")
		assert.ErrorContains(t, running.Check(t.Context()), "from version 1 to 999")
		require.NoError(t, running.Close())
		if source.IsFile() { // A release that has left the write-ahead log, which opening for writing would bring back.
			historybed.Exec(t, source, "PRAGMA journal_mode = DELETE")
		}
		before, _ := os.ReadFile(source.Location)

		_, err := store.Open(t.Context(), source)
		require.ErrorIs(t, err, store.ErrNewer)
		assert.ErrorContains(t, err, "its schema has version 999, and this release knows 1")
		_, err = store.Copy(t.Context(), source, historybed.SQLite(t))
		assert.ErrorIs(t, err, store.ErrNewer)
		after, _ := os.ReadFile(source.Location)
		assert.Equal(t, before, after)

		historybed.Exec(t, source, "UPDATE history_meta SET version = 1")
		assert.Len(t, events(t, historybed.Open(t, source), ""), 5)
	})
}

func TestAWrongLocationIsNamedWithoutItsPassword(t *testing.T) {
	text, foreign := filepath.Join(t.TempDir(), "notes.txt"), historybed.SQLite(t)
	require.NoError(t, os.WriteFile(text, []byte("These are somebody's notes, and no database at all."), 0o600))
	historybed.Exec(t, foreign, "CREATE TABLE other (a)")
	for location, want := range map[string]string{
		text:                                   "not a database",
		filepath.Dir(text):                     "it is a folder",
		foreign.Location:                       "it holds other tables",
		filepath.Join(text+"x", "history.db"):  "no such file or directory",
		"mysql://user:hunter2@127.0.0.1/db":    "a URL that starts with postgres://",
		"postgres://user:hunter2/@127.0.0.1/":  "must be percent-encoded",
		"postgres://user:hunter2@127.0.0.1:1/": "connection refused",

		"postgres://user:hunter2@127.0.0.1/db?sslmode=never": "sslmode is invalid",
		"host=127.0.0.1 user=u password=hunter2":             "a URL that starts with postgres://",
	} {
		_, err := store.Open(t.Context(), store.Source{Location: location})
		require.ErrorContains(t, err, want, location)
		assert.NotContains(t, err.Error(), "hunter2")
	}
}

func TestOpeningADatabaseThatDoesNotAnswerEnds(t *testing.T) {
	source := historybed.Postgres(t)
	historybed.Open(t, source)
	db, err := historybed.Connect(source.Location)
	require.NoError(t, err)
	defer func() { assert.NoError(t, db.Close()) }()
	store.SetOpenTimeout(t, 300*time.Millisecond)
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	defer cancel()
	for _, table := range []string{"history_meta", "history_events"} { // The version, then the statements.
		tx, err := db.BeginTx(t.Context(), nil)
		require.NoError(t, err)
		_, err = tx.ExecContext(ctx, "LOCK TABLE "+table)
		require.NoError(t, err)
		_, err = store.Open(ctx, source)
		assert.ErrorIs(t, err, context.DeadlineExceeded, table)
		require.NoError(t, tx.Rollback())
		require.NoError(t, ctx.Err(), table)
	}
}

func TestTheTablesOfTheReplacedServerAreLeftAlone(t *testing.T) {
	source := historybed.Postgres(t)
	historybed.Exec(t, source, "CREATE TABLE clusters (a int); CREATE TABLE policies (a int); CREATE TABLE parent_policies (a int); CREATE TABLE compliance_events (a int)")
	require.NoError(t, fleet.Fill(t.Context(), source.Location, 0, 1))
	historybed.Exec(t, source, "SELECT a FROM compliance_events")
}

func TestReplicasThatStartAndWriteTogetherStoreEachEventOnce(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		if source.IsFile() { // Several processes may write to a file, but only one makes it.
			historybed.Open(t, source)
		}
		const count = 120
		var stored atomic.Int64
		var replicas sync.WaitGroup
		for range 3 {
			replicas.Go(func() {
				s, err := store.Open(t.Context(), source)
				if !assert.NoError(t, err) {
					return
				}
				defer func() { assert.NoError(t, s.Close()) }()
				var clients sync.WaitGroup
				for i := range count {
					clients.Go(func() {
						if _, err := s.Insert(t.Context(), fleet.Event(i)); err == nil {
							stored.Add(1)
						} else {
							assert.ErrorIs(t, err, store.ErrDuplicate)
						}
					})
				}
				clients.Wait()
			})
		}
		replicas.Wait()
		assert.EqualValues(t, count, stored.Load())
		all := events(t, historybed.Open(t, source), "sort=id")
		require.Len(t, all, count)
		assert.EqualValues(t, count, all[0].ID, "IDs count up without a gap")
	})
}

func TestAnEventThatTheDatabaseRefusesFailsNoOther(t *testing.T) {
	source := historybed.Postgres(t)
	s := historybed.Open(t, source)
	historybed.Exec(t, source, fmt.Sprintf("ALTER TABLE history_events ADD CHECK (timestamp <> %d)", fleet.Time(25).UnixMicro()))
	var clients sync.WaitGroup
	for i := range 50 {
		clients.Go(func() {
			_, err := s.Insert(t.Context(), fleet.Event(i))
			assert.Equal(t, i == 25, err != nil, "event %d: %v", i, err)
		})
	}
	clients.Wait()
	assert.Len(t, events(t, s, ""), 49)
}

func TestSQLitesLogStopsGrowing(t *testing.T) {
	source := historybed.SQLite(t)
	s := historybed.Open(t, source)
	for i := range 1500 { // Each commit adds a dozen pages or so.
		_, err := s.Insert(t.Context(), fleet.Event(i))
		require.NoError(t, err)
	}
	log, err := os.Stat(source.Location + "-wal")
	require.NoError(t, err)
	assert.InDelta(t, 32<<20, log.Size(), 1<<20)
}

func TestAWriteToADeletedFileIsNotAcknowledged(t *testing.T) {
	source := historybed.SQLite(t)
	s := historybed.Open(t, source)
	require.NoError(t, os.Remove(source.Location))
	_, err := s.Insert(t.Context(), fleet.Event(0))
	assert.True(t, s.Unavailable(err), "%v", err)
	assert.Error(t, s.Check(t.Context()))
}

func TestAFileThatIsSwappedUnderTheStoreLeavesBothWhole(t *testing.T) {
	ctx, source, aside, other := t.Context(), historybed.SQLite(t), historybed.SQLite(t), historybed.SQLite(t)
	require.NoError(t, fleet.Fill(ctx, other.Location, 100, 300))
	s := historybed.Open(t, source)
	for i := range 10 { // They stay in the write-ahead log.
		_, err := s.Insert(ctx, fleet.Event(i))
		require.NoError(t, err)
	}
	require.Len(t, events(t, s, ""), 10)
	require.NoError(t, os.Rename(source.Location, aside.Location))
	require.NoError(t, os.Rename(other.Location, source.Location))
	assert.ErrorIs(t, s.Events(ctx, parse(t, query.Events, ""), everything, nil), store.ErrUnavailable)
	require.NoError(t, s.Close())

	assert.Len(t, events(t, historybed.Open(t, source), ""), 200)
	assert.Len(t, events(t, historybed.Open(t, aside), ""), 10)
}

func TestSlowExportsHoldUpNothingElse(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		require.NoError(t, fleet.Fill(t.Context(), source.Location, 0, 2))
		s := historybed.Open(t, source)
		var exports errgroup.Group
		stalled, resume := make(chan struct{}, 2*store.MaxStreams), make(chan struct{})
		for range store.MaxStreams {
			exports.Go(func() error {
				return s.Events(t.Context(), parse(t, query.Events, ""), everything, func(complianceevents.Event) error {
					stalled <- struct{}{}
					<-resume
					return nil
				})
			})
		}
		for range store.MaxStreams {
			<-stalled
		}
		stored, err := s.Insert(t.Context(), fleet.Event(2))
		assert.NoError(t, err)
		_, err = s.Get(t.Context(), stored.ID)
		assert.NoError(t, err)
		assert.NoError(t, s.Check(t.Context()))
		close(resume)
		require.NoError(t, exports.Wait())
		assert.Len(t, stalled, store.MaxStreams, "an export is of one moment")
	})
}
