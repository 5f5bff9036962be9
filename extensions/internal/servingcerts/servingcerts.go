// Package servingcerts issues and renews the certificates of bundles' webhooks, for clusters with no other issuer.
package servingcerts

import (
	"context"
	"errors"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/engine"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/machinery"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
	"github.com/quintet-operators/quintet/shared/certs"
)

// Engine is a revision engine that ends each pass by filling the revision's certificate Secrets and
// injecting their CAs, as the revision's own account.
type Engine struct {
	*engine.Engine
	// Live must not be a cache.
	Live     client.Reader
	Accounts *identity.Accounts
	Validity certs.Validity
}

// Reconcile makes the inner engine's pass, then brings the certificates up to date.
func (e Engine) Reconcile(ctx context.Context, rev types.Revision, opts ...types.RevisionReconcileOption) (machinery.RevisionResult, error) {
	var options types.RevisionReconcileOptions
	for _, opt := range opts {
		opt(&options)
	}
	result, err := e.Engine.Reconcile(ctx, rev, opts...)
	if err != nil || options.Paused {
		return result, err
	}
	objects := controlled(rev, result)
	if len(rotators(objects)) == 0 {
		return result, nil
	}
	waiting, err := e.unreached(ctx, rev.Phases[len(result.Phases):], slices.Concat(options.PreviousOwners, []client.Object{rev.Owner}))
	if err != nil {
		return result, err
	}
	for _, rotator := range rotators(append(objects, waiting...)) {
		writer, err := e.Accounts.ClientFor(ctx, rev.Owner)
		if err != nil {
			return result, err
		}
		rotator.Client, rotator.Leaf = neverCreates{writer}, e.Validity
		renewal, err := rotator.Sync(ctx)
		if err != nil {
			return result, err
		}
		if result.Due.IsZero() || renewal.Before(result.Due) {
			result.Due = renewal
		}
	}
	return result, nil
}

// controlled returns the manifests of the objects that the pass left under rev's control.
func controlled(rev types.Revision, result machinery.RevisionResult) []*unstructured.Unstructured {
	var objects []*unstructured.Unstructured
	for i, phase := range result.Phases {
		for j, outcome := range phase.Objects {
			if outcome.Action != machinery.ActionCollide && outcome.Action != machinery.ActionLeave {
				objects = append(objects, rev.Phases[i].Objects[j].Unstructured)
			}
		}
	}
	return objects
}

// unreached returns the live objects of phases that the pass did not get to, if they ask for a CA and one of the
// owners controls them. They are in service while a rollout is stuck, and must trust what their Secret holds.
func (e Engine) unreached(ctx context.Context, phases []types.Phase, owners []client.Object) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for _, manifest := range revision.Objects(phases) {
		if manifest.GetAnnotations()[ocv1.InjectCAAnnotation] == "" {
			continue
		}
		live := &unstructured.Unstructured{}
		live.SetGroupVersionKind(manifest.GroupVersionKind())
		if err := e.Live.Get(ctx, client.ObjectKeyFromObject(manifest), live); client.IgnoreNotFound(err) != nil {
			return nil, err
		}
		if slices.ContainsFunc(owners, func(owner client.Object) bool { return metav1.IsControlledBy(live, owner) }) {
			objects = append(objects, live)
		}
	}
	return objects, nil
}

var targetsByKind = map[string]func(name string) certs.Target{
	"ValidatingWebhookConfiguration": certs.ValidatingWebhooks,
	"MutatingWebhookConfiguration":   certs.MutatingWebhooks,
	"CustomResourceDefinition":       certs.Conversion,
}

// rotators pairs each certificate Secret among the objects with those that ask for its CA.
func rotators(objects []*unstructured.Unstructured) []*certs.Rotator {
	var found []*certs.Rotator
	for _, secret := range objects {
		service := secret.GetAnnotations()[ocv1.ServingCertificateAnnotation]
		if service == "" || secret.GetKind() != "Secret" {
			continue
		}
		rotator := &certs.Rotator{
			Secret: metav1.ObjectMeta{Namespace: secret.GetNamespace(), Name: secret.GetName()},
			Hosts:  certs.ServiceHosts(secret.GetNamespace(), service),
		}
		for _, obj := range objects {
			target, ok := targetsByKind[obj.GetKind()]
			if ok && obj.GetAnnotations()[ocv1.InjectCAAnnotation] == client.ObjectKeyFromObject(secret).String() {
				rotator.Targets = append(rotator.Targets, target(obj.GetName()))
			}
		}
		found = append(found, rotator)
	}
	return found
}

// neverCreates leaves a deleted Secret for the engine to restore. One made here would have no owner, and collide.
type neverCreates struct{ client.WithWatch }

func (neverCreates) Create(context.Context, client.Object, ...client.CreateOption) error {
	return errors.New("it was deleted and is being restored")
}
