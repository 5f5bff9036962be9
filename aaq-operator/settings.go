package aaq_operator

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
	"github.com/quintet-operators/quintet/shared/startup"
)

const defaultRepository = "ghcr.io/quintet-operators/aaq-operator"

func installNamespace() string { return new(startup.Connection).Namespace(manifest.DefaultNamespace) }

// settingsFrom reads the operator's environment. Every variable has a default.
func settingsFrom(env func(string) string) (manifest.Settings, error) {
	image := defaultRepository + ":" + startup.Version()
	settings := manifest.Settings{
		Namespace:           installNamespace(),
		Version:             cmp.Or(env("OPERATOR_VERSION"), startup.Version()),
		ServerImage:         cmp.Or(env("AAQ_SERVER_IMAGE"), image),
		ControllerImage:     cmp.Or(env("CONTROLLER_IMAGE"), image),
		PullPolicy:          cmp.Or(corev1.PullPolicy(env("PULL_POLICY")), corev1.PullIfNotPresent),
		ClusterResources:    !strings.EqualFold(env("DEPLOY_CLUSTER_RESOURCES"), "false"),
		MonitoringNamespace: cmp.Or(env("MONITORING_NAMESPACE"), "monitoring"),
		LogFormat:           env("LOG_FORMAT"),
		ControllerArgs:      strings.Fields(env("CONTROLLER_ARGS")),
	}
	for name := range strings.SplitSeq(env("IMAGE_PULL_SECRETS"), ",") {
		if name != "" {
			settings.PullSecrets = append(settings.PullSecrets, corev1.LocalObjectReference{Name: name})
		}
	}
	var err error
	if settings.Verbosity, err = strconv.Atoi(cmp.Or(env("VERBOSITY"), "1")); err != nil || settings.Verbosity < 0 {
		return settings, fmt.Errorf("VERBOSITY must be a number from 0, not %q", env("VERBOSITY"))
	}
	if settings.MonitorLabels, err = labels.ConvertSelectorToLabelsMap(env("SERVICE_MONITOR_LABELS")); err != nil {
		return settings, fmt.Errorf("SERVICE_MONITOR_LABELS must be KEY=VALUE pairs, separated by commas: %w", err)
	}
	if !slices.Contains([]string{"", "console", "json"}, settings.LogFormat) {
		return settings, fmt.Errorf("LOG_FORMAT must be console or json, not %q", settings.LogFormat)
	}
	if !slices.Contains([]corev1.PullPolicy{corev1.PullAlways, corev1.PullIfNotPresent, corev1.PullNever}, settings.PullPolicy) {
		return settings, fmt.Errorf("PULL_POLICY must be Always, IfNotPresent or Never, not %q", settings.PullPolicy)
	}
	if len(validation.IsValidLabelValue(settings.Version)) > 0 {
		return settings, fmt.Errorf("OPERATOR_VERSION goes into labels, so it cannot be %q", settings.Version)
	}
	return settings, nil
}
