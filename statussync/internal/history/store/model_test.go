package store_test

import (
	"cmp"
	"context"
	"fmt"
	"net/url"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/query"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

// model answers from a plain list of all that was ever stored, in the order of arrival.
type model []complianceevents.Event

func (m model) sorted() model {
	return slices.SortedStableFunc(slices.Values(m), func(a, b complianceevents.Event) int { return a.Event.Timestamp.Compare(b.Event.Timestamp) })
}

// replay returns the standings at a time, and the changes up to it, newest first.
func (m model) replay(at time.Time) (standings []complianceevents.Standing, changes []complianceevents.Change) {
	last := map[string]complianceevents.Standing{}
	for _, e := range m.sorted() {
		if e.Event.Timestamp.After(at) {
			break
		}
		before := last[e.Cluster.Name+e.Policy.Name]
		now := complianceevents.Standing{
			Cluster: e.Cluster.Name, ParentNamespace: "ns", ParentName: "root", Kind: e.Policy.Kind, Name: e.Policy.Name,
			Compliance: e.Event.Compliance, Since: before.Since, EventID: e.ID, Timestamp: e.Event.Timestamp, Message: e.Event.Message,
		}
		if before.Compliance != now.Compliance {
			now.Since = now.Timestamp
			changes = slices.Insert(changes, 0, complianceevents.Change{Standing: now, Previous: before.Compliance})
		}
		last[e.Cluster.Name+e.Policy.Name] = now
	}
	for _, standing := range last {
		standings = append(standings, standing)
	}
	slices.SortFunc(standings, func(a, b complianceevents.Standing) int {
		return cmp.Or(cmp.Compare(a.Cluster, b.Cluster), cmp.Compare(a.Name, b.Name))
	})
	return standings, changes
}

// moments fall on and between the starts of days and of the tallies' spans of days, on both sides of 1970.
var moments = rapid.Custom(func(t *rapid.T) time.Time {
	days := rapid.SampledFrom([]int{0, 0, 0, 32, -32}).Draw(t, "days")
	return time.Unix(rapid.Int64Range(-6, 9).Draw(t, "thirds of a day")*8*3600, 0).UTC().AddDate(0, 0, days)
})

var reports = rapid.Custom(func(t *rapid.T) complianceevents.Event {
	pick := func(values ...string) string { return rapid.SampledFrom(values).Draw(t, "") }
	request := complianceevents.Request{
		Compliance: complianceevents.Compliance(pick("Compliant", "NonCompliant", "Disabled")), Timestamp: moments.Draw(t, "time"),
		APIGroup: "g", Kind: pick("K", "L"), Name: pick("a", "b"), Spec: pick(`{}`, `{"edited":1}`), ParentName: "root", ParentNamespace: "ns", Controls: pick("", "c"),
	}
	return request.Event(complianceevents.Cluster{Name: pick("north", "south"), ClusterID: pick("unknown", "id")}, "")
})

// check gives each case an empty store and events that have arrived in any order.
func check(t *testing.T, property func(*rapid.T, *store.Store, model)) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		s := historybed.Open(t, source)
		db, err := historybed.Connect(source.Location)
		require.NoError(t, err)
		defer func() { assert.NoError(t, db.Close()) }()
		rapid.Check(t, func(t *rapid.T) {
			_, err := db.ExecContext(t.Context(), `DELETE FROM history_events; DELETE FROM history_tallies; DELETE FROM history_subjects;
				DELETE FROM history_messages; UPDATE history_meta SET retained_since = NULL`)
			require.NoError(t, err)
			posted := rapid.SliceOfN(reports, 8, 30).Draw(t, "events")
			earlier := map[time.Time]int{}
			for i := range posted { // Messages repeat, but never at one time, which could make a duplicate.
				event := &posted[i].Event
				event.Message = fmt.Sprint("report ", earlier[event.Timestamp])
				earlier[event.Timestamp]++
			}
			require.NoError(t, s.InsertAll(t.Context(), posted))
			stored := events(t, s, "sort=id&direction=asc&include_spec")
			require.Len(t, stored, len(posted))
			property(t, s, stored)
		})
	})
}

func changesUpTo(t *rapid.T, s *store.Store, at time.Time) (changes []complianceevents.Change) {
	_, err := s.Changes(context.Background(), query.Query{Before: new(at.Add(1))}, everything, 100, collect(&changes))
	require.NoError(t, err)
	return changes
}

// requireTrueTotals holds the tallies and the messages' counts to a count of the events themselves.
func requireTrueTotals(t *rapid.T, s *store.Store) {
	requireTrueTotal(t, s, url.Values{"event.message_includes": {"t 0"}})
	arguments := url.Values{}
	for _, option := range [][2]string{
		{"cluster.name", "north"}, {"policy.name", "a"}, {"parent_policy.controls", "c"}, {"event.compliance", "Compliant,Disabled"},
		rapid.SampledFrom([][2]string{{"event.message_includes", "t 0"}, {"event.message_includes", "none"}, {"event.message_like", "rep%"}, {"event.message", "report 1"}}).Draw(t, "text"),
		{"event.timestamp_after", moments.Draw(t, "after").Format(time.RFC3339)}, {"event.timestamp_before", moments.Draw(t, "before").Format(time.RFC3339)},
	} {
		if rapid.Bool().Draw(t, option[0]) {
			arguments.Set(option[0], option[1])
		}
	}
	requireTrueTotal(t, s, arguments)
}

