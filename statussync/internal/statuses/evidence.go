package statuses

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/eventlog"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// Evidence is where the reports on a policy's templates are found.
type Evidence interface {
	// events returns the reports in a policy's compliance events, by template.
	events(ctx context.Context, policy *policyv1.Policy) (map[string][]compliance.Report, error)
	// object returns a template's object, or nil if there is none that can be read.
	object(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error)
}

// findings is what the evidence says of a policy.
type findings struct {
	histories []compliance.History
	// events are those among the histories' sources, by template.
	events map[string][]compliance.Report
	// unread is why some histories lack what their objects have to add, if they do.
	unread error
}

// gather returns the history of each template. An object that is out of reach does not hold up the others.
func gather(ctx context.Context, from Evidence, past *lineage, policy *policyv1.Policy, all []templates.Template) (findings, error) {
	events, err := from.events(ctx, policy)
	if err != nil {
		return findings{}, fmt.Errorf("list compliance events: %w", err)
	}
	past.turnTo(policy, all, events)
	histories := make([]compliance.History, len(all))
	var unread error
	for i, template := range all {
		var object *unstructured.Unstructured
		if template.Object != nil && (templates.Target{Name: template.Name}).Possible() {
			object, err = from.object(ctx, template.Object.GroupVersionKind(), client.ObjectKey{Namespace: policy.Namespace, Name: template.Name})
			if err != nil {
				object, unread = nil, errors.Join(unread, fmt.Errorf("read the object of template %s: %w", template.Name, err))
			}
		}
		evidence := compliance.Gather(policy, template.Name, events[template.Name], object)
		histories[i] = compliance.History{Template: template.Name, Reports: compliance.Merge(evidence)}
		histories[i].Unchecked = template.Object != nil && past.unchecked(policy, template, object, histories[i].Reports)
	}
	return findings{histories: histories, events: events, unread: unread}, nil
}

// Watched is the evidence in the addon's own watches. With it, a pass reads nothing remotely.
type Watched struct {
	Events     *eventlog.Log
	Kinds      *kinds.Catalog
	Gatekeeper bool
}

func (w Watched) events(_ context.Context, policy *policyv1.Policy) (map[string][]compliance.Report, error) { //nolint:unparam // Another source of evidence can fail.
	return w.Events.Reports(policy.UID), nil
}

func (w Watched) object(ctx context.Context, gvk schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	kind, _ := w.Kinds.Lookup(gvk)
	if !kind.Template || gatekeeper.Owns(gvk.GroupKind()) && !w.Gatekeeper {
		return nil, nil
	}
	object, err := w.Kinds.Get(ctx, kind, key.Namespace, key.Name)
	if kinds.Unreadable(err) {
		return nil, nil // Template sync reports it.
	}
	return object, err
}

// Fetched is the evidence that a client reads in each pass. The client may be a cache, with or without indexes.
type Fetched struct{ client.Reader }

func (f Fetched) events(ctx context.Context, policy *policyv1.Policy) (map[string][]compliance.Report, error) {
	var list corev1.EventList
	in := client.InNamespace(policy.Namespace)
	err := f.List(ctx, &list, in, client.UnsafeDisableDeepCopy, client.MatchingFields{"involvedObject.uid": string(policy.UID)})
	if err != nil { // An API server knows that selector, and a cache refuses it.
		err = f.List(ctx, &list, in, client.UnsafeDisableDeepCopy)
	}
	return compliance.ByTemplate(policy, list.Items), err
}

func (f Fetched) object(ctx context.Context, kind schema.GroupVersionKind, key client.ObjectKey) (*unstructured.Unstructured, error) {
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	err := f.Get(ctx, key, object)
	if apierrors.IsNotFound(err) || kinds.Unreadable(err) || meta.IsNoMatchError(err) {
		return nil, nil
	}
	return object, err
}
