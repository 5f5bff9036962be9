package query

import (
	"maps"
	"slices"
)

// Field is something that events can be filtered and sorted by.
type Field string

// The fields that the server treats specially.
const (
	ID          Field = "id"
	Compliance  Field = "event.compliance"
	ClusterName Field = "cluster.name"
	ClusterID   Field = "cluster.cluster_id"
	Message     Field = "event.message"
	Timestamp   Field = "event.timestamp"
)

// Type says how a field's values are read and matched.
type Type int

// The types of fields. A List matches if it contains a value.
const (
	Text Type = iota
	Integer
	Time
	List
)

var fieldTypes = map[Field]Type{
	ID:                         Integer,
	ClusterID:                  Text,
	ClusterName:                Text,
	Compliance:                 Text,
	Message:                    Text,
	"event.reported_by":        Text,
	Timestamp:                  Time,
	"parent_policy.categories": List,
	"parent_policy.controls":   List,
	"parent_policy.id":         Integer,
	"parent_policy.name":       Text,
	"parent_policy.namespace":  Text,
	"parent_policy.standards":  List,
	"policy.apiGroup":          Text,
	"policy.id":                Integer,
	"policy.kind":              Text,
	"policy.name":              Text,
	"policy.namespace":         Text,
	"policy.severity":          Text,
}

// Fields returns every field, sorted.
func Fields() []Field { return slices.Sorted(maps.Keys(fieldTypes)) }

// Type returns the field's type.
func (f Field) Type() Type { return fieldTypes[f] }

// Known says whether there is such a field.
func (f Field) Known() bool {
	_, known := fieldTypes[f]
	return known
}
