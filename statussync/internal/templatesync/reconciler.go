// Package templatesync keeps the objects that a managed policy's templates stand for, and reports on
// the templates that no policy controller will: the faulty, the waiting, and Gatekeeper's.
package templatesync

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/tools/record"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/event"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/predicate"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/eventlog"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
	"github.com/quintet-operators/quintet/statussync/internal/kinds"
	"github.com/quintet-operators/quintet/statussync/internal/requeue"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

// The names that label the controllers' metrics and events.
const (
	ControllerName           = "policy-template-sync"
	gatekeeperControllerName = "gatekeeper-constraint-status-sync"
)

// Reconciler syncs the templates of the managed cluster's policies.
type Reconciler struct {
	// Client reads policies from a cache that has [IndexReferences].
	Client client.Client
	// Live reads past the cache, to confirm a deletion.
	Live     client.Reader
	Recorder record.EventRecorder
	Kinds    *kinds.Catalog
	Events   *eventlog.Log
	// Instance names this process in the events that it sends.
	Instance   string
	Gatekeeper bool
	Paused     func(context.Context) bool
	// Settled is told of a policy that [Reconciler.Disputes] no longer holds back.
	Settled func(client.ObjectKey)
	Workers int

	wake requeue.Trigger
	// memories maps a policy's name to its *memory.
	memories sync.Map
}

// SetupWithManager runs the reconciler when a policy, or anything that it refers to, changes.
// Gatekeeper rewrites every constraint in each audit, so its changes have a queue of their own.
func (r *Reconciler) SetupWithManager(mgr manager.Manager) error {
	audits := func(kind schema.GroupKind) bool {
		return r.Gatekeeper && (gatekeeper.Owns(kind) || kind == webhookConfigurationKind.GroupKind())
	}
	err := builder.ControllerManagedBy(mgr).Named(ControllerName).WithOptions(requeue.Options(r.Workers)).
		For(&policyv1.Policy{}, builder.WithPredicates(predicate.Or(requeue.Edits, predicate.Funcs{UpdateFunc: r.concerns}))).
		WatchesRawSource(ObjectChanges(r.Kinds, r.Client, func(kind schema.GroupKind) bool { return !audits(kind) })).
		WatchesRawSource(&r.wake).
		Complete(r)
	if err != nil || !r.Gatekeeper {
		return err
	}
	return builder.ControllerManagedBy(mgr).Named(gatekeeperControllerName).WithOptions(requeue.Options(r.Workers)).
		WatchesRawSource(ObjectChanges(r.Kinds, r.Client, audits)).
		Complete(r)
}

// Reported tells the reconciler of a new compliance event, which it may have to outrank.
func (r *Reconciler) Reported(policy client.ObjectKey) {
	if r.speaksOn(policy.Name) {
		r.wake.Add(policy)
	}
}

func (r *Reconciler) speaksOn(policy string) bool {
	m := r.recall(policy)
	return m != nil && !m.silent.Load()
}

// concerns says whether a change that is no edit of the policy can give a pass something to do.
func (r *Reconciler) concerns(e event.UpdateEvent) bool {
	policy, _ := e.ObjectNew.(*policyv1.Policy)
	return r.speaksOn(policy.Name) || !slices.Equal(e.ObjectOld.GetFinalizers(), policy.Finalizers) ||
		slices.ContainsFunc(policy.Status.Details, func(d policyv1.DetailsPerTemplate) bool {
			return len(d.History) > 0 && templates.IsHindrance(d.History[0].Message)
		})
}

// Reconcile syncs one policy's templates.
func (r *Reconciler) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	key, m := request.NamespacedName, r.memoryOf(request.Name)
	m.mu.Lock()
	defer m.mu.Unlock()
	m.silent.Store(false)

	p := &pass{Reconciler: r, memory: m, policy: &policyv1.Policy{}}
	err := r.Client.Get(ctx, key, p.policy)
	if err == nil {
		err = m.policy.Check(p.policy.ResourceVersion)
	}
	switch {
	case apierrors.IsNotFound(err):
		r.retangle(key, m, tangle{})
		r.memories.Delete(key.Name)
		forgetMetrics(key.Name)
		r.retireWatches(ctx)
		return reconcile.Result{}, nil
	case err != nil:
		return requeue.Result(err)
	case p.policy.DeletionTimestamp != nil:
		return requeue.Result(p.finalize(ctx))
	case r.Paused(ctx):
		return requeue.Paused, nil
	}
	all := templates.Decode(p.policy)
	if edited := m.turnTo(p.policy); edited {
		p.forgetLostTemplates(all)
		r.retireWatches(ctx)
	}
	p.reports = r.Events.Reports(p.policy.UID)
	err = p.run(ctx, all)
	m.silent.Store(err == nil && !p.spoke)
	r.retangle(key, m, p.tangle)
	if err == nil && !p.due.IsZero() {
		return reconcile.Result{RequeueAfter: max(time.Until(p.due), time.Millisecond)}, nil
	}
	return requeue.Result(err)
}

// pass is one reconciliation of one policy.
type pass struct {
	*Reconciler
	memory  *memory
	policy  *policyv1.Policy
	reports map[string][]compliance.Report

	// clusterScoped says that the policy has, or is getting, a cluster-scoped object.
	clusterScoped bool
	// spoke says that the addon has a report of its own on a template, and objects that one is not Compliant.
	spoke, objects bool
	tangle         tangle
	// due is when a refused write is to be tried again, if one is.
	due time.Time
}

func (p *pass) run(ctx context.Context, all []templates.Template) error {
	if duplicate, found := templates.Duplicate(all); found {
		return p.reportFault(ctx, subject{Template: duplicate}, duplicate.Fault)
	}
	var failure error
	for _, template := range all {
		failure = errors.Join(failure, p.sync(ctx, template))
	}
	if failure == nil && !p.objects {
		if p.memory.judge(p.policy, false); p.memory.asked.Swap(false) {
			p.Settled(client.ObjectKeyFromObject(p.policy))
		}
	}

	wanted, known := templates.Wanted(all)
	if !known {
		return failure // Nothing is pruned, and the finalizer stays.
	}
	if err := errors.Join(failure, p.prune(ctx, wanted)); err != nil || p.clusterScoped {
		return err
	}
	return p.release(ctx, func(kinds.Kind, *unstructured.Unstructured) error { return requeue.ErrStale })
}
