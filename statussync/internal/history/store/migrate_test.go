package store_test

import (
	"compress/gzip"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

func TestMigrationsApplyWholeOrNotAtAll(t *testing.T) {
	for name, create := range map[string]func(*testing.T) store.Source{"SQLite": historybed.SQLite, "PostgreSQL": historybed.Postgres} {
		t.Run(name, func(t *testing.T) {
			source := create(t)
			require.NoError(t, fleet.Fill(t.Context(), source.Location, 0, 5))
			t.Run("a failure", func(t *testing.T) {
				store.AddMigration(t, "DELETE FROM history_events; SELECT missing FROM history_meta")
				_, err := store.Open(t.Context(), source)
				assert.ErrorContains(t, err, "apply migrations/999_next.sql")
			})
			t.Run("a success", func(t *testing.T) {
				store.AddMigration(t, "ALTER TABLE history_events ADD COLUMN added $TEXT")
				for range 2 { // Applied twice, it would fail.
					assert.Len(t, events(t, historybed.Open(t, source), ""), 5)
				}
				historybed.Exec(t, source, "SELECT added FROM history_events")
			})
			_, err := store.Open(t.Context(), source)
			assert.ErrorIs(t, err, store.ErrNewer)
		})
	}
}

func TestADatabaseOfAnEarlierReleaseIsBackedUpButNotCopied(t *testing.T) {
	source, backup := historybed.SQLite(t), historybed.SQLite(t)
	require.NoError(t, fleet.Fill(t.Context(), source.Location, 0, 5))
	store.AddMigration(t, "ALTER TABLE history_events ADD COLUMN added $TEXT")

	_, err := store.Copy(t.Context(), source, historybed.SQLite(t))
	require.ErrorContains(t, err, "an earlier release wrote")
	require.NoError(t, store.Backup(t.Context(), source, backup.Location))
	historybed.Open(t, backup)
	copied, err := store.Copy(t.Context(), backup, historybed.SQLite(t))
	require.NoError(t, err)
	assert.EqualValues(t, 5, copied.Added)
}

// testdata holds a database of each released version, and the events that were posted to it. Neither is ever edited.
func TestTheDatabaseOfEveryReleaseOpensWhole(t *testing.T) {
	files, err := filepath.Glob("testdata/*.db.gz")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		text, err := os.ReadFile(strings.Replace(file, ".db.gz", ".json", 1))
		require.NoError(t, err)
		var posted []complianceevents.Event
		require.NoError(t, json.Unmarshal(text, &posted))
		s := historybed.Open(t, unpack(t, file))

		stored := events(t, s, "sort=id&direction=asc&include_spec")
		require.Len(t, stored, len(posted), file)
		for i, event := range posted {
			if event.Policy.ID = 0; event.ParentPolicy != nil {
				event.ParentPolicy = new(*event.ParentPolicy)
				event.ParentPolicy.ID = 0
			}
			_, err := s.Insert(t.Context(), event)
			assert.ErrorIs(t, err, store.ErrDuplicate, "%s: the digests are found again", file)
			if event.Key != "" {
				event.Event.Message += " under the same key"
				_, err := s.Insert(t.Context(), event)
				assert.ErrorIs(t, err, store.ErrDuplicate, file)
			}
			posted[i].Key = ""
		}
		want, err := json.Marshal(posted)
		require.NoError(t, err)
		got, err := json.Marshal(stored)
		require.NoError(t, err)
		assert.JSONEq(t, string(want), string(got), file)
	}
}

func unpack(t *testing.T, path string) store.Source {
	file, err := os.Open(path)
	require.NoError(t, err)
	defer func() { _ = file.Close() }()
	packed, err := gzip.NewReader(file)
	require.NoError(t, err)
	content, err := io.ReadAll(packed)
	require.NoError(t, err)
	source := historybed.SQLite(t)
	require.NoError(t, os.WriteFile(source.Location, content, 0o600))
	return source
}
