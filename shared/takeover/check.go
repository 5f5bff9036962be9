package takeover

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/shared/startup"
)

const injectCA = "cert-manager.io/inject-ca-from"

// release is how the user wants the chart installed.
type release struct {
	chart, namespace string
	valuesFiles      []string
}

// check is a survey, and the commands that it has found a need for.
type check struct {
	Survey
	system  System
	holders []startup.Holder
	stop    []Command
	remove  []Command
}

func (s System) check(ctx context.Context, cluster Cluster, r release) (*Report, error) {
	c := &check{system: s, Survey: Survey{Cluster: cluster, Report: &Report{System: s.Name, Values: map[string]json.RawMessage{}}}}
	if err := c.findControllers(ctx); err != nil {
		return nil, err
	}
	c.chooseNamespace(r.namespace)
	for _, look := range []func(context.Context) error{c.findDefinitions, c.findWebhooks, c.findBinding} {
		if err := look(ctx); err != nil {
			return nil, err
		}
	}
	if len(c.Found) == 0 && c.Installed == nil {
		return &Report{System: s.Name, State: Absent}, nil
	}
	if err := s.Inspect(ctx, &c.Survey); err != nil {
		return nil, err
	}
	c.planControllers()
	c.conclude(r)
	return c.Report, nil
}

func (c *check) findControllers(ctx context.Context) (err error) {
	if c.holders, err = startup.Holders(ctx, c.leases, metav1.NamespaceAll, c.system.Leases); err != nil {
		return err
	}
	var all appsv1.DeploymentList
	if err := c.List(ctx, &all); err != nil {
		return fmt.Errorf("listing Deployments: %w", err)
	}
	for _, d := range all.Items {
		leads := slices.ContainsFunc(c.holders, func(h startup.Holder) bool {
			return h.Rivals([]string{d.Namespace}) && isPodOf(h.Identity, d.Name)
		})
		switch {
		case isOurs(&d):
			otherRole := c.system.OtherRole != "" && slices.Contains(d.Spec.Template.Spec.Containers[0].Args, c.system.OtherRole)
			if d.Labels["app.kubernetes.io/name"] == c.system.Component && !otherRole {
				c.Installed = &d
			}
		case leads || slices.Contains(c.system.Deployments, d.Name):
			c.Old = append(c.Old, d)
			c.Found = append(c.Found, fmt.Sprintf("Deployment %s/%s, with the image %s", d.Namespace, d.Name, d.Spec.Template.Spec.Containers[0].Image))
		}
	}
	return nil
}

// isPodOf reports whether a Lease's holder has the name of a Deployment, a template's hash and a pod's suffix.
func isPodOf(identity, deployment string) bool {
	pod, _, _ := strings.Cut(identity, "_")
	rest, ok := strings.CutPrefix(pod, deployment+"-")
	return ok && strings.Count(rest, "-") <= 1 // A long name loses the second hyphen.
}

func (c *check) chooseNamespace(asked string) {
	c.Namespace = cmp.Or(asked, c.system.Component+"-system")
	switch {
	case c.Installed != nil:
		c.Namespace = c.Installed.Namespace
	case c.system.InPlace && slices.ContainsFunc(c.Old, func(d appsv1.Deployment) bool { return d.Namespace != c.Old[0].Namespace }):
		c.Block("Deployments in more than one namespace look like the old system, and the chart must go into the right one: remove the others")
	case c.system.InPlace && len(c.Old) > 0:
		if c.Namespace = c.Old[0].Namespace; asked != "" && asked != c.Namespace {
			c.Block("the chart has to go into the old namespace, %s, and not %s", c.Namespace, asked)
		}
	case c.system.InPlace && asked == "":
		c.Block("the old Deployment is gone, so name its namespace with --namespace")
	}
}

func (c *check) findDefinitions(ctx context.Context) error {
	for _, name := range c.system.Definitions {
		var crd apiextensionsv1.CustomResourceDefinition
		if err := c.Get(ctx, client.ObjectKey{Name: name}, &crd); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("reading the CRD %s: %w", name, err)
		} else if err != nil {
			continue
		}
		c.NeverDelete = append(c.NeverDelete, "the CRD "+name+", or a manifest or Helm release that holds it: its resources would go with it")
		if !isOurs(&crd) {
			c.Found = append(c.Found, "CRD "+name)
		}
		// Helm leaves these two to their old field manager.
		if from := crd.Annotations[injectCA]; from != "" && (!isOurs(&crd) || !strings.HasPrefix(from, c.Namespace+"/")) {
			c.Before = append(c.Before, Kubectl("annotate", "crd", name, injectCA+"-"))
		}
		if crd.Spec.Conversion != nil && crd.Spec.Conversion.Webhook != nil && !slices.Contains(c.system.Converted, name) {
			c.Before = append(c.Before, Kubectl("patch", "crd", name, "--type=merge", `--patch={"spec":{"conversion":{"strategy":"None","webhook":null}}}`))
		}
	}
	return nil
}

