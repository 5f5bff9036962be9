package store

import (
	"cmp"
	"context"
	"database/sql"
	"time"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

// echoMicroseconds is how far apart an Event and a template's own record of the same result can be. They
// have different names, and so different keys.
const echoMicroseconds = 5

// The statements that run for each event. They are prepared once.
const (
	// survey finds in one round trip all that an event's insertion depends on. A keyed event is the same
	// report under any spec; any other repeats only with the same rows. The || and + keep the planner,
	// which may have seen only an empty table, to the subject's index.
	survey = `SELECT coalesce(c.id, 0), coalesce(r.id, 0), coalesce(p.id, 0), coalesce(s.id, 0), coalesce(m.id, 0), s.pruned_before,
		EXISTS (SELECT 1 FROM history_events WHERE key_digest = $8) OR EXISTS (
			SELECT 1 FROM history_events e WHERE e.subject_id = s.id AND e.timestamp BETWEEN $10 AND $11 AND e.compliance || '' = $12 AND e.message_id + 0 = m.id
			AND ($8 IS NOT NULL OR e.cluster_ref + 0 = c.id AND e.policy_id + 0 = p.id AND e.parent_id + 0 = coalesce(r.id, CASE WHEN $3 IS NULL THEN 0 END))),
		coalesce((SELECT compliance FROM history_events WHERE subject_id = s.id AND timestamp <= $9 ORDER BY timestamp DESC, id DESC LIMIT 1), ''),
		coalesce((SELECT id FROM history_events WHERE subject_id = s.id AND timestamp > $9 ORDER BY timestamp, id LIMIT 1), 0)
		FROM (SELECT 1) one
		LEFT JOIN history_clusters c ON c.name = $1 AND c.cluster_id = $2
		LEFT JOIN history_parents r ON r.id = coalesce(nullif(CAST($4 AS BIGINT), 0), (SELECT id FROM history_parents WHERE digest = $3))
		LEFT JOIN history_policies p ON p.id = coalesce(nullif(CAST($6 AS BIGINT), 0), (SELECT id FROM history_policies WHERE digest = $5))
		LEFT JOIN history_subjects s ON s.digest = $7
		LEFT JOIN history_messages m ON m.digest = $13`
	insertCluster = `INSERT INTO history_clusters (name, cluster_id) VALUES ($1, $2)`
	insertParent  = `INSERT INTO history_parents (digest, name, namespace, categories, controls, standards) VALUES ($1, $2, $3, $4, $5, $6)`
	insertPolicy  = `INSERT INTO history_policies (digest, api_group, kind, name, namespace, severity, spec) VALUES ($1, $2, $3, $4, $5, $6, $7)`
	insertSubject = `INSERT INTO history_subjects (digest, cluster_name, parent_namespace, parent_name, name) VALUES ($1, $2, $3, $4, $5)`
	insertMessage = `INSERT INTO history_messages (digest, events, message) VALUES ($1, 0, $2)`
	insertEvent   = `INSERT INTO history_events (key_digest, subject_id, cluster_ref, parent_id, policy_id, timestamp, changed, compliance, reported_by, metadata, message_id)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11)`
	markChange = `UPDATE history_events SET changed = CASE compliance WHEN $2 THEN 0 ELSE 1 END WHERE id = $1`
)

func (s *Store) prepare(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, openTimeout)
	defer cancel()
	s.statements = map[string]*sql.Stmt{}
	d := s.engine.dialect()
	for text, end := range map[string]string{
		survey: "", markChange: "", d.addTallies: "", d.addToMessages(): "",
		insertCluster: d.returnID, insertParent: d.returnID, insertPolicy: d.returnID, insertSubject: d.returnID,
		insertMessage: d.returnID, insertEvent: d.returnID,
	} {
		statement, err := s.writer.PrepareContext(ctx, text+end) //nolint:sqlclosecheck // It is closed with its pool.
		if err != nil {
			return err
		}
		s.statements[text] = statement
	}
	return nil
}

// writing is a write transaction.
type writing struct {
	ctx        context.Context
	store      *Store
	tx         *sql.Tx
	statements map[string]*sql.Stmt
	// These are the events gained, by tally and by the ID of their message.
	tallies  map[tally]int64
	messages map[int64]int64
}

func (s *Store) newWriting(ctx context.Context, tx *sql.Tx) *writing {
	if _, local := s.engine.(*sqliteFile); local {
		ctx = context.WithoutCancel(ctx) // The transaction has the deadline. On a statement it costs a goroutine.
	}
	return &writing{ctx: ctx, store: s, tx: tx, statements: map[string]*sql.Stmt{}, tallies: map[tally]int64{}, messages: map[int64]int64{}}
}

func (w *writing) statement(text string) *sql.Stmt {
	if w.statements[text] == nil {
		w.statements[text] = w.tx.StmtContext(w.ctx, w.store.statements[text])
	}
	return w.statements[text]
}

