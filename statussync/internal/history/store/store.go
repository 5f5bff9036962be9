// Package store keeps compliance events in SQLite or PostgreSQL, with one schema and one set of statements.
//
// On both, one transaction writes at a time, and takes all the events that are waiting. That keeps the
// tallies and the marks on changes exact without row locks, and spreads a commit's cost over many events.
package store

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxReaders = 8
	// MaxStreams is how many exports and fleet answers run at once.
	MaxStreams   = 8
	writeTimeout = 30 * time.Second
)

// openTimeout bounds each step of opening a database but the migration, which may take long.
var openTimeout = 15 * time.Second

var (
	// ErrDuplicate says that the store has the event already.
	ErrDuplicate = errors.New("the event is stored already")
	// ErrNotFound says that there is no such row.
	ErrNotFound = errors.New("it is not in the history")
	// ErrUnavailable says that there is no open database.
	ErrUnavailable = errors.New("the database is not open")
)

// Source says where a database is.
type Source struct {
	// Location is the path of a SQLite file, or a PostgreSQL URL.
	Location string
	// CA holds the PEM certificates that a PostgreSQL server's is verified against, in place of the system's.
	CA string
}

// IsFile says whether the source is a SQLite file.
func (s Source) IsFile() bool { return !strings.Contains(s.Location, "://") }

// Validate finds what is wrong with a source, short of connecting to it.
func (s Source) Validate() error {
	_, err := newEngine(s)
	return err
}

// engine holds what differs between SQLite and PostgreSQL.
type engine interface {
	// String names the database without its credentials.
	fmt.Stringer
	pool(writable bool) *sql.DB
	// version reads the schema's version without writing. It is 0 for a database that has none.
	version(ctx context.Context, db querier) (int, error)
	// intact fails if writes no longer reach the place that a restart would read.
	intact() error
	// load fills an empty table, in a transaction on that connection. next returns nil after the last row.
	load(ctx context.Context, conn *sql.Conn, tx *sql.Tx, table string, columns []string, next func() ([]any, error)) error
	dialect() *dialect
}

// dialect is an engine's SQL.
type dialect struct {
	// types fills in a migration.
	types []string
	// beforeWrite and beforeRead start each transaction, if they are set.
	beforeWrite, beforeRead string
	// returnID ends an insert, unless the driver tells the new ID. In SQLite, RETURNING would have each
	// insert copy the pages that it changes to a temporary file.
	returnID string
	// addTallies takes a JSON array of rows.
	addTallies string
	// These are formats. anyOf takes a value and a list's placeholder, items a JSON array whose items
	// it calls item.value, includes a text and a part of it, and useIndex the name of an index.
	anyOf, items, includes, useIndex string
	// byID follows a table that is to be searched by its ID alone.
	byID string
	// list turns a slice into the argument of anyOf.
	list func(values any) any
}

type querier interface {
	QueryContext(ctx context.Context, statement string, arguments ...any) (*sql.Rows, error)
	QueryRowContext(ctx context.Context, statement string, arguments ...any) *sql.Row
}

// Store is an open database. It is safe for concurrent use.
type Store struct {
	engine engine
	// A stream keeps its connection for as long as its client likes, so streams have a pool of their
	// own. So has the probe, which must not take a busy database for a lost one.
	writer, readers, streams, probe *sql.DB
	statements                      map[string]*sql.Stmt

	waiting chan *pending
	closing chan struct{}
	close   sync.Once
	writing sync.WaitGroup
}

// Open opens or creates a database, and brings its schema up to date.
func Open(ctx context.Context, source Source) (*Store, error) {
	s, err := connect(source)
	if err != nil {
		return nil, err
	}
	if err = s.migrate(ctx); err == nil {
		err = s.prepare(ctx)
	}
	if err != nil {
		return nil, errors.Join(fmt.Errorf("open the database %s: %w", s.engine, err), s.Close())
	}
	s.writing.Go(s.commitWaiting)
	return s, nil
}