func requireTrueTotal(t *rapid.T, s *store.Store, arguments url.Values) {
	var page []complianceevents.Event
	scope := rapid.SampledFrom([]store.Scope{everything, everything, {Names: []string{"north"}}, {}}).Draw(t, "scope")
	metadata, err := s.Page(t.Context(), parse(t, query.Events, arguments.Encode()+"&per_page=3"), scope, collect(&page))
	require.NoError(t, err)
	all := slices.DeleteFunc(events(t, s, arguments.Encode()), func(e complianceevents.Event) bool {
		return !scope.All && !slices.Contains(scope.Names, e.Cluster.Name)
	})
	require.EqualValues(t, len(all), metadata.Total, arguments.Encode())
	require.Equal(t, append([]complianceevents.Event(nil), all[:min(3, len(all))]...), page)
}

func TestTheStateAtAnyMomentDoesNotDependOnTheOrderOfArrival(t *testing.T) {
	check(t, func(t *rapid.T, s *store.Store, all model) {
		at := moments.Draw(t, "at")
		standings, changes := all.replay(at)
		require.Equal(t, standings, stateAt(t, s, at))
		require.Equal(t, changes, changesUpTo(t, s, at))
		requireTrueTotals(t, s)
	})
}

func TestRetentionKeepsEveryAnswerInsideTheRetainedPeriod(t *testing.T) {
	check(t, func(t *rapid.T, s *store.Store, all model) {
		var cutoff time.Time
		for _, next := range rapid.SliceOfN(moments, 1, 2).Draw(t, "cutoffs") {
			if _, err := s.Prune(t.Context(), next); assert.NoError(t, err) && next.After(cutoff) {
				cutoff = next
			}
		}
		kept := model(events(t, s, ""))
		standings, _ := all.replay(cutoff)
		for _, e := range all {
			needed := !e.Event.Timestamp.Before(cutoff) || slices.ContainsFunc(standings, func(s complianceevents.Standing) bool {
				return s.Cluster == e.Cluster.Name && s.Name == e.Policy.Name && (s.EventID == e.ID || s.Since.Equal(e.Event.Timestamp))
			})
			require.Equal(t, needed, slices.ContainsFunc(kept, func(k complianceevents.Event) bool { return k.ID == e.ID }), "event %d", e.ID)
		}
		requireTrueTotals(t, s)

		at := cutoff.Add(time.Duration(rapid.IntRange(0, 6).Draw(t, "later")) * 8 * time.Hour)
		standings, changes := all.replay(at)
		require.Equal(t, standings, stateAt(t, s, at))
		recent := func(c complianceevents.Change) bool { return !c.Timestamp.After(cutoff) }
		require.ElementsMatch(t, slices.DeleteFunc(changes, recent), slices.DeleteFunc(changesUpTo(t, s, at), recent))

		// An addon that restarts posts old reports again.
		require.NoError(t, s.InsertAll(t.Context(), rapid.SliceOf(rapid.SampledFrom(all)).Draw(t, "replayed")))
		for i, again := range stateAt(t, s, at) {
			require.Equal(t, standings[i].Compliance, again.Compliance)
			require.Equal(t, standings[i].Since, again.Since)
		}
	})
}

func TestRetentionDropsEmptyDaysAndUnusedMessagesButNotWhoHasRecordedAPolicy(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		s := historybed.Open(t, source)
		old, edited := fleet.Event(0), fleet.Event(0)
		old.Event.Compliance, edited.Event.Compliance = complianceevents.NonCompliant, complianceevents.Compliant
		edited.Key, edited.Policy.Severity, edited.Event.Timestamp = "edited", new("edited"), old.Event.Timestamp.AddDate(0, 3, 0)
		edited.Event.Message = "edited"
		old, err := s.Insert(t.Context(), old)
		require.NoError(t, err)
		_, err = s.Insert(t.Context(), edited)
		require.NoError(t, err)
		deleted, err := s.Prune(t.Context(), edited.Event.Timestamp.Add(time.Hour))
		require.NoError(t, err)
		require.EqualValues(t, 1, deleted)

		db, err := historybed.Connect(source.Location)
		require.NoError(t, err)
		defer func() { assert.NoError(t, db.Close()) }()
		var periods, messages int
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM history_tallies WHERE day > 2").Scan(&periods))
		assert.Equal(t, 3, periods, "the fleet's day and span, and the cluster's span, of the event that is left")
		require.NoError(t, db.QueryRowContext(t.Context(), "SELECT count(*) FROM history_messages").Scan(&messages))
		assert.Equal(t, 1, messages)
		holders, err := s.Holders(t.Context(), store.PolicyReference, old.Policy.ID, "")
		require.NoError(t, err)
		assert.Equal(t, []string{old.Cluster.Name}, holders)
	})
}

func TestRetentionWorksThroughMoreThanOneTransactionHolds(t *testing.T) {
	historybed.EachEngine(t, func(t *testing.T, source store.Source) {
		large := fleet
		large.Clusters = 11
		const count = 11 * historybed.Templates * 9
		require.NoError(t, large.Fill(t.Context(), source.Location, 0, count))
		s, end := historybed.Open(t, source), large.Time(count)
		before := stateAt(t, s, end)
		deleted, err := s.Prune(t.Context(), end)
		require.NoError(t, err)
		assert.Equal(t, before, stateAt(t, s, end))
		left := len(events(t, s, ""))
		assert.EqualValues(t, count-left, deleted)
		assert.LessOrEqual(t, left, 2*len(before))
	})
}
