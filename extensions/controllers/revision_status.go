package controllers

import (
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/condition"
	"github.com/quintet-operators/quintet/extensions/machinery"
)

// rolledOut is false for a revision whose probes pass only thanks to the objects of a later one.
func rolledOut(result machinery.RevisionResult) bool {
	return result.Complete && !result.InTransition
}

// markRollout sets a revision's conditions after a pass, and reports whether a watch will tell when the next is needed.
func markRollout(rev *ocv1.ClusterExtensionRevision, result machinery.RevisionResult, err error) (watched bool) {
	conditions := condition.Of(rev, &rev.Status.Conditions)
	conditions.Keep(ocv1.TypeSucceeded)
	if err != nil {
		conditions.Keep(ocv1.TypeProgressing)
		conditions.Set(ocv1.TypeAvailable, metav1.ConditionFalse, ocv1.ReasonReconcileFailure, err.Error())
		return false
	}

	if result.InTransition {
		conditions.Set(ocv1.TypeProgressing, metav1.ConditionTrue, ocv1.ReasonProgressing, "Rollout in progress.")
	} else {
		conditions.Remove(ocv1.TypeProgressing)
	}
	if rolledOut(result) {
		conditions.Set(ocv1.TypeSucceeded, metav1.ConditionTrue, ocv1.ReasonRolloutSuccess, "Revision succeeded rolling out.")
	}
	if result.Complete {
		conditions.Set(ocv1.TypeAvailable, metav1.ConditionTrue, ocv1.ReasonAvailable, "Object is available and passes all probes.")
		return true
	}
	reason, message := obstacle(result)
	conditions.Set(ocv1.TypeAvailable, metav1.ConditionFalse, reason, message)
	return reason == ocv1.ReasonProbeFailure && !slices.ContainsFunc(result.Phases, awaitsTakeOver)
}

// awaitsTakeOver reports whether a phase waits for an object that the revision may not own yet, and so hears nothing of.
func awaitsTakeOver(phase machinery.PhaseResult) bool {
	return slices.ContainsFunc(phase.Objects, func(obj machinery.ObjectResult) bool {
		return obj.Action == machinery.ActionTakeOver && obj.Problem != ""
	})
}

// obstacle says what stopped a pass.
func obstacle(result machinery.RevisionResult) (reason, message string) {
	if result.ValidationError != nil {
		return ocv1.ReasonRevisionValidationFailure, "revision validation error: " + result.ValidationError.Error()
	}
	for i, phase := range result.Phases {
		var collisions, unready []string
		for _, obj := range phase.Objects {
			line := fmt.Sprintf("Object %s: %s", obj.ID, obj.Problem)
			if obj.Action == machinery.ActionCollide {
				collisions = append(collisions, line)
			} else if obj.Problem != "" {
				unready = append(unready, line)
			}
		}
		switch {
		case phase.ValidationError != nil:
			return ocv1.ReasonPhaseValidationError, fmt.Sprintf("phase %d validation error: %v", i, phase.ValidationError)
		case len(collisions) > 0:
			return ocv1.ReasonObjectCollisions, fmt.Sprintf("revision object collisions in phase %d\n%s", i, strings.Join(collisions, "\n"))
		case len(unready) > 0:
			return ocv1.ReasonProbeFailure, unready[0]
		}
	}
	return ocv1.ReasonIncomplete, "Revision has not been rolled out completely."
}

// markTeardown sets a revision's conditions after a teardown pass.
func markTeardown(rev *ocv1.ClusterExtensionRevision, result machinery.RevisionTeardownResult, err error) {
	conditions := condition.Of(rev, &rev.Status.Conditions)
	conditions.Keep(ocv1.TypeSucceeded)
	conditions.Remove(ocv1.TypeProgressing)
	switch {
	case err != nil:
		conditions.Set(ocv1.TypeAvailable, metav1.ConditionFalse, ocv1.ReasonReconcileFailure, err.Error())
	case !result.Complete:
		conditions.Set(ocv1.TypeAvailable, metav1.ConditionFalse, ocv1.ReasonIncomplete, fmt.Sprintf("Teardown is waiting for these objects to go: %v", result.Waiting))
	case rev.Archived():
		conditions.Set(ocv1.TypeAvailable, metav1.ConditionUnknown, ocv1.ReasonArchived, "revision is archived")
	}
}
