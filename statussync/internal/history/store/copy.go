package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
)

// tables are those that a copy moves as they are.
var tables = []string{"history_clusters", "history_parents", "history_policies", "history_subjects", "history_messages", "history_events", "history_tallies"}

// Copied is what [Copy] or [Store.Import] has done.
type Copied struct {
	// Added events were new to the target, and Present ones were not.
	Added, Present int64
	// KeptIDs says that the target was empty, so that every row has kept its ID.
	KeptIDs bool
}

// openExisting opens a database for reading only, and returns its schema's version.
func openExisting(ctx context.Context, source Source) (s *Store, version int, err error) {
	if s, err = connect(source); err != nil {
		return nil, 0, err
	}
	if source.IsFile() {
		_, err = os.Stat(source.Location)
	}
	if err == nil {
		version, err = s.probeVersion(ctx)
	}
	if err == nil && version == 0 {
		err = errors.New("it holds no compliance history")
	}
	if err != nil {
		return nil, 0, errors.Join(fmt.Errorf("read the database %s: %w", s, err), s.Close())
	}
	return s, version, nil
}

// Backup writes a consistent, compact copy of a SQLite database to a new or empty file, while it is in use.
func Backup(ctx context.Context, source Source, path string) (err error) {
	if !source.IsFile() {
		return errors.New("only a SQLite database is backed up this way: use pg_dump for PostgreSQL")
	}
	s, _, err := openExisting(ctx, source)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	_, err = s.streams.ExecContext(ctx, `VACUUM INTO $1`, path)
	return err
}

// Copy adds one database's events, as of one moment, to another. Both may be in use. An empty target
// gets everything or nothing. Any other gets the events that it lacks, so a copy can be repeated.
func Copy(ctx context.Context, from, to Source) (copied Copied, err error) {
	source, version, err := openExisting(ctx, from)
	if err != nil {
		return copied, err
	}
	defer func() { err = errors.Join(err, source.Close()) }()
	if version < latestVersion() { // Its tables are not the target's, and reading must not change it.
		return copied, fmt.Errorf("an earlier release wrote the database %s: start this release's server on it first, or on a backup of it", source)
	}
	target, err := Open(ctx, to)
	if err != nil {
		return copied, err
	}
	defer func() { err = errors.Join(err, target.Close()) }()

	err = source.read(ctx, source.streams, func(snapshot *sql.Tx) error {
		if copied, err = target.fill(ctx, snapshot); err != nil || copied.KeptIDs {
			return err
		}
		copied, err = target.merge(ctx, snapshot)
		return err
	})
	if err != nil {
		return copied, fmt.Errorf("copy %s to %s: %w", source, target, err)
	}
	return copied, nil
}

// fill copies every table, if the store is empty.
func (s *Store) fill(ctx context.Context, snapshot *sql.Tx) (copied Copied, err error) {
	conn, err := s.writer.Conn(ctx)
	if err != nil {
		return copied, err
	}
	defer func() { _ = conn.Close() }()
	err = transact(ctx, conn, nil, s.engine.dialect().beforeWrite, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT 1 FROM history_clusters)`).Scan(&copied.KeptIDs)
		if err != nil || !copied.KeptIDs {
			return err
		}
		for _, table := range tables {
			count, err := s.fillTable(ctx, snapshot, conn, tx, table)
			if err != nil {
				return fmt.Errorf("table %s: %w", table, err)
			}
			if table == "history_events" {
				copied.Added = count
			}
		}
		return copyRetention(ctx, snapshot, tx)
	})
	return copied, err
}

func (s *Store) fillTable(ctx context.Context, snapshot *sql.Tx, conn *sql.Conn, tx *sql.Tx, table string) (count int64, err error) {
	rows, err := snapshot.QueryContext(ctx, "SELECT * FROM "+table)
	if err != nil {
		return 0, err
	}
	defer func() { _ = rows.Close() }()
	columns, err := rows.Columns()
	if err != nil {
		return 0, err
	}
	values, targets := make([]any, len(columns)), make([]any, len(columns))
	for i := range values {
		targets[i] = &values[i]
	}
	err = s.engine.load(ctx, conn, tx, table, columns, func() ([]any, error) {
		if !rows.Next() {
			return nil, rows.Err()
		}
		count++
		return values, rows.Scan(targets...)
	})
	return count, err
}

// merge inserts the snapshot's events as if they were posted.
func (s *Store) merge(ctx context.Context, snapshot *sql.Tx) (copied Copied, err error) {
	if err := s.write(ctx, func(tx *sql.Tx) error { return copyRetention(ctx, snapshot, tx) }); err != nil {
		return copied, err
	}
	batch := &batch{store: s}
	err = each(ctx, snapshot, selectEvents(true)+", e.key_digest FROM history_events e"+joins()+" ORDER BY e.id", nil, func(rows *sql.Rows) error {
		var key []byte
		event, err := scanEvent(rows, &key)
		if err != nil {
			return err
		}
		if event.Policy.ID = 0; event.ParentPolicy != nil {
			event.ParentPolicy.ID = 0
		}
		e, err := newEntry(event)
		if err != nil {
			return err
		}
		e.key = key
		return batch.add(ctx, e)
	})
	if err == nil {
		err = batch.flush(ctx)
	}
	return batch.done, err
}

// copyRetention keeps the target from vouching for a time whose events the source has deleted.
func copyRetention(ctx context.Context, snapshot, tx *sql.Tx) error {
	since, err := retainedSince(ctx, snapshot)
	if err != nil || since == nil {
		return err
	}
	return retainSince(ctx, tx, since.UnixMicro())
}
