package main

import (
	"context"
	"io"
	"net/http"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/admission"
	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
	"github.com/quintet-operators/quintet/aaq-operator/internal/serving"
	"github.com/quintet-operators/quintet/shared/review"
	"github.com/quintet-operators/quintet/shared/startup"
)

type serverRole struct {
	role

	listener serving.Listener
}

func serverCommand() *cobra.Command {
	var r serverRole
	cmd := &cobra.Command{
		Use:     "server",
		Short:   "Answer the admission webhooks: gate new pods, and validate quotas",
		Example: `  POD_NAMESPACE=aaq aaq-operator server --kubeconfig ~/.kube/config --cert-dir ./tls --bind-address 127.0.0.1:8443`,
		Args:    cobra.NoArgs,
		RunE:    func(cmd *cobra.Command, _ []string) error { return r.run(cmd.Context()) },
	}
	r.QPS, r.Burst = 200, 400 // The review of an update to a released pod reads its quotas.
	r.addListenerFlags(cmd.Flags(), &r.listener, manifest.WebhookPath+", /healthz and /metrics")
	cmd.Flags().Lookup("leader-elect").Usage = "Has no effect: every replica serves."
	return cmd
}

func (r *serverRole) run(ctx context.Context) error {
	r.LeaderElect = false
	var options manager.Options
	r.listener.Narrow(&options.Cache, r.namespace())
	mgr, err := r.newManager(ctx, options, v1alpha1.KindAAQ)
	if err != nil {
		return err
	}
	live, err := client.NewWithWatch(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient()})
	if err != nil {
		return err
	}
	reviewer := &admission.Reviewer{Client: live, InstallNamespace: r.namespace(), Controller: manifest.ControllerUser(r.namespace()), OpenShift: r.openShift}
	var drain startup.Drain
	if err := mgr.Add(&drain); err != nil {
		return err
	}
	routes := http.NewServeMux()
	routes.Handle("POST "+manifest.WebhookPath, drain.Wrap(review.Server{Handler: reviewer}))
	routes.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "OK") })
	if err := r.listener.Add(ctx, mgr, routes); err != nil {
		return err
	}
	return mgr.Start(ctx)
}
