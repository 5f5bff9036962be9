package templatesync

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/authorship"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// sync decides and takes one template's step.
func (p *pass) sync(ctx context.Context, template templates.Template) error {
	s, step, err := p.decide(ctx, template)
	if err == nil {
		// An object that may not be deleted must not keep its last Compliant on top.
		if err = p.apply(ctx, s, step); err == nil || isRefusal(err) {
			err = errors.Join(err, p.explain(ctx, s, step))
		}
	}
	if err == nil {
		return nil
	}
	if unanswered(err) {
		p.countError(template.Name, templates.ClientError)
	}
	return fmt.Errorf("template %s: %w", template.Name, err)
}

// explain reports a step's fault or wait.
func (p *pass) explain(ctx context.Context, s subject, step templates.Step) error {
	switch {
	case step.Fault != nil && step.Fault.Cause == templates.GetError:
		// No watch tells when the rights are granted, so the pass has to be tried again.
		return errors.Join(errors.New(step.Fault.Text), p.reportFault(ctx, s, step.Fault))
	case step.Fault != nil:
		return p.reportFault(ctx, s, step.Fault)
	case step.Waiting != "":
		return p.report(ctx, s, ControllerName, step.Waiting)
	}
	return nil
}

func (p *pass) apply(ctx context.Context, s subject, step templates.Step) error {
	if step.Action != templates.Leave && !s.kind.Namespaced {
		p.clusterScoped = true
	}
	switch step.Action {
	case templates.Create, templates.Update:
		return p.write(ctx, s, step)
	case templates.Delete, templates.Abandon:
		return p.withdraw(ctx, s, step)
	case templates.Keep:
		if gatekeeper.Owns(s.kind.GroupKind()) {
			return errors.Join(p.hold(ctx, s), p.reportGatekeeper(ctx, s))
		}
		return errors.Join(p.hold(ctx, s), p.askAfresh(ctx, s))
	default:
		return nil
	}
}

// hold gives the policy its finalizer if garbage collection cannot tie the object to it.
func (p *pass) hold(ctx context.Context, s subject) error {
	if s.kind.Namespaced {
		return nil
	}
	return p.setFinalizer(ctx, true)
}

func (p *pass) write(ctx context.Context, s subject, step templates.Step) error {
	known := p.memory.template(s.Name)
	if known.refused.stands(s) {
		return p.reportRefusal(ctx, s, known.refused)
	}

	outcome, faultOf := "created", templates.CreateRefused
	if step.Action == templates.Update {
		outcome, faultOf = "was updated", templates.UpdateRefused
	}
	err := p.hold(ctx, s)
	if err == nil {
		err = p.Kinds.Store(ctx, s.kind, step.Object)
	}
	switch {
	case err == nil && versionOf(step.Object) == versionOf(s.existing):
		// A mutating webhook made the object differ from its template, and it is as close as it gets.
		return p.apply(ctx, s, templates.Step{Action: templates.Keep})
	case err == nil:
		known.refused = refusal{}
		known.object.Wrote(versionOf(s.existing), versionOf(step.Object))
		p.Recorder.Eventf(p.policy, corev1.EventTypeNormal, eventReason, "Policy template %s %s successfully", s.Name, outcome)
		return nil
	case !isRefusal(err):
		return err
	}
	known.refused.renew(s, faultOf(step.Object, err))
	return p.reportRefusal(ctx, s, known.refused)
}

// reportRefusal also books the next try. An error would do that too, but each pass in between would lengthen its backoff.
func (p *pass) reportRefusal(ctx context.Context, s subject, refused refusal) error {
	if !refused.fault.Cause.ByUser() && (p.due.IsZero() || refused.due.Before(p.due)) {
		p.due = refused.due
	}
	return p.reportFault(ctx, s, refused.fault)
}

// isRefusal tells an answer that the user should see from a race or a passing outage.
func isRefusal(err error) bool {
	var status apierrors.APIStatus
	if !errors.As(err, &status) {
		return false
	}
	switch status.Status().Reason {
	case metav1.StatusReasonConflict, metav1.StatusReasonAlreadyExists, metav1.StatusReasonNotFound,
		metav1.StatusReasonTimeout, metav1.StatusReasonServerTimeout,
		metav1.StatusReasonTooManyRequests, metav1.StatusReasonServiceUnavailable:
		return false
	default:
		// Where rights on owners are enforced, the API server takes up to 30 s to learn of a new Policy CRD.
		return !strings.Contains(status.Status().Message, "cannot set blockOwnerDeletion in this case because cannot find RESTMapping")
	}
}

// unanswered says whether an error is that of a request which never reached the API server, or timed out.
func unanswered(err error) bool {
	_, failed := errors.AsType[*url.Error](err)
	return (failed || errors.Is(err, context.DeadlineExceeded)) && !errors.Is(err, context.Canceled)
}

func (p *pass) withdraw(ctx context.Context, s subject, step templates.Step) error {
	err := p.confirmPolicy(ctx)
	if err == nil && step.Waiting != "" {
		err = p.confirmWaiting(ctx, s.Template)
	}
	object := step.Object
	if err == nil && step.Action == templates.Abandon && templates.IsConfigurationPolicy(object) {
		object, err = p.patch(ctx, s.kind, object, `"spec":{"pruneObjectBehavior":"None"}`)
	}
	if err != nil {
		return err
	}
	return p.deleteObject(ctx, s.kind, object)
}

// askAfresh clears the state of an object whose last report is a fault or a wait that has ended.
// Its controller reports only on a change, and would otherwise leave that report standing.
func (p *pass) askAfresh(ctx context.Context, s subject) error {
	state, _, _ := unstructured.NestedString(s.existing.Object, "status", "compliant")
	if state == "" || s.kind.Group != policyv1.Group {
		return nil
	}
	known, newest := p.memory.template(s.Name), p.newest(s)
	// The controller's answer may read like a hindrance too, and asking again would never end.
	if answered := known.doubted != "" && known.doubted != newest.EventName; answered || !templates.IsHindrance(newest.Message) {
		return nil
	}
	known.doubted = newest.EventName
	var subresource []string
	if s.kind.StatusSubresource {
		subresource = []string{"status"}
	}
	_, err := p.patch(ctx, s.kind, s.existing, `"status":{"compliant":null}`, subresource...)
	return client.IgnoreNotFound(err)
}

// patch merges fields into the very version of the object that was judged to be ours.
func (p *pass) patch(ctx context.Context, kind kinds.Kind, object *unstructured.Unstructured, fields string, subresource ...string) (*unstructured.Unstructured, error) {
	body := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},%s}`, object.GetResourceVersion(), fields)
	patched, err := p.Kinds.Client(kind, p.policy.Namespace).Patch(ctx, object.GetName(), types.MergePatchType, body, metav1.PatchOptions{FieldManager: authorship.Manager}, subresource...)
	if isRefusal(err) {
		p.countError(object.GetName(), templates.PatchError)
	}
	return patched, err
}