// place is where an event belongs. A row that does not exist has the ID 0.
type place struct {
	cluster, parent, policy, subject, message int64
	prunedBefore                              sql.Null[int64]
	duplicate                                 bool
	// previous is the subject's state before the event, and next is the ID of its event after it.
	previous complianceevents.Compliance
	next     int64
}

func (w *writing) survey(e *entry) (place, error) {
	var at place
	var parentID, window int64
	if e.ParentPolicy != nil {
		parentID = e.ParentPolicy.ID
	}
	if e.key != nil {
		window = echoMicroseconds
	}
	err := w.statement(survey).QueryRowContext(w.ctx, e.Cluster.Name, e.Cluster.ClusterID, bytesColumn(e.parent), parentID, e.policy, e.Policy.ID,
		e.subject, bytesColumn(e.key), e.at, e.at-window, e.at+window, string(e.Event.Event.Compliance), e.message,
	).Scan(&at.cluster, &at.parent, &at.policy, &at.subject, &at.message, &at.prunedBefore, &at.duplicate, (*string)(&at.previous), &at.next)
	return at, err
}

// insert returns the event as stored, or one with no ID for a duplicate.
func (w *writing) insert(e *entry) (stored complianceevents.Event, err error) {
	state := e.Event.Event.Compliance
	at, err := w.survey(e)
	if err == nil && !at.duplicate && (!e.OnlyIfChanged || at.previous != state) {
		stored, err = w.add(e, at)
	}
	if err != nil || e.CurrentAt.IsZero() || e.CurrentAt.UnixMicro() <= e.at || state == complianceevents.Disabled {
		return stored, err
	}
	again := *e
	again.key, again.at = nil, e.CurrentAt.UnixMicro()
	again.Event.Event.Timestamp = time.UnixMicro(again.at).UTC()
	if at, err = w.survey(&again); err != nil || at.duplicate || at.previous != complianceevents.Disabled {
		return stored, err
	}
	return w.add(&again, at)
}

func (w *writing) add(e *entry, at place) (complianceevents.Event, error) {
	details := e.Event.Event
	if err := w.createRows(e, &at); err != nil {
		return complianceevents.Event{}, err
	}
	// Next to events that retention has deleted, nothing can be said about changes.
	linked := !at.prunedBefore.Valid || e.at >= at.prunedBefore.V
	var changed int64
	if linked && at.previous != details.Compliance {
		changed = 1
	}

	stored := complianceevents.Event{Cluster: e.Cluster, Event: details, Policy: e.Policy}
	stored.Policy.ID, stored.Policy.Spec = at.policy, nil
	if e.ParentPolicy != nil {
		stored.ParentPolicy = new(*e.ParentPolicy)
		stored.ParentPolicy.ID = at.parent
	}
	err := w.create(&stored.ID, insertEvent, bytesColumn(e.key), at.subject, at.cluster, at.parent, at.policy, e.at, changed,
		string(details.Compliance), details.ReportedBy, jsonColumn(details.Metadata), at.message)
	if err == nil && changed == 1 && at.next != 0 {
		_, err = w.statement(markChange).ExecContext(w.ctx, at.next, string(details.Compliance))
	}
	w.count(tally{cluster: at.cluster, policy: at.policy, parent: at.parent, compliance: string(details.Compliance)}, at.message, e.at, 1)
	return stored, err
}

func (w *writing) createRows(e *entry, at *place) error {
	p, r := e.Policy, cmp.Or(e.ParentPolicy, &complianceevents.ParentPolicy{})
	if err := w.create(&at.cluster, insertCluster, e.Cluster.Name, e.Cluster.ClusterID); err != nil {
		return err
	}
	if at.parent == 0 && e.ParentPolicy != nil {
		if err := w.create(&at.parent, insertParent, e.parent, r.Name, r.Namespace, listColumn(r.Categories), listColumn(r.Controls), listColumn(r.Standards)); err != nil {
			return err
		}
	}
	if err := w.create(&at.policy, insertPolicy, e.policy, p.APIGroup, p.Kind, p.Name, p.Namespace, p.Severity, jsonColumn(p.Spec)); err != nil {
		return err
	}
	if err := w.create(&at.message, insertMessage, e.message, e.Event.Event.Message); err != nil {
		return err
	}
	return w.create(&at.subject, insertSubject, e.subject, e.Cluster.Name, r.Namespace, r.Name, p.Name)
}

// create inserts a row unless it has an ID already.
func (w *writing) create(id *int64, statement string, columns ...any) error {
	if *id != 0 {
		return nil
	}
	if w.store.engine.dialect().returnID != "" {
		return w.statement(statement).QueryRowContext(w.ctx, columns...).Scan(id)
	}
	result, err := w.statement(statement).ExecContext(w.ctx, columns...)
	if err == nil {
		*id, err = result.LastInsertId()
	}
	return err
}
