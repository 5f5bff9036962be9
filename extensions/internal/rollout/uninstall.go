package rollout

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/finalizer"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/customresource"
	"github.com/quintet-operators/quintet/extensions/internal/dependency"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

// Uninstaller is the finalizer that holds a deleted extension until its revisions have been torn down.
// When kubectl delete returns, the installer account is no longer needed.
type Uninstaller struct {
	Client client.Writer
	// Live must not be a cache.
	Live client.Reader
	// Namespace is the operator's.
	Namespace string
}

// Finalize deletes the extension's revisions, and fails while one remains.
func (u Uninstaller) Finalize(ctx context.Context, obj client.Object) (finalizer.Result, error) {
	ext := obj.(*ocv1.ClusterExtension)
	history, err := revision.List(ctx, u.Live, ext.Name)
	if err != nil {
		return finalizer.Result{}, err
	}
	orphaning, err := u.orphaning(ctx, ext, history)
	if err == nil && (orphaning || ext.Spec.RemovalPolicy == ocv1.RemovalPolicyKeepAll) {
		err = u.disown(ctx, ext)
	}
	if err != nil {
		return finalizer.Result{}, err
	}
	if orphaning {
		return finalizer.Result{}, u.letGo(ctx, ext, history)
	}
	var waiting error
	for _, rev := range history {
		if !revision.BelongsTo(rev, ext) {
			continue
		}
		if rev.DeletionTimestamp == nil {
			if err := u.Client.Delete(ctx, rev, client.Preconditions{UID: &rev.UID}); client.IgnoreNotFound(err) != nil {
				return finalizer.Result{}, err
			}
		}
		waiting = fmt.Errorf("%w for revision %s to be torn down", pacing.ErrWaiting, rev.Name)
		if state := meta.FindStatusCondition(rev.Status.Conditions, ocv1.TypeAvailable); state != nil && state.Status == metav1.ConditionFalse {
			waiting = fmt.Errorf("%w: %s", waiting, state.Message)
		}
	}
	if waiting != nil {
		return finalizer.Result{}, waiting
	}
	return finalizer.Result{}, u.spareUnmigrated(ctx, ext)
}

// spareUnmigrated turns the deletion into an orphan one if the extension itself still owns what its policy keeps.
// That is how Helm leaves objects until a revision has taken them, and the garbage collector would delete them.
func (u Uninstaller) spareUnmigrated(ctx context.Context, ext *ocv1.ClusterExtension) error {
	var kinds []schema.GroupVersionKind
	if ext.Spec.RemovalPolicy.Keeps() {
		kinds = append(kinds, customresource.Definition.WithVersion("v1"))
	}
	if ext.Spec.RemovalPolicy == ocv1.RemovalPolicyKeepAll {
		kinds = append(kinds, appsv1.SchemeGroupVersion.WithKind("Deployment"))
	}
	for _, kind := range kinds {
		var list metav1.PartialObjectMetadataList
		list.SetGroupVersionKind(kind)
		if err := u.Live.List(ctx, &list, client.MatchingLabels{ocv1.OwnerNameLabel: ext.Name}); err != nil {
			return err
		}
		for _, obj := range list.Items {
			if slices.ContainsFunc(obj.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.UID == ext.UID }) {
				err := u.Client.Delete(ctx, ext, client.PropagationPolicy(metav1.DeletePropagationOrphan), client.Preconditions{UID: &ext.UID})
				return cmp.Or(err, fmt.Errorf("%w for %s %s, which no revision has taken from Helm, to be orphaned", pacing.ErrWaiting, kind.Kind, obj.Name))
			}
		}
	}
	return nil
}

// orphaning tells an orphan deletion also after the garbage collector has done its part.
func (u Uninstaller) orphaning(ctx context.Context, ext *ocv1.ClusterExtension, history revision.History) (bool, error) {
	loose := slices.IndexFunc(history, func(rev *ocv1.ClusterExtensionRevision) bool {
		return !rev.Archived() && metav1.GetControllerOf(rev) == nil
	})
	switch {
	case controllerutil.ContainsFinalizer(ext, metav1.FinalizerOrphanDependents):
		return true, nil
	case loose < 0 || controllerutil.ContainsFinalizer(ext, metav1.FinalizerDeleteDependents):
		return false, nil
	case !revision.Anchored(history[loose]):
		return !slices.ContainsFunc(history, func(rev *ocv1.ClusterExtensionRevision) bool { return metav1.IsControlledBy(rev, ext) }), nil
	}
	witness := revision.Witness(ext, u.Namespace)
	err := u.Live.Get(ctx, client.ObjectKeyFromObject(witness), witness)
	return err == nil, client.IgnoreNotFound(err)
}

// letGo removes the anchors before the witness, without which they would stand for a foreground deletion.
func (u Uninstaller) letGo(ctx context.Context, ext *ocv1.ClusterExtension, history revision.History) error {
	for _, rev := range history {
		if revision.Anchored(rev) {
			patch := optimistic.Patch(rev)
			rev.OwnerReferences = slices.DeleteFunc(rev.OwnerReferences, revision.IsAnchor)
			if err := u.Client.Patch(ctx, rev, patch); err != nil {
				return err
			}
		}
	}
	return client.IgnoreNotFound(u.Client.Delete(ctx, revision.Witness(ext, u.Namespace)))
}

// disown hands an extension's dependencies to the user, since what it leaves running still needs them.
func (u Uninstaller) disown(ctx context.Context, ext *ocv1.ClusterExtension) error {
	for _, d := range ext.Status.Dependencies {
		if d.Extension == "" {
			continue
		}
		provider := &ocv1.ClusterExtension{}
		err := u.Live.Get(ctx, client.ObjectKey{Name: d.Extension}, provider)
		if err == nil && dependency.Ours(provider) {
			patch := client.MergeFrom(provider.DeepCopy())
			delete(provider.Labels, ocv1.DependencyLabel)
			err = u.Client.Patch(ctx, provider, patch)
		}
		if client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("keeping the dependency %s: %w", d.Extension, err)
		}
	}
	return nil
}
