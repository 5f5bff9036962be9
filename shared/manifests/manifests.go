// Package manifests reads Kubernetes objects from YAML and JSON files, as people save them.
//
// It is for this workspace only.
package manifests

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	strictjson "sigs.k8s.io/json"
)

// Object is one object of a file.
type Object struct {
	metav1.TypeMeta
	JSON []byte
	// Origin names the file, the document and, in a list, the item.
	Origin string
}

// Decode ignores the fields that the type lacks.
func (o Object) Decode(into any) error {
	return decode(o.JSON, into, strictjson.DisallowDuplicateFields)
}

// DecodeStrictly refuses the fields that the type lacks, as kubectl does.
func (o Object) DecodeStrictly(into any) error {
	return decode(o.JSON, into, strictjson.DisallowDuplicateFields, strictjson.DisallowUnknownFields)
}

// ReadPath is Read for a file, for the YAML and JSON files of a folder, or for "-", which is stdin.
func ReadPath(path string, stdin io.Reader, visit func(Object) error) error {
	if path == "-" {
		return Read("standard input", stdin, visit)
	}
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if info, err := file.Stat(); err != nil || !info.IsDir() {
		return Read(path, file, visit)
	}
	entries, err := os.ReadDir(path)
	for _, entry := range entries {
		if !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(entry.Name()))) {
			if err := ReadPath(filepath.Join(path, entry.Name()), stdin, visit); err != nil {
				return err
			}
		}
	}
	return err
}

// Read visits the objects of one file, those in lists too. An error, also visit's, names the file and the document.
func Read(file string, from io.Reader, visit func(Object) error) error {
	text, err := readText(from)
	if err != nil {
		return fmt.Errorf("%s: %w", file, err)
	}
	documents, err := split(text)
	for i, d := range documents {
		if err := unpack(Object{JSON: d.json, Origin: fmt.Sprintf("%s: document %d (line %d)", file, i+1, d.line)}, true, visit); err != nil {
			return err
		}
	}
	if err != nil {
		return fmt.Errorf("%s: document %d: %w", file, len(documents)+1, err)
	}
	return nil
}

// header is what every object and list starts with.
type header struct {
	metav1.TypeMeta `json:",inline"`
	Items           json.RawMessage `json:"items"`
}

// unpack takes an object, a List or a bare array. The type that it comes with is the one that a typed list implies.
func unpack(o Object, mayBeList bool, visit func(Object) error) error {
	var h header
	switch {
	case string(o.JSON) == "null":
		return nil
	case bytes.HasPrefix(o.JSON, []byte("[")):
		h = header{metav1.TypeMeta{APIVersion: "v1", Kind: "List"}, o.JSON}
	case !bytes.HasPrefix(o.JSON, []byte("{")):
		return fmt.Errorf("%s: is not a Kubernetes object", o.Origin)
	default:
		if err := o.Decode(&h); err != nil {
			return fmt.Errorf("%s: %w", o.Origin, err)
		}
	}
	o.APIVersion, o.Kind = cmp.Or(h.APIVersion, o.APIVersion), cmp.Or(h.Kind, o.Kind)
	if o.APIVersion == "" || o.Kind == "" {
		return fmt.Errorf("%s: needs both apiVersion and kind", o.Origin)
	}

	// As for kubectl, items make a list whatever its kind says. Skipping a misspelt one would hide them all.
	if h.Items == nil {
		if err := visit(o); err != nil {
			return fmt.Errorf("%s: %w", o.Origin, err)
		}
		return nil
	}
	var items []json.RawMessage
	if json.Unmarshal(h.Items, &items) != nil || !mayBeList {
		return fmt.Errorf("%s: a list must hold a sequence of objects, and no further list", o.Origin)
	}
	var implied metav1.TypeMeta
	if itemKind, typed := strings.CutSuffix(o.Kind, "List"); typed && itemKind != "" {
		implied = metav1.TypeMeta{APIVersion: o.APIVersion, Kind: itemKind}
	}
	for i, item := range items {
		if err := unpack(Object{implied, item, fmt.Sprintf("%s, item %d", o.Origin, i+1)}, false, visit); err != nil {
			return err
		}
	}
	return nil
}

func decode(raw []byte, into any, rules ...strictjson.StrictOption) error {
	broken, err := strictjson.UnmarshalStrict(raw, into, rules...)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s must be %s, not %s", mismatch.Field, describe(mismatch.Type), mismatch.Value)
	}
	return cmp.Or(err, errors.Join(broken...))
}

// describe names a Go type in the terms of a manifest.
func describe(t reflect.Type) string {
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Map, reflect.Struct:
		return "an object"
	default:
		return "a whole number (" + t.Kind().String() + ")"
	}
}
