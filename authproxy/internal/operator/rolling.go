package operator

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/activity"
	"github.com/quintet-operators/quintet/authproxy/internal/inventory"
	"github.com/quintet-operators/quintet/authproxy/internal/rollout"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
	"github.com/quintet-operators/quintet/shared/apierror"
)

// rollAll records its failures in the plan. It goes on after a refusal, so that one protected workload does
// not hold up the others.
func (r *Reconciler) rollAll(ctx context.Context, resource *cloudsqlv1.AuthProxyWorkload, plan *rollout.Plan, rolls []rollout.Roll) error {
	if len(rolls) == 0 {
		return nil
	}
	live, err := readThroughWebhooks(ctx, r.client, resource)
	// Pods that another replica gave newer settings look wrong to a lagging cache. And a retry rests on the status.
	if apierrors.IsNotFound(err) || apierrors.IsConflict(err) || err == nil && live.ResourceVersion != resource.ResourceVersion {
		r.pace.Abandon(rolls...)
		return errSuperseded
	} else if err != nil {
		activity.CountRolloutFailure()
		for _, roll := range rolls {
			plan.Failed(roll, err)
		}
		return err // The places are kept, or waiting resources would take turns at failing without a pause.
	}

	var refusals []error
	for _, roll := range rolls {
		err := r.roll(ctx, resource, roll)
		if client.IgnoreNotFound(err) == nil {
			continue
		}
		if errors.Is(err, errSuperseded) {
			r.pace.Abandon(roll)
		} else {
			activity.CountRolloutFailure()
		}
		if apierror.Refused(err) {
			r.pace.Refuse(client.ObjectKeyFromObject(resource), roll)
		}
		plan.Failed(roll, err)
		refusals = append(refusals, fmt.Errorf("rolling %s %q: %w", selection.KindOf(roll.Workload), roll.Workload.GetName(), err))
	}
	return errors.Join(refusals...)
}

// roll sets one annotation of a pod template, unless the API server says that the pods are right after all.
// The version lock keeps a decision that was made on outdated labels, or about a namesake, from restarting anything.
func (r *Reconciler) roll(ctx context.Context, resource *cloudsqlv1.AuthProxyWorkload, roll rollout.Roll) error {
	if pods := selection.PodSelector(roll.Workload); pods != nil && roll.IsRight != nil {
		needless, err := inventory.AllPodsAre(ctx, r.inventory.Live, resource.Namespace, pods, roll.IsRight)
		if needless || err != nil {
			r.pace.Abandon(roll)
			return err
		}
	}

	annotation, err := json.Marshal(map[string]string{stamp.Key(resource): roll.Stamp})
	if err != nil {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"resourceVersion":%q},"spec":{"template":{"metadata":{"annotations":%s}}}}`,
		roll.Workload.GetResourceVersion(), annotation)
	kind := selection.KindOf(roll.Workload)
	target := kind.New()
	target.SetNamespace(resource.Namespace)
	target.SetName(roll.Workload.GetName())
	if err := r.client.Patch(ctx, target, client.RawPatch(types.MergePatchType, patch), client.FieldOwner(name)); err != nil {
		return superseded(err)
	}
	log.FromContext(ctx).Info("Marked a pod template", "kind", kind, "workload", target.GetName(), "annotation", roll.Stamp, "cause", roll.Cause)
	r.recorder.Rolled(resource, roll)
	return nil
}
