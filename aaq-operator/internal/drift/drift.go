// Package drift works out how a live object has to change to be the desired one again.
package drift

import (
	"encoding/json"
	"fmt"
	"reflect"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// LastApplied is the annotation that records what was desired when an object was last written.
const LastApplied = "operator.aaq.kubevirt.io/lastAppliedConfiguration"

// maxRecord keeps the record well inside the 256 KiB that all annotations of an object share.
const maxRecord = 128 << 10

// Record returns a copy of a desired object that carries its own description as an annotation. Of a very large
// object only the metadata is recorded, so other fields that it stops asking for are left in place.
func Record[T client.Object](desired T) (recorded T, err error) {
	fields, err := fieldsOf(desired)
	if err != nil {
		return recorded, err
	}
	record, err := json.Marshal(fields)
	if err == nil && len(record) > maxRecord {
		record, err = json.Marshal(map[string]json.RawMessage{"metadata": fields["metadata"]})
	}
	if err != nil {
		return recorded, err
	}
	recorded = Copy(desired)
	recorded.SetAnnotations(labels.Merge(recorded.GetAnnotations(), labels.Set{LastApplied: string(record)}))
	return recorded, nil
}

// Repair returns the live object with the desired fields restored, and without those that were desired before and
// no longer are. Lists are replaced whole. Whatever was never desired stays.
func Repair[T client.Object](live, desired T) (T, error) {
	repaired := Empty(live)
	merged, err := merge(live, desired)
	if err == nil {
		err = json.Unmarshal(merged, repaired)
	}
	if err != nil {
		return repaired, fmt.Errorf("comparing with the live object: %w", err)
	}
	// A record that another operator wrote may name these, which are not ours to remove.
	repaired.SetCreationTimestamp(live.GetCreationTimestamp())
	repaired.SetOwnerReferences(live.GetOwnerReferences())
	return repaired, nil
}

func merge(live, desired client.Object) ([]byte, error) {
	recorded, err := Record(desired)
	if err != nil {
		return nil, err
	}
	fields, err := fieldsOf(recorded)
	if err != nil {
		return nil, err
	}
	wanted, err := json.Marshal(fields)
	if err != nil {
		return nil, err
	}
	current, err := json.Marshal(live)
	if err != nil {
		return nil, err
	}
	patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(lastApplied(live), wanted, current)
	if err != nil {
		return nil, err
	}
	return jsonpatch.MergePatch(current, patch)
}

// lastApplied returns an object's record, or nil if it is damaged: that must not stop the repair that replaces it.
func lastApplied(live client.Object) []byte {
	var record map[string]json.RawMessage
	if json.Unmarshal([]byte(live.GetAnnotations()[LastApplied]), &record) != nil || record == nil {
		return nil
	}
	// Key material is the certificate manager's, even if another operator's record names it.
	delete(record, "data")
	delete(record, "type")
	encoded, _ := json.Marshal(record) // It has just been parsed.
	return encoded
}

// fieldsOf returns the top-level fields of an object that are ours to set.
func fieldsOf(object client.Object) (map[string]json.RawMessage, error) {
	encoded, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	var fields map[string]json.RawMessage
	err = json.Unmarshal(encoded, &fields)
	for _, name := range []string{"apiVersion", "kind", "status"} {
		delete(fields, name)
	}
	return fields, err
}

// Copy returns a deep copy of an object.
func Copy[T client.Object](object T) T {
	duplicate, _ := object.DeepCopyObject().(T)
	return duplicate
}

// Empty returns a new object of the same kind.
func Empty[T client.Object](like T) T {
	empty, _ := reflect.TypeAssert[T](reflect.New(reflect.TypeOf(like).Elem()))
	empty.GetObjectKind().SetGroupVersionKind(like.GetObjectKind().GroupVersionKind())
	return empty
}
