package main

import (
	"cmp"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/extensions/internal/permissions"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

func rbacCommand() *cobra.Command {
	r := &renderer{}
	var account string
	command := &cobra.Command{
		Use:   "rbac BUNDLE... --namespace NAMESPACE",
		Short: "Print the least ServiceAccount, roles and bindings that can install bundles. It needs no cluster.",
		Long: `Print the least ServiceAccount, roles and bindings that can install, repair and remove bundles.

For an upgrade, name the installed bundle and each on the way. Name a bundle's dependencies after it, if the
operator is to install them. It needs no cluster.`,
		Example: `  extensions rbac ./bundle-1.0.0 --namespace greeter | kubectl apply -f -
  extensions rbac ./bundle-1.0.0 ./bundle-1.1.0 --namespace greeter -o table`,
		Args: cobra.MinimumNArgs(1),
	}
	command.Flags().StringVar(&account, "service-account", "", "The account's name. By default <extension>-installer.")
	return r.attach(command, func(cmd *cobra.Command, sources []string) error {
		var extension, firstPackage string
		var rules []permissions.Rule
		for _, source := range sources {
			name, phases, err := r.phases(cmd, source, firstPackage)
			if err != nil {
				return err
			}
			// A dependency's extension is named after its package.
			if firstPackage = cmp.Or(firstPackage, name); name == firstPackage {
				extension = cmp.Or(r.name, name)
				name = extension
			}
			needed, err := permissions.Least(name, revision.Objects(phases))
			if err != nil {
				return err
			}
			rules = append(rules, needed...)
		}
		rules = permissions.Reduce(rules)
		if r.output != formatTable {
			key := client.ObjectKey{Namespace: r.namespace, Name: cmp.Or(account, extension+"-installer")}
			return encodeObjects(cmd.OutOrStdout(), r.output, permissions.Installer(key, extension+"-installer", rules))
		}
		rows := [][]string{{"NAMESPACE", "GROUP", "RESOURCE", "VERBS", "NAMES"}}
		for _, rule := range rules {
			rows = append(rows, []string{
				cmp.Or(rule.Namespace, "<all>"), strings.Join(rule.APIGroups, ","), strings.Join(slices.Concat(rule.Resources, rule.NonResourceURLs), ","),
				strings.Join(rule.Verbs, ","), strings.Join(rule.ResourceNames, ","),
			})
		}
		return writeTable(cmd.OutOrStdout(), rows)
	})
}
