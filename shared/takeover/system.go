// Package takeover has the commands with which a component replaces a live installation of another system, and leaves again.
//
// It is for this workspace only.
package takeover

import (
	"context"
	"path"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/shared/startup"
)

// System describes what a component replaces.
type System struct {
	// Component is ours, and Name the other's.
	Component, Name string
	// Deployments have the stock names. One of another name is known by its hold on one of the Leases.
	Deployments, Leases []string
	// Namespaces are the stock ones.
	Namespaces []string
	// Definitions are the CRDs that the chart installs, and Converted those of them for which it serves conversions.
	Definitions, Converted []string
	// WebhookPath is a part of the path of the old webhooks. If it is empty, their configurations are kept.
	WebhookPath string
	// InPlace means that the chart has to go into the old namespace.
	InPlace bool
	// Confined means that the operator may see the Leases of its own namespace alone.
	Confined bool
	// OtherRole is the subcommand, if any, of a Deployment of ours that replaces nothing.
	OtherRole string
	// Types registers the kinds that the two functions use.
	Types []func(*runtime.Scheme) error
	// Inspect adds to a report what only the component knows.
	Inspect func(context.Context, *Survey) error
	// Release takes the component's finalizers and hooks off users' objects, and says from how many.
	Release func(context.Context, Cluster) (int, error)
}

// Guard makes an operator wait for the system's controllers.
func (s System) Guard(options *startup.Options, flags *pflag.FlagSet) {
	options.Predecessor = startup.Predecessor{Leases: s.Leases}
	if !s.Confined {
		options.Predecessor.Namespaces = s.Namespaces
	}
	options.Predecessor.AddFlags(flags)
}

// Cluster is the user's access to the cluster.
type Cluster struct {
	client.Client
	Config *rest.Config
	leases coordination.LeasesGetter
}

// Survey is a report in the making, and what it is made from.
type Survey struct {
	Cluster
	*Report
	// Old are the old controllers' Deployments.
	Old []appsv1.Deployment
	// Installed is our own Deployment, or nil.
	Installed *appsv1.Deployment
	// Before and After are further commands, to be run before the chart is installed and at the end.
	Before, After []Command
	// Instead, if set, replaces all commands, for an installation that someone else deploys.
	Instead []Command
}

// Flag returns the value that an old controller is given for a flag, or "".
func (s *Survey) Flag(name string) string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	values := flags.StringArray(name, nil, "")
	for _, d := range s.Old {
		for _, c := range d.Spec.Template.Spec.Containers {
			args := slices.Concat(c.Command, c.Args)
			for i, arg := range args {
				if arg == "--"+name && (i+1 == len(args) || strings.HasPrefix(args[i+1], "-")) {
					args[i] += "=true"
				}
			}
			_ = flags.Parse(args) // What cannot be parsed is not this flag.
		}
	}
	return strings.Join(*values, ",")
}

// VolumeAt returns the volume that an old controller has mounted at a folder, or nil.
func (s *Survey) VolumeAt(dir string) *corev1.Volume {
	for _, d := range s.Old {
		pod := d.Spec.Template.Spec
		for _, c := range pod.Containers {
			for _, mount := range c.VolumeMounts {
				if i := slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name }); i >= 0 && path.Clean(mount.MountPath) == path.Clean(dir) {
					return &pod.Volumes[i]
				}
			}
		}
	}
	return nil
}

func isOurs(obj metav1.Object) bool { return obj.GetLabels()["app.kubernetes.io/part-of"] == "quintet" }
