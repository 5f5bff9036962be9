package main

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/manifests"
)

// request is what an account has asked for.
type request struct{ account, verb, group, resource string }

// accounts are parts of the names of each component's ServiceAccounts.
var accounts = map[string]string{"authproxy": "authproxy", "aaq-operator": "aaq-operator", "statussync": "statussync", "extensions": "extensions", "k3s-controlplane": "k3s-control"}

func rightsCommand() *cobra.Command {
	return &cobra.Command{
		Use: "rights DIR", Short: "List the generated rights that no request in a folder of audit logs has used", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			used, err := readRequests(args[0])
			if err != nil {
				return err
			}
			for _, component := range workspace.Components {
				own, _ := filepath.Glob(workspace.Path(component, "chart", "rules", "*.yaml"))
				for _, file := range own {
					err = errors.Join(err, printUnused(file, accounts[component], used))
				}
				installed, _ := filepath.Glob(workspace.Path(component, "internal", "manifest", "rules", "*", "*.yaml"))
				for _, file := range installed {
					err = errors.Join(err, printUnused(file, filepath.Base(filepath.Dir(file)), used))
				}
			}
			return err
		},
	}
}

func readRequests(dir string) ([]request, error) {
	names, _ := filepath.Glob(filepath.Join(dir, "*.log"))
	seen := map[request]bool{}
	var all []request
	for _, name := range names {
		file, err := os.Open(name)
		if err != nil {
			return nil, err
		}
		for lines := bufio.NewScanner(file); lines.Scan(); {
			var event struct {
				Verb      string
				User      struct{ Username string }
				ObjectRef struct{ APIGroup, Resource, Subresource string }
			}
			_ = json.Unmarshal(lines.Bytes(), &event) // The last line may be cut short.
			to := event.ObjectRef
			if r := (request{event.User.Username, event.Verb, to.APIGroup, strings.TrimSuffix(to.Resource+"/"+to.Subresource, "/")}); !seen[r] {
				seen[r], all = true, append(all, r)
			}
		}
		file.Close()
	}
	if len(all) == 0 {
		return nil, fmt.Errorf("%s has no audit logs: run the tests with QUINTET_AUDIT set to it", dir)
	}
	return all, nil
}

func printUnused(name, account string, used []request) error {
	file, err := os.Open(name)
	if err != nil {
		return err
	}
	defer file.Close()
	return manifests.Read(name, file, func(found manifests.Object) error {
		var role rbacv1.ClusterRole
		err := found.Decode(&role)
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				unused := slices.DeleteFunc(slices.Clone(rule.Verbs), func(verb string) bool {
					return slices.ContainsFunc(used, func(r request) bool {
						// A cache lists through a watch where the server can, and otherwise needs the right to list.
						return strings.Contains(r.account[strings.LastIndex(r.account, ":")+1:], account) && (r.verb == verb || verb == "list" && r.verb == "watch") &&
							(resource == "*" || r.resource == resource) && (rule.APIGroups[0] == "*" || slices.Contains(rule.APIGroups, r.group))
					})
				})
				if len(unused) > 0 {
					fmt.Println(strings.TrimPrefix(name, workspace.Path()+"/"), role.Name, rule.APIGroups, resource, unused)
				}
			}
		}
		return err
	})
}
