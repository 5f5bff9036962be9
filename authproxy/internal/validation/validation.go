// Package validation holds the rules for an AuthProxyWorkload: what is refused, and what earns a warning.
package validation

import (
	"cmp"
	"slices"

	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metavalidation "k8s.io/apimachinery/pkg/apis/meta/v1/validation"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"k8s.io/utils/ptr"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
)

// maxInstances bounds the work of an injection, which grows with the square of the instances.
const maxInstances = 1000

var (
	selectorPath  = field.NewPath("spec", "workloadSelector")
	instancesPath = field.NewPath("spec", "instances")
	containerPath = field.NewPath("spec", "authProxyContainer")
)

// Resource returns every rule that r breaks.
func Resource(r *cloudsqlv1.AuthProxyWorkload) field.ErrorList {
	// The name becomes the last part of an annotation key.
	errs := metavalidation.ValidateLabelName(r.Name, field.NewPath("metadata", "name"))
	errs = append(errs, workloadSelector(r)...)
	switch count := len(r.Spec.Instances); {
	case count == 0:
		errs = append(errs, field.Required(instancesPath, "list at least one instance"))
	case count > maxInstances:
		return append(errs, field.TooMany(instancesPath, count, maxInstances))
	}
	for i, spec := range r.Spec.Instances {
		errs = append(errs, instance(spec, instancesPath.Index(i))...)
	}
	return append(errs, container(r.Spec.ContainerSettings())...)
}

// Update returns every rule that the change from old to r breaks.
func Update(old, r *cloudsqlv1.AuthProxyWorkload) field.ErrorList {
	was, is := old.Spec.Workload, r.Spec.Workload
	errs := Resource(r)
	errs = append(errs, apivalidation.ValidateImmutableField(is.Kind, was.Kind, selectorPath.Child("kind"))...)
	errs = append(errs, apivalidation.ValidateImmutableField(is.Name, was.Name, selectorPath.Child("name"))...)
	errs = append(errs, apivalidation.ValidateImmutableField(is.Selector, was.Selector, selectorPath.Child("selector"))...)
	return append(errs, apivalidation.ValidateImmutableField(
		r.Spec.RolloutStrategy(), old.Spec.RolloutStrategy(), containerPath.Child("rolloutStrategy"))...)
}

func workloadSelector(r *cloudsqlv1.AuthProxyWorkload) field.ErrorList {
	spec := r.Spec.Workload
	var errs field.ErrorList
	if !slices.Contains(selection.Kinds, selection.SelectedKind(r)) {
		errs = append(errs, field.NotSupported(selectorPath.Child("kind"), spec.Kind, selection.Kinds))
	}
	switch {
	case spec.Name == "" && spec.Selector == nil:
		errs = append(errs, field.Required(selectorPath, "set either name or selector"))
	case spec.Name != "" && spec.Selector != nil:
		errs = append(errs, field.Forbidden(selectorPath, "set either name or selector, not both"))
	}
	malformed := metavalidation.ValidateLabelSelector(
		spec.Selector, metavalidation.LabelSelectorValidationOptions{}, selectorPath.Child("selector"))
	// These come in map order, and a status that repeats them would be rewritten on every pass.
	slices.SortFunc(malformed, func(a, b *field.Error) int { return cmp.Compare(a.Error(), b.Error()) })
	return append(errs, malformed...)
}

func container(spec cloudsqlv1.AuthProxyContainerSpec) field.ErrorList {
	errs := notNegative(spec.MaxConnections, containerPath.Child("maxConnections"))
	errs = append(errs, notNegative(spec.MaxSigtermDelay, containerPath.Child("maxSigtermDelay"))...)
	errs = append(errs, notNegative(spec.MinSigtermDelay, containerPath.Child("minSigtermDelay"))...)
	if spec.Telemetry != nil {
		errs = append(errs, port(spec.Telemetry.HTTPPort, containerPath.Child("telemetry", "httpPort"))...)
	}
	if spec.AdminServer != nil {
		errs = append(errs, adminServer(spec.AdminServer, containerPath.Child("adminServer"))...)
	}
	if auth := spec.Authentication; auth != nil && auth.CredentialsFileFrom != nil {
		errs = append(errs, keyReference(auth.CredentialsFileFrom.SecretKeyRef, containerPath.Child("authentication", "credentialsFileFrom", "secretKeyRef"))...)
	}
	// The schema has these two rules too, but files are also checked without a cluster.
	errs = append(errs, oneOf(spec.RolloutStrategy, containerPath.Child("rolloutStrategy"), cloudsqlv1.RolloutStrategyWorkload, cloudsqlv1.RolloutStrategyNone)...)
	errs = append(errs, oneOf(spec.RefreshStrategy, containerPath.Child("refreshStrategy"), cloudsqlv1.RefreshStrategyBackground, cloudsqlv1.RefreshStrategyLazy)...)
	return slices.Concat(errs, copied(spec), variables(spec.Env, containerPath.Child("env")), variableSources(spec.EnvFrom, containerPath.Child("envFrom")))
}

// oneOf accepts an unset value too.
func oneOf(value string, at *field.Path, allowed ...string) field.ErrorList {
	if value == "" || slices.Contains(allowed, value) {
		return nil
	}
	return field.ErrorList{field.NotSupported(at, value, allowed)}
}

func adminServer(spec *cloudsqlv1.AdminServerSpec, at *field.Path) field.ErrorList {
	errs := port(&spec.Port, at.Child("port"))
	if len(spec.EnableAPIs) == 0 {
		errs = append(errs, field.Required(at.Child("enableAPIs"), "list Debug, QuitQuitQuit or both"))
	}
	for i, api := range spec.EnableAPIs {
		if api != cloudsqlv1.AdminAPIDebug && api != cloudsqlv1.AdminAPIQuitQuitQuit {
			errs = append(errs, field.NotSupported(at.Child("enableAPIs").Index(i), api,
				[]string{cloudsqlv1.AdminAPIDebug, cloudsqlv1.AdminAPIQuitQuitQuit}))
		}
	}
	return errs
}

func notNegative(value *int64, at *field.Path) field.ErrorList {
	return apivalidation.ValidateNonnegativeField(ptr.Deref(value, 0), at)
}

func port(number *int32, at *field.Path) field.ErrorList {
	if number == nil {
		return nil
	}
	return invalid(at, *number, utilvalidation.IsValidPortNum(int(*number)))
}

func invalid[T any](at *field.Path, value T, problems []string) field.ErrorList {
	var errs field.ErrorList
	for _, problem := range problems {
		errs = append(errs, field.Invalid(at, value, problem))
	}
	return errs
}
