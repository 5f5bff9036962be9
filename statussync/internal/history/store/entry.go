package store

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

// entry is an event in the form in which it is stored. It is made outside the write transaction.
type entry struct {
	complianceevents.Event
	at int64
	// These are digests. The parent's is nil if there is none, and so is the key's.
	parent, policy, subject, message, key []byte
}

// newEntry needs the names of a policy or a parent even if they have IDs.
func newEntry(event complianceevents.Event) (*entry, error) {
	e := &entry{Event: event, at: event.Event.Timestamp.UnixMicro()}
	details, policy := &e.Event.Event, &e.Policy
	details.Timestamp = time.UnixMicro(e.at).UTC()
	details.ReportedBy, policy.Namespace, policy.Severity = optionalText(details.ReportedBy), optionalText(policy.Namespace), optionalText(policy.Severity)
	for _, field := range []*string{&e.Cluster.Name, &e.Cluster.ClusterID, &details.Message, &policy.APIGroup, &policy.Kind, &policy.Name} {
		*field = text(*field)
	}
	var err error
	if details.Metadata, err = canonical(details.Metadata); err != nil {
		return nil, err
	}
	if policy.Spec, err = canonical(policy.Spec); err != nil {
		return nil, err
	}
	e.message = digest(details.Message)
	e.policy = digest(policy.APIGroup, policy.Kind, policy.Name, policy.Namespace, policy.Severity, policy.Spec)
	e.subject = digest(e.Cluster.Name, policy.Kind, policy.Namespace, policy.Name)
	if p := event.ParentPolicy; p != nil {
		p = &complianceevents.ParentPolicy{
			ID: p.ID, Name: text(p.Name), Namespace: text(p.Namespace), Categories: texts(p.Categories), Controls: texts(p.Controls), Standards: texts(p.Standards),
		}
		e.ParentPolicy, e.parent = p, digest(p.Name, p.Namespace, p.Categories, p.Controls, p.Standards)
		// Within a policy the name alone is unique, and a change of kind posts no Disabled.
		e.subject = digest(e.Cluster.Name, p.Namespace, p.Name, policy.Namespace, policy.Name)
	}
	if event.Key != "" {
		e.key = digest(e.Cluster.Name, event.Key)[:16]
	}
	return e, nil
}

// text replaces the one character that PostgreSQL cannot store, and at which SQLite stops searching.
func text(s string) string { return strings.ReplaceAll(s, "\x00", "\uFFFD") }

func optionalText(s *string) *string {
	if s == nil {
		return nil
	}
	return new(text(*s))
}

func texts(items []string) []string {
	if items == nil {
		return nil
	}
	cleaned := make([]string, len(items))
	for i, item := range items {
		cleaned[i] = text(item)
	}
	return cleaned
}

// digest identifies a row by its columns. Databases hold its results, so its encoding must never change.
func digest(columns ...any) []byte {
	sum := sha256.Sum256([]byte(encode(columns)))
	return sum[:]
}

// canonical gives equal JSON values equal text, and null none.
func canonical(raw json.RawMessage) (json.RawMessage, error) {
	if len(raw) == 0 {
		return nil, nil
	}
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var value any
	if err := decoder.Decode(&value); err != nil || value == nil {
		return nil, err
	}
	return json.RawMessage(encode(plainNumbers(value))), nil
}

// plainNumbers spells 1.0 and 1e0 as 1. A number that a float would round keeps its digits.
func plainNumbers(value any) any {
	switch v := value.(type) {
	case map[string]any:
		for key, item := range v {
			v[key] = plainNumbers(item)
		}
	case []any:
		for i, item := range v {
			v[i] = plainNumbers(item)
		}
	case json.Number:
		const exactDigits = 15
		_, exponent, _ := strings.Cut(strings.ToLower(string(v)), "e")
		if number, err := strconv.ParseFloat(string(v), 64); err == nil && len(v) <= exactDigits && len(strings.TrimLeft(exponent, "+-")) < 3 {
			return number
		}
	}
	return value
}

func jsonColumn(value json.RawMessage) *string {
	if value == nil {
		return nil
	}
	return new(string(value))
}

func listColumn(items []string) *string {
	if items == nil {
		return nil
	}
	return new(encode(items))
}

// bytesColumn turns nil into null, which a driver might take for empty.
func bytesColumn(value []byte) any {
	if value == nil {
		return nil
	}
	return value
}

// encode writes JSON without HTML escapes, which would reach the CSV export.
func encode(value any) string {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // Callers pass only strings, integers and decoded JSON.
	return string(bytes.TrimSuffix(text.Bytes(), []byte("\n")))
}
