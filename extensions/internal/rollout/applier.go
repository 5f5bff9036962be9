// Package rollout turns an extension's bundle, or its Helm release, into revisions.
package rollout

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	k8slabels "k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/render"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
)

const newRevisionText = "New revision created"

// Change is what a new revision would do.
type Change struct {
	Extension *ocv1.ClusterExtension
	Objects   []*unstructured.Unstructured
	// Replaced are the objects of the revisions that it would archive.
	Replaced []*unstructured.Unstructured
}

// Preflight may refuse a change before anything is written.
type Preflight func(ctx context.Context, change Change) error

// Applier makes a revision whenever an extension's bundle or rendered objects change.
type Applier struct {
	Revisions revision.Store
	// Live must not be a cache.
	Live       client.Reader
	Preflights []Preflight
	// Certificates chooses the issuer for an extension that has not had webhooks before.
	Certificates      func(context.Context) (render.CertificateProvider, error)
	AllNamespacesOnly bool

	rendered renderings
}

// Apply reports whether the bundle has rolled out and, if not, how far it has come.
func (a *Applier) Apply(ctx context.Context, content fs.FS, ext *ocv1.ClusterExtension, labels, annotations map[string]string) (bool, string, error) {
	history, err := revision.List(ctx, a.Revisions.Client, ext.Name)
	if err != nil {
		return false, "", err
	}
	newest := history.Newest()
	annotations = k8slabels.Merge(annotations, identity.Annotations(ext))
	input, err := digestOf(content, ext, labels, annotations)
	if err != nil {
		return false, "", err
	}
	if isLive(newest) && failureOf(newest) == nil && a.rendered.gave(input, newest) {
		return outcomeOf(newest)
	}
	draft, err := a.Draft(ctx, content, ext, history, labels, annotations)
	if err != nil {
		return false, "", err
	}
	for _, rev := range history {
		if isLive(rev) {
			if err := a.Revisions.Restore(ctx, rev, draft.Phases); err != nil {
				return false, "", err
			}
		}
	}
	upToDate, err := a.describes(ctx, newest, ext, draft.Phases, annotations)
	if err != nil {
		return false, "", err
	}
	if upToDate {
		if err := a.restamp(ctx, newest, draft); err != nil {
			return false, "", err
		}
		if err := a.finish(ctx, input, newest, history.Before(newest.Spec.Revision)); err != nil {
			return false, "", err
		}
		return outcomeOf(newest)
	}

	change, err := a.Change(ctx, ext, history, draft)
	if err == nil {
		err = a.preflight(ctx, change)
	}
	if err != nil {
		return false, "", err
	}
	next := history.Next(ext, labels, draft.Annotations)
	if err := a.Revisions.Create(ctx, next, draft.Phases); err != nil {
		return false, "", err
	}
	log.FromContext(ctx).Info("Created a revision", "revision", next.Name, "bundle", annotations[ocv1.BundleNameAnnotation])
	return false, newRevisionText, a.finish(ctx, input, next, history)
}

// restamp records on an unfinished revision that it also answers a changed request, so that its deadline goes on counting.
func (a *Applier) restamp(ctx context.Context, rev *ocv1.ClusterExtensionRevision, draft Draft) error {
	before := rev.DeepCopy()
	for _, key := range []string{ocv1.SourceDigestAnnotation, ocv1.ConfigDigestAnnotation} {
		if rev.Annotations[key] != draft.Annotations[key] {
			rev.Annotations[key] = draft.Annotations[key]
		}
	}
	if revision.Succeeded(rev) || maps.Equal(before.Annotations, rev.Annotations) {
		return nil
	}
	return a.Revisions.Client.Patch(ctx, rev, optimistic.Patch(before))
}

// finish does what follows the creation of a revision, which a crash may have cut short.
func (a *Applier) finish(ctx context.Context, input digest, rev *ocv1.ClusterExtensionRevision, earlier revision.History) error {
	if err := errors.Join(a.Revisions.Claim(ctx, rev), a.prune(ctx, earlier)); err != nil {
		return err
	}
	a.rendered.remember(input, rev)
	return nil
}

