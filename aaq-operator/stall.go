package aaq_operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/drift"
	"github.com/quintet-operators/quintet/aaq-operator/internal/lifecycle"
	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
)

// validSpecAnnotation holds, on aaq-config, the last spec that could be installed.
const validSpecAnnotation = "operator.aaq.kubevirt.io/lastValidSpec"

var errRefused = errors.New("the controller is refused, so check spec.configuration.sidecarEvaluators and spec.infra")

// stall reports a spec that cannot be installed, and goes on with the last good value of each part that is wrong.
// Otherwise a typing error would let the certificates run out, and with them the creation of pods.
func (r *ReconcileAAQ) stall(ctx context.Context, aaq *v1alpha1.AAQ, status *v1alpha1.AAQStatus, cause error) (reconcile.Result, error) {
	why := lifecycle.Note{Reason: "CreateResources", Message: cause.Error()}
	lifecycle.Stall(&status.Status, why, time.Now())
	saveErr := r.saveStatus(ctx, aaq, status, corev1.EventTypeWarning, &why)

	var config corev1.ConfigMap
	if err := r.client.Get(ctx, r.key(manifest.Config), &config); err != nil || config.Annotations[validSpecAnnotation] == "" {
		return retryAfter(passInterval, errors.Join(saveErr, err))
	}
	var lastGood v1alpha1.AAQSpec
	if err := json.Unmarshal([]byte(config.Annotations[validSpecAnnotation]), &lastGood); err != nil {
		return reconcile.Result{}, fmt.Errorf("reading the annotation %s: %w", validSpecAnnotation, err)
	}
	mended := &v1alpha1.AAQ{ObjectMeta: aaq.ObjectMeta, Spec: manifest.Mend(aaq.Spec, lastGood), Status: aaq.Status}
	installation, err := r.desired(ctx, mended)
	if err == nil && errors.Is(r.tryController(ctx, installation), errRefused) {
		// These two reach the Deployment as they are written.
		mended.Spec.Configuration.SidecarEvaluators, mended.Spec.Infra = lastGood.Configuration.SidecarEvaluators, lastGood.Infra
		installation, err = r.desired(ctx, mended)
	}
	if err == nil {
		err = r.markSettings(ctx, aaq, installation)
	}
	if err != nil {
		return reconcile.Result{}, err
	}
	_, err = r.install(ctx, mended, installation)
	return retryAfter(r.nextPass(installation), errors.Join(saveErr, err))
}

// rememberSpec records a new spec as good, once the API server has been seen to accept its controller.
func (r *ReconcileAAQ) rememberSpec(ctx context.Context, aaq *v1alpha1.AAQ, installation *manifest.Installation) error {
	spec, err := json.Marshal(aaq.Spec)
	if err != nil {
		return err
	}
	var config corev1.ConfigMap
	if err := r.client.Get(ctx, r.key(manifest.Config), &config); err != nil || config.Annotations[validSpecAnnotation] == string(spec) {
		return err
	}
	switch err := r.tryController(ctx, installation); {
	case errors.Is(err, errRefused):
		return err
	case err != nil: // The upkeep must go on, and the next pass asks again.
		log.FromContext(ctx).Error(err, "Cannot try out the new spec")
		return nil
	}
	before := config.DeepCopy()
	metav1.SetMetaDataAnnotation(&config.ObjectMeta, validSpecAnnotation, string(spec))
	return r.client.Patch(ctx, &config, client.MergeFrom(before))
}

// tryController makes a dry run of the update of the controller's Deployment. A new way of counting halts the running
// controller, so nothing would be released if its successor were then refused.
func (r *ReconcileAAQ) tryController(ctx context.Context, installation *manifest.Installation) error {
	desired := installation.Deployments[slices.IndexFunc(installation.Deployments, func(d client.Object) bool { return d.GetName() == manifest.Controller })]
	live := drift.Empty(desired)
	if err := r.client.Get(ctx, client.ObjectKeyFromObject(desired), live); err != nil {
		return client.IgnoreNotFound(err)
	}
	repaired, err := drift.Repair(live, desired)
	if err != nil {
		return err
	}
	err = r.client.Patch(ctx, repaired, client.MergeFrom(live), client.DryRunAll)
	if apierrors.IsInvalid(err) || apierrors.IsForbidden(err) || apierrors.IsBadRequest(err) {
		return fmt.Errorf("%w: %w", errRefused, err)
	}
	return err
}
