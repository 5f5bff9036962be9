package store

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

// builder writes the parts of one statement about a selection, and collects its arguments.
type builder struct {
	selection
	arguments []any
}

func (s selection) builder() *builder { return &builder{selection: s} }

// bind returns the placeholder of a value.
func (b *builder) bind(value any) string {
	b.arguments = append(b.arguments, value)
	return "$" + strconv.Itoa(len(b.arguments))
}

func where(terms []string) string {
	if len(terms) == 0 {
		return ""
	}
	return " WHERE " + strings.Join(terms, " AND ")
}

func among[T string | int64](b *builder, expression string, values []T) string {
	switch len(values) {
	case 0:
		return expression + " IS NULL"
	case 1:
		return expression + " = " + b.bind(values[0])
	}
	return fmt.Sprintf(b.dialect.anyOf, expression, b.bind(b.dialect.list(values)))
}

func (b *builder) match(filter query.Filter) string {
	switch c := columnOf(filter.Field).String(); {
	case len(filter.Numbers) > 0:
		return among(b, c, filter.Numbers)
	case filter.Field.Type() == query.List && len(filter.Texts) > 0:
		return "EXISTS (SELECT 1 FROM " + fmt.Sprintf(b.dialect.items, c) + " WHERE " + among(b, "item.value", filter.Texts) + ")"
	default:
		return among(b, c, filter.Texts)
	}
}

// shared returns the conditions on the columns that events and tallies both have.
func (b *builder) shared() []string {
	var terms []string
	for _, d := range inTallies {
		filters := b.filtersOn(d.alias)
		if len(filters) == 0 {
			continue
		}
		var matches []string
		for _, filter := range filters {
			matches = append(matches, b.match(filter))
		}
		rows := "SELECT id FROM " + d.table + " " + d.alias + where(matches)
		if d.alias == "r" && !slices.ContainsFunc(filters, query.Filter.HasValues) {
			rows += " UNION ALL SELECT 0" // Without a parent, all its fields are null.
		}
		terms = append(terms, d.reference+" IN ("+rows+")")
	}
	for _, filter := range b.Filters {
		if filter.Field == query.Compliance {
			terms = append(terms, b.match(filter))
		}
	}
	return terms
}

// conditions returns all conditions on an event in a period.
func (b *builder) conditions(from, until int64) []string {
	terms := b.shared()
	for _, filter := range b.filtersOn("e") {
		if filter.Field != query.Compliance {
			terms = append(terms, b.match(filter))
		}
	}
	if b.byMessage() {
		terms = append(terms, b.onMessage())
	}
	if from != earliest {
		terms = append(terms, "e.timestamp >= "+b.bind(from))
	}
	if until != latest {
		terms = append(terms, "e.timestamp < "+b.bind(until))
	}
	return terms
}

// from returns the table of events, held to an index if one is named.
func (b *builder) from(index string) string {
	if index == "" {
		return " FROM history_events e"
	}
	return " FROM history_events e" + fmt.Sprintf(b.dialect.useIndex, index)
}

// events returns the FROM and WHERE clauses of the selected events in a period.
func (b *builder) events(from, until int64) string {
	return b.from(b.index()) + where(b.conditions(from, until))
}

// rows returns the clauses, from FROM on, that give the selected events in order, with all their tables.
func (b *builder) rows() string {
	if b.PerPage == 0 {
		return b.from(b.index()) + joins() + where(b.conditions(b.period())) + b.ordering()
	}
	// The page is picked from indexes alone, and only its own rows are read.
	var needed string
	for _, d := range dimensions {
		if slices.ContainsFunc(b.Sort, func(f query.Field) bool { return columnOf(f).table == d.alias }) {
			needed += d.join()
		}
	}
	page := "SELECT e.id" + b.from(b.index()) + needed + where(b.conditions(b.period())) + b.ordering() +
		fmt.Sprintf(" LIMIT %d OFFSET %d", b.PerPage, (b.Page-1)*b.PerPage)
	return " FROM (" + page + ") page CROSS JOIN history_events e" + joins() + " WHERE e.id = page.id" + b.ordering()
}
