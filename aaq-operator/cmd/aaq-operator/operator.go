package main

import (
	"context"
	"crypto/tls"
	"fmt"
	"os"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	metricsserver "sigs.k8s.io/controller-runtime/pkg/metrics/server"

	operator "github.com/quintet-operators/quintet/aaq-operator"
	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/preset"
	"github.com/quintet-operators/quintet/aaq-operator/internal/serving"
)

type operatorRole struct {
	role

	spec           string
	metricsCertDir string
}

func operatorCommand() *cobra.Command {
	var r operatorRole
	cmd := &cobra.Command{
		Use:   "aaq-operator",
		Short: "Make pods wait for quota instead of failing",
		Long: `Make pods wait for quota instead of failing.

Without a command this is the operator. For an AAQ resource it installs and maintains the webhook server,
the quota controller and their certificates. Its environment, all optional: POD_NAMESPACE, OPERATOR_VERSION,
AAQ_SERVER_IMAGE, CONTROLLER_IMAGE, PULL_POLICY, IMAGE_PULL_SECRETS, VERBOSITY, DEPLOY_CLUSTER_RESOURCES,
MONITORING_NAMESPACE, SERVICE_MONITOR_LABELS, LOG_FORMAT, CONTROLLER_ARGS.`,
		Example: `  # Run from a workstation, and create an AAQ with the default settings.
  POD_NAMESPACE=aaq aaq-operator --kubeconfig ~/.kube/config --leader-elect=false --aaq-spec '{}'`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	r.MetricsAddress, r.LeaderElect = ":8443", true
	replaced.Guard(&r.Options, cmd.Flags())
	r.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&r.spec, "aaq-spec", "",
		"Spec, in JSON or YAML, of an AAQ to create or update at start-up. An AAQ that someone else made is left alone.")
	cmd.Flags().StringVar(&r.metricsCertDir, "metrics-cert-dir", "",
		"Directory with tls.crt and tls.key for /metrics. Without them its certificate is self-signed.")
	return cmd
}

func (r *operatorRole) run(ctx context.Context) error {
	spec, err := preset.Parse(r.spec)
	if err != nil {
		return fmt.Errorf("--aaq-spec: %w", err)
	}
	var profile serving.Profile
	mgr, err := r.newManager(ctx, manager.Options{
		LeaderElectionID: operatorLease,
		Metrics:          metricsserver.Options{SecureServing: true, CertDir: r.metricsCertDir, TLSOpts: []func(*tls.Config){profile.Configure}},
	}, v1alpha1.KindAAQ)
	if err != nil {
		return err
	}
	if err := profile.Follow(ctx, mgr.GetCache()); err != nil {
		return err
	}
	// Add reads the environment, and cannot know of a namespace that comes from --kubeconfig.
	if err := os.Setenv("POD_NAMESPACE", r.namespace()); err != nil {
		return err
	}
	if err := operator.Add(mgr); err != nil {
		return err
	}
	if r.spec != "" {
		if err := mgr.Add(preset.Applier{Reader: mgr.GetAPIReader(), Writer: mgr.GetClient(), Spec: spec}); err != nil {
			return err
		}
	}
	return mgr.Start(ctx)
}