func isLive(rev *ocv1.ClusterExtensionRevision) bool {
	return rev != nil && !rev.Archived() && rev.DeletionTimestamp == nil
}

// failureOf returns the error that ended the last pass over rev, such as a lost Secret or a lost right, or nil.
func failureOf(rev *ocv1.ClusterExtensionRevision) error {
	available := meta.FindStatusCondition(rev.Status.Conditions, ocv1.TypeAvailable)
	if available == nil || available.Reason != ocv1.ReasonReconcileFailure {
		return nil
	}
	return fmt.Errorf("maintaining revision %s: %s", rev.Name, available.Message)
}

// outcomeOf passes on the failure of a revision that has rolled out, or its extension would seem at rest while drift goes uncorrected.
func outcomeOf(rev *ocv1.ClusterExtensionRevision) (bool, string, error) {
	if revision.Succeeded(rev) {
		return true, "", failureOf(rev)
	}
	return false, progressOf(rev), nil
}

// describes reports whether rev, which may be nil, is a live revision with these objects and annotations.
func (a *Applier) describes(
	ctx context.Context, rev *ocv1.ClusterExtensionRevision, ext *ocv1.ClusterExtension, phases []types.Phase, annotations map[string]string,
) (bool, error) {
	if rev == nil {
		return false, nil
	}
	if owner := metav1.GetControllerOf(rev); owner != nil && owner.UID != ext.UID {
		return false, fmt.Errorf("revision %s of an earlier extension of this name has not gone yet", rev.Name)
	}
	if !isLive(rev) || !k8slabels.SelectorFromValidatedSet(annotations).Matches(k8slabels.Set(rev.Annotations)) {
		return false, nil
	}
	stored, err := a.Revisions.Load(ctx, rev)
	if err != nil {
		return false, err
	}
	return slices.EqualFunc(stored, phases, func(a, b types.Phase) bool {
		return a.Name == b.Name && slices.EqualFunc(a.Objects, b.Objects, sameObject)
	}), nil
}

// sameObject compares JSON, in which 1 and 1.0 are one number.
func sameObject(a, b types.Object) bool {
	x, errA := json.Marshal(a.Object)
	y, errB := json.Marshal(b.Object)
	return errA == nil && errB == nil && bytes.Equal(x, y) && a.CollisionProtection == b.CollisionProtection
}

func progressOf(rev *ocv1.ClusterExtensionRevision) string {
	if available := meta.FindStatusCondition(rev.Status.Conditions, ocv1.TypeAvailable); available != nil {
		return fmt.Sprintf("Revision %s is rolling out: %s", rev.Name, available.Message)
	}
	return newRevisionText
}

// Change returns what making the draft a revision would do.
func (a *Applier) Change(ctx context.Context, ext *ocv1.ClusterExtension, history revision.History, draft Draft) (Change, error) {
	change := Change{Extension: ext, Objects: revision.Objects(draft.Phases)}
	for _, rev := range history {
		if rev.Archived() {
			continue
		}
		stored, err := a.Revisions.Load(ctx, rev)
		if err != nil {
			return change, err
		}
		change.Replaced = append(change.Replaced, revision.Objects(stored)...)
	}
	return change, nil
}

func (a *Applier) preflight(ctx context.Context, change Change) error {
	var refusals error
	for _, check := range a.Preflights {
		refusals = errors.Join(refusals, check(ctx, change))
	}
	return refusals
}

func (a *Applier) prune(ctx context.Context, history revision.History) error {
	for _, rev := range history.Expired() {
		if err := a.Revisions.Client.Delete(ctx, rev, client.Preconditions{UID: &rev.UID}); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("deleting old revision %s: %w", rev.Name, err)
		}
	}
	return nil
}
