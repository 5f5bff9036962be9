package inventory

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
)

// podsPerPage keeps the whole pods of a large workload from being in memory at once.
const podsPerPage = 200

// List reads a namespace's resources, and its workloads of some kinds.
func List(ctx context.Context, from client.Reader, name string, kinds ...selection.Kind) (*selection.Namespace, error) {
	namespace := selection.NewNamespace()
	var resources cloudsqlv1.AuthProxyWorkloadList
	if err := from.List(ctx, &resources, client.InNamespace(name)); err != nil {
		return nil, fmt.Errorf("listing AuthProxyWorkloads: %w", err)
	}
	for i := range resources.Items {
		namespace.PutResource(&resources.Items[i])
	}
	for _, kind := range kinds {
		list := kind.NewList()
		err := from.List(ctx, list, client.InNamespace(name))
		if err == nil {
			err = meta.EachListItem(list, func(item runtime.Object) error {
				namespace.Put(item.(selection.Workload))
				return nil
			})
		}
		if err != nil {
			return nil, fmt.Errorf("listing %ss: %w", kind, err)
		}
	}
	return namespace, nil
}

// Lineage reads the ancestors of w.
func Lineage(ctx context.Context, from client.Reader, w selection.Workload) (selection.Lineage, error) {
	return selection.Trace(w, func(kind selection.Kind, ref metav1.OwnerReference) (selection.Workload, error) {
		return readOwner(ctx, from, w.GetNamespace(), kind, ref)
	})
}

func readOwner(ctx context.Context, from client.Reader, namespace string, kind selection.Kind, ref metav1.OwnerReference) (selection.Workload, error) {
	owner := kind.New()
	err := from.Get(ctx, client.ObjectKey{Namespace: namespace, Name: ref.Name}, owner)
	if client.IgnoreNotFound(err) != nil {
		return nil, fmt.Errorf("reading owner %s %q: %w", kind, ref.Name, err)
	}
	if err == nil && owner.GetUID() == ref.UID {
		return owner, nil
	}
	return nil, nil
}

// EachPod calls visit with the pods that a label selector finds, until that returns false.
func EachPod(ctx context.Context, from client.Reader, namespace string, selector *metav1.LabelSelector, visit func(*corev1.Pod) bool) error {
	labels, err := metav1.LabelSelectorAsSelector(selector)
	if err != nil {
		return err
	}
	options := &client.ListOptions{Namespace: namespace, LabelSelector: labels, Limit: podsPerPage}
	for {
		var page corev1.PodList
		if err := from.List(ctx, &page, options); err != nil {
			return fmt.Errorf("listing pods: %w", err)
		}
		for i := range page.Items {
			if !visit(&page.Items[i]) {
				return nil
			}
		}
		// The second token is a cache's, which has no pages.
		if options.Continue = page.Continue; page.Continue == "" || page.Continue == "continue-not-supported" {
			return nil
		}
	}
}

// AllPodsAre reports whether a label selector finds live pods, and each of them passes a test.
func AllPodsAre(
	ctx context.Context, from client.Reader, namespace string, selector *metav1.LabelSelector, test func(*selection.PodSummary) bool,
) (bool, error) {
	passed := false
	err := EachPod(ctx, from, namespace, selector, func(pod *corev1.Pod) bool {
		if !selection.IsLive(pod) {
			return true
		}
		passed = test(selection.Summarize(pod))
		return passed
	})
	return passed && err == nil, err
}
