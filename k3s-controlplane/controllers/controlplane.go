// Package controllers holds the reconcilers of the k3s control-plane provider.
//
// The manager's scheme needs the core types, Cluster API's v1beta2 core types,
// and v1beta2 of both providers' APIs.
package controllers

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-logr/logr"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/machines"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/metrics"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/plan"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/status"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/workload"
)

// ErrPreConditionFailed is wrapped by every reason for which scaling or a rollout has to wait.
// It shows in events and conditions, never as Reconcile's error.
var ErrPreConditionFailed = plan.ErrPrecondition

// No Secret is ever deleted, but adopting the token takes that right where owner references are checked.
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kthreescontrolplanes,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kthreescontrolplanes/status;kthreescontrolplanes/finalizers,verbs=update
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kthreesconfigs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=infrastructure.cluster.x-k8s.io,resources=*,verbs=get;create;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machines/status,verbs=patch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters,verbs=get;list;watch
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=machinepools,verbs=list;watch
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create;update;delete
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch

// KThreesControlPlaneReconciler creates, scales, upgrades, heals and deletes the servers of each control plane.
type KThreesControlPlaneReconciler struct {
	client.Client
	// Log, if set, replaces the manager's logger.
	Log    logr.Logger
	Scheme *runtime.Scheme
	// EtcdDialTimeout and EtcdCallTimeout default to 10 s and 15 s.
	EtcdDialTimeout time.Duration
	EtcdCallTimeout time.Duration
	// Concurrency is how many control planes are reconciled at once, not counting those that wait
	// for their workload cluster. It defaults to one.
	Concurrency int
	// WatchFilter, if set, limits the reconciler to objects with that cluster.x-k8s.io/watch-filter label.
	WatchFilter string

	live      client.Reader
	recorder  events.EventRecorder
	workloads workload.Pool
	turns     turns
}

// SetupWithManager watches control planes, their Machines and their Clusters. Log may be nil.
func (r *KThreesControlPlaneReconciler) SetupWithManager(ctx context.Context, mgr ctrl.Manager, log *logr.Logger) error {
	if r.Client == nil {
		r.Client = mgr.GetClient()
	}
	r.live, r.recorder = mgr.GetAPIReader(), mgr.GetEventRecorder("k3s-control-plane-controller")
	r.turns = make(turns, max(r.Concurrency, 1))
	return ctrl.NewControllerManagedBy(mgr).
		For(&controlplanev1.KThreesControlPlane{}, builder.WithPredicates(notOnlyStatus)).
		Owns(&clusterv1.Machine{}).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.ClusterToKThreesControlPlane(ctx, log))).
		WatchesRawSource(&r.workloads).
		WithOptions(options(r.Concurrency, chooseLogger(mgr, log, r.Log))).
		Complete(r)
}

// ClusterToKThreesControlPlane maps a Cluster to its control plane, if that is of our kind. Log may be nil.
func (r *KThreesControlPlaneReconciler) ClusterToKThreesControlPlane(ctx context.Context, log *logr.Logger) handler.MapFunc {
	if log == nil {
		log = new(ctrl.LoggerFrom(ctx))
	}
	return func(_ context.Context, o client.Object) []ctrl.Request {
		cluster, ok := o.(*clusterv1.Cluster)
		if !ok || cluster == nil {
			log.Error(nil, "Expected a Cluster", "type", fmt.Sprintf("%T", o))
			return nil
		}
		if key, ours := machines.ControlPlaneOf(cluster); ours {
			return []ctrl.Request{{NamespacedName: key}}
		}
		return nil
	}
}

