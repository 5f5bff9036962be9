package controllers

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/health"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/machines"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/metrics"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/plan"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/secrets"
	"github.com/quintet-operators/quintet/k3s-controlplane/internal/workload"
)

// pass is one reconciliation of one control plane: what it has read, and what it has to report.
type pass struct {
	reconciler *KThreesControlPlaneReconciler
	// reader bypasses the cache, since what is read decides creations and deletions.
	reader client.Reader
	now    time.Time
	// endTurn lets another pass begin.
	endTurn func()

	cp         *controlplanev1.KThreesControlPlane
	clusterKey client.ObjectKey
	// cluster is nil before the Cluster owns the control plane, and once it is gone.
	cluster  *clusterv1.Cluster
	servers  []machines.Server
	foreign  []string
	template *unstructured.Unstructured
	workload *workload.Cluster
	health   health.Report

	// stalled keeps the pass from changing any server, cannotCreate only from adding one.
	stalled, cannotCreate string
	waiting               string
	held                  map[string]string
	measured              metrics.Pass
	refusal               *plan.Refusal
	conditions            []metav1.Condition
	again                 time.Duration
}

func (p *pass) findCluster(ctx context.Context) error {
	p.clusterKey = client.ObjectKey{Namespace: p.cp.Namespace, Name: p.cp.Labels[clusterv1.ClusterNameLabel]}
	for _, owner := range p.cp.OwnerReferences {
		if owner.Kind == clusterv1.ClusterKind && strings.HasPrefix(owner.APIVersion, clusterv1.GroupVersion.Group+"/") {
			p.clusterKey.Name = owner.Name
			cluster := &clusterv1.Cluster{}
			if err := p.reader.Get(ctx, p.clusterKey, cluster); err != nil {
				return client.IgnoreNotFound(err)
			}
			p.cluster = cluster
		}
	}
	return nil
}

func (p *pass) fleet() machines.Fleet {
	return machines.Fleet{Client: p.reconciler.Client, Reader: p.reader, ControlPlane: p.cp, ClusterName: p.clusterKey.Name}
}

func (p *pass) loadServers(ctx context.Context) error {
	all, err := machines.List(ctx, p.reader, p.clusterKey)
	if err != nil {
		return err
	}
	for _, m := range all {
		if !metav1.IsControlledBy(m, p.cp) {
			p.foreign = append(p.foreign, m.Name)
			continue
		}
		server, err := p.fleet().Load(ctx, m)
		if err != nil {
			server.Unread, p.stalled = true, fmt.Sprintf("server %s cannot be read: %v", m.Name, err)
		}
		p.servers = append(p.servers, server)
	}
	return nil
}

func (p *pass) machines() []*clusterv1.Machine {
	all := make([]*clusterv1.Machine, len(p.servers))
	for i, s := range p.servers {
		all[i] = s.Machine
	}
	return all
}

func (p *pass) initialized() bool {
	return p.cp.Status.Initialized || metav1.HasAnnotation(p.cp.ObjectMeta, controlplanev1.InitializedAnnotation) || p.health.Serving ||
		p.cluster != nil && ptr.Deref(p.cluster.Status.Initialization.ControlPlaneInitialized, false)
}

// inUse reports whether the cluster's CAs and token may have reached a machine.
func (p *pass) inUse() bool {
	return p.initialized() || len(p.foreign) > 0 || slices.ContainsFunc(p.servers, machines.Server.HasBootstrapData)
}

func (p *pass) propagate(ctx context.Context) error {
	var err error
	for _, s := range p.servers {
		err = errors.Join(err, p.fleet().Propagate(ctx, s))
	}
	if p.template != nil {
		err = errors.Join(err, p.fleet().Sweep(ctx, p.template, p.servers))
	}
	return err
}

// inspect looks at the workload cluster, once there may be one.
func (p *pass) inspect(ctx context.Context) {
	if len(p.servers) == 0 || !p.inUse() {
		return
	}
	r := p.reconciler
	credentials, err := readCredentials(ctx, p.reader, p.clusterKey)
	if err == nil {
		p.workload, err = r.workloads.Get(client.ObjectKeyFromObject(p.cp), credentials, workload.Timeouts{Dial: r.EtcdDialTimeout, Call: r.EtcdCallTimeout})
	}
	observation := health.Observation{Err: err}
	if err == nil {
		if expiry := secrets.KubeconfigExpiry(credentials.Kubeconfig); !expiry.IsZero() {
			p.measured.Expiry["kubeconfig"] = expiry
		}
		p.endTurn()
		observation = p.workload.Observe(ctx)
	} else {
		p.warn("ControlPlaneUnhealthy", err)
	}
	p.health = health.Assess(p.machines(), observation)
	if p.initialized() {
		logFailures(ctx, observation)
	}
}

func readCredentials(ctx context.Context, reader client.Reader, cluster client.ObjectKey) (workload.Credentials, error) {
	store := secrets.Store{Reader: reader, Cluster: cluster}
	kubeconfig, err := store.Kubeconfig(ctx)
	if err != nil {
		return workload.Credentials{}, err
	}
	etcdCA, err := store.CA(ctx, secrets.EtcdCA)
	if errors.Is(err, secrets.ErrMissing) {
		err = nil // The API can still be read. CertificatesAvailable names the loss.
	}
	return workload.Credentials{Kubeconfig: kubeconfig, EtcdCA: etcdCA}, err
}

// logFailures has the errors that conditions leave out because their text changes from call to call.
func logFailures(ctx context.Context, o health.Observation) {
	log := ctrl.LoggerFrom(ctx)
	if o.Err != nil {
		log.Info("Cannot reach the workload cluster", "error", o.Err.Error())
	}
	for node, answer := range o.Answers {
		if answer.Err != nil {
			log.Info("Cannot reach an etcd member", "node", node, "error", answer.Err.Error())
		}
	}
}

// patch stores a change to the control plane, if it is one.
func (p *pass) patch(ctx context.Context, change func()) error {
	before := p.cp.DeepCopy()
	change()
	if equality.Semantic.DeepEqual(before, p.cp) {
		return nil
	}
	if err := p.reconciler.Patch(ctx, p.cp, client.MergeFromWithOptions(before, client.MergeFromWithOptimisticLock{})); err != nil {
		*p.cp = *before
		return fmt.Errorf("updating the control plane: %w", err)
	}
	return nil
}

// lookAgain asks for another pass within a time. One that is not positive is ignored.
func (p *pass) lookAgain(within time.Duration) {
	if within > 0 && (p.again == 0 || within < p.again) {
		p.again = within
	}
}

func (p *pass) warn(reason string, cause error) {
	if recorder := p.reconciler.recorder; recorder != nil {
		recorder.Eventf(p.cp, nil, corev1.EventTypeWarning, reason, "Reconcile", "%.250s", cause.Error())
	}
}
