package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/api/meta"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/machines"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/plan"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/workload"
)

// take carries a decision out.
func (p *pass) take(ctx context.Context, decision plan.Decision) error {
	p.refusal = decision.Refusal
	p.schedule(decision)
	switch decision.Step.(type) {
	case plan.Create, plan.Delete, plan.RemoveMember:
		if current, err := p.stillCurrent(ctx); err != nil || !current {
			return err // The change brings another pass.
		}
	}
	switch step := decision.Step.(type) {
	case plan.Wait:
		p.waiting = step.Cause.Error()
		isNews := !slices.ContainsFunc(p.cp.Status.Conditions, func(c meta.Condition) bool { return strings.Contains(c.Message, p.waiting) })
		if isNews && p.initialized() {
			p.warn("ControlPlaneUnhealthy", step.Cause)
		}
	case plan.Create:
		if len(p.servers) == 0 {
			return p.failing("FailedInitialization", p.create(ctx, step))
		}
		return p.failing("FailedScaleUp", p.create(ctx, step))
	case plan.Delete:
		err := p.delete(ctx, step)
		if err != nil && step.Remediation != nil {
			p.refusal = &plan.Refusal{Machine: step.Machine.Name, Reason: clusterv1.InternalErrorReason, Message: err.Error()}
		}
		return p.failing("FailedScaleDown", err)
	case plan.RemoveMember:
		return removeMember(ctx, p.workload, step)
	case plan.EndRemediation:
		return p.storeRemediation(ctx, nil)
	}
	return nil
}

// stillCurrent reports whether the request and the servers have stood while the workload cluster was inspected, which can take half a minute.
func (p *pass) stillCurrent(ctx context.Context) (bool, error) {
	var cp controlplanev1.KThreesControlPlane
	var cluster clusterv1.Cluster
	servers, err := machines.List(ctx, p.reader, p.clusterKey)
	if err := errors.Join(err, p.reader.Get(ctx, client.ObjectKeyFromObject(p.cp), &cp), p.reader.Get(ctx, p.clusterKey, &cluster)); err != nil {
		return false, err
	}
	sameServers := slices.EqualFunc(servers, p.machines(), func(now, then *clusterv1.Machine) bool {
		return now.UID == then.UID && now.DeletionTimestamp.Equal(then.DeletionTimestamp)
	})
	return sameServers && cp.UID == p.cp.UID && cp.Generation == p.cp.Generation && !annotations.IsPaused(&cluster, &cp), nil
}

// schedule covers what no event announces.
func (p *pass) schedule(decision plan.Decision) {
	if _, done := decision.Step.(plan.Done); p.cannotCreate != "" && (!done || decision.Refusal != nil) {
		p.lookAgain(lackInterval)
	}
	if decision.Refusal != nil {
		p.lookAgain(decision.Refusal.Until.Sub(p.now))
	}
	if after := p.cp.Spec.EffectiveRolloutAfter(); after != nil {
		p.lookAgain(after.Sub(p.now))
	}
}

func (p *pass) failing(reason string, err error) error {
	if err != nil {
		p.waiting = err.Error()
		p.warn(reason, err)
	}
	return err
}

func (p *pass) create(ctx context.Context, step plan.Create) error {
	record, err := marshalRecord(step.Replaces)
	if err != nil {
		return err
	}
	server, err := p.fleet().Create(ctx, p.template, step.FailureDomain, record)
	if err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Created a server", "machine", server.Machine.Name, "failureDomain", step.FailureDomain)
	p.servers = append(p.servers, server)
	return errors.Join(p.storeRemediation(ctx, nil), p.fleet().Propagate(ctx, server))
}

func (p *pass) delete(ctx context.Context, step plan.Delete) error {
	all := p.machines()
	m := all[slices.IndexFunc(all, func(m *clusterv1.Machine) bool { return m.UID == step.Machine.UID })]
	if !machines.HasHook(m) {
		return fmt.Errorf("the Machine %s lacks the pre-terminate hook", m.Name)
	}
	if err := moveLeader(ctx, p.workload, step.NewLeader); err != nil {
		return err
	}
	if step.Remediation != nil {
		if err := p.storeRemediation(ctx, step.Remediation); err != nil {
			return err
		}
	}
	if err := machines.Delete(ctx, p.reconciler.Client, m); err != nil {
		return err
	}
	p.measured.Remediated = step.Remediation != nil
	ctrl.LoggerFrom(ctx).Info("Deleted a server", "machine", m.Name, "remediation", step.Remediation != nil)
	return nil
}

// storeRemediation sets the remediation in progress, or removes it for nil.
func (p *pass) storeRemediation(ctx context.Context, record *plan.Record) error {
	value, err := marshalRecord(record)
	if err != nil {
		return err
	}
	return p.patch(ctx, func() {
		if record == nil {
			delete(p.cp.Annotations, controlplanev1.RemediationInProgressAnnotation)
		} else {
			metav1.SetMetaDataAnnotation(&p.cp.ObjectMeta, controlplanev1.RemediationInProgressAnnotation, value)
		}
	})
}

// moveLeader does nothing for zero. A leader that cannot be reached is let go:
// an election costs seconds, while waiting would keep a broken server for good.
func moveLeader(ctx context.Context, cluster *workload.Cluster, to uint64) error {
	if to == 0 {
		return nil
	}
	err := cluster.MoveLeader(ctx, to)
	if errors.Is(err, workload.ErrLeaderUnreachable) {
		return nil
	}
	if err == nil {
		ctrl.LoggerFrom(ctx).Info("Moved etcd's leadership", "member", fmt.Sprintf("%x", to))
	}
	return err
}

func removeMember(ctx context.Context, cluster *workload.Cluster, step plan.RemoveMember) error {
	if err := moveLeader(ctx, cluster, step.NewLeader); err != nil {
		return err
	}
	if err := cluster.RemoveMember(ctx, step.Member.ID); err != nil {
		return err
	}
	ctrl.LoggerFrom(ctx).Info("Removed an etcd member", "member", step.Member.String())
	return nil
}
