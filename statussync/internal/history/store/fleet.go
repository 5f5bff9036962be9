package store

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"time"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

const standingColumns = `SELECT s.cluster_name, s.parent_namespace, s.parent_name, s.name, p.kind, coalesce(p.namespace, ''), coalesce(p.severity, ''),
	e.compliance, e.id, e.timestamp, m.message, `

// lastEventAt and lastChangeAt are subqueries for the ID of the last event of the subject s up to a
// time, and for the time of its last change. The state at that time is made of these two.
func lastEventAt(at string) string {
	return "(SELECT id FROM history_events WHERE subject_id = s.id AND timestamp <= " + at + " ORDER BY timestamp DESC, id DESC LIMIT 1)"
}

func lastChangeAt(at string) string {
	return "(SELECT timestamp FROM history_events WHERE subject_id = s.id AND changed = 1 AND timestamp <= " + at + " ORDER BY timestamp DESC LIMIT 1)"
}

// PrunedError says that retention has deleted what an answer would need.
type PrunedError struct{ RetainedSince time.Time }

func (e PrunedError) Error() string {
	return "the history is retained since " + e.RetainedSince.Format(time.RFC3339Nano)
}

// State visits the standing of each template at a time, sorted by cluster. The query's filters apply to
// each one's last event. It returns a [PrunedError] for a time before the retained period.
func (s *Store) State(ctx context.Context, at time.Time, q query.Query, scope Scope, visit func(complianceevents.Standing) error) error {
	b := s.selection(q, scope).builder()
	moment := b.bind(at.UnixMicro())
	subjects := []string{"e.id = " + lastEventAt(moment)}
	for _, filter := range b.filtersOn("c") {
		if filter.Field == query.ClusterName {
			subjects = append(subjects, among(b, "s.cluster_name", filter.Texts))
		}
	}
	statement := standingColumns + lastChangeAt(moment) +
		" FROM history_subjects s CROSS JOIN history_events e" + b.dialect.byID + policies.join() + messages.join() +
		where(append(subjects, b.conditions(earliest, latest)...)) +
		" ORDER BY s.cluster_name, s.parent_namespace, s.parent_name, s.name, s.id"

	return s.read(ctx, s.streams, func(tx *sql.Tx) error {
		if since, err := retainedSince(ctx, tx); err != nil {
			return err
		} else if since != nil && at.Before(*since) {
			return PrunedError{RetainedSince: *since}
		}
		var standing complianceevents.Standing
		targets := append(standingTargets(&standing), (*microseconds)(&standing.Since))
		return each(ctx, tx, statement, b.arguments, func(rows *sql.Rows) error {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			return visit(standing)
		})
	})
}

// Changes visits up to limit of the selected events that changed a template's state, newest first. It
// leaves out those before the retained period, and returns the start of that if there is one.
func (s *Store) Changes(ctx context.Context, q query.Query, scope Scope, limit int64, visit func(complianceevents.Change) error) (since *time.Time, err error) {
	const previous = `coalesce((SELECT compliance FROM history_events
		WHERE subject_id = e.subject_id AND changed = 1 AND (timestamp, id) < (e.timestamp, e.id) ORDER BY timestamp DESC, id DESC LIMIT 1), '')`
	const newestFirst = " ORDER BY e.timestamp DESC, e.id DESC"
	err = s.read(ctx, s.streams, func(tx *sql.Tx) (err error) {
		if since, err = retainedSince(ctx, tx); err != nil {
			return err
		}
		b := s.selection(q, scope).builder()
		from, until := b.period()
		if since != nil {
			from = max(from, since.UnixMicro()+1)
		}
		page := "SELECT e.id" + b.from(cmp.Or(b.index(), "history_events_by_time")) + where(append(b.conditions(from, until), "e.changed = 1")) +
			newestFirst + fmt.Sprint(" LIMIT ", limit)
		statement := standingColumns + previous + " FROM (" + page + ") page CROSS JOIN history_events e" +
			" LEFT JOIN history_subjects s ON s.id = e.subject_id" + policies.join() + messages.join() + " WHERE e.id = page.id" + newestFirst

		var change complianceevents.Change
		targets := append(standingTargets(&change.Standing), (*string)(&change.Previous))
		return each(ctx, tx, statement, b.arguments, func(rows *sql.Rows) error {
			if err := rows.Scan(targets...); err != nil {
				return err
			}
			change.Since = change.Timestamp
			return visit(change)
		})
	})
	return since, err
}

func standingTargets(s *complianceevents.Standing) []any {
	return []any{
		&s.Cluster, &s.ParentNamespace, &s.ParentName, &s.Name, &s.Kind, &s.Namespace, &s.Severity,
		(*string)(&s.Compliance), &s.EventID, (*microseconds)(&s.Timestamp), &s.Message,
	}
}
