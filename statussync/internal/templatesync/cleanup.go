package templatesync

import (
	"context"
	"errors"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// prune deletes the policy's objects that no template stands for any more.
func (p *pass) prune(ctx context.Context, wanted map[templates.Ref]bool) error {
	var failures []error
	for _, kind := range p.Kinds.Templates() {
		if gatekeeper.Owns(kind.GroupKind()) && !p.Gatekeeper {
			p.clusterScoped = true // Unknown, so the finalizer stays.
			continue
		}
		objects, err := p.Kinds.Labelled(ctx, kind, p.policy.Namespace, p.policy.Name)
		if !kinds.Unreadable(err) { // What the addon cannot read, it has not created.
			failures = append(failures, err)
		}
		for _, object := range objects {
			if templates.Owner(object, p.policy.Namespace) != p.policy.Name {
				continue
			}
			p.clusterScoped = p.clusterScoped || !kind.Namespaced
			if wanted[templates.RefOf(object)] || object.GetDeletionTimestamp() != nil {
				continue
			}
			if err := p.confirmPolicy(ctx); err != nil {
				return err
			}
			failures = append(failures, p.deleteObject(ctx, kind, object))
		}
	}
	return errors.Join(failures...)
}

// finalize deletes a deleted policy's cluster-scoped objects and lets it go.
func (p *pass) finalize(ctx context.Context) error {
	return client.IgnoreNotFound(p.release(ctx, func(kind kinds.Kind, object *unstructured.Unstructured) error {
		return p.deleteObject(ctx, kind, object)
	}))
}

// release removes the finalizer once each of the policy's cluster-scoped objects has been dealt with.
// It finds them by label, so the templates need not be readable, and it lists live, so one just
// created is not missed.
func (p *pass) release(ctx context.Context, deal func(kinds.Kind, *unstructured.Unstructured) error) error {
	if !controllerutil.ContainsFinalizer(p.policy, policyv1.ClusterScopedFinalizer) {
		return nil
	}
	// No object carries a name that is too long for a label, and the API server would refuse the selector.
	labelled := len(validation.IsValidLabelValue(p.policy.Name)) == 0
	var failures []error
	for _, kind := range p.Kinds.Templates() {
		if kind.Namespaced || !labelled {
			continue
		}
		objects, err := p.listLive(ctx, kind)
		failures = append(failures, err)
		for i := range objects {
			if object := &objects[i]; templates.Owner(object, p.policy.Namespace) == p.policy.Name {
				failures = append(failures, deal(kind, object))
			}
		}
	}
	if err := errors.Join(failures...); err != nil {
		return err
	}
	return p.setFinalizer(ctx, false)
}

// listLive returns the objects of a cluster-scoped kind that carry the policy's label.
func (p *pass) listLive(ctx context.Context, kind kinds.Kind) ([]unstructured.Unstructured, error) {
	list, err := p.Kinds.Client(kind, "").List(ctx, metav1.ListOptions{LabelSelector: policyv1.PolicyLabel + "=" + p.policy.Name})
	if err == nil {
		return list.Items, nil
	}
	// One refusal may be that of an API server that is starting. The watch knows whether it lasts, and
	// then holding the policy for good would not bring the rights back.
	if kinds.Unreadable(err) {
		if _, watchErr := p.Kinds.Labelled(ctx, kind, "", p.policy.Name); kinds.Unreadable(watchErr) {
			log.FromContext(ctx).Error(err, "Cannot look for the policy's objects, so any of this kind are left behind", "kind", kind.Kind)
			return nil, nil
		}
	}
	return nil, client.IgnoreNotFound(err) // Its CRD has just gone.
}

func (p *pass) deleteObject(ctx context.Context, kind kinds.Kind, object *unstructured.Unstructured) error {
	err := client.IgnoreNotFound(p.Kinds.Delete(ctx, kind, object))
	if isRefusal(err) {
		p.countError(object.GetName(), templates.DeleteError)
	}
	if err != nil {
		return fmt.Errorf("delete %s %s: %w", kind.Kind, object.GetName(), err)
	}
	return nil
}

func (p *pass) setFinalizer(ctx context.Context, held bool) error {
	if controllerutil.ContainsFinalizer(p.policy, policyv1.ClusterScopedFinalizer) == held {
		return nil
	}
	changed := p.policy.DeepCopy()
	if held {
		controllerutil.AddFinalizer(changed, policyv1.ClusterScopedFinalizer)
	} else {
		controllerutil.RemoveFinalizer(changed, policyv1.ClusterScopedFinalizer)
	}
	if err := p.Client.Patch(ctx, changed, client.MergeFromWithOptions(p.policy, client.MergeFromWithOptimisticLock{})); err != nil {
		return fmt.Errorf("change the policy's finalizer: %w", err)
	}
	p.memory.policy.Wrote(p.policy.ResourceVersion, changed.ResourceVersion)
	p.policy = changed
	return nil
}
