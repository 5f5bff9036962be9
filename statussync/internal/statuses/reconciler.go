// Package statuses builds each managed policy's status from what has been reported on its templates,
// and writes it to both clusters.
package statuses

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/delivery"
	"github.com/quintet-operators/quintet/statussync/internal/hub"
	"github.com/quintet-operators/quintet/statussync/internal/replica"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// ControllerName labels the controller's metrics and events.
const ControllerName = "policy-status-sync"

const eventReason = "PolicyStatusSync"

// Cluster is one of the two places that a status is written to. The recorder may be nil.
type Cluster struct {
	client.Reader
	// UpdateStatus leaves the new resource version in the policy.
	UpdateStatus func(context.Context, *policyv1.Policy) error
	Recorder     record.EventRecorder
}

// Through returns the cluster behind a plain client, which may be nil.
func Through(plain client.Client, recorder record.EventRecorder) Cluster {
	update := func(ctx context.Context, policy *policyv1.Policy) error { return plain.Status().Update(ctx, policy) }
	return Cluster{Reader: plain, UpdateStatus: update, Recorder: recorder}
}

// Reconciler keeps the status of managed policies, and of their copies on the hub.
type Reconciler struct {
	Managed Cluster
	// Hub has no reader on a hub that manages itself.
	Hub          Cluster
	HubNamespace string
	Evidence     Evidence
	Memory       *Memory
	// Feed, if set, gets the reports for the history server.
	Feed *delivery.Feed
	// Paused, if set, says that nothing is to be written for now.
	Paused func(context.Context) bool
	// Disputed, if set, says that a policy must not be called Compliant whatever has been reported.
	Disputed func(*policyv1.Policy) bool
}

// Memory is what a reconciler keeps of each policy between passes. The zero value is ready for use.
type Memory struct{ policies sync.Map }

// progress is touched only by its policy's one worker.
type progress struct {
	managed, hub requeue.Lag
	// delivered is the time of the newest report that is known to have reached the hub, by template.
	delivered map[string]time.Time
	lineage   lineage
}

func (m *Memory) of(key client.ObjectKey) *progress {
	stored, known := m.policies.Load(key)
	if !known {
		stored, _ = m.policies.LoadOrStore(key, &progress{})
	}
	p, _ := stored.(*progress)
	return p
}

// Reconcile brings the status of the named managed policy, then of its hub copy, up to date.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	if r.Paused != nil && r.Paused(ctx) {
		return requeue.Paused, nil
	}
	return result(r.sync(ctx, request.NamespacedName))
}

func (r *Reconciler) sync(ctx context.Context, key client.ObjectKey) error {
	policy := &policyv1.Policy{}
	if err := r.Managed.Get(ctx, key, policy); apierrors.IsNotFound(err) {
		r.Memory.policies.Delete(key)
		r.forget(key)
		return nil
	} else if err != nil {
		return err
	}
	known := r.Memory.of(key)
	if err := known.managed.Check(policy.ResourceVersion); err != nil {
		return err
	}
	all := templates.Decode(policy)
	r.track(policy, all)

	found, err := gather(ctx, r.Evidence, &known.lineage, policy, all)
	if err != nil {
		return err
	}

	// A hub that does not answer holds up only its own copy.
	onHub, hubErr := r.hubCopy(ctx, key.Name)
	if apierrors.IsNotFound(hubErr) || onHub != nil && !replica.Matches(policy, onHub) {
		return nil // These reports are about a policy that the hub no longer asks for.
	}

	offerErr := r.offer(ctx, key, found)
	writeErr := r.writeBoth(ctx, policy, onHub, found, known)
	// Earlier events come last, since they may be many, and come even if the status cannot be written.
	return cmp.Or(writeErr, hubErr, offerErr, r.replay(ctx, key), found.unread)
}

// writeBoth writes the status where it differs. onHub is nil if there is no copy to write to.
func (r *Reconciler) writeBoth(ctx context.Context, policy, onHub *policyv1.Policy, found findings, known *progress) error {
	status := compliance.Status(policy, found.histories)
	managedBehind := !equality.Semantic.DeepEqual(policy.Status, status)
	hubBehind := onHub != nil && !equality.Semantic.DeepEqual(onHub.Status, status)
	if (managedBehind || hubBehind) && status.ComplianceState == policyv1.Compliant {
		if found.unread != nil {
			return found.unread // The object may know better.
		}
		if r.Disputed != nil && r.Disputed(policy) {
			return requeue.ErrStale // A correction is on its way.
		}
	}
	if managedBehind {
		if err := r.Managed.write(ctx, policy, status, &known.managed, "was updated"); err != nil {
			return fmt.Errorf("write the managed policy's status: %w", err)
		}
	}
	if hubBehind {
		return r.writeHub(ctx, onHub, status, known)
	}
	return nil
}

func (r *Reconciler) hubCopy(ctx context.Context, name string) (*policyv1.Policy, error) {
	if r.Hub.Reader == nil {
		return nil, nil
	}
	onHub := &policyv1.Policy{}
	if err := r.Hub.Get(ctx, client.ObjectKey{Namespace: r.HubNamespace, Name: name}, onHub); err != nil {
		return nil, fmt.Errorf("read the hub's policy: %w", err)
	}
	return onHub, nil
}

func (r *Reconciler) writeHub(ctx context.Context, onHub *policyv1.Policy, status policyv1.PolicyStatus, known *progress) error {
	if err := known.hub.Check(onHub.ResourceVersion); err != nil {
		return err
	}
	before := onHub.Status
	if err := r.Hub.write(ctx, onHub, status, &known.hub, "was updated to "+string(status.ComplianceState)); err != nil {
		return fmt.Errorf("write the hub policy's status: %w", err)
	}
	known.delivered = observeDelays(known.delivered, before, status, time.Now())
	return nil
}

// write is locked to the version that was read, so a status never lands on a spec that it is not about.
func (c Cluster) write(ctx context.Context, policy *policyv1.Policy, status policyv1.PolicyStatus, lag *requeue.Lag, outcome string) error {
	version := policy.ResourceVersion
	policy.Status, policy.ManagedFields = *status.DeepCopy(), nil
	if err := c.UpdateStatus(ctx, policy); hub.SaysGone(err, policy.Name) {
		return requeue.ErrStale
	} else if err != nil {
		return err
	}
	lag.Wrote(version, policy.ResourceVersion)
	if c.Recorder != nil {
		c.Recorder.Eventf(policy, corev1.EventTypeNormal, eventReason, "Policy %s status %s in cluster namespace %s", policy.Name, outcome, policy.Namespace)
	}
	return nil
}
