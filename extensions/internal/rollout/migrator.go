package rollout

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/helmclient"
	"github.com/quintet-operators/quintet/extensions/internal/condition"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/internal/manifest"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

// Migrator makes the first revision of an extension that was installed as a Helm release. It also takes in the revisions
// that an orphan deletion or a restore has left without an owner.
type Migrator struct {
	Revisions revision.Store
	// Live must not be a cache.
	Live     client.Reader
	Releases helmclient.ActionClientGetter
}

// Migrate needs neither catalog nor registry, and finishes what an interrupted call began.
func (m *Migrator) Migrate(ctx context.Context, ext *ocv1.ClusterExtension, labels map[string]string) error {
	history, err := revision.List(ctx, m.Revisions.Client, ext.Name)
	if err != nil {
		return err
	}
	if len(history) > 0 {
		if err := m.adopt(ctx, ext, history); err != nil {
			return err
		}
		if first := history[0]; first.Labels[ocv1.MigratedFromHelmLabel] == "true" && !revision.Succeeded(first) {
			return m.finish(ctx, first)
		}
		return m.supersede(ctx, ext, history)
	}
	if ReleaseSuperseded(ext) {
		return nil
	}

	release, err := helmclient.LastDeployed(ctx, m.Releases, ext)
	if err != nil {
		return err
	}
	if release == nil {
		return m.refuseUnrecorded(ctx, ext)
	}
	objects, err := manifest.Objects(strings.NewReader(release.Manifest))
	if err != nil {
		return fmt.Errorf("the manifest of release %s, version %d: %w", release.Name, release.Version, err)
	}
	annotations := identity.Annotations(ext)
	for _, key := range []string{ocv1.PackageNameAnnotation, ocv1.BundleNameAnnotation, ocv1.BundleVersionAnnotation, ocv1.BundleReferenceAnnotation} {
		annotations[key] = release.Labels[key]
	}
	first := history.Next(ext, k8slabels.Merge(labels, k8slabels.Set{ocv1.MigratedFromHelmLabel: "true"}), annotations)
	if err := m.Revisions.Create(ctx, first, revision.Phases(objects, labels, ocv1.CollisionProtectionNone)); err != nil {
		return err
	}
	log.FromContext(ctx).Info("Migrated a Helm release", "version", release.Version, "revision", first.Name)
	return m.finish(ctx, first)
}

// ReleaseSuperseded reports whether the Helm release of ext is out of date, and must not be migrated again.
// A copy of the extension, which OLM may have installed anew, has another UID.
func ReleaseSuperseded(ext *ocv1.ClusterExtension) bool {
	return ext.UID != "" && ext.Annotations[ocv1.ReleaseSupersededAnnotation] == string(ext.UID)
}

// supersede records that a later revision has followed the migrated one, in a place that outlasts them both.
func (m *Migrator) supersede(ctx context.Context, ext *ocv1.ClusterExtension, history revision.History) error {
	migrated := history[0].Labels[ocv1.MigratedFromHelmLabel] == "true" || metav1.HasAnnotation(ext.ObjectMeta, ocv1.ReleaseSupersededAnnotation)
	if !migrated || history.Newest().Spec.Revision == 1 || ReleaseSuperseded(ext) {
		return nil
	}
	marked := ext.DeepCopy()
	metav1.SetMetaDataAnnotation(&marked.ObjectMeta, ocv1.ReleaseSupersededAnnotation, string(ext.UID))
	return m.Revisions.Client.Patch(ctx, marked, client.MergeFrom(ext))
}

// ObjectSetKind is what OLM has called its revisions since 1.9.
const ObjectSetKind = "ClusterObjectSet"

