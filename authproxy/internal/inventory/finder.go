package inventory

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
)

// Applied returns the resources that give a new pod a proxy. It asks the API server only when the store is
// visibly behind. If that fails it returns the error, and with it the best answer that it has.
func (i Inventory) Applied(ctx context.Context, pod *corev1.Pod) ([]*cloudsqlv1.AuthProxyWorkload, error) {
	if i.Store.knows(pod.Namespace) {
		return i.fromStore(ctx, pod)
	}
	namespace, err := List(ctx, i.Live, pod.Namespace)
	if err != nil && i.Store.Filled() {
		applied, _ := i.fromStore(ctx, pod)
		return applied, err
	} else if err != nil || !namespace.HasResources() {
		return nil, err
	}
	lineage, err := i.lineage(ctx, pod)
	return namespace.Applied(lineage), err
}

func (i Inventory) fromStore(ctx context.Context, pod *corev1.Pod) ([]*cloudsqlv1.AuthProxyWorkload, error) {
	var applied []*cloudsqlv1.AuthProxyWorkload
	if !i.LacksResources(pod.Namespace) { // The pods of other namespaces never wait for a look-up of owners.
		lineage, err := i.lineage(ctx, pod)
		applied = Read(i.Store, pod.Namespace, func(n *selection.Namespace) []*cloudsqlv1.AuthProxyWorkload { return n.Applied(lineage) })
		if err != nil {
			return applied, err
		}
	}
	doubted := stamp.Contradicted(pod.Annotations, applied)
	if len(doubted) == 0 {
		return applied, nil
	}
	fresh, err := i.afresh(ctx, pod, applied, doubted)
	if err != nil {
		return applied, err
	}
	return fresh, nil
}

// lineage takes each owner from the store, else from the API server, else from what the pod gives away.
func (i Inventory) lineage(ctx context.Context, pod *corev1.Pod) (selection.Lineage, error) {
	var presumed selection.Lineage
	var failure error
	lineage, _ := selection.Trace(pod, func(kind selection.Kind, ref metav1.OwnerReference) (selection.Workload, error) {
		if owner := i.Store.Get(pod.Namespace, selection.Key{Kind: kind, Name: ref.Name}); owner != nil && owner.GetUID() == ref.UID {
			return owner, nil
		}
		owner, err := readOwner(ctx, i.Live, pod.Namespace, kind, ref)
		if err != nil {
			failure, presumed = cmp.Or(failure, err), append(presumed, selection.Presume(pod, kind, ref.Name)...)
		}
		return owner, nil
	})
	for _, w := range presumed {
		lineage = append(lineage, cmp.Or(i.Store.Get(pod.Namespace, selection.KeyOf(w)), w))
	}
	return lineage, failure
}

// afresh reads the doubted resources and the pod's owners from the API server.
func (i Inventory) afresh(
	ctx context.Context, pod *corev1.Pod, applied []*cloudsqlv1.AuthProxyWorkload, doubted []string,
) ([]*cloudsqlv1.AuthProxyWorkload, error) {
	namespace := selection.NewNamespace(applied...)
	slices.Sort(doubted)
	for _, name := range doubted {
		namespace.RemoveResource(name)
		r := &cloudsqlv1.AuthProxyWorkload{}
		if err := i.Live.Get(ctx, client.ObjectKey{Namespace: pod.Namespace, Name: name}, r); err == nil {
			namespace.PutResource(r)
		} else if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading AuthProxyWorkload %q: %w", name, err)
		}
	}
	lineage, err := Lineage(ctx, i.Live, pod)
	return namespace.Applied(lineage), err
}
