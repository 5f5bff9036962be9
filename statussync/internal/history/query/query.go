// Package query reads the arguments of a request for compliance events.
package query

import (
	"errors"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"
)

const (
	// MaxPerPage is the most events on a page.
	MaxPerPage   = 100
	maxValues    = 1000
	defaultLimit = 1000
	// MaxLimit is the most changes that one request returns.
	MaxLimit = 100_000
	// maxPatternBytes bounds a LIKE pattern, whose cost grows with its length.
	maxPatternBytes = 4096
)

// Query selects and orders events. All its conditions must hold.
type Query struct {
	Filters []Filter
	// MessageIncludes is a substring and MessageLike a LIKE pattern. Empty means any message.
	MessageIncludes, MessageLike string
	// After and Before are exclusive bounds.
	After, Before *time.Time

	// Sort is never empty. Ascending applies to its last field; earlier ones always ascend.
	Sort      []Field
	Ascending bool
	// Page counts from 1. PerPage is 0 unless it was given.
	Page, PerPage int64
	IncludeSpec   bool

	// At is the moment of a [State], if it was given.
	At *time.Time
	// Limit is the most [Changes] to return.
	Limit int64
}

// Filter matches a field against any of some values. With none, the field must be null.
type Filter struct {
	Field Field
	// Texts holds the values of a Text or List field.
	Texts []string
	// Numbers holds those of an Integer field, or of a Time field in Unix microseconds.
	Numbers []int64
}

// HasValues is false for a filter that asks for null.
func (f Filter) HasValues() bool { return len(f.Texts)+len(f.Numbers) > 0 }

// Route is the kind of request that a query belongs to. Each takes the fields, and options of its own.
type Route int

// The routes that take a query.
const (
	Events Route = iota
	State
	Changes
)

// Arguments returns the names of all that the route takes, sorted.
func (r Route) Arguments() []string {
	names := []string{"event.message_includes", "event.message_like"}
	switch r {
	case Events:
		names = append(names, "event.timestamp_after", "event.timestamp_before", "direction", "include_spec", "page", "per_page", "sort")
	case State:
		names = append(names, "at")
	case Changes:
		names = append(names, "event.timestamp_after", "event.timestamp_before", "limit")
	}
	return withFields(names)
}

func (r Route) errArgument() error {
	return errors.New("an invalid query argument was provided, choose from: " + strings.Join(r.Arguments(), ", "))
}

// Parse reads a URL's query. Its errors are meant for the caller of the API.
func (r Route) Parse(raw string) (Query, error) {
	arguments, err := url.ParseQuery(raw)
	if err != nil {
		return Query{}, fmt.Errorf("invalid query argument: %w", err)
	}
	q, known := Query{Page: 1, Sort: []Field{Timestamp}, Limit: defaultLimit}, r.Arguments()
	for _, name := range slices.Sorted(maps.Keys(arguments)) {
		switch value := arguments.Get(name); {
		case !slices.Contains(known, name):
			err = r.errArgument()
		case !utf8.ValidString(value) || strings.ContainsRune(value, 0):
			err = fmt.Errorf("invalid query argument: %s must be UTF-8 text without NUL", name)
		case Field(name).Known():
			err = q.addFilter(Field(name), value)
		case value == "" && name != "include_spec":
			err = fmt.Errorf("invalid query argument: %s must have a value", name)
		default:
			err = q.setOption(name, value)
		}
		if err != nil {
			return Query{}, err
		}
	}
	return q, nil
}

// Texts returns the values that a Text field is filtered by.
func (q Query) Texts(field Field) []string {
	for _, filter := range q.Filters {
		if filter.Field == field {
			return filter.Texts
		}
	}
	return nil
}

