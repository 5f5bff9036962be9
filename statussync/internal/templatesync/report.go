package templatesync

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

const eventReason = "PolicyTemplateSync"

var webhookConfigurationKind = admissionv1.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration")

func (p *pass) reportFault(ctx context.Context, s subject, fault *templates.Fault) error {
	p.countError(seriesName(s.Template), fault.Cause)
	return p.report(ctx, s, ControllerName, fault.Message())
}

// reportGatekeeper speaks for Gatekeeper, which sends no compliance events. Doing so in the same pass
// as the sync keeps an audit result and a fault from outranking each other in turns.
func (p *pass) reportGatekeeper(ctx context.Context, s subject) error {
	if gatekeeper.IsTemplate(s.kind.GroupKind()) {
		return p.report(ctx, s, ControllerName, gatekeeper.TemplateVerdict(s.existing))
	}
	audit := gatekeeper.ConstraintVerdict(s.existing, true)
	if audit == "" || !gatekeeper.Denies(s.existing) {
		return p.report(ctx, s, gatekeeperControllerName, audit)
	}
	webhooks, err := p.Kinds.GetNamed(ctx, webhookConfigurationKind, "", gatekeeper.WebhookConfiguration)
	switch clean := compliance.State(audit) == policyv1.Compliant; {
	case err == nil:
		return p.report(ctx, s, gatekeeperControllerName, gatekeeper.ConstraintVerdict(s.existing, gatekeeper.Enforces(webhooks)))
	case clean && kinds.Unreadable(err):
		return p.explain(ctx, s, templates.Step{Fault: templates.ReadRefused(err)})
	case clean || p.newest(s).Message == gatekeeper.ConstraintVerdict(s.existing, false):
		return err // Only the webhook could make this audit news.
	}
	return errors.Join(err, p.report(ctx, s, gatekeeperControllerName, audit))
}

// report sends a compliance event, unless the message is empty or is the template's newest already.
func (p *pass) report(ctx context.Context, s subject, source, message string) error {
	if message = strings.TrimSpace(message); message == "" {
		return nil
	}
	p.spoke = true
	if compliance.State(message) != policyv1.Compliant {
		p.objects = true
		p.memory.judge(p.policy, true) // Now, since a late event may follow ours at once.
	}
	known, newest := p.memory.template(s.Name), p.newest(s)
	known.doubted = ""
	// The same finding on another object is news.
	discounted, _ := compliance.Discounted(p.policy.Status, s.Name)
	if message == newest.Message && (discounted.EventName != newest.EventName || templates.IsWaiver(message)) {
		known.unsure = compliance.Report{}
		return nil
	}
	// An event whose answer was lost is sent under the same name again, so it is stored only once.
	again := known.unsure.Message == message && known.unsure.Time.After(newest.Time)
	if !again {
		known.unsure = compliance.Report{Message: message, Time: compliance.After(newest, time.Now())}
	}
	event := p.complianceEvent(s, source, message, known.unsure.Time)
	err := p.Client.Create(ctx, event)
	if taken := apierrors.IsAlreadyExists(err); err == nil || taken {
		known.unsure = compliance.Report{}
		if taken && again {
			err = nil
		}
	}
	if err != nil {
		return fmt.Errorf("report on template %s: %w", s.Name, err)
	}
	p.Events.Add(event) // The next pass may come before the watch delivers it.
	if source == ControllerName {
		p.Recorder.Event(p.policy, event.Type, eventReason, compliance.Text(message))
	}
	return nil
}

// newest returns the report that leads the template's history, even if the status does not show it yet.
func (p *pass) newest(s subject) compliance.Report {
	if history := compliance.Merge(compliance.Gather(p.policy, s.Name, p.reports[s.Name], s.existing)); len(history) > 0 {
		return history[0]
	}
	return compliance.Report{}
}

func (p *pass) complianceEvent(s subject, source, message string, at time.Time) *corev1.Event {
	policy := p.policy
	namespace := policy.Namespace
	if s.kind.Kind != "" && !s.kind.Namespaced {
		namespace = ""
	}
	// EventTime stays unset: with it, the API server would cap the message at 1 KiB.
	event := &corev1.Event{
		ObjectMeta: metav1.ObjectMeta{Namespace: policy.Namespace, Name: compliance.EventName(policy.Name, at)},
		InvolvedObject: corev1.ObjectReference{
			APIVersion: policyv1.GroupVersion.String(), Kind: policyv1.Kind,
			Namespace: policy.Namespace, Name: policy.Name, UID: policy.UID,
		},
		Reason:              compliance.Reason(namespace, s.Name),
		Message:             message,
		Type:                corev1.EventTypeWarning,
		Action:              "ComplianceStateUpdate",
		Count:               1,
		FirstTimestamp:      metav1.NewTime(at),
		LastTimestamp:       metav1.NewTime(at),
		Source:              corev1.EventSource{Component: source, Host: p.Instance},
		ReportingController: source,
		ReportingInstance:   p.Instance,
	}
	if read, _ := compliance.TemplateOf(event); read != s.Name {
		event.Reason = compliance.Reason(policy.Namespace, s.Name) // The start of a name such as a/b would pass for a namespace.
	}
	if compliance.State(message) == policyv1.Compliant {
		event.Type = corev1.EventTypeNormal
	}
	copyAnnotation(event, policy, policyv1.ParentPolicyDBIDAnnotation)
	if s.Object != nil {
		event.Related = &corev1.ObjectReference{APIVersion: s.Object.GetAPIVersion(), Kind: s.Object.GetKind(), Namespace: namespace, Name: s.Name}
		copyAnnotation(event, s.Object, policyv1.PolicyDBIDAnnotation)
	}
	return event
}

func copyAnnotation(to *corev1.Event, from metav1.Object, key string) {
	if value := from.GetAnnotations()[key]; value != "" {
		metav1.SetMetaDataAnnotation(&to.ObjectMeta, key, value)
	}
}
