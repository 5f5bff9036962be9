package store

import (
	"io/fs"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/require"
)

// AddMigration makes this a later release until the test ends. No other test may run meanwhile.
func AddMigration(t *testing.T, script string) {
	files := fstest.MapFS{"migrations/999_next.sql": {Data: []byte(script)}}
	for _, name := range migrationFiles() {
		text, err := fs.ReadFile(migrations, name)
		require.NoError(t, err)
		files[name] = &fstest.MapFile{Data: text}
	}
	before := migrations
	migrations = files
	t.Cleanup(func() { migrations = before })
}

// SetOpenTimeout lasts until the test ends. No other test may run meanwhile.
func SetOpenTimeout(t *testing.T, timeout time.Duration) {
	before := openTimeout
	openTimeout = timeout
	t.Cleanup(func() { openTimeout = before })
}
