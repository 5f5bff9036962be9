package store

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

// The bounds of a period that has none. They lie beyond the years 0 to 9999.
const earliest, latest = -1 << 60, 1 << 60

// column is where a field is stored. The table is the alias e, c, p, r or m of [joins].
type column struct {
	table, name string
	nullable    bool
}

func (c column) String() string { return c.table + "." + c.name }

// columnOf is the only way from a caller's words into a statement's text. Values are always arguments.
func columnOf(field query.Field) column {
	group, name, _ := strings.Cut(string(field), ".")
	switch {
	case !field.Known():
		panic("there is no field " + field)
	case field == query.ID:
		return column{"e", "id", false}
	case field == query.Message:
		return column{"m", "message", false}
	case field == "policy.apiGroup":
		return column{"p", "api_group", false}
	case group == "policy":
		return column{"p", name, name == "namespace" || name == "severity"}
	case group == "parent_policy":
		return column{"r", name, true}
	case group == "cluster":
		return column{"c", name, false}
	}
	return column{"e", name, name == "reported_by"}
}

// dimension is a table that events refer to.
type dimension struct{ alias, table, reference, index string }

var (
	clusters = dimension{"c", "history_clusters", "e.cluster_ref", "history_events_by_cluster"}
	policies = dimension{"p", "history_policies", "e.policy_id", "history_events_by_policy"}
	parents  = dimension{"r", "history_parents", "e.parent_id", "history_events_by_parent"}
	messages = dimension{"m", "history_messages", "e.message_id", "history_events_by_message"}

	// inTallies are those that tallies refer to as well, in the order in which their indexes are preferred.
	inTallies  = []dimension{clusters, policies, parents}
	dimensions = []dimension{clusters, policies, parents, messages}
)

// join is a left join even where a row always exists, which keeps the events as the outer loop.
func (d dimension) join() string {
	return fmt.Sprintf(" LEFT JOIN %s %s ON %s.id = %s", d.table, d.alias, d.alias, d.reference)
}

func joins() string { return clusters.join() + policies.join() + parents.join() + messages.join() }

// selection is the events that a query asks for and its caller may read.
type selection struct {
	query.Query
	dialect *dialect
	// readable is the scope as a filter, unless it is every cluster.
	readable []query.Filter
	// matches are the IDs of all selected messages, if the events are to be found by them.
	matches []int64
}

func (s *Store) selection(q query.Query, scope Scope) selection {
	selected := selection{Query: q, dialect: s.engine.dialect()}
	if !scope.All { // With no names the name must be null, which none is.
		selected.readable = []query.Filter{{Field: query.ClusterName, Texts: scope.Names}}
	}
	return selected
}

func (s selection) filtersOn(table string) []query.Filter {
	return slices.DeleteFunc(slices.Concat(s.readable, s.Filters), func(f query.Filter) bool { return columnOf(f.Field).table != table })
}

func (s selection) has(field query.Field) bool {
	return slices.ContainsFunc(s.Filters, func(f query.Filter) bool { return f.Field == field })
}

func (s selection) byCluster() bool { return len(s.filtersOn("c")) > 0 }

// readsRows says whether a condition is on something that tallies do not hold.
func (s selection) readsRows() bool {
	return s.byMessage() || slices.ContainsFunc(s.filtersOn("e"), func(f query.Filter) bool { return f.Field != query.Compliance })
}

func (s selection) timeless() bool { return s.After == nil && s.Before == nil }

// period returns the first time that is selected, and the first after it that is not.
func (s selection) period() (from, until int64) {
	from, until = earliest, latest
	if s.After != nil {
		from = s.After.UnixMicro() + 1
	}
	if s.Before != nil {
		until = s.Before.Add(time.Microsecond - 1).UnixMicro() // Rounded up.
	}
	return from, until
}

// index names the narrowest index for the filters. Each is in the order of time, so a page ends early.
func (s selection) index() string {
	if s.has(query.ID) || s.has(query.Timestamp) {
		return ""
	} else if s.matches != nil {
		return messages.index
	}
	for _, d := range inTallies {
		if len(s.filtersOn(d.alias)) > 0 {
			return d.index
		}
	}
	if len(s.Texts(query.Compliance)) > 0 {
		return "history_events_by_compliance"
	}
	return ""
}

// ordering sorts nulls as the largest values, and ends on the ID so that pages never overlap.
func (s selection) ordering() string {
	last, nulls := " DESC", map[string]string{" ASC": " NULLS LAST", " DESC": " NULLS FIRST"}
	if s.Ascending {
		last = " ASC"
	}
	var terms []string
	for i, field := range s.Sort {
		direction, c := " ASC", columnOf(field)
		if i == len(s.Sort)-1 {
			direction = last
		}
		if c.nullable { // Elsewhere it would rule out the indexes.
			direction += nulls[direction]
		}
		terms = append(terms, c.String()+direction)
	}
	return " ORDER BY " + strings.Join(terms, ", ") + ", e.id" + last
}