// connect touches nothing yet.
func connect(source Source) (*Store, error) {
	e, err := newEngine(source)
	if err != nil {
		return nil, err
	}
	pool := func(writable bool, size int) *sql.DB {
		db := e.pool(writable)
		db.SetMaxOpenConns(size)
		db.SetMaxIdleConns(size)
		if size > 1 {
			db.SetConnMaxIdleTime(time.Minute)
		}
		return db
	}
	return &Store{
		engine: e, writer: pool(true, 1), readers: pool(false, maxReaders), streams: pool(false, MaxStreams), probe: pool(false, 1),
		waiting: make(chan *pending), closing: make(chan struct{}),
	}, nil
}

func newEngine(source Source) (engine, error) {
	switch scheme, _, _ := strings.Cut(source.Location, "://"); {
	case source.IsFile() && strings.Contains(source.Location, "password="): // PostgreSQL's other notation.
	case source.IsFile():
		return newSQLite(source.Location)
	case scheme == "postgres" || scheme == "postgresql":
		return newPostgres(source)
	}
	return nil, errors.New("the database must be the path of a SQLite file, or a URL that starts with postgres://")
}

// String names the database without its credentials.
func (s *Store) String() string { return s.engine.String() }

// Check fails if the database does not answer, or is no longer the one that was opened.
func (s *Store) Check(ctx context.Context) error {
	if err := s.engine.intact(); err != nil {
		return err
	}
	version, err := s.engine.version(ctx, s.probe)
	if err == nil && version != latestVersion() {
		err = fmt.Errorf("its schema has changed from version %d to %d", latestVersion(), version)
	}
	return err
}

// Close finishes the running write and closes the database. Running reads go on.
func (s *Store) Close() error {
	s.close.Do(func() { close(s.closing) })
	s.writing.Wait()
	if s.statements != nil && s.engine.intact() != nil {
		// The write-ahead log belongs to the file that has been moved away. SQLite would leave it
		// behind, and then apply it to the one that has taken the name.
		_, _ = s.writer.ExecContext(context.Background(), "PRAGMA wal_checkpoint(TRUNCATE)") // It fails if the volume has gone.
	}
	return errors.Join(s.probe.Close(), s.streams.Close(), s.readers.Close(), s.writer.Close())
}

// Unavailable says whether an error is the database's own trouble, such as a full disk or a lost connection.
func (s *Store) Unavailable(err error) bool {
	select {
	case <-s.closing:
		return true
	default:
		return errors.Is(err, ErrUnavailable) || sqliteUnavailable(err) || postgresUnavailable(err)
	}
}

// write runs the database's only write transaction. If it returns nil, the work is on disk.
func (s *Store) write(ctx context.Context, work func(*sql.Tx) error) error {
	if err := transact(ctx, s.writer, nil, s.engine.dialect().beforeWrite, work); err != nil {
		return err
	}
	return s.engine.intact()
}

// read runs work on one snapshot.
func (s *Store) read(ctx context.Context, pool *sql.DB, work func(*sql.Tx) error) error {
	if err := s.engine.intact(); err != nil {
		return err
	}
	return transact(ctx, pool, &sql.TxOptions{ReadOnly: true, Isolation: sql.LevelRepeatableRead}, s.engine.dialect().beforeRead, work)
}

func transact(ctx context.Context, pool interface {
	BeginTx(context.Context, *sql.TxOptions) (*sql.Tx, error)
}, options *sql.TxOptions, first string, work func(*sql.Tx) error,
) error {
	tx, err := pool.BeginTx(ctx, options)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }() // A no-op after the commit.
	if first != "" {
		if _, err := tx.ExecContext(ctx, first); err != nil {
			return err
		}
	}
	if err := work(tx); err != nil {
		return err
	}
	return tx.Commit()
}

// each calls visit for every row of a query.
func each(ctx context.Context, db querier, statement string, arguments []any, visit func(*sql.Rows) error) error {
	rows, err := db.QueryContext(ctx, statement, arguments...)
	if err != nil {
		return err
	}
	defer func() { _ = rows.Close() }()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// Scope is the clusters whose events a caller may read. The zero value is none.
type Scope struct {
	All   bool
	Names []string
}

// Covers says whether the cluster of that name is in the scope.
func (s Scope) Covers(cluster string) bool { return s.All || slices.Contains(s.Names, cluster) }
