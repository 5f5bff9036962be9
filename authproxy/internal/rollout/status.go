package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/shared/text"
)

// These keep the status of a resource that selects everything well inside the size limit of an object.
const (
	maxListedWorkloads = 1000
	maxMessageBytes    = 768
)

// maxNamedPlaces is how many of the workloads that hold up a rollout a message names.
const maxNamedPlaces = 3

// NeedsAPerson reports whether a reason stays until someone acts. That of a workload is repeated in the
// resource's own condition.
func NeedsAPerson(reason string) bool {
	return slices.Contains([]string{
		cloudsqlv1.ReasonPortConflict, cloudsqlv1.ReasonEnvVarConflict, cloudsqlv1.ReasonSocketConflict, cloudsqlv1.ReasonResourceConflict,
		cloudsqlv1.ReasonRolloutFailed, cloudsqlv1.ReasonRolloutPaused, cloudsqlv1.ReasonInvalidSpec, cloudsqlv1.ReasonNamespaceExcluded,
	}, reason)
}

// Failed records that a roll could not be made.
func (p *Plan) Failed(roll Roll, err error) {
	p.amend(roll, finding{cloudsqlv1.ReasonRolloutFailed, "The pod template is not marked: " + err.Error()})
}

// Queued records that rolls wait their turn.
func (p *Plan) Queued(rolls []Roll, outlook Outlook) {
	found := finding{cloudsqlv1.ReasonRolloutQueued, fmt.Sprintf("Waits for the new default image, which rolls %d workloads at a time", outlook.Limit)}
	if outlook.Limit == 0 {
		found = finding{cloudsqlv1.ReasonRolloutPaused, "The new default image is held back, because the operator may roll 0 workloads at a time"}
	} else if outlook.Paused {
		found = finding{cloudsqlv1.ReasonRolloutPaused, fmt.Sprintf(
			"The new default image is held back until one of %d workloads comes up with it, such as %s",
			len(outlook.Places), strings.Join(outlook.Places[:min(len(outlook.Places), maxNamedPlaces)], ", "))}
	}
	for _, roll := range rolls {
		p.amend(roll, found)
	}
}

func (p *Plan) amend(roll Roll, found finding) {
	byName := func(f workloadFinding, name string) int { return strings.Compare(f.workload.GetName(), name) }
	if i, listed := slices.BinarySearchFunc(p.selected, roll.Workload.GetName(), byName); listed {
		p.selected[i].finding = found
	} else if p.halt == nil {
		// A workload that is to lose the proxy has no entry of its own.
		p.halt = new(workloadFinding{roll.Workload, found}.named())
	}
}

// ReportsFailure reports whether a status was written by a pass in which a roll failed.
func ReportsFailure(status cloudsqlv1.AuthProxyWorkloadStatus) bool {
	failed := func(c metav1.Condition) bool { return c.Reason == cloudsqlv1.ReasonRolloutFailed }
	return slices.ContainsFunc(status.Conditions, failed) ||
		slices.ContainsFunc(status.WorkloadStatus, func(w cloudsqlv1.WorkloadStatus) bool { return slices.ContainsFunc(w.Conditions, failed) })
}

// WriteGap is the least time between two writes of a status. Progress alone is written seldom, and the more
// seldom the longer the status is, so that a rollout does not cost a write for every pod.
func WriteGap(stored, next cloudsqlv1.AuthProxyWorkloadStatus) time.Duration {
	sameVerdict := func(a, b metav1.Condition) bool {
		return a.Reason == b.Reason && a.ObservedGeneration == b.ObservedGeneration
	}
	if !slices.EqualFunc(stored.Conditions, next.Conditions, sameVerdict) {
		return 0
	}
	return 500*time.Millisecond + time.Duration(len(next.WorkloadStatus))*5*time.Millisecond
}

// Status returns the status of r under the plan. It equals the stored one unless something has changed.
func (p *Plan) Status(r *cloudsqlv1.AuthProxyWorkload, now metav1.Time) cloudsqlv1.AuthProxyWorkloadStatus {
	set := func(conditions []metav1.Condition, conditionType string, f finding) []metav1.Condition {
		conditions = slices.Clone(conditions)
		meta.SetStatusCondition(&conditions, metav1.Condition{
			Type: conditionType, Status: f.status(), Reason: f.reason, Message: Bounded(f.message),
			ObservedGeneration: r.Generation, LastTransitionTime: now,
		})
		return conditions
	}
	stored := map[string][]metav1.Condition{}
	for _, entry := range r.Status.WorkloadStatus {
		stored[entry.Name] = entry.Conditions
	}

	status := cloudsqlv1.AuthProxyWorkloadStatus{
		Conditions:        set(r.Status.Conditions, cloudsqlv1.ConditionUpToDate, p.summary()),
		Pods:              new(p.pods),
		DefaultProxyImage: p.defaultImage,
	}
	for _, f := range p.listed() {
		kind, name := selection.KindOf(f.workload), f.workload.GetName()
		status.WorkloadStatus = append(status.WorkloadStatus, cloudsqlv1.WorkloadStatus{
			Kind: string(kind), Version: kind.APIVersion(), Namespace: r.Namespace, Name: name,
			Conditions: set(stored[name], cloudsqlv1.ConditionWorkloadUpToDate, f.finding),
		})
	}
	return status
}

func (p *Plan) summary() finding {
	if found := cmp.Or(p.halt, p.stuck); found != nil {
		return *found
	}
	behind, _ := p.split()
	for _, f := range behind {
		if NeedsAPerson(f.reason) {
			return f.named()
		}
	}
	switch total := len(p.selected); {
	case total == 0:
		return finding{cloudsqlv1.ReasonNoWorkloadsFound, "No workload updates needed"}
	case len(behind) > 0:
		return finding{cloudsqlv1.ReasonWorkloadNeedsUpdate,
			fmt.Sprintf("Reconciled %d matching workloads. %d workloads need updates", total, len(behind))}
	default:
		return finding{cloudsqlv1.ReasonFinishedReconcile, fmt.Sprintf("Reconciled %d matching workloads complete", total)}
	}
}

func (p *Plan) listed() []workloadFinding {
	if len(p.selected) <= maxListedWorkloads {
		return p.selected
	}
	behind, done := p.split()
	return append(behind, done...)[:maxListedWorkloads]
}

func (p *Plan) split() (behind, done []workloadFinding) {
	for _, f := range p.selected {
		if f.status() == metav1.ConditionTrue {
			done = append(done, f)
		} else {
			behind = append(behind, f)
		}
	}
	return behind, done
}

// named returns the finding with its workload in the message.
func (f workloadFinding) named() finding {
	return finding{f.reason, fmt.Sprintf("%s %q: %s", selection.KindOf(f.workload), f.workload.GetName(), f.message)}
}

func (f finding) status() metav1.ConditionStatus {
	switch f.reason {
	case cloudsqlv1.ReasonUpToDate, cloudsqlv1.ReasonNoWorkloadsFound, cloudsqlv1.ReasonFinishedReconcile:
		return metav1.ConditionTrue
	}
	return metav1.ConditionFalse
}

// Bounded cuts a message down to what fits a condition or an Event.
func Bounded(message string) string { return text.Cut(message, maxMessageBytes, "...") }
