package engine

import (
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/customresource"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/machinery"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
)

const (
	slowDeletion     = 8 * time.Second
	nudgedAnnotation = ocv1.Prefix + "deletion-retried"
)

// Teardown deletes the objects that rev still controls and lets go of the rest. It stops at the first
// stage whose objects have not all vanished.
func (e *Engine) Teardown(ctx context.Context, rev types.Revision, opts ...types.RevisionTeardownOption) (machinery.RevisionTeardownResult, error) {
	var options types.RevisionTeardownOptions
	for _, opt := range opts {
		opt(&options)
	}
	p := e.newPass(ctx, rev)
	var result machinery.RevisionTeardownResult
	for _, stage := range teardownStages(rev.Phases) {
		for _, id := range stage {
			var done bool
			err := retry.RetryOnConflict(secondLooks, func() (err error) {
				done, err = p.remove(ctx, id, options)
				return client.IgnoreNotFound(err)
			})
			if err != nil {
				return result, fmt.Errorf("%s: %w", id, err)
			}
			if !done {
				result.Waiting = append(result.Waiting, id)
			}
		}
		if len(result.Waiting) > 0 {
			return result, nil
		}
	}
	result.Complete = true
	return result, nil
}

// teardownStages is the phases in reverse, except that CRDs go first: their custom resources may have
// finalizers that only the extension's own controller clears.
func teardownStages(phases []types.Phase) [][]machinery.ObjectID {
	stages := make([][]machinery.ObjectID, len(phases)+1)
	for i, phase := range phases {
		for _, obj := range slices.Backward(phase.Objects) {
			id, stage := machinery.IDOf(obj.Unstructured), len(phases)-i
			if id.GVK.GroupKind() == customresource.Definition {
				stage = 0
			}
			if identified(obj.Unstructured) {
				stages[stage] = append(stages[stage], id)
			}
		}
	}
	return stages
}

// remove deals with one object, judged by the API server and not the cache, and reports whether it is done with.
func (p *pass) remove(ctx context.Context, id machinery.ObjectID, options types.RevisionTeardownOptions) (bool, error) {
	live, err := p.readMetadata(ctx, id)
	isCRD := id.GVK.GroupKind() == customresource.Definition
	switch {
	case err != nil || live == nil:
		return err == nil, err
	case isCRD && slices.ContainsFunc(options.Companions, func(other client.Object) bool { return metav1.IsControlledBy(live, other) }):
		return false, nil
	case !metav1.IsControlledBy(live, p.rev.Owner):
		return true, p.release(ctx, live)
	case options.KeepAll:
		return true, p.release(ctx, live)
	case live.DeletionTimestamp != nil && isCRD:
		return false, p.nudge(ctx, live)
	case live.DeletionTimestamp != nil:
		return false, nil
	}

	if options.KeepCRDsInUse && isCRD {
		inUse, err := customresource.InUse(ctx, p.cluster.Live, id.Key.Name)
		if err != nil {
			return false, err
		}
		if inUse {
			log.FromContext(ctx).Info("Keeping a CRD that still has custom resources", "crd", id.Key.Name)
			return true, p.release(ctx, live)
		}
	}
	writer, err := p.writer()
	if err != nil {
		return false, err
	}
	if err := writer.Delete(ctx, live, client.PropagationPolicy(metav1.DeletePropagationBackground),
		client.Preconditions{UID: &live.UID, ResourceVersion: &live.ResourceVersion}); err != nil {
		return false, err
	}
	live, err = p.readMetadata(ctx, id)
	return err == nil && live == nil, err
}

// nudge changes a CRD that is slow to go, once. An API server that was not ready to list the CRD's resources
// can lose its retry, and then looks again only after a change or five minutes.
func (p *pass) nudge(ctx context.Context, crd *metav1.PartialObjectMetadata) error {
	if time.Since(crd.DeletionTimestamp.Time) < slowDeletion || metav1.HasAnnotation(crd.ObjectMeta, nudgedAnnotation) {
		return nil
	}
	writer, err := p.writer()
	if err != nil {
		return err
	}
	nudged := crd.DeepCopy()
	metav1.SetMetaDataAnnotation(&nudged.ObjectMeta, nudgedAnnotation, "true")
	return writer.Patch(ctx, nudged, optimistic.Patch(crd))
}

// release removes the revision from an object's owners. One that it controlled is marked for the package's next install.
func (p *pass) release(ctx context.Context, live *metav1.PartialObjectMetadata) error {
	released := live.DeepCopy()
	if released.OwnerReferences = ownersWithout(p.rev, live.OwnerReferences); len(released.OwnerReferences) == len(live.OwnerReferences) {
		return nil
	}
	if pkg := packageOf(p.rev.Owner); pkg != "" && metav1.IsControlledBy(live, p.rev.Owner) {
		metav1.SetMetaDataAnnotation(&released.ObjectMeta, ocv1.PackageNameAnnotation, pkg)
	}
	writer, err := p.writer()
	if err != nil {
		return err
	}
	return writer.Patch(ctx, released, optimistic.Patch(live))
}

// readMetadata returns nil if the object, or its whole API, is gone or could never have been made.
func (p *pass) readMetadata(ctx context.Context, id machinery.ObjectID) (*metav1.PartialObjectMetadata, error) {
	mapping, err := p.cluster.Mapper.RESTMapping(id.GVK.GroupKind(), id.GVK.Version)
	if meta.IsNoMatchError(err) || (err == nil && mapping.Scope.Name() == meta.RESTScopeNameNamespace && id.Key.Namespace == "") {
		return nil, nil
	}
	live := &metav1.PartialObjectMetadata{}
	live.SetGroupVersionKind(id.GVK)
	if err := p.cluster.Live.Get(ctx, id.Key, live); err != nil {
		return nil, client.IgnoreNotFound(err)
	}
	return live, nil
}
