package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strings"
)

//go:embed migrations/*.sql
var released embed.FS

// migrations are applied in the order of their names. A migration library would add start-up work to
// the addon, which is the same program, and would write to a database before it has read its version.
var migrations fs.FS = &released

const selectVersion = `SELECT version FROM history_meta`

// ErrNewer says that a database is from a later release.
var ErrNewer = errors.New("a newer release wrote it")

func migrationFiles() []string {
	files, _ := fs.Glob(migrations, "migrations/*.sql") // The pattern is well-formed.
	return files
}

func latestVersion() int { return len(migrationFiles()) }

// knownVersion returns the schema's version, or [ErrNewer].
func (s *Store) knownVersion(ctx context.Context, db querier) (int, error) {
	version, err := s.engine.version(ctx, db)
	if version > latestVersion() {
		err = fmt.Errorf("%w: its schema has version %d, and this release knows %d", ErrNewer, version, latestVersion())
	}
	return version, err
}

// probeVersion is the first question to a database, which may never answer.
func (s *Store) probeVersion(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	return s.knownVersion(ctx, s.probe)
}

// migrate applies all missing migrations, or none.
func (s *Store) migrate(ctx context.Context) error {
	// Merely opening a file for writing can change it.
	if version, err := s.probeVersion(ctx); err != nil {
		return err
	} else if version == latestVersion() {
		return s.engine.intact()
	}
	return s.write(ctx, func(tx *sql.Tx) error {
		version, err := s.knownVersion(ctx, tx) // Another replica may have been first.
		if err != nil {
			return err
		}
		types := strings.NewReplacer(s.engine.dialect().types...)
		for _, file := range migrationFiles()[version:] {
			script, err := fs.ReadFile(migrations, file)
			if err == nil {
				_, err = tx.ExecContext(ctx, types.Replace(string(script)))
			}
			if err != nil {
				return fmt.Errorf("apply %s: %w", file, err)
			}
		}
		_, err = tx.ExecContext(ctx, `UPDATE history_meta SET version = $1`, latestVersion())
		return err
	})
}
