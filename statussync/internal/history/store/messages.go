package store

import (
	"context"
	"database/sql"
	"fmt"
	"maps"
	"slices"

	"github.com/quintet-operators/quintet/statussync/internal/history/query"
)

// maxMatches is how many messages a page may start from. Each costs a search of the index, and a text
// that is in more of them is common enough to fill a page soon.
const maxMatches = 10_000

func (s selection) byMessage() bool {
	return s.MessageIncludes != "" || s.MessageLike != "" || len(s.filtersOn(messages.alias)) > 0
}

// anyMessage drops the conditions on the message.
func (s selection) anyMessage() selection {
	s.MessageIncludes, s.MessageLike = "", ""
	s.Filters = slices.DeleteFunc(slices.Clone(s.Filters), func(f query.Filter) bool { return columnOf(f.Field).table == messages.alias })
	return s
}

// search counts a selection by message, and settles which way its events are found. It reads the fewer of
// two: the events that the other conditions leave, or the distinct messages.
func (s *selection) search(ctx context.Context, tx *sql.Tx) (total int64, err error) {
	if s.readable != nil { // How long it takes must not tell what other clusters' messages say.
		return s.total(ctx, tx)
	}
	rest := s.anyMessage()
	candidates, err := rest.total(ctx, tx)
	if err != nil {
		return 0, err
	}
	var moreMessages bool
	if err := tx.QueryRowContext(ctx, `SELECT (SELECT 1 FROM history_messages LIMIT 1 OFFSET $1) IS NOT NULL`, candidates).Scan(&moreMessages); err != nil {
		return 0, err
	} else if moreMessages {
		return s.total(ctx, tx)
	}
	matches, events, err := s.firstMatches(ctx, tx)
	if err != nil || len(matches) == 0 {
		return 0, err
	}
	complete := len(matches) <= maxMatches
	if complete && events < candidates {
		s.matches = matches
	}
	switch {
	case !rest.timeless() || len(rest.Filters) > 0:
		return s.total(ctx, tx)
	case !complete:
		b := s.builder()
		statement := "SELECT CAST(sum(events) AS BIGINT)" + b.matchingMessages()
		err = tx.QueryRowContext(ctx, statement, b.arguments...).Scan(&events)
	}
	return events, err
}

// firstMatches returns the IDs of the selected messages, up to one more than [maxMatches], and how many events have those.
func (s selection) firstMatches(ctx context.Context, tx *sql.Tx) (ids []int64, events int64, err error) {
	b := s.builder()
	statement := "SELECT id, events" + b.matchingMessages() + fmt.Sprint(" LIMIT ", maxMatches+1)
	err = each(ctx, tx, statement, b.arguments, func(rows *sql.Rows) error {
		var id, count int64
		err := rows.Scan(&id, &count)
		ids, events = append(ids, id), events+count
		return err
	})
	return ids, events, err
}

// matchingMessages returns the FROM and WHERE clauses of the selected messages.
func (b *builder) matchingMessages(terms ...string) string {
	for _, filter := range b.filtersOn(messages.alias) {
		terms = append(terms, b.match(filter))
	}
	if b.MessageIncludes != "" {
		terms = append(terms, fmt.Sprintf(b.dialect.includes, "m.message", b.bind(b.MessageIncludes)))
	}
	if b.MessageLike != "" {
		terms = append(terms, "m.message LIKE "+b.bind(b.MessageLike)+` ESCAPE '\'`)
	}
	return " FROM history_messages m" + where(terms)
}

// onMessage is the condition on an event's message.
func (b *builder) onMessage() string {
	if b.matches != nil {
		return among(b, messages.reference, b.matches)
	}
	own := "(SELECT 1" + b.matchingMessages("m.id = e.message_id") + ")"
	if b.readable != nil {
		return own + " IS NOT NULL" // PostgreSQL may answer EXISTS by searching every message first.
	}
	return "EXISTS " + own
}

func (d *dialect) addToMessages() string {
	return "UPDATE history_messages SET events = events + $1 WHERE " + fmt.Sprintf(d.anyOf, "id", "$2")
}

// saveMessageCounts takes one statement for all messages that have gained as much.
func (w *writing) saveMessageCounts() error {
	byGain := map[int64][]int64{}
	for id, gain := range w.messages {
		byGain[gain] = append(byGain[gain], id)
	}
	d := w.store.engine.dialect()
	for gain, ids := range byGain {
		if _, err := w.statement(d.addToMessages()).ExecContext(w.ctx, gain, d.list(ids)); err != nil {
			return err
		}
	}
	return nil
}

// dropUnusedMessages deletes those that the saved counts have brought to zero.
func (w *writing) dropUnusedMessages() error {
	b := w.store.selection(query.Query{}, Scope{All: true}).builder()
	terms := []string{"events = 0", among(b, "id", slices.Collect(maps.Keys(w.messages)))}
	_, err := w.tx.ExecContext(w.ctx, "DELETE FROM history_messages"+where(terms), b.arguments...)
	return err
}
