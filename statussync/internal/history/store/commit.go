package store

import (
	"context"
	"database/sql"
	"errors"
	"slices"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

const maxBatch = 256

// pending is an event whose caller waits for the commit.
type pending struct {
	entry *entry
	// stored is valid once done has given nil.
	stored complianceevents.Event
	done   chan error
}

// Insert stores a valid event durably, and returns it as stored, without its spec; or [ErrDuplicate].
// A policy or parent that is given by ID must exist, and have its other fields but the spec.
func (s *Store) Insert(ctx context.Context, event complianceevents.Event) (complianceevents.Event, error) {
	e, err := newEntry(event)
	if err != nil {
		return complianceevents.Event{}, err
	}
	p := &pending{entry: e, done: make(chan error, 1)}
	select {
	case s.waiting <- p:
	case <-s.closing:
		return complianceevents.Event{}, ErrUnavailable
	case <-ctx.Done():
		return complianceevents.Event{}, ctx.Err()
	}
	select {
	case err := <-p.done:
		return p.stored, err
	case <-ctx.Done():
		return complianceevents.Event{}, ctx.Err()
	}
}

// InsertAll stores events as [Store.Insert] does, in one transaction, and leaves out the duplicates.
func (s *Store) InsertAll(ctx context.Context, events []complianceevents.Event) (err error) {
	entries := make([]*entry, len(events))
	for i, event := range events {
		if entries[i], err = newEntry(event); err != nil {
			return err
		}
	}
	_, err = s.insertEntries(ctx, entries)
	return err
}

// commitWaiting never waits for a batch to fill: a batch is what has arrived during the last commit.
func (s *Store) commitWaiting() {
	for {
		var batch []*pending
		select {
		case first := <-s.waiting:
			batch = append(batch, first)
		case <-s.closing:
			return
		}
		for more := true; more && len(batch) < maxBatch; {
			select {
			case next := <-s.waiting:
				batch = append(batch, next)
			default:
				more = false
			}
		}
		s.commit(batch)
	}
}

func (s *Store) commit(batch []*pending) {
	ctx, cancel := context.WithTimeout(context.Background(), writeTimeout)
	defer cancel()
	entries := make([]*entry, len(batch))
	for i, p := range batch {
		entries[i] = p.entry
	}
	stored, err := s.insertEntries(ctx, entries)
	if err != nil && ctx.Err() != nil {
		err = errors.Join(ErrUnavailable, err)
	}
	if err != nil && len(batch) > 1 && !s.Unavailable(err) {
		for alone := range slices.Chunk(batch, 1) { // One event's fault must not fail the others.
			s.commit(alone)
		}
		return
	}
	for i, p := range batch {
		switch {
		case err != nil:
			p.done <- err
		case stored[i].ID == 0:
			p.done <- ErrDuplicate
		default:
			p.stored = stored[i]
			p.done <- nil
		}
	}
}

// insertEntries returns an event with no ID for each duplicate.
func (s *Store) insertEntries(ctx context.Context, entries []*entry) ([]complianceevents.Event, error) {
	stored := make([]complianceevents.Event, len(entries))
	return stored, s.write(ctx, func(tx *sql.Tx) (err error) {
		w := s.newWriting(ctx, tx)
		for i, e := range entries {
			if stored[i], err = w.insert(e); err != nil {
				return err
			}
		}
		return w.saveCounts()
	})
}