func (c *check) findWebhooks(ctx context.Context) error {
	if c.system.WebhookPath == "" {
		return nil
	}
	var mutating registration.MutatingWebhookConfigurationList
	var validating registration.ValidatingWebhookConfigurationList
	if err := cmp.Or(c.List(ctx, &mutating), c.List(ctx, &validating)); err != nil {
		return fmt.Errorf("listing webhook configurations: %w", err)
	}
	isOld := func(to registration.WebhookClientConfig) bool {
		return to.Service != nil && to.Service.Path != nil && strings.Contains(*to.Service.Path, c.system.WebhookPath)
	}
	found := func(kind, name string) {
		c.Found = append(c.Found, kind+" "+name)
		c.remove = append(c.remove, Kubectl("delete", strings.ToLower(kind), name))
	}
	for _, m := range mutating.Items {
		if !isOurs(&m) && slices.ContainsFunc(m.Webhooks, func(w registration.MutatingWebhook) bool { return isOld(w.ClientConfig) }) {
			found("MutatingWebhookConfiguration", m.Name)
		}
	}
	for _, v := range validating.Items {
		if !isOurs(&v) && slices.ContainsFunc(v.Webhooks, func(w registration.ValidatingWebhook) bool { return isOld(w.ClientConfig) }) {
			found("ValidatingWebhookConfiguration", v.Name)
		}
	}
	return nil
}

// findBinding looks for bindings with the name of the chart's own, since their role cannot be changed.
func (c *check) findBinding(ctx context.Context) error {
	name := c.system.Component
	var wide rbacv1.ClusterRoleBinding
	var local rbacv1.RoleBinding
	err := cmp.Or(client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Name: name}, &wide)),
		client.IgnoreNotFound(c.Get(ctx, client.ObjectKey{Namespace: c.Namespace, Name: name}, &local)))
	if wide.Name != "" && wide.RoleRef.Name != name {
		c.Before = append(c.Before, Kubectl("delete", "clusterrolebinding", name))
	}
	if local.Name != "" && local.RoleRef.Name != name {
		c.Before = append(c.Before, Kubectl("delete", "rolebinding", name, "--namespace="+c.Namespace))
	}
	return err
}

// namespaces are those in which another's Lease counts.
func (c *check) namespaces() []string {
	all := slices.Clone(c.system.Namespaces)
	for _, d := range c.Old {
		if !slices.Contains(all, d.Namespace) && d.Namespace != c.Namespace {
			all = append(all, d.Namespace)
		}
	}
	return all
}

func (c *check) planControllers() {
	if all := c.namespaces(); len(all) > len(c.system.Namespaces) {
		Set(c.Report, "predecessorNamespaces", all)
	}
	for _, d := range c.Old {
		if len(d.OwnerReferences) > 0 && c.Instead == nil {
			c.Block("%s %s owns the Deployment %s/%s and would put it back: an installation that another operator manages is not taken over",
				d.OwnerReferences[0].Kind, d.OwnerReferences[0].Name, d.Namespace, d.Name)
		}
		namespace := "--namespace=" + d.Namespace
		switch remove := Kubectl("delete", "deployment", d.Name, namespace); {
		case d.Name == c.system.Component && d.Namespace == c.Namespace:
			// Applied over, it would keep the old container beside ours.
			c.stop = append(c.stop, append(remove, "--cascade=foreground"))
		case *d.Spec.Replicas > 0 || d.Status.Replicas > 0:
			c.stop = append(c.stop, Stop(&d)...)
			fallthrough
		default:
			c.remove = append(c.remove, remove)
		}
	}
}

// Stop returns the commands that end a Deployment's pods.
func Stop(d *appsv1.Deployment) []Command {
	namespace := "--namespace=" + d.Namespace
	return []Command{
		Kubectl("scale", "deployment", d.Name, namespace, "--replicas=0"),
		Kubectl("wait", "pods", namespace, "--selector="+metav1.FormatLabelSelector(d.Spec.Selector), "--for=delete", "--timeout=5m"),
	}
}

func (c *check) conclude(r release) {
	var install []Command
	if c.Installed == nil {
		helm := Command{"helm", "upgrade", "--install", c.system.Component, r.chart, "--namespace=" + c.Namespace, "--create-namespace", "--take-ownership", "--force-conflicts", "--wait"}
		for _, setting := range c.settings() {
			helm = append(helm, "--set-json", setting)
		}
		for _, file := range r.valuesFiles {
			helm = append(helm, "--values="+file)
		}
		install = []Command{helm}
		if len(c.Old) == 0 {
			c.Notes = append(c.Notes, "No old controller is found, so its settings cannot be read. Add the values that an earlier check has printed.")
		}
	} else {
		c.Values = nil
		c.awaitLead()
	}
	if c.Instead == nil {
		c.Notes = append(c.Notes, fmt.Sprintf("Each later helm upgrade needs the same values: helm get values %s --namespace=%s --output=yaml prints them.", c.system.Component, c.Namespace))
	}
	if c.Commands = slices.Concat(c.stop, c.Before, install, c.remove, c.After); c.Instead != nil {
		c.Commands, c.Values = c.Instead, nil
	}
	switch {
	case len(c.Obstacles) > 0:
		c.State, c.Commands = Blocked, nil
	case c.Installed == nil:
		c.State = Ready
	case len(c.Commands)+len(c.Waiting) > 0:
		c.State = Unfinished
	default:
		c.State = Complete
	}
}

func (c *check) awaitLead() {
	for _, h := range c.holders {
		if h.Rivals(append(c.namespaces(), c.Namespace)) {
			c.Waiting = append(c.Waiting, h.String())
		}
	}
	if c.Installed.Status.AvailableReplicas == 0 {
		c.Waiting = append(c.Waiting, fmt.Sprintf("Deployment %s/%s has no available pod. To correct a value, run helm upgrade with --reuse-values.", c.Namespace, c.Installed.Name))
		c.remove, c.After = nil, nil // They are the quick way back.
	}
	if len(c.holders) == 0 && slices.Contains(c.Installed.Spec.Template.Spec.Containers[0].Args, "--leader-elect=true") {
		c.Waiting = append(c.Waiting, "no replica leads yet")
	}
}
