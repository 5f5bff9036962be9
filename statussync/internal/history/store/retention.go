package store

import (
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

// A transaction of retention looks at this many subjects and deletes this many events at most, so that
// new events never wait long for it.
const subjectsAtOnce, deletionsAtOnce = 200, 1000

// Prune deletes the events before a time, but for those that make up each template's state at that
// time: its last event and its last change. It returns how many it has deleted.
func (s *Store) Prune(ctx context.Context, before time.Time) (deleted int64, err error) {
	cutoff := before.UnixMicro()
	var lastSubject int64
	if err := s.readers.QueryRowContext(ctx, `SELECT coalesce(max(id), 0) FROM history_subjects`).Scan(&lastSubject); err != nil {
		return 0, err
	}
	for first := int64(1); first <= lastSubject; {
		count, err := s.pruneSome(ctx, cutoff, first)
		if err != nil {
			return deleted, err
		}
		if deleted += count; count < deletionsAtOnce {
			first += subjectsAtOnce
		}
	}
	return deleted, nil
}

func (s *Store) pruneSome(ctx context.Context, cutoff, firstSubject int64) (deleted int64, err error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// All events at the very time of the change stay: one that came back would sort after it.
	remove := `DELETE FROM history_events WHERE id IN (SELECT e.id FROM history_subjects s CROSS JOIN history_events e` +
		fmt.Sprintf(s.engine.dialect().useIndex, "history_events_by_subject") + `
		WHERE s.id >= $2 AND s.id < $3 AND e.subject_id = s.id AND e.timestamp < $1
		AND e.id <> ` + lastEventAt("$1") + ` AND e.timestamp <> ` + lastChangeAt("$1") + fmt.Sprint(" LIMIT ", deletionsAtOnce) + `)
		RETURNING subject_id, cluster_ref, policy_id, parent_id, compliance, message_id, timestamp`

	err = s.write(ctx, func(tx *sql.Tx) error {
		w := s.newWriting(ctx, tx)
		var subjects []int64
		err := each(ctx, tx, remove, []any{cutoff, firstSubject, firstSubject + subjectsAtOnce}, func(rows *sql.Rows) error {
			var t tally
			var subject, message, at int64
			err := rows.Scan(&subject, &t.cluster, &t.policy, &t.parent, &t.compliance, &message, &at)
			w.count(t, message, at, -1)
			subjects = append(subjects, subject)
			return err
		})
		if deleted = int64(len(subjects)); err != nil || deleted == 0 {
			return err
		}
		b := s.selection(query.Query{}, Scope{All: true}).builder()
		mark := `UPDATE history_subjects AS s SET pruned_before = ` + lastChangeAt(b.bind(cutoff)) + ` WHERE ` + among(b, "s.id", subjects)
		if _, err := tx.ExecContext(ctx, mark, b.arguments...); err != nil {
			return err
		}
		if err := retainSince(ctx, tx, cutoff); err != nil {
			return err
		}
		if err := w.saveCounts(); err != nil {
			return err
		}
		if err := w.dropUnusedMessages(); err != nil {
			return err
		}
		return w.dropEmptyTallies()
	})
	return deleted, err
}

func retainSince(ctx context.Context, tx *sql.Tx, at int64) error {
	_, err := tx.ExecContext(ctx, `UPDATE history_meta SET retained_since = $1 WHERE retained_since IS NULL OR retained_since < $1`, at)
	return err
}

// retainedSince is nil until retention has deleted something.
func retainedSince(ctx context.Context, db querier) (*time.Time, error) {
	var at sql.Null[int64]
	if err := db.QueryRowContext(ctx, `SELECT retained_since FROM history_meta`).Scan(&at); err != nil || !at.Valid {
		return nil, err
	}
	return new(time.UnixMicro(at.V).UTC()), nil
}
