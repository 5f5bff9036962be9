package surface

import (
	"cmp"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/utils/ptr"

	"github.com/quintet-operators/quintet/shared/metric"
	"github.com/quintet-operators/quintet/shared/startup"
)

type findings []string

func (f *findings) unless(holds bool, format string, args ...any) {
	if !holds {
		*f = append(*f, fmt.Sprintf(format, args...))
	}
}

func find[T any](among []T, match func(T) bool) (found T, ok bool) {
	if i := slices.IndexFunc(among, match); i >= 0 {
		return among[i], true
	}
	return found, false
}

func within[T comparable](some, all []T) bool {
	return !slices.ContainsFunc(some, func(item T) bool { return !slices.Contains(all, item) })
}

// Breaks lists what worked with old and may not with next.
func Breaks(old, next *Surface) []string {
	var f findings
	for _, was := range old.Commands {
		is, ok := find(next.Commands, func(c startup.CommandDescription) bool { return c.Path == was.Path })
		if f.unless(ok, "the command %q is gone", was.Path); ok {
			f.flags(was, is)
		}
	}
	for _, was := range old.Metrics {
		is, ok := find(next.Metrics, func(m metric.Spec) bool { return m.Name == was.Name })
		f.unless(ok, "the metric %s is gone", was.Name)
		f.unless(!ok || within(was.Labels, is.Labels), "the metric %s has lost a label", was.Name)
	}
	for _, was := range old.Definitions {
		is, ok := find(next.Definitions, func(d apiextensionsv1.CustomResourceDefinition) bool { return d.Name == was.Name })
		if f.unless(ok, "the CRD %s is gone", was.Name); ok {
			f.definition(was.Spec, is.Spec)
		}
	}
	f.schema("values", &old.Values, &next.Values)
	f.defaults("values", old.Defaults, next.Defaults)
	return f
}

// followsReleases holds for the flags and values whose defaults are meant to move: images, and what the benchmarks set.
func followsReleases(name string) bool {
	return strings.HasSuffix(name, "image") || name == "resources"
}

func (f *findings) defaults(path string, old, next map[string]any) {
	for _, name := range slices.Sorted(maps.Keys(old)) {
		if followsReleases(name) {
			continue
		}
		was, _ := old[name].(map[string]any)
		if is, nested := next[name].(map[string]any); nested && len(was) > 0 {
			f.defaults(path+"."+name, was, is)
		} else {
			f.unless(reflect.DeepEqual(old[name], next[name]), "%s.%s has another default", path, name)
		}
	}
}

func (f *findings) flags(old, next startup.CommandDescription) {
	for _, was := range old.Flags {
		is, ok := find(next.Flags, func(flag startup.FlagDescription) bool { return flag.Name == was.Name })
		f.unless(ok, "%s: the flag --%s is gone", old.Path, was.Name)
		f.unless(!ok || is.Type == was.Type && cmp.Or(was.Shorthand, is.Shorthand) == is.Shorthand, "%s: the flag --%s has another type or letter", old.Path, was.Name)
		f.unless(!ok || is.Default == was.Default || followsReleases(was.Name), "%s: the flag --%s has another default", old.Path, was.Name)
	}
}

func (f *findings) definition(old, next apiextensionsv1.CustomResourceDefinitionSpec) {
	kind := old.Names.Kind
	f.unless(old.Scope == next.Scope && kind == next.Names.Kind && within(old.Names.ShortNames, next.Names.ShortNames), "%s has another scope or name", kind)
	for _, was := range old.Versions {
		is, ok := find(next.Versions, func(v apiextensionsv1.CustomResourceDefinitionVersion) bool {
			return v.Name == was.Name && (v.Served || !was.Served)
		})
		if f.unless(ok, "%s is no longer served as %s", kind, was.Name); !ok {
			continue
		}
		had, has := cmp.Or(was.Subresources, &apiextensionsv1.CustomResourceSubresources{}), cmp.Or(is.Subresources, &apiextensionsv1.CustomResourceSubresources{})
		f.unless((had.Status == nil) == (has.Status == nil) && (had.Scale == nil || has.Scale != nil), "%s/%s has other subresources", kind, was.Name)
		f.schema(kind+"/"+was.Name, was.Schema.OpenAPIV3Schema, is.Schema.OpenAPIV3Schema)
	}
}

// noStricter holds if a bound is absent, or was there and has not moved inwards. An upper one moves inwards by -1.
func noStricter[T cmp.Ordered](old, next *T, inwards int) bool {
	return next == nil || old != nil && cmp.Compare(*next, *old) != inwards
}

func enumOf(s *schema) (values []string) {
	for _, value := range s.Enum {
		values = append(values, string(value.Raw))
	}
	return values
}

// schema cannot tell whether one pattern or rule accepts all that another does, so it reports every new one.
func (f *findings) schema(path string, old, next *schema) {
	f.unless(next.Type == "" || old.Type != "" && within(strings.Split(old.Type, " or "), strings.Split(next.Type, " or ")), "%s has another type", path)
	f.unless(within(next.Required, old.Required), "%s requires more", path)
	f.unless(next.Enum == nil || old.Enum != nil && within(enumOf(old), enumOf(next)), "%s allows fewer values", path)
	f.unless(cmp.Or(next.Pattern, old.Pattern) == old.Pattern && cmp.Or(next.Format, old.Format) == old.Format, "%s has another pattern or format", path)
	f.unless(reflect.DeepEqual(old.Default, next.Default), "%s has another default", path)
	f.unless(noStricter(old.Maximum, next.Maximum, -1) && noStricter(old.MaxLength, next.MaxLength, -1) && noStricter(old.MaxItems, next.MaxItems, -1) &&
		noStricter(old.MaxProperties, next.MaxProperties, -1) && noStricter(old.Minimum, next.Minimum, 1) && noStricter(old.MinLength, next.MinLength, 1) &&
		noStricter(old.MinItems, next.MinItems, 1) && noStricter(old.MinProperties, next.MinProperties, 1), "%s has a tighter bound", path)
	f.unless(!isOpen(old) || isOpen(next), "%s no longer takes unknown fields", path)
	f.unless(!old.Nullable || next.Nullable, "%s can no longer be null", path)
	f.unless(reflect.DeepEqual(old.XListMapKeys, next.XListMapKeys), "%s has other keys", path)
	f.unless(ptr.Deref(old.XListType, "atomic") == ptr.Deref(next.XListType, "atomic"), "%s is another type of list", path)
	for _, rule := range next.XValidations {
		f.unless(slices.ContainsFunc(old.XValidations, func(r apiextensionsv1.ValidationRule) bool { return r.Rule == rule.Rule }), "%s has the new rule %s", path, rule.Rule)
	}
	was, is := children(old), children(next)
	for _, name := range slices.Sorted(maps.Keys(was)) {
		if f.unless(is[name] != nil, "%s%s is gone", path, name); is[name] != nil {
			f.schema(path+name, was[name], is[name])
		}
	}
}

func isOpen(s *schema) bool {
	return s.XPreserveUnknownFields != nil && *s.XPreserveUnknownFields || s.Type == "object" && len(s.Properties) == 0 && s.AdditionalProperties == nil
}

// children are keyed by what they add to a path.
func children(s *schema) map[string]*schema {
	all := map[string]*schema{}
	for name, property := range s.Properties {
		all["."+name] = &property
	}
	if s.Items != nil && s.Items.Schema != nil {
		all["[]"] = s.Items.Schema
	}
	if s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil {
		all[".*"] = s.AdditionalProperties.Schema
	}
	return all
}
