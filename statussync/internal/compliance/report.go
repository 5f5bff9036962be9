// Package compliance turns what policy controllers report into a policy's status.
// Everything in it is a plain function: there is no client and no clock.
package compliance

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
)

// Report is one statement on a template's compliance.
type Report struct {
	// EventName identifies the report within its template.
	EventName string
	Message   string
	// Time orders reports. It is as precise as its source allows.
	Time time.Time
	// LastTimestamp is the time that the status shows, in whole seconds.
	LastTimestamp time.Time
	// PolicyID and ParentPolicyID are the history IDs that older hubs put on events.
	PolicyID, ParentPolicyID string
	// Version is the resource version of the event, if the report comes from one.
	Version string
	// Repeat says that the event has been counted up, so its name is older than its time.
	Repeat bool

	// coarse says that a repeat's time is known only to the second.
	coarse bool
}

// FaultPrefix starts the report on a template that cannot be synced.
const FaultPrefix = "NonCompliant; template-error; "

const combinedPrefix = "(combined from similar events):"

var reasonPattern = regexp.MustCompile(`(?s)^(?i:policy):\s*(?:[a-zA-Z0-9.-]+\s*/)?(.+)$`)

// TemplateOf returns the template that an event reports on, or false if it is no compliance event.
func TemplateOf(event *corev1.Event) (string, bool) {
	about := event.InvolvedObject
	if about.Kind != policyv1.Kind || about.APIVersion != policyv1.GroupVersion.String() {
		return "", false
	}
	match := reasonPattern.FindStringSubmatch(event.Reason)
	if match == nil {
		return "", false
	}
	return match[1], true
}

// Reason is the inverse of [TemplateOf]. The namespace is empty for a cluster-scoped template.
func Reason(namespace, template string) string {
	if namespace == "" {
		return "policy: " + template
	}
	return "policy: " + namespace + "/" + template
}

// EventName names a policy's event after its time.
func EventName(policy string, at time.Time) string {
	return fmt.Sprintf("%s.%x", policy, at.UnixNano())
}

// FromEvent reads the report in a compliance event. An event recorder repeats a message by counting up
// the first event, whose name would leave a violation that has come back below the Compliant in between.
// So a repeat is dated by its latest occurrence.
func FromEvent(event *corev1.Event) Report {
	stamp := event.LastTimestamp.Time
	if stamp.IsZero() {
		stamp = event.EventTime.Time // The events.k8s.io API sets only this.
	}
	if stamp.IsZero() {
		stamp = event.CreationTimestamp.Time
	}
	report := newReport(event.Name, strings.TrimPrefix(strings.TrimSpace(event.Message), combinedPrefix), stamp)
	switch series := event.Series; {
	case series != nil && series.LastObservedTime.After(report.Time):
		report.Repeat, report.Time = true, series.LastObservedTime.UTC()
		report.LastTimestamp = report.Time.Truncate(time.Second)
	case event.Count > 1:
		report.Repeat, report.coarse = true, true
		report.notBefore(report.LastTimestamp)
	}
	report.Version = event.ResourceVersion
	report.PolicyID = event.Annotations[policyv1.PolicyDBIDAnnotation]
	report.ParentPolicyID = event.Annotations[policyv1.ParentPolicyDBIDAnnotation]
	return report
}

// FromObject reads the reports that a template object keeps in its own status.
func FromObject(policy string, object *unstructured.Unstructured) []Report {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "history")
	items, _ := field.([]any)
	var reports []Report
	for _, item := range items {
		entry, _ := item.(map[string]any)
		message, _ := entry["message"].(string)
		stamp, _ := entry["lastTimestamp"].(string)
		if at, err := time.Parse(time.RFC3339Nano, stamp); err == nil && strings.TrimSpace(message) != "" {
			reports = append(reports, newReport(EventName(policy, at), message, at))
		}
	}
	return reports
}

// FromStatus reads the reports that a policy's status holds for a template.
func FromStatus(status policyv1.PolicyStatus, template string) []Report {
	for _, details := range status.Details {
		if details.TemplateMeta.Name != template {
			continue
		}
		reports := make([]Report, len(details.History))
		for i, entry := range details.History {
			reports[i] = newReport(entry.EventName, entry.Message, entry.LastTimestamp.Time)
		}
		// The status keeps no count, but only a repeat stands above a report with a later name.
		for i := len(reports) - 2; i >= 0; i-- {
			if below := reports[i+1].Time; reports[i].Time.Before(below) {
				reports[i].Repeat = true
				reports[i].notBefore(reports[i].LastTimestamp)
				reports[i].notBefore(below.Add(time.Nanosecond))
			}
		}
		return reports
	}
	return nil
}

func newReport(name, message string, stamp time.Time) Report {
	stamp = stamp.UTC().Truncate(time.Second)
	return Report{EventName: name, Message: strings.TrimSpace(message), Time: preciseTime(name, stamp), LastTimestamp: stamp}
}

func (r *Report) notBefore(at time.Time) {
	if at.After(r.Time) {
		r.Time = at
	}
}

// preciseTime reads the nanoseconds that end an event's name. Any short word of the letters a to f is
// a number too, so one that cannot be this event's time is ignored.
func preciseTime(name string, stamp time.Time) time.Time {
	nanoseconds, err := strconv.ParseInt(name[strings.LastIndexByte(name, '.')+1:], 16, 64)
	at := time.Unix(0, nanoseconds).UTC()
	if err != nil || at.Year() < 2000 || !stamp.IsZero() && at.After(stamp.Add(24*time.Hour)) {
		return stamp
	}
	return at
}

// State reads the state at the start of a message. Whatever does not claim otherwise is a violation.
func State(message string) policyv1.ComplianceState {
	for _, state := range []policyv1.ComplianceState{policyv1.Compliant, policyv1.Pending} {
		if startsWith(message, state) {
			return state
		}
	}
	return policyv1.NonCompliant
}

// Text returns a message without its leading state. It is never empty: a bare state stands for itself.
func Text(message string) string {
	state := State(message)
	if startsWith(message, state) {
		rest := message[len(state):]
		if text := strings.TrimLeft(rest, " ;"); text != rest || rest == "" {
			message = text // Otherwise the state only begins a longer word.
		}
	}
	if message == "" {
		return string(state)
	}
	return message
}

func startsWith(message string, state policyv1.ComplianceState) bool {
	return len(message) >= len(state) && strings.EqualFold(message[:len(state)], string(state))
}
