// Package machines reads, creates and updates the three objects that make up a server.
package machines

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/cluster-api/controllers/external"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bootstrapv1 "github.com/quintet-operators/quintet/k3s-controlplane/api/bootstrap/v1beta2"
	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
)

// Server is a Machine with its config and its infrastructure, either of which may be nil.
type Server struct {
	Machine        *clusterv1.Machine
	Config         *bootstrapv1.KThreesConfig
	Infrastructure *unstructured.Unstructured
	// Unread means that either may be nil only because a read failed.
	Unread bool
}

// Fleet acts on the servers of one control plane.
type Fleet struct {
	Client client.Client
	// Reader bypasses the cache, which may lag and which drops managed fields.
	Reader       client.Reader
	ControlPlane *controlplanev1.KThreesControlPlane
	ClusterName  string
}

// List returns a Cluster's control-plane Machines, whoever owns them, sorted by name.
func List(ctx context.Context, reader client.Reader, cluster client.ObjectKey) ([]*clusterv1.Machine, error) {
	var list clusterv1.MachineList
	err := reader.List(ctx, &list, client.InNamespace(cluster.Namespace),
		client.MatchingLabels{clusterv1.ClusterNameLabel: cluster.Name}, client.HasLabels{clusterv1.MachineControlPlaneLabel})
	if err != nil {
		return nil, fmt.Errorf("listing Machines: %w", err)
	}
	found := make([]*clusterv1.Machine, len(list.Items))
	for i := range list.Items {
		found[i] = &list.Items[i]
	}
	slices.SortFunc(found, func(a, b *clusterv1.Machine) int { return strings.Compare(a.Name, b.Name) })
	return found, nil
}

// Load reads the other two objects of a Machine.
func (f Fleet) Load(ctx context.Context, m *clusterv1.Machine) (Server, error) {
	s := Server{Machine: m}
	if name := m.Spec.Bootstrap.ConfigRef.Name; name != "" {
		config := &bootstrapv1.KThreesConfig{}
		if err := f.Reader.Get(ctx, client.ObjectKey{Namespace: m.Namespace, Name: name}, config); err == nil {
			s.Config = config
		} else if !apierrors.IsNotFound(err) {
			return s, fmt.Errorf("reading KThreesConfig %s: %w", name, err)
		}
	}
	var err error
	s.Infrastructure, err = external.GetObjectFromContractVersionedRef(ctx, f.Client, m.Spec.InfrastructureRef, m.Namespace)
	return s, client.IgnoreNotFound(err)
}

// HasBootstrapData reports whether the cluster's secrets may have reached a machine.
func (s Server) HasBootstrapData() bool {
	return s.Machine.Spec.Bootstrap.DataSecretName != nil || s.Config != nil && s.Config.Status.DataSecretName != nil
}

// Outdated says why a server must be replaced, or nothing. What cannot be read never makes it so.
func (s Server) Outdated(spec *controlplanev1.KThreesControlPlaneSpec, now time.Time) string {
	var reasons []string
	if have, want := s.Machine.Spec.Version, spec.EffectiveVersion(); have != want {
		reasons = append(reasons, fmt.Sprintf("version is %s, not %s", have, want))
	}
	if template := spec.MachineTemplate.EffectiveInfrastructureRef(); s.clonedFromOther(template) {
		reasons = append(reasons, fmt.Sprintf("infrastructure is not from %s %s", template.Kind, template.Name))
	}
	if s.Config != nil && !equality.Semantic.DeepEqual(normal(s.Config.Spec), normal(spec.KThreesConfigSpec)) {
		reasons = append(reasons, "kthreesConfigSpec has changed")
	}
	if after := spec.EffectiveRolloutAfter(); after != nil && !now.Before(after.Time) && s.Machine.CreationTimestamp.Before(after) {
		reasons = append(reasons, "created before the rollout time")
	}
	return strings.Join(reasons, "; ")
}

func (s Server) clonedFromOther(template clusterv1.ContractVersionedObjectReference) bool {
	if s.Infrastructure == nil {
		return false
	}
	annotations := s.Infrastructure.GetAnnotations()
	name, kind := annotations[clusterv1.TemplateClonedFromNameAnnotation], annotations[clusterv1.TemplateClonedFromGroupKindAnnotation]
	return name != "" && kind != "" && (name != template.Name || kind != template.GroupKind().String())
}

// normal drops the differences that do not reach a machine.
func normal(spec bootstrapv1.KThreesConfigSpec) bootstrapv1.KThreesConfigSpec {
	spec.Default()
	spec.Version = ""
	spec.ServerConfig.DisableExternalCloudProvider = false
	return spec
}
