package gatekeeper

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quintet-operators/quintet/statussync/internal/compliance"
)

const (
	// WebhookConfiguration names the ValidatingWebhookConfiguration through which Gatekeeper enforces.
	WebhookConfiguration = "gatekeeper-validating-webhook-configuration"
	webhookName          = "validation.gatekeeper.sh"
)

// Enforces says whether the webhook configuration, nil if there is none, sends requests to Gatekeeper.
func Enforces(configuration *unstructured.Unstructured) bool {
	if configuration == nil {
		return false
	}
	webhooks, _ := configuration.Object["webhooks"].([]any)
	return slices.ContainsFunc(webhooks, func(webhook any) bool { return text(webhook, "name") == webhookName })
}

// Denies says whether a constraint relies on the webhook.
func Denies(constraint *unstructured.Unstructured) bool {
	return strings.EqualFold(cmp.Or(text(constraint.Object["spec"], "enforcementAction"), "deny"), "deny")
}

// TemplateVerdict returns the compliance message for a ConstraintTemplate. It is empty until
// Gatekeeper has looked at the template.
func TemplateVerdict(template *unstructured.Unstructured) string {
	created, found, err := unstructured.NestedBool(template.Object, "status", "created")
	if status, _ := template.Object["status"].(map[string]any); err == nil && !found && len(status) > 0 {
		err = errors.New("its status has no such field")
	}
	name := template.GetName()
	switch {
	case err != nil:
		return compliance.FaultPrefix + fmt.Sprintf("Failed to retrieve status.created from ConstraintTemplate %s: %v", name, err)
	case !found:
		return ""
	case !created:
		return compliance.FaultPrefix + fmt.Sprintf("Failed to create Gatekeeper ConstraintTemplate. Check the status of %s.", name)
	case outdated(template):
		return ""
	case template.GetGeneration() > 1:
		return fmt.Sprintf("Compliant; ConstraintTemplate %s was updated successfully", name)
	}
	return fmt.Sprintf("Compliant; ConstraintTemplate %s was created successfully", name)
}

// ConstraintVerdict returns the compliance message for a constraint. It is empty until the first audit.
func ConstraintVerdict(constraint *unstructured.Unstructured, enforcing bool) string {
	total, audited := TotalViolations(constraint)
	if !audited {
		return ""
	}
	field, _, _ := unstructured.NestedFieldNoCopy(constraint.Object, "status", "violations")
	violations, isList := field.([]any)
	state, finding := "NonCompliant; ", describe(violations)
	switch {
	case field != nil && !isList:
		finding = "The constraint status is invalid"
	case len(violations) == 0 && total > 0: // Gatekeeper can be told to count violations and list none.
		finding = fmt.Sprintf("The constraint has violations that Gatekeeper does not list: %d", total)
	case len(violations) == 0 && outdated(constraint):
		return ""
	case len(violations) == 0:
		state, finding = "Compliant; ", "The constraint has no violations"
	}
	if !enforcing && Denies(constraint) {
		state = "NonCompliant; The Gatekeeper validating webhook is disabled but the constraint's spec.enforcementAction is deny. "
	}
	return state + finding
}

// outdated says whether every Gatekeeper pod that has seen the object has seen only an earlier spec.
func outdated(object *unstructured.Unstructured) bool {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "byPod")
	pods, _ := field.([]any)
	var newest int64
	for _, pod := range pods {
		fields, _ := pod.(map[string]any)
		seen, _ := fields["observedGeneration"].(int64)
		newest = max(newest, seen)
	}
	return newest > 0 && newest < object.GetGeneration()
}

func describe(violations []any) string {
	items := make([]string, len(violations))
	for i, v := range violations {
		name := text(v, "name")
		if namespace := text(v, "namespace"); namespace != "" {
			name = namespace + "/" + name
		}
		items[i] = fmt.Sprintf("%s - %s (on %s %s)", text(v, "enforcementAction"), text(v, "message"), text(v, "kind"), name)
	}
	return strings.Join(items, "; ")
}

// text reads a string field of a JSON object, or gives "" if either is something else.
func text(object any, field string) string {
	fields, _ := object.(map[string]any)
	value, _ := fields[field].(string)
	return value
}