// refuseUnrecorded keeps an extension that OLM runs from passing for a new one, which could jump to any version.
func (m *Migrator) refuseUnrecorded(ctx context.Context, ext *ocv1.ClusterExtension) error {
	if ext.Status.Install == nil {
		// OLM may have begun the first install, and never finished it.
		releases, err := m.Releases.ActionClientFor(ctx, ext)
		if err != nil {
			return err
		}
		if attempts, err := releases.History(ctx, ext.Name); err != nil || len(attempts) > 0 {
			return err
		}
	}
	var running metav1.PartialObjectMetadataList
	running.SetGroupVersionKind(appsv1.SchemeGroupVersion.WithKind("Deployment"))
	if err := m.Live.List(ctx, &running, client.InNamespace(ext.Spec.Namespace), client.MatchingLabels{ocv1.OwnerNameLabel: ext.Name}); err != nil {
		return err
	}
	for _, d := range running.Items {
		switch owner := metav1.GetControllerOf(&d); {
		case owner != nil && owner.Kind == ObjectSetKind:
			return fmt.Errorf("the Deployment %s/%s belongs to %s %s: OLM's %[3]s runtime is not taken over", d.Namespace, d.Name, ObjectSetKind, owner.Name)
		case owner != nil && owner.UID == ext.UID, owner == nil && ext.Status.Install != nil && d.Labels["app.kubernetes.io/managed-by"] == "Helm":
			return fmt.Errorf("OLM has installed the Deployment %s/%s, but the namespace %s has no deployed Helm release for it: restore the release's Secrets there, "+
				"or delete the extension with --cascade=orphan and its objects by hand", d.Namespace, d.Name, m.Revisions.Namespace)
		}
	}
	return nil
}

func (m *Migrator) adopt(ctx context.Context, ext *ocv1.ClusterExtension, history revision.History) error {
	for _, rev := range history {
		if metav1.GetControllerOf(rev) != nil || rev.DeletionTimestamp != nil {
			continue
		}
		// The cache may not show yet that it is this very extension's deletion which cut the revision loose.
		var live ocv1.ClusterExtension
		if err := m.Live.Get(ctx, client.ObjectKeyFromObject(ext), &live); err != nil || live.UID != ext.UID || live.DeletionTimestamp != nil {
			return cmp.Or(err, errors.New("the extension is being deleted"))
		}
		patch := optimistic.Patch(rev)
		// An anchor comes back with a new witness, if the extension needs one.
		rev.OwnerReferences = append(slices.DeleteFunc(rev.OwnerReferences, revision.IsAnchor),
			*metav1.NewControllerRef(ext, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionKind)))
		if err := m.Revisions.Client.Patch(ctx, rev, patch); err != nil {
			return fmt.Errorf("adopting revision %s: %w", rev.Name, err)
		}
	}
	return nil
}

func (m *Migrator) finish(ctx context.Context, first *ocv1.ClusterExtensionRevision) error {
	if err := m.Revisions.Claim(ctx, first); err != nil {
		return err
	}
	return m.markSucceeded(ctx, first.Name)
}

// markSucceeded returns only when the cache shows the mark. Without it, the steps that follow would
// take the extension for a new one and resolve it free of upgrade edges.
func (m *Migrator) markSucceeded(ctx context.Context, name string) error {
	err := retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		rev := &ocv1.ClusterExtensionRevision{}
		if err := m.Revisions.Client.Get(ctx, client.ObjectKey{Name: name}, rev); err != nil || revision.Succeeded(rev) {
			return err
		}
		conditions := condition.Of(rev, &rev.Status.Conditions)
		conditions.Set(ocv1.TypeSucceeded, metav1.ConditionTrue, ocv1.ReasonRolloutSuccess, "Revision succeeded rolling out.")
		if !conditions.Keep(ocv1.TypeAvailable) {
			conditions.Set(ocv1.TypeAvailable, metav1.ConditionUnknown, ocv1.ReasonMigrated, "Revision was made from a Helm release.")
		}
		return m.Revisions.Client.Status().Update(ctx, rev)
	})
	if err != nil {
		return fmt.Errorf("marking revision %s as rolled out: %w", name, err)
	}
	return m.Revisions.Await(ctx, name, revision.Succeeded)
}
