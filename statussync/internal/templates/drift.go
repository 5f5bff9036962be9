package templates

import (
	"maps"
	"reflect"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/quintet-operators/quintet/statussync/internal/authorship"
)

// restore returns the existing object with the desired content put back, or nil if it has not drifted.
// What others have added to its metadata is kept.
func restore(existing, desired *unstructured.Unstructured, specSchema *apiextensionsv1.JSONSchemaProps) *unstructured.Unstructured {
	labels := authorship.Labels(existing, desired.GetLabels())
	annotations := authorship.Annotations(existing, desired.GetAnnotations())
	owners := existing.GetOwnerReferences()
	if want := desired.GetOwnerReferences(); len(want) > 0 {
		owners = slices.Concat(want, owners[min(1, len(owners)):])
	}
	spec, hasSpec := desired.Object["spec"]

	if maps.Equal(labels, existing.GetLabels()) &&
		maps.Equal(annotations, existing.GetAnnotations()) &&
		slices.EqualFunc(owners, existing.GetOwnerReferences(), func(a, b metav1.OwnerReference) bool { return reflect.DeepEqual(a, b) }) &&
		reflect.DeepEqual(asStored(runtime.DeepCopyJSONValue(spec), specSchema), existing.Object["spec"]) {
		return nil
	}

	restored := existing.DeepCopy()
	restored.SetManagedFields(nil) // The cache has only a part of them, which must not replace the whole.
	restored.SetLabels(labels)
	restored.SetAnnotations(annotations)
	restored.SetOwnerReferences(owners)
	delete(restored.Object, "spec")
	if hasSpec {
		restored.Object["spec"] = spec
	}
	return restored
}

// asStored changes a value as the API server will: it drops nulls and fills in the schema's defaults.
// Reading them from the CRD keeps the defaults of every kind and version from counting as drift.
func asStored(value any, schema *apiextensionsv1.JSONSchemaProps) any {
	if schema == nil {
		return value
	}
	if value == nil && schema.Default != nil {
		_ = json.Unmarshal(schema.Default.Raw, &value) // The API server has validated it.
	}
	switch v := value.(type) {
	case []any:
		for i := range v {
			if schema.Items != nil {
				v[i] = asStored(v[i], schema.Items.Schema)
			}
		}
	case map[string]any:
		for name := range schema.Properties {
			if _, present := v[name]; present || schema.Properties[name].Default != nil { // A schema is large to copy.
				storeField(v, name, new(schema.Properties[name]))
			}
		}
		if rest := schema.AdditionalProperties; rest != nil && rest.Schema != nil {
			for name := range v {
				storeField(v, name, rest.Schema)
			}
		}
	}
	return value
}

func storeField(object map[string]any, name string, schema *apiextensionsv1.JSONSchemaProps) {
	value, present := object[name]
	if present && value == nil && schema.Nullable {
		return
	}
	if value = asStored(value, schema); value == nil {
		delete(object, name)
	} else {
		object[name] = value
	}
}