// Reconcile takes at most one step for a control plane and reports on it. Waiting is a requeue, not an error.
func (r *KThreesControlPlaneReconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	p := &pass{reconciler: r, reader: readerOr(r.live, r.Client), cp: &controlplanev1.KThreesControlPlane{}, endTurn: r.turns.take()}
	defer p.endTurn()
	p.now, p.measured.Expiry = time.Now(), map[string]time.Time{}
	if err := p.reader.Get(ctx, req.NamespacedName, p.cp); client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, err
	} else if err != nil || filteredOut(p.cp, r.WatchFilter) {
		r.forget(req.NamespacedName)
		return ctrl.Result{}, nil
	}
	if err := p.findCluster(ctx); err != nil {
		return ctrl.Result{}, err
	}

	var err error
	switch {
	case annotations.HasPaused(p.cp) || p.cluster != nil && annotations.IsPaused(p.cluster, p.cp):
		r.forget(req.NamespacedName)
		paused := p.cp.Status.DeepCopy()
		paused.Conditions.Set(status.Flag(clusterv1.PausedCondition, true, ""), p.cp.Generation, metav1.NewTime(p.now))
		err = p.saveStatus(ctx, *paused)
	case !p.cp.DeletionTimestamp.IsZero():
		r.forget(req.NamespacedName)
		err = p.tearDown(ctx)
	case p.cluster != nil:
		err = p.converge(ctx)
	default:
		r.forget(req.NamespacedName)
	}
	return result(p.again, err)
}

// forget stops watching a control plane that is not ours to keep running.
func (r *KThreesControlPlaneReconciler) forget(key client.ObjectKey) {
	r.workloads.Forget(key)
	metrics.Forget(key)
}

// converge is the work of one pass for a control plane that is meant to exist.
func (p *pass) converge(ctx context.Context) error {
	if err := p.patch(ctx, p.claim); err != nil {
		return err
	}
	if err := p.loadServers(ctx); err != nil {
		return err
	}
	err := p.prepare(ctx)
	if p.stalled == "" {
		err = errors.Join(err, p.propagate(ctx))
	}
	p.inspect(ctx)
	if p.initialized() {
		err = errors.Join(err, p.patch(ctx, func() { metav1.SetMetaDataAnnotation(&p.cp.ObjectMeta, controlplanev1.InitializedAnnotation, "true") }))
	}
	if p.stalled == "" {
		snapshot := p.snapshot()
		p.held = plan.Held(snapshot)
		err = errors.Join(err, p.take(ctx, plan.Next(snapshot)))
	}
	err = errors.Join(err, p.reportOnMachines(ctx), p.report(ctx))
	p.keepWatch()
	return err
}

// keepWatch arranges the next pass, and exports what this one saw.
func (p *pass) keepWatch() {
	key, conditions := client.ObjectKeyFromObject(p.cp), p.cp.Status.Conditions
	interval, pace := busyInterval, busyPace
	if p.cp.Status.Step == "" && p.refusal == nil && conditions.IsTrue(clusterv1.ReadyCondition) && conditions.IsTrue(controlplanev1.EtcdClusterHealthyCondition) {
		interval, pace = restInterval, restPace
	}
	p.lookAgain(interval)
	if p.workload != nil {
		p.reconciler.workloads.Watch(key, p.health.Observation, pace)
	} else {
		p.reconciler.workloads.Forget(key)
	}
	p.measured.Available, p.measured.RemediationBlocked, p.measured.Etcd = conditions.IsTrue(clusterv1.AvailableCondition), p.refusal != nil, p.health.Etcd
	p.measured.Outdated = len(p.servers) - int(ptr.Deref(p.cp.Status.UpToDateReplicas, 0))
	metrics.Record(key, p.measured)
}

// claim adds the finalizer and, under a ClusterClass, the spelling of the template that Cluster API reads.
func (p *pass) claim() {
	controllerutil.AddFinalizer(p.cp, controlplanev1.Finalizer)
	if metav1.HasLabel(p.cp.ObjectMeta, clusterv1.ClusterTopologyOwnedLabel) {
		template := &p.cp.Spec.MachineTemplate
		template.Spec.InfrastructureRef = template.EffectiveInfrastructureRef()
	}
}
