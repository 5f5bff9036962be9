package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

const (
	day = int64(24 * time.Hour / time.Microsecond)
	// A span keeps the sum over a long period short.
	span = 32 * day
	// These stand in a tally's day. No day begins at them. A cluster's tallies have a policy and a parent only for allTime.
	allTime, anyPolicy = 1, 2
	// These stand in a tally's cluster.
	fleet, fleetBySpan = 0, -1

	// A dialect puts its way of reading rows from JSON between these two.
	insertTallies = `INSERT INTO history_tallies (cluster_ref, day, policy_id, parent_id, compliance, events) `
	orAddToThem   = ` ON CONFLICT (cluster_ref, day, policy_id, parent_id, compliance) DO UPDATE SET events = history_tallies.events + excluded.events`
)

// tally is the key of a row of history_tallies.
type tally struct {
	cluster, day, policy, parent int64
	compliance                   string
}

// floor returns the start of the day or the span that a time is in.
func floor(at, length int64) int64 { return at - (at%length+length)%length }

// count adds to the tallies of an event, and to the count of its message.
func (w *writing) count(t tally, message, at, events int64) {
	w.messages[message] += events
	for _, period := range []int64{anyPolicy, floor(at, span)} {
		w.tallies[tally{cluster: t.cluster, day: period, compliance: t.compliance}] += events
	}
	for _, key := range [][2]int64{{t.cluster, allTime}, {fleet, allTime}, {fleet, floor(at, day)}, {fleetBySpan, floor(at, span)}} {
		t.cluster, t.day = key[0], key[1]
		w.tallies[t] += events
	}
}

// saveCounts writes all that a transaction has counted.
func (w *writing) saveCounts() error {
	if len(w.tallies) == 0 {
		return nil
	}
	rows := make([][]any, 0, len(w.tallies))
	for t, events := range w.tallies {
		rows = append(rows, []any{t.cluster, t.day, t.policy, t.parent, t.compliance, events})
	}
	if _, err := w.statement(w.store.engine.dialect().addTallies).ExecContext(w.ctx, encode(rows)); err != nil {
		return err
	}
	return w.saveMessageCounts()
}

// dropEmptyTallies deletes the days and spans that the saved counts have brought to zero. The rows for
// all time stay, since [Store.Holders] goes by them.
func (w *writing) dropEmptyTallies() error {
	owners, days := map[int64]bool{}, map[int64]bool{}
	for t := range w.tallies {
		if t.day != allTime && t.day != anyPolicy {
			owners[t.cluster], days[t.day] = true, true
		}
	}
	b := w.store.selection(query.Query{}, Scope{All: true}).builder()
	terms := []string{"events = 0", among(b, "cluster_ref", slices.Collect(maps.Keys(owners))), among(b, "day", slices.Collect(maps.Keys(days)))}
	_, err := w.tx.ExecContext(w.ctx, "DELETE FROM history_tallies"+where(terms), b.arguments...)
	return err
}

// total counts a selection's events. It reads tallies as far as they can tell, and events for the rest.
func (s selection) total(ctx context.Context, tx *sql.Tx) (int64, error) {
	b := s.builder()
	from, until := s.period()
	var sum string
	switch byPolicy := len(s.filtersOn("p"))+len(s.filtersOn("r")) > 0; {
	case s.readsRows() || s.byCluster() && byPolicy && !s.timeless():
		sum = b.counted(from, until)
	case s.byCluster() && byPolicy:
		sum = b.tallied(fmt.Sprint("e.day = ", allTime))
	case s.byCluster() && s.timeless():
		sum = b.tallied(fmt.Sprint("e.day = ", anyPolicy))
	case s.byCluster():
		sum = b.inWhole(span, from, until, b.counted)
	case s.timeless():
		sum = b.tallied(ownedBy(fleet), fmt.Sprint("e.day = ", allTime))
	default:
		days := func(from, until int64) string { return b.inWhole(day, from, until, b.counted, ownedBy(fleet)) }
		sum = b.inWhole(span, from, until, days, ownedBy(fleetBySpan))
	}
	var total int64
	err := tx.QueryRowContext(ctx, "SELECT CAST("+sum+" AS BIGINT)", b.arguments...).Scan(&total)
	return total, err
}

func ownedBy(cluster int64) string { return fmt.Sprint("e.cluster_ref = ", cluster) }

// inWhole sums the tallies of the whole days or spans in a period, and leaves its two ends to rest.
func (b *builder) inWhole(length, from, until int64, rest func(from, until int64) string, terms ...string) string {
	first, last := floor(from+length-1, length), floor(until, length)
	if first >= last {
		return rest(from, until)
	}
	sum := b.tallied(append(terms, fmt.Sprintf("e.day >= %d AND e.day < %d AND e.day NOT IN (%d, %d)", first, last, allTime, anyPolicy))...)
	if from < first && from != earliest {
		sum += " + " + rest(from, first)
	}
	if last < until && until != latest {
		sum += " + " + rest(last, until)
	}
	return sum
}

func (b *builder) tallied(terms ...string) string {
	return "(SELECT coalesce(sum(events), 0) FROM history_tallies e" + where(append(b.shared(), terms...)) + ")"
}

func (b *builder) counted(from, until int64) string {
	return "(SELECT count(*)" + b.events(from, until) + ")"
}
