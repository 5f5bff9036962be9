package main

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quintet-operators/quintet/shared/takeover"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/cmd/statussync/internal/addon"
)

var replaced = takeover.System{
	Component:   "statussync",
	Name:        "Open Cluster Management's policy framework addon",
	Deployments: []string{addon.StockDeployment},
	Leases:      []string{addon.LeaderLease},
	Namespaces:  []string{addon.StockNamespace},
	Definitions: []string{"policies." + policyv1.Group},
	OtherRole:   "history",
	InPlace:     true, // The hub's kubeconfig is there.
	Confined:    true, // A hub grants no more.
	Inspect:     inspectAddon,
	Release: func(ctx context.Context, cluster takeover.Cluster) (int, error) {
		return cluster.RemoveFinalizers(ctx, policyv1.GroupVersion.WithKind(policyv1.Kind), policyv1.ClusterScopedFinalizer)
	},
}

func inspectAddon(_ context.Context, s *takeover.Survey) error {
	if len(s.Old) == 0 {
		return nil
	}
	if len(s.Old) > 1 {
		s.Block("there are %d addons, as on a hosting cluster: have the hub deploy the image for each, as the manual shows", len(s.Old))
	}
	namespace := s.Flag("cluster-namespace")
	s.NeverDelete = append(s.NeverDelete, "the namespace "+namespace+" or its Policies, and do not run trigger-uninstall: their template objects would go")
	s.Notes = append(s.Notes, "A policy with a template that has never reported loses its Compliant, and policies that depend on it become Pending.")
	if old := &s.Old[0]; slices.ContainsFunc(old.OwnerReferences, func(o metav1.OwnerReference) bool { return o.Kind == "AppliedManifestWork" }) {
		throughHub(s, old, cmp.Or(s.Flag("cluster-namespace-on-hub"), namespace))
		return nil
	}

	takeover.Set(s.Report, "addon.clusterNamespace", namespace)
	for flag, value := range map[string]string{"cluster-namespace-on-hub": "addon.clusterNamespaceOnHub", "compliance-api-url": "addon.historyURL"} {
		if given := s.Flag(flag); given != "" {
			takeover.Set(s.Report, value, given)
		}
	}
	if concurrency, err := strconv.Atoi(s.Flag("evaluation-concurrency")); err == nil {
		takeover.Set(s.Report, "addon.concurrency", concurrency)
	}
	takeover.Set(s.Report, "addon.lease", s.Flag("enable-lease") == "true")
	takeover.Set(s.Report, "addon.gatekeeper", s.Flag("disable-gatekeeper-sync") != "true")
	kubeconfig := s.Flag("hub-cluster-configfile")
	switch volume := s.VolumeAt(path.Dir(kubeconfig)); {
	case s.Flag("on-multicluster-hub") == "true" || s.Flag("disable-spec-sync") == "true":
		takeover.Set(s.Report, "addon.onHub", true)
	case volume == nil || volume.Secret == nil || path.Base(kubeconfig) != "kubeconfig":
		s.Block("the hub's kubeconfig %q is not the key kubeconfig of a mounted Secret, which the chart needs", kubeconfig)
	default:
		takeover.Set(s.Report, "addon.hubKubeconfigSecret", volume.Secret.SecretName)
		s.NeverDelete = append(s.NeverDelete, "the Secret "+s.Namespace+"/"+volume.Secret.SecretName+", with which the addon reaches the hub")
	}
	return nil
}

// throughHub is the way for an addon that the hub deploys: only its image changes.
func throughHub(s *takeover.Survey, old *appsv1.Deployment, cluster string) {
	image := old.Spec.Template.Spec.Containers[0].Image
	if s.Instead = []takeover.Command{}; strings.Contains(image, "/statussync") {
		s.Installed, s.Old, s.Notes = old, nil, nil
		return
	}
	s.Notes = append(s.Notes, "The hub deploys this addon. Put our image in the place of IMAGE in statussync/examples/hub/image.yaml, and "+image+" in that of OLD.",
		"Run the commands against the hub. The second replaces the addon's list of configurations, so add to it any that you have.")
	s.Instead = []takeover.Command{
		takeover.Kubectl("apply", "--namespace="+cluster, "--filename=statussync/examples/hub/image.yaml"),
		takeover.Kubectl("patch", "managedclusteraddon", "governance-policy-framework", "--namespace="+cluster, "--type=merge", fmt.Sprintf(
			`--patch={"spec":{"configs":[{"group":"addon.open-cluster-management.io","resource":"addondeploymentconfigs","namespace":%q,"name":"statussync"}]}}`, cluster)),
	}
}
