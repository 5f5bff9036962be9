// Package bootstrap gives each KThreesConfig's Machine or MachinePool its cloud-init data.
package bootstrap

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/util/annotations"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"

	bootstrapv1 "github.com/quintet-operators/quintet/k3s-controlplane/api/bootstrap/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/status"
)

const (
	// retryInterval is for what no watch announces: a Secret that appears, or a lock that falls free.
	retryInterval = 5 * time.Second
	// afterConflict is for a conflict that no newer config follows, such as an admission plug-in's.
	afterConflict = 500 * time.Millisecond
)

// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kthreesconfigs,verbs=list;watch
// +kubebuilder:rbac:groups=bootstrap.cluster.x-k8s.io,resources=kthreesconfigs/status;kthreesconfigs/finalizers,verbs=update
// +kubebuilder:rbac:groups=cluster.x-k8s.io,resources=clusters;machines;machinepools,verbs=list;watch
// +kubebuilder:rbac:groups=controlplane.cluster.x-k8s.io,resources=kthreescontrolplanes,verbs=get
// +kubebuilder:rbac:groups="",resources=secrets,verbs=get;create
// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get;create;delete

// Reconciler writes the bootstrap data of each KThreesConfig, once.
type Reconciler struct {
	Concurrency int
	// WatchFilter, if set, limits the reconciler to objects with that cluster.x-k8s.io/watch-filter label.
	WatchFilter string

	client client.Client
	live   client.Reader
}

// SetupWithManager watches configs, their owners and their Clusters.
func (r *Reconciler) SetupWithManager(mgr ctrl.Manager) error {
	r.client, r.live = mgr.GetClient(), mgr.GetAPIReader()
	return ctrl.NewControllerManagedBy(mgr).
		For(&bootstrapv1.KThreesConfig{}).
		Watches(&clusterv1.Machine{}, handler.EnqueueRequestsFromMapFunc(configOfOwner)).
		Watches(&clusterv1.MachinePool{}, handler.EnqueueRequestsFromMapFunc(configOfOwner)).
		Watches(&clusterv1.Cluster{}, handler.EnqueueRequestsFromMapFunc(r.configsOfCluster)).
		WithOptions(controller.Options{
			MaxConcurrentReconciles: r.Concurrency,
			ReconciliationTimeout:   time.Minute,
			RateLimiter:             workqueue.NewTypedItemExponentialFailureRateLimiter[ctrl.Request](afterConflict, retryInterval),
		}).
		Complete(r)
}

// Reconcile creates a config's data when its turn has come, and reports on it.
func (r *Reconciler) Reconcile(ctx context.Context, req ctrl.Request) (ctrl.Result, error) {
	n := node{config: &bootstrapv1.KThreesConfig{}, cluster: &clusterv1.Cluster{}}
	if err := r.client.Get(ctx, req.NamespacedName, n.config); err != nil {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}
	if r.WatchFilter != "" && n.config.Labels[clusterv1.WatchLabel] != r.WatchFilter {
		return ctrl.Result{}, nil
	}
	if found, err := r.findOwner(ctx, &n); !found {
		return ctrl.Result{}, client.IgnoreNotFound(err)
	}

	before := n.config.Status.DeepCopy()
	paused := annotations.IsPaused(n.cluster, n.config)
	n.set(status.Flag(clusterv1.PausedCondition, paused, ""))
	var result ctrl.Result
	if !paused {
		err := r.ensureData(ctx, n)
		if n.report(err); err != nil {
			result.RequeueAfter = retryInterval
		}
	}
	if equality.Semantic.DeepEqual(*before, n.config.Status) {
		return result, nil
	}
	if err := r.client.Status().Update(ctx, n.config); apierrors.IsConflict(err) {
		return ctrl.Result{RequeueAfter: afterConflict}, nil
	} else if client.IgnoreNotFound(err) != nil {
		return ctrl.Result{}, fmt.Errorf("updating the status: %w", err)
	}
	return result, nil
}

// waitError is an expected delay, as opposed to a failure.
type waitError struct{ reason, message string }

func (e waitError) Error() string { return e.message }

func (r *Reconciler) ensureData(ctx context.Context, n node) error {
	s := &n.config.Status
	switch {
	case s.DataSecretName != nil:
		return nil
	case !ptr.Deref(n.cluster.Status.Initialization.InfrastructureProvisioned, false):
		return waitError{bootstrapv1.WaitingForClusterInfrastructureReason, "The Cluster's infrastructure is not provisioned"}
	case n.spec.Bootstrap.DataSecretName != nil: // A move or a restore has dropped the status.
		s.DataSecretName = n.spec.Bootstrap.DataSecretName
		return nil
	case !n.cluster.Spec.ControlPlaneEndpoint.IsValid():
		return waitError{bootstrapv1.WaitingForClusterInfrastructureReason, "The Cluster has no spec.controlPlaneEndpoint"}
	}
	if err := r.createData(ctx, n); err != nil {
		return err
	}
	s.DataSecretName = &n.config.Name
	return nil
}

// report sets the status from the outcome of ensureData.
func (n node) report(err error) {
	s := &n.config.Status
	s.ObservedGeneration = n.config.Generation
	s.Conditions.Normalize()
	if err == nil {
		s.Ready, s.Initialization.DataSecretCreated = true, new(true)
		n.set(status.True(bootstrapv1.DataSecretAvailableCondition, clusterv1.AvailableReason))
		n.set(status.True(clusterv1.ReadyCondition, clusterv1.ReadyReason))
		return
	}
	reason := bootstrapv1.DataSecretGenerationFailedReason
	if wait, ok := errors.AsType[waitError](err); ok {
		reason = wait.reason
	}
	n.set(status.False(bootstrapv1.DataSecretAvailableCondition, reason, err.Error()))
	n.set(status.False(clusterv1.ReadyCondition, reason, err.Error()))
}

func (n node) set(c metav1.Condition) {
	n.config.Status.Conditions.Set(c, n.config.Generation, metav1.Now())
}
