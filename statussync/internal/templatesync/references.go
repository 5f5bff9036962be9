package templatesync

import (
	"context"
	"slices"
	"sync/atomic"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

const referenceIndex = "references"

// IndexReferences lets [ObjectChanges] find the policies that refer to an object or a kind.
func IndexReferences(ctx context.Context, indexer client.FieldIndexer) error {
	type indexed struct {
		edition
		keys []string
	}
	// An update indexes the old policy and then the new one, and most leave the spec alone.
	var last atomic.Pointer[indexed]
	return indexer.IndexField(ctx, &policyv1.Policy{}, referenceIndex, func(object client.Object) []string {
		policy, _ := object.(*policyv1.Policy)
		known := last.Load()
		if known == nil || known.edition != editionOf(policy) {
			known = &indexed{editionOf(policy), references(policy)}
			last.Store(known)
		}
		return slices.Clone(known.keys)
	})
}

func references(policy *policyv1.Policy) []string {
	keys := []string{labelKey(policy.Name)}
	refer := func(kind schema.GroupKind, name string) {
		keys = append(keys, objectKey(kind, name), objectKey(kind, ""))
	}
	for _, template := range templates.Decode(policy) {
		if template.Object == nil {
			continue
		}
		ref := templates.RefOf(template.Object)
		refer(ref.GroupKind, ref.Name)
		keys = append(keys, makerKey(ref))
		if gatekeeper.IsConstraint(ref.GroupKind) {
			refer(webhookConfigurationKind.GroupKind(), gatekeeper.WebhookConfiguration)
		}
		for _, dependency := range template.Dependencies {
			refer(dependency.GroupKind(), dependency.Name)
			keys = append(keys, needKey(dependency.GroupKind(), dependency.Namespace), needKey(dependency.GroupKind(), ""))
		}
	}
	return keys
}

// ObjectChanges triggers each policy that refers to an object or kind that changes, or whose label the
// object carries. It heeds only the kinds that are picked.
func ObjectChanges(catalog *kinds.Catalog, policies client.Reader, pick func(schema.GroupKind) bool) source.Source {
	return source.Func(func(ctx context.Context, queue requeue.Queue) error {
		catalog.Subscribe(func(change kinds.Change) {
			if !pick(change.GroupKind) {
				return
			}
			for _, key := range []string{objectKey(change.GroupKind, change.Name), labelKey(change.Policy)} {
				affected := referring(ctx, policies, key)
				for i := range affected {
					queue.Add(reconcile.Request{NamespacedName: client.ObjectKeyFromObject(&affected[i])})
				}
			}
		})
		return nil
	})
}

// retireWatches stops watching the kinds that no policy depends on any more.
func (r *Reconciler) retireWatches(ctx context.Context) {
	r.Kinds.Retire(func(kind schema.GroupKind, namespace string) bool {
		var found policyv1.PolicyList
		err := r.Client.List(ctx, &found, client.MatchingFields{referenceIndex: needKey(kind, namespace)}, client.Limit(1), client.UnsafeDisableDeepCopy)
		return err != nil || len(found.Items) > 0
	})
}

// referring returns the cached policies with a reference, which the caller must not change.
func referring(ctx context.Context, policies client.Reader, key string) []policyv1.Policy {
	var found policyv1.PolicyList
	err := policies.List(ctx, &found, client.MatchingFields{referenceIndex: key}, client.UnsafeDisableDeepCopy)
	if err != nil && ctx.Err() == nil {
		log.FromContext(ctx).Error(err, "Cannot find the policies that refer to an object", "reference", key)
	}
	return found.Items
}

func makerKey(ref templates.Ref) string { return "makes=" + objectKey(ref.GroupKind, ref.Name) }

func needKey(kind schema.GroupKind, namespace string) string {
	return "needs=" + objectKey(kind, namespace)
}

func objectKey(kind schema.GroupKind, name string) string { return kind.String() + "/" + name }

func labelKey(policy string) string { return "label=" + policy }
