package controllers

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/condition"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/resolve"
)

func conditionsOf(ext *ocv1.ClusterExtension) condition.List {
	return condition.Of(ext, &ext.Status.Conditions)
}

func markInstalled(ext *ocv1.ClusterExtension, states RevisionStates) {
	if installed := states.Installed; installed != nil {
		ext.Status.Install = &ocv1.ClusterExtensionInstallStatus{Bundle: installed.BundleMetadata}
		conditionsOf(ext).Set(ocv1.TypeInstalled, metav1.ConditionTrue, ocv1.ReasonSucceeded, fmt.Sprintf("Installed bundle %s successfully", installed.Image))
		return
	}
	reason := ocv1.ReasonFailed
	if len(states.RollingOut) > 0 {
		reason = ocv1.ReasonAbsent
	}
	ext.Status.Install = nil
	conditionsOf(ext).Set(ocv1.TypeInstalled, metav1.ConditionFalse, reason, "No bundle installed")
}

func markProgress(ext *ocv1.ClusterExtension, rolledOut bool, progress string) {
	reason := ocv1.ReasonRolloutInProgress
	if rolledOut {
		reason, progress = ocv1.ReasonSucceeded, "Desired state reached"
	}
	conditionsOf(ext).Set(ocv1.TypeProgressing, metav1.ConditionTrue, reason, progress)
}

// markHeld leaves Progressing True only for a wait that ends by itself.
func markHeld(ext *ocv1.ClusterExtension, hold *resolve.Hold) {
	status := metav1.ConditionFalse
	if hold.Reason == ocv1.ReasonAwaitingDependencies {
		status = metav1.ConditionTrue
	}
	conditionsOf(ext).Set(ocv1.TypeProgressing, status, hold.Reason, hold.Message)
}

func markOverdue(ext *ocv1.ClusterExtension, overdue, progress string) {
	conditionsOf(ext).Set(ocv1.TypeProgressing, metav1.ConditionFalse, ocv1.ReasonProgressDeadlineExceeded, overdue+" "+progress)
}

func markStatesUnknown(ext *ocv1.ClusterExtension, err error) {
	progress := "retrying to get installed bundle"
	if identity.IsMissing(err) {
		progress = "installation cannot proceed due to missing ServiceAccount"
	}
	conditionsOf(ext).Set(ocv1.TypeInstalled, metav1.ConditionUnknown, ocv1.ReasonFailed, err.Error())
	conditionsOf(ext).Set(ocv1.TypeProgressing, metav1.ConditionTrue, ocv1.ReasonRetrying, progress)
}

func markDeprecations(ext *ocv1.ClusterExtension, d resolve.Deprecations) {
	set := func(kind string, notices []string) {
		status := metav1.ConditionFalse
		if len(notices) > 0 {
			status = metav1.ConditionTrue
		}
		conditionsOf(ext).Set(kind, status, ocv1.ReasonDeprecated, strings.Join(notices, ";"))
	}
	set(ocv1.TypeDeprecated, slices.Concat(d.Package, d.Channels, d.Bundle))
	set(ocv1.TypePackageDeprecated, d.Package)
	set(ocv1.TypeChannelDeprecated, d.Channels)
	set(ocv1.TypeBundleDeprecated, d.Bundle)
}

// keepDeprecations lets the last known notices stand for a pass that did not read the catalog.
func keepDeprecations(ext *ocv1.ClusterExtension) {
	for _, kind := range []string{ocv1.TypeDeprecated, ocv1.TypePackageDeprecated, ocv1.TypeChannelDeprecated, ocv1.TypeBundleDeprecated} {
		if !conditionsOf(ext).Keep(kind) {
			conditionsOf(ext).Set(kind, metav1.ConditionFalse, ocv1.ReasonFailed, "")
		}
	}
}
