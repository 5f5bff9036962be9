package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"time"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

const (
	parentColumns = `coalesce(r.id, 0), coalesce(r.name, ''), coalesce(r.namespace, ''), r.categories, r.controls, r.standards`
	policyColumns = `p.id, p.api_group, p.kind, p.name, p.namespace, p.severity`
)

// Get returns an event with its policy's spec, or [ErrNotFound].
func (s *Store) Get(ctx context.Context, id int64) (complianceevents.Event, error) {
	event, err := scanEvent(s.readers.QueryRowContext(ctx, selectEvents(true)+" FROM history_events e"+joins()+" WHERE e.id = $1", id))
	return event, found(err)
}

// Page visits the events on the page that a query with a PerPage asks for.
func (s *Store) Page(ctx context.Context, q query.Query, scope Scope, visit func(complianceevents.Event) error) (complianceevents.PageMetadata, error) {
	page, selected := complianceevents.PageMetadata{Page: q.Page, PerPage: q.PerPage}, s.selection(q, scope)
	err := s.read(ctx, s.readers, func(tx *sql.Tx) (err error) {
		if selected.byMessage() {
			page.Total, err = selected.search(ctx, tx)
		} else {
			page.Total, err = selected.total(ctx, tx)
		}
		if page.Pages = (page.Total + q.PerPage - 1) / q.PerPage; err != nil || q.Page > page.Pages {
			return err
		}
		return selected.visit(ctx, tx, visit)
	})
	return page, err
}

// Events visits the events that a query selects, in constant memory.
func (s *Store) Events(ctx context.Context, q query.Query, scope Scope, visit func(complianceevents.Event) error) error {
	return s.read(ctx, s.streams, func(tx *sql.Tx) error { return s.selection(q, scope).visit(ctx, tx, visit) })
}

func (s selection) visit(ctx context.Context, tx *sql.Tx, visit func(complianceevents.Event) error) error {
	b := s.builder()
	statement := selectEvents(s.IncludeSpec) + b.rows()
	return each(ctx, tx, statement, b.arguments, func(rows *sql.Rows) error {
		event, err := scanEvent(rows)
		if err != nil {
			return err
		}
		return visit(event)
	})
}

func selectEvents(withSpec bool) string {
	spec := "NULL"
	if withSpec {
		spec = "p.spec"
	}
	return `SELECT e.id, c.name, c.cluster_id, e.compliance, m.message, e.timestamp, e.metadata, e.reported_by, ` +
		parentColumns + ", " + policyColumns + ", " + spec
}

// scanEvent reads the columns of [selectEvents], and any after them into the further targets.
func scanEvent(row interface{ Scan(...any) error }, further ...any) (complianceevents.Event, error) {
	var e complianceevents.Event
	var parent complianceevents.ParentPolicy
	targets := make([]any, 0, 24)
	targets = append(targets, &e.ID, &e.Cluster.Name, &e.Cluster.ClusterID, (*string)(&e.Event.Compliance), &e.Event.Message,
		(*microseconds)(&e.Event.Timestamp), (*[]byte)(&e.Event.Metadata), &e.Event.ReportedBy)
	targets = append(append(targets, parentTargets(&parent)...), policyTargets(&e.Policy)...)
	err := row.Scan(append(append(targets, (*[]byte)(&e.Policy.Spec)), further...)...)
	if parent.ID != 0 {
		e.ParentPolicy = &parent
	}
	return e, err
}

func parentTargets(r *complianceevents.ParentPolicy) []any {
	return []any{&r.ID, &r.Name, &r.Namespace, (*list)(&r.Categories), (*list)(&r.Controls), (*list)(&r.Standards)}
}

func policyTargets(p *complianceevents.Policy) []any {
	return []any{&p.ID, &p.APIGroup, &p.Kind, &p.Name, &p.Namespace, &p.Severity}
}

// microseconds reads a column into a time.
type microseconds time.Time

func (m *microseconds) Scan(column any) error {
	at, ok := column.(int64)
	if !ok {
		return errors.New("it is no time")
	}
	*m = microseconds(time.UnixMicro(at).UTC())
	return nil
}

// list reads a column that is a JSON array or null.
type list []string

func (l *list) Scan(column any) error {
	if text, ok := column.(string); ok {
		return json.Unmarshal([]byte(text), (*[]string)(l))
	}
	return nil
}

func found(err error) error {
	if errors.Is(err, sql.ErrNoRows) {
		return ErrNotFound
	}
	return err
}
