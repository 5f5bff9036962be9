package rollout

import (
	"context"
	"fmt"
	"maps"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

const maxObstacleBytes = 1000

// Rollback returns an extension to its last good revision. It needs neither catalog nor registry.
type Rollback struct {
	*Applier
	// Stuck reports whether a revision has been seen to fail since the operator started.
	Stuck func(client.Object) bool
}

// RollBack makes a revision with the objects of the installed one, but with the CRDs that the cluster has now:
// going back on those could lose what has been stored since. It returns why it must not, if so.
func (r Rollback) RollBack(ctx context.Context, ext *ocv1.ClusterExtension, labels map[string]string) (refusal string, err error) {
	history, err := revision.List(ctx, r.Live, ext.Name)
	if err != nil {
		return "", err
	}
	good, failed := history.Installed(), history.Newest()
	if good == nil || good == failed || revision.Undone(failed.Annotations) != nil || !r.Stuck(failed) {
		return "", nil // The cache or the engine is about to catch up.
	}
	stored, err := r.Revisions.Load(ctx, good)
	if err != nil {
		return "", err
	}
	crds, err := r.liveCRDs(ctx, history)
	if err != nil {
		return "", err
	}
	if name := unconvertible(revision.Objects(stored), crds); name != "" {
		return fmt.Sprintf("It is not rolled back, as CRD %s now needs conversions that the installed version does not serve.", name), nil
	}

	annotations := maps.Clone(good.Annotations)
	annotations[ocv1.RolledBackFromAnnotation] = revision.Encode(attemptOf(failed, ext))
	annotations[ocv1.KeptCRDsAnnotation] = "true"
	annotations[ocv1.SourceDigestAnnotation] = "none" // It answers no request, so the extension goes on resolving.
	next := history.Next(ext, labels, annotations)
	if err := r.Revisions.Create(ctx, next, revision.Phases(withCRDs(revision.Objects(stored), crds), labels, ocv1.CollisionProtectionPrevent)); err != nil {
		return "", err
	}
	log.FromContext(ctx).Info("Rolling back", "failed", failed.Name, "restoring", good.Name, "revision", next.Name)
	return "", r.Revisions.Claim(ctx, next)
}

func attemptOf(failed *ocv1.ClusterExtensionRevision, ext *ocv1.ClusterExtension) revision.Attempt {
	attempt := revision.Attempt{
		BundleMetadata: revision.BundleOf(failed.Annotations),
		Image:          failed.Annotations[ocv1.BundleReferenceAnnotation],
		Generation:     ext.Generation,
	}
	if state := meta.FindStatusCondition(failed.Status.Conditions, ocv1.TypeAvailable); state != nil {
		attempt.Obstacle = fmt.Sprintf("%.*s", maxObstacleBytes, state.Message)
	}
	return attempt
}

// liveCRDs returns each CRD of the extension as the revision that last wrote it has it.
func (a *Applier) liveCRDs(ctx context.Context, history revision.History) ([]*unstructured.Unstructured, error) {
	var crds []*unstructured.Unstructured
	for _, rev := range history {
		if rev.Archived() {
			continue
		}
		stored, err := a.Revisions.Load(ctx, rev)
		if err != nil {
			return nil, err
		}
		for _, obj := range slices.DeleteFunc(revision.Objects(stored), func(obj *unstructured.Unstructured) bool { return !isCRD(obj) }) {
			live := &metav1.PartialObjectMetadata{}
			live.SetGroupVersionKind(obj.GroupVersionKind())
			if err := a.Live.Get(ctx, client.ObjectKeyFromObject(obj), live); client.IgnoreNotFound(err) != nil {
				return nil, err
			}
			if metav1.IsControlledBy(live, rev) {
				crds = append(crds, obj)
			}
		}
	}
	return crds, nil
}

// withCRDs adds to objects the CRDs among others, in place of those of the same name.
func withCRDs(objects, others []*unstructured.Unstructured) []*unstructured.Unstructured {
	for _, crd := range others {
		if isCRD(crd) {
			objects = append(slices.DeleteFunc(objects, func(obj *unstructured.Unstructured) bool { return isCRD(obj) && obj.GetName() == crd.GetName() }), crd)
		}
	}
	return objects
}

// unconvertible names one of the crds whose conversion webhook the older objects could not be trusted to serve.
func unconvertible(older, crds []*unstructured.Unstructured) string {
	for _, crd := range crds {
		service, versions := conversionOf(crd)
		if service != "" && !slices.ContainsFunc(older, func(old *unstructured.Unstructured) bool {
			oldService, known := conversionOf(old)
			return isCRD(old) && old.GetName() == crd.GetName() && oldService == service && known.IsSuperset(versions)
		}) {
			return crd.GetName()
		}
	}
	return ""
}

// conversionOf returns who converts a CRD's resources, or nothing if no webhook does, and between which versions.
func conversionOf(manifest *unstructured.Unstructured) (webhook string, versions sets.Set[string]) {
	var crd apiextensionsv1.CustomResourceDefinition
	if !isCRD(manifest) || runtime.DefaultUnstructuredConverter.FromUnstructured(manifest.Object, &crd) != nil ||
		crd.Spec.Conversion == nil || crd.Spec.Conversion.Webhook == nil {
		return "", nil
	}
	versions = sets.New[string]()
	for _, version := range crd.Spec.Versions {
		versions.Insert(version.Name)
	}
	return revision.Encode(crd.Spec.Conversion.Webhook.ClientConfig), versions
}