func (q *Query) addFilter(field Field, value string) error {
	filter, items := Filter{Field: field}, split(value)
	if len(items) > maxValues {
		return fmt.Errorf("invalid query argument: %s must not have more than %d values", field, maxValues)
	}
	for _, item := range items {
		switch field.Type() {
		case Integer:
			number, err := strconv.ParseInt(item, 10, 64)
			if err != nil {
				return fmt.Errorf("invalid query argument: %s must be an integer", field)
			}
			filter.Numbers = append(filter.Numbers, number)
		case Time:
			at, err := parseTime(string(field), item)
			if err != nil {
				return err
			}
			filter.Numbers = append(filter.Numbers, at.UnixMicro())
		case Text, List:
			filter.Texts = append(filter.Texts, item)
		}
	}
	q.Filters = append(q.Filters, filter)
	return nil
}

func (q *Query) setOption(name, value string) (err error) {
	switch name {
	case "direction":
		if q.Ascending = strings.EqualFold(value, "asc"); !q.Ascending && !strings.EqualFold(value, "desc") {
			return fmt.Errorf("%w: direction must be one of: asc, desc", Events.errArgument())
		}
	case "event.message_includes":
		q.MessageIncludes = value
	case "event.message_like":
		if q.MessageLike = value; len(value) > maxPatternBytes {
			return fmt.Errorf("invalid query argument: %s must not be longer than %d bytes", name, maxPatternBytes)
		}
		if backslashes := len(value) - len(strings.TrimRight(value, `\`)); backslashes%2 == 1 {
			return fmt.Errorf("invalid query argument: %s must not end with an unescaped backslash", name)
		}
	case "at":
		q.At, err = parseTime(name, value)
	case "limit":
		if q.Limit, err = strconv.ParseInt(value, 10, 64); err != nil || q.Limit < 1 || q.Limit > MaxLimit {
			return fmt.Errorf("invalid query argument: limit must be a value between 1 and %d", MaxLimit)
		}
	case "event.timestamp_after":
		q.After, err = parseTime(name, value)
	case "event.timestamp_before":
		q.Before, err = parseTime(name, value)
	case "include_spec":
		if q.IncludeSpec = true; value != "" {
			return fmt.Errorf("%w: include_spec is a flag and does not accept a value", Events.errArgument())
		}
	case "page":
		// 48 bits keep the offset from overflowing.
		if q.Page, err = strconv.ParseInt(value, 10, 48); err != nil || q.Page < 1 {
			return fmt.Errorf("%w: page must be a positive integer", Events.errArgument())
		}
	case "per_page":
		if q.PerPage, err = strconv.ParseInt(value, 10, 64); err != nil || q.PerPage < 1 || q.PerPage > MaxPerPage {
			return fmt.Errorf("%w: per_page must be a value between 1 and %d", Events.errArgument(), MaxPerPage)
		}
	case "sort":
		q.Sort, err = parseSort(value)
	}
	return err
}

func parseSort(value string) ([]Field, error) {
	var fields []Field
	for _, item := range split(value) {
		fields = append(fields, Field(item))
	}
	if len(fields) == 0 || len(fields) > len(fieldTypes) || slices.ContainsFunc(fields, func(f Field) bool { return !f.Known() }) {
		return nil, errors.New("an invalid sort option was provided, choose from: " + strings.Join(withFields(nil), ", "))
	}
	return fields, nil
}

func parseTime(name, value string) (*time.Time, error) {
	at, err := time.Parse(time.RFC3339, value)
	if err != nil {
		return nil, fmt.Errorf("invalid query argument: %s must be in the format of RFC 3339", name)
	}
	return &at, nil
}

// split cuts at each comma that has no backslash before it, and drops empty items.
func split(value string) []string {
	var items []string
	var item strings.Builder
	for rest, more := value, true; more; {
		var piece string
		piece, rest, more = strings.Cut(rest, ",")
		if literal, escaped := strings.CutSuffix(piece, `\`); escaped && more {
			item.WriteString(literal + ",")
			continue
		}
		if item.WriteString(piece); item.Len() > 0 {
			items = append(items, item.String())
		}
		item.Reset()
	}
	return items
}

// withFields adds the fields to some names, and sorts them.
func withFields(names []string) []string {
	for field := range fieldTypes {
		names = append(names, string(field))
	}
	slices.Sort(names)
	return names
}
