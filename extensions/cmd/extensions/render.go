package main

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/util/validation"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/bundle"
	"github.com/quintet-operators/quintet/extensions/internal/render"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/machinery/types"
)

var certificateProviders = map[string]render.CertificateProvider{"builtin": render.BuiltIn, "cert-manager": render.CertManager, "openshift": render.OpenShift}

// renderer has the flags that stand for a ClusterExtension, where there is no cluster.
type renderer struct {
	workbench
	name, namespace, watchNamespace, certificates string
	output                                        format
}

func (r *renderer) attach(command *cobra.Command, run func(*cobra.Command, []string) error) *cobra.Command {
	flags := command.Flags()
	flags.StringVarP(&r.namespace, "namespace", "n", "", "The extension's spec.namespace. Required.")
	flags.StringVar(&r.watchNamespace, "watch-namespace", "", "Its watchNamespace. By default all namespaces.")
	flags.StringVar(&r.name, "name", "", "Its name. By default the bundle's package.")
	flags.StringVar(&r.certificates, "certificates", "builtin", "Who issues the certificates of webhooks: builtin, or cert-manager or openshift on a cluster that has it.")
	r.output.addFlag(flags, formatYAML)
	return r.workbench.attach(command, run)
}

// phases returns the bundle's package, and the objects as its revision would hold them.
// A bundle of another package than the requester, if one is named, is its dependency.
func (r *renderer) phases(cmd *cobra.Command, source, requester string) (string, []types.Phase, error) {
	options := render.Options{Namespace: r.namespace, Certificates: certificateProviders[r.certificates]}
	if r.namespace == "" {
		return "", nil, errors.New("--namespace is required")
	}
	if problems := validation.IsDNS1123Label(r.namespace); len(problems) > 0 {
		return "", nil, fmt.Errorf("--namespace must name a namespace, not %q", r.namespace)
	}
	if options.Certificates == "" {
		return "", nil, errors.New("--certificates must be builtin, cert-manager or openshift")
	}
	files, err := r.open(cmd.Context(), source, r.bundles())
	if err != nil {
		return "", nil, err
	}
	b, err := bundle.Load(files)
	if err != nil {
		return "", nil, fmt.Errorf("%s: %w", source, err)
	}
	for _, field := range b.UnknownFields() {
		warn(cmd, fmt.Sprintf("%s: the ClusterServiceVersion has the unknown field %q", source, field))
	}
	objects, err := render.Objects(b, options)
	// The operator gives a dependency no settings, so it watches all namespaces if it can.
	if isDependency := requester != "" && requester != b.Package; r.watchNamespace != "" && (!isDependency || err != nil) {
		options.Config = []byte(revision.Encode(map[string]string{"watchNamespace": r.watchNamespace}))
		objects, err = render.Objects(b, options)
	}
	if err != nil {
		if strings.Contains(err.Error(), "watchNamespace") {
			err = fmt.Errorf("%w (see --watch-namespace)", err)
		}
		return "", nil, fmt.Errorf("%s: %w", source, err)
	}
	return b.Package, revision.Phases(objects, revision.OwnerLabels(cmp.Or(r.name, b.Package)), ocv1.CollisionProtectionPrevent), nil
}

func renderCommand() *cobra.Command {
	r := &renderer{}
	return r.attach(&cobra.Command{
		Use:   "render BUNDLE --namespace NAMESPACE",
		Short: "Print the objects that a bundle directory or image installs. It needs no cluster.",
		Example: `  extensions render ./bundle --namespace greeter
  extensions render registry.example.com/bundle:1.0.0 --namespace greeter --watch-namespace apps -o table`,
		Args: cobra.ExactArgs(1),
	}, func(cmd *cobra.Command, args []string) error {
		_, phases, err := r.phases(cmd, args[0], "")
		if err != nil {
			return err
		}
		if r.output != formatTable {
			return encodeObjects(cmd.OutOrStdout(), r.output, revision.Objects(phases))
		}
		rows := [][]string{{"PHASE", "KIND", "NAMESPACE", "NAME"}}
		for _, phase := range phases {
			for _, obj := range phase.Objects {
				rows = append(rows, []string{phase.Name, obj.GetKind(), obj.GetNamespace(), obj.GetName()})
			}
		}
		return writeTable(cmd.OutOrStdout(), rows)
	})
}
