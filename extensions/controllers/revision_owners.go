package controllers

import (
	"cmp"
	"context"
	"slices"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/customresource"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

// extensionOf returns the extension that rev belongs to, or nil. The cache is new enough to tell, since it is on
// seeing the extension there that its revisions are made and deleted.
func (c *ClusterExtensionRevisionReconciler) extensionOf(ctx context.Context, rev *ocv1.ClusterExtensionRevision) (*ocv1.ClusterExtension, error) {
	ext := &ocv1.ClusterExtension{}
	if err := c.Client.Get(ctx, client.ObjectKey{Name: cmp.Or(rev.Labels[ocv1.OwnerNameLabel], rev.Name)}, ext); err != nil || !revision.BelongsTo(rev, ext) {
		return nil, client.IgnoreNotFound(err)
	}
	return ext, nil
}

func (c *ClusterExtensionRevisionReconciler) revisionsOf(ctx context.Context, ext client.Object) []ctrl.Request {
	history, err := revision.List(ctx, c.Client, ext.GetName())
	if err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the revisions of an extension")
	}
	requests := make([]ctrl.Request, len(history))
	for i, rev := range history {
		requests[i].Name = rev.Name
	}
	return requests
}

// prepare gives a revision its finalizer, and the anchor for as long as its extension needs one.
func (c *ClusterExtensionRevisionReconciler) prepare(ctx context.Context, rev *ocv1.ClusterExtensionRevision, ext *ocv1.ClusterExtension) error {
	patch := optimistic.Patch(rev)
	changed := controllerutil.AddFinalizer(rev, ocv1.TeardownFinalizer)
	switch anchored := revision.Anchored(rev); {
	case ext == nil || ext.DeletionTimestamp != nil || c.SystemNamespace == "" || anchored == (ext.Spec.Suspend || ext.Spec.RemovalPolicy.Keeps()):
	case anchored:
		rev.OwnerReferences, changed = slices.DeleteFunc(rev.OwnerReferences, revision.IsAnchor), true
	default:
		if err := c.Client.Create(ctx, revision.Witness(ext, c.SystemNamespace)); client.IgnoreAlreadyExists(err) != nil {
			return err
		}
		crd := &metav1.PartialObjectMetadata{}
		crd.SetGroupVersionKind(customresource.Definition.WithVersion("v1"))
		if err := c.Client.Get(ctx, client.ObjectKey{Name: revision.Anchor}, crd); err != nil {
			return err
		}
		rev.OwnerReferences, changed = append(rev.OwnerReferences, metav1.OwnerReference{
			APIVersion: apiextensionsv1.SchemeGroupVersion.String(), Kind: customresource.Definition.Kind, Name: crd.Name, UID: crd.UID,
		}), true
	}
	if !changed {
		return nil
	}
	return c.Client.Patch(ctx, rev, patch)
}

func (c *ClusterExtensionRevisionReconciler) dropFinalizer(ctx context.Context, rev *ocv1.ClusterExtensionRevision) error {
	patch := optimistic.Patch(rev)
	if !controllerutil.RemoveFinalizer(rev, ocv1.TeardownFinalizer) {
		return nil
	}
	return c.Client.Patch(ctx, rev, patch)
}
