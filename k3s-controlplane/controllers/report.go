package controllers

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/machines"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/status"
)

// reportOnMachines writes our conditions on each Machine, beside Cluster API's own.
func (p *pass) reportOnMachines(ctx context.Context) error {
	var err error
	for _, s := range p.servers {
		failure := retry.RetryOnConflict(retry.DefaultRetry, func() error { return p.reportOnMachine(ctx, s) })
		if client.IgnoreNotFound(failure) != nil {
			err = errors.Join(err, fmt.Errorf("updating the status of Machine %s: %w", s.Machine.Name, failure))
		}
	}
	return err
}

func (p *pass) reportOnMachine(ctx context.Context, s machines.Server) error {
	m, before := s.Machine, s.Machine.DeepCopy()
	p.setMachineConditions(s)
	if equality.Semantic.DeepEqual(before.Status, m.Status) {
		return nil
	}
	err := p.reconciler.Status().Patch(ctx, m, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{}))
	if apierrors.IsConflict(err) {
		var fresh clusterv1.Machine
		if err := p.reader.Get(ctx, client.ObjectKeyFromObject(m), &fresh); err != nil {
			return err
		}
		*m = fresh
	}
	return err
}

func (p *pass) setMachineConditions(s machines.Server) {
	m := s.Machine
	set := func(c metav1.Condition) {
		c.ObservedGeneration = m.Generation
		apimeta.SetStatusCondition(&m.Status.Conditions, c)
	}
	if reason := s.Outdated(&p.cp.Spec, p.now); reason != "" {
		set(status.False(clusterv1.MachineUpToDateCondition, clusterv1.MachineNotUpToDateReason, reason))
	} else if !s.Unread {
		set(status.True(clusterv1.MachineUpToDateCondition, clusterv1.MachineUpToDateReason))
	}
	if verdict, ok := p.health.Machines[m.Name]; ok && p.initialized() {
		set(verdict.Agent)
		set(verdict.Etcd)
	}

	const remediated = clusterv1.MachineOwnerRemediatedCondition
	switch {
	case !apimeta.IsStatusConditionFalse(m.Status.Conditions, remediated):
	case !m.DeletionTimestamp.IsZero():
		set(status.False(remediated, controlplanev1.MachineDeletingReason, "The Machine is being deleted"))
	case apimeta.IsStatusConditionTrue(m.Status.Conditions, clusterv1.MachineHealthCheckSucceededCondition):
		apimeta.RemoveStatusCondition(&m.Status.Conditions, remediated)
	case p.refusal != nil && p.refusal.Machine == m.Name:
		set(status.False(remediated, p.refusal.Reason, p.refusal.Message))
	case p.refusal != nil:
		set(status.False(remediated, controlplanev1.RemediationDeferredReason, "Machine "+p.refusal.Machine+" comes first"))
	}
}

// report writes the control plane's status.
func (p *pass) report(ctx context.Context) error {
	in := status.Input{
		Now: p.now, ControlPlane: p.cp, ClusterName: p.clusterKey.Name, Initialized: p.initialized(),
		Machines: p.machines(), Health: p.health, Found: p.conditions,
		Waiting: cmp.Or(p.stalled, p.waiting), Stalled: p.stalled != "", Held: p.held,
		Remediating: p.remediationIn(p.cp, controlplanev1.RemediationInProgressAnnotation),
	}
	for _, m := range in.Machines {
		if record := p.remediationIn(m, controlplanev1.RemediationForAnnotation); record != nil {
			in.Remediated = append(in.Remediated, record)
		}
	}
	next := status.Compute(in)
	begins := next.Conditions.IsTrue(clusterv1.RollingOutCondition) && !p.cp.Status.Conditions.IsTrue(clusterv1.RollingOutCondition)
	err := p.saveStatus(ctx, next)
	p.measured.BeganRollout = begins && err == nil
	return err
}

// remediationIn reports a corrupt record, which counts as absent.
func (p *pass) remediationIn(o metav1.Object, annotation string) *controlplanev1.LastRemediationStatus {
	value, ok := o.GetAnnotations()[annotation]
	if !ok {
		return nil
	}
	record, err := RemediationDataFromAnnotation(value)
	if err != nil {
		p.warn("InvalidRemediationRecord", fmt.Errorf("ignoring an annotation of %s: %w", o.GetName(), err))
		return nil
	}
	return record.ToStatus()
}

// saveStatus replaces the status, since a patch would leave out the values that are false from the start.
func (p *pass) saveStatus(ctx context.Context, next controlplanev1.KThreesControlPlaneStatus) error {
	if equality.Semantic.DeepEqual(p.cp.Status, next) {
		return nil
	}
	p.cp.Status = next
	if err := p.reconciler.Status().Update(ctx, p.cp); client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("updating the status: %w", err)
	}
	return nil
}
