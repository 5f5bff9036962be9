// Package controllers holds the reconcilers of extensions, revisions and the catalog cache, and the steps
// that an extension's pass is made of.
package controllers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/quintet-operators/quintet/extensions/internal/dependency"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	crcontroller "sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/optimistic"
	"github.com/quintet-operators/quintet/extensions/internal/pacing"
)

const (
	workers    = 4
	maxBackoff = 30 * time.Second
)

// ClusterExtensionReconciler runs its steps over each ClusterExtension.
type ClusterExtensionReconciler struct {
	client.Client
	ReconcileSteps ReconcileSteps
}

// Reconcile runs the steps on a copy of the extension, and saves what they changed of its status and
// finalizers, also after an error.
func (r *ClusterExtensionReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	stored := &ocv1.ClusterExtension{}
	if err := r.Get(ctx, req.NamespacedName, stored); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	ext := stored.DeepCopy()
	result, err := r.ReconcileSteps.Reconcile(ctx, ext)
	if errors.Is(err, pacing.ErrWaiting) {
		result, err = ctrl.Result{RequeueAfter: time.Second}, nil
		// After a restart the catalogs are pulled again, which is no news to an extension whose spec has been answered.
		if last := meta.FindStatusCondition(stored.Status.Conditions, ocv1.TypeProgressing); last != nil && last.ObservedGeneration == stored.Generation {
			return result, nil
		}
	}
	if saveErr := r.save(ctx, stored, ext); saveErr != nil {
		return pacing.Retry(err, saveErr)
	}
	return result, err
}

// save writes the status first, since the extension may vanish with its last finalizer.
func (r *ClusterExtensionReconciler) save(ctx context.Context, stored, ext *ocv1.ClusterExtension) error {
	if !equality.Semantic.DeepEqual(stored.Status, ext.Status) {
		stored.Status = ext.Status
		if err := r.Status().Update(ctx, stored); err != nil {
			return err
		}
	}
	if slices.Equal(stored.Finalizers, ext.Finalizers) {
		return nil
	}
	patch := optimistic.Patch(stored)
	stored.Finalizers = ext.Finalizers
	return r.Patch(ctx, stored, patch)
}

// ControllerBuilderOption edits the builder of the extension controller.
type ControllerBuilderOption func(builder *ctrl.Builder)

// WithOwns queues an extension when an object of this type that it controls changes.
func WithOwns(obj client.Object) ControllerBuilderOption {
	return func(builder *ctrl.Builder) { builder.Owns(obj) }
}

// SetupWithManager watches extensions, whose changes also queue their dependencies and dependents, and catalogs,
// any change of which queues every extension.
func (r *ClusterExtensionReconciler) SetupWithManager(mgr ctrl.Manager, opts ...ControllerBuilderOption) (crcontroller.Controller, error) {
	builder := ctrl.NewControllerManagedBy(mgr).Named("extension").
		For(&ocv1.ClusterExtension{}).
		Watches(&ocv1.ClusterCatalog{}, handler.EnqueueRequestsFromMapFunc(r.allExtensions)).
		Watches(&ocv1.ClusterExtension{}, handler.EnqueueRequestsFromMapFunc(r.related)).
		WithOptions(pacing.Options(workers, maxBackoff, pacing.PullingPass))
	for _, opt := range opts {
		opt(builder)
	}
	return builder.Build(r)
}

func (r *ClusterExtensionReconciler) allExtensions(ctx context.Context, _ client.Object) []ctrl.Request {
	return r.extensions(ctx, func(*ocv1.ClusterExtension) bool { return true })
}

func (r *ClusterExtensionReconciler) related(ctx context.Context, obj client.Object) []ctrl.Request {
	changed := obj.(*ocv1.ClusterExtension)
	return r.extensions(ctx, func(other *ocv1.ClusterExtension) bool { return dependency.Related(changed, other) })
}

func (r *ClusterExtensionReconciler) extensions(ctx context.Context, concerned func(*ocv1.ClusterExtension) bool) (requests []ctrl.Request) {
	var list ocv1.ClusterExtensionList
	if err := r.List(ctx, &list, client.UnsafeDisableDeepCopy); err != nil {
		log.FromContext(ctx).Error(err, "Cannot list the extensions that a change may concern")
	}
	for i := range list.Items {
		if concerned(&list.Items[i]) {
			requests = append(requests, ctrl.Request{NamespacedName: client.ObjectKeyFromObject(&list.Items[i])})
		}
	}
	return requests
}
