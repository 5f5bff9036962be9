// Package manifest builds the objects of an installation from an AAQ. It has no client.
package manifest

import (
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/aaq-operator/aaqcerts"
	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/counting"
)

// The names of installed objects, and what they share with the processes that they run.
const (
	Server     = "aaq-server"
	Controller = "aaq-controller"
	Config     = "aaq-config"
	Bundle     = "aaq-server-signer-bundle"
	Mutator    = "gating-mutator"
	Validator  = "aaq-validator"

	Finalizer   = "operator.aaq.kubevirt.io"
	WebhookPath = "/serve-path"
	CertDir     = "/etc/admission-webhook/tls"
	// DefaultNamespace is the install namespace of a process that cannot tell its own.
	DefaultNamespace = "aaq"
	// DefaultPriorityClass is used if the AAQ names none.
	DefaultPriorityClass = "kubevirt-cluster-critical"

	// SettingsAnnotation holds, on the AAQ, the digest of the way in which the latest controller counts.
	SettingsAnnotation = "operator.aaq.kubevirt.io/settingsDigest"

	// ManagedByLabel has the value Operator on every installed object.
	ManagedByLabel = "app.kubernetes.io/managed-by"
	Operator       = "aaq-operator"
)

const (
	roleLabel    = "aaq.kubevirt.io"
	partOfLabel  = "app.kubernetes.io/part-of"
	versionLabel = "app.kubernetes.io/version"
)

// Settings are the operator's own, and hold for any AAQ.
type Settings struct {
	Namespace           string
	Version             string
	ServerImage         string
	ControllerImage     string
	PullPolicy          corev1.PullPolicy
	PullSecrets         []corev1.LocalObjectReference
	Verbosity           int
	ClusterResources    bool
	MonitoringNamespace string
	// MonitorLabels are those by which a Prometheus may select its ServiceMonitors.
	MonitorLabels map[string]string
	// LogFormat is empty for the program's default.
	LogFormat string
	// ControllerArgs are added to the controller's own.
	ControllerArgs []string
}

// Input is all that the objects depend on.
type Input struct {
	Settings
	Platform

	AAQ *v1alpha1.AAQ
	// PriorityClass is that of both Deployments, or empty if the one asked for does not exist.
	PriorityClass string
	// Serving says that the webhooks have had someone to answer them. Until then their configurations are empty.
	Serving bool
}

// Installation is the desired objects, grouped in the order in which they are applied.
type Installation struct {
	// Foundation is what the Deployments need: definitions, permissions and the Service.
	Foundation   []client.Object
	Certificates aaqcerts.CertificateDefinition
	Deployments  []client.Object
	// SettingsDigest is the value of [SettingsAnnotation].
	SettingsDigest string

	input Input
}

// Build returns the installation that an AAQ asks for. An error names the field to correct.
func Build(in Input) (*Installation, error) {
	if _, err := counting.Compile(in.AAQ.Spec.Configuration.CountingRules); err != nil {
		return nil, fmt.Errorf("spec.configuration.countingRules%w", err)
	}
	if _, err := metav1.LabelSelectorAsSelector(in.AAQ.Spec.NamespaceSelector); err != nil {
		return nil, fmt.Errorf("spec.namespaceSelector: %w", err)
	}
	certificates, err := in.certificates()
	if err != nil {
		return nil, err
	}
	digest, err := in.settingsDigest()
	if err != nil {
		return nil, err
	}
	controller, err := in.controller(digest)
	if err != nil {
		return nil, err
	}
	foundation, err := in.foundation()
	if err != nil {
		return nil, err
	}
	return &Installation{
		Foundation:     append(foundation, in.service(), in.disruptionBudget()),
		Certificates:   certificates,
		Deployments:    []client.Object{in.server(), controller},
		SettingsDigest: digest,
		input:          in,
	}, nil
}

// Mend returns a spec with an earlier value for each part that [Build] refuses. The rest has to take effect, because
// the server and the controller read it from the AAQ.
func Mend(spec, lastGood v1alpha1.AAQSpec) v1alpha1.AAQSpec {
	for _, copyPart := range []func(to, from *v1alpha1.AAQSpec){
		func(to, from *v1alpha1.AAQSpec) { to.CertConfig = from.CertConfig },
		func(to, from *v1alpha1.AAQSpec) { to.NamespaceSelector = from.NamespaceSelector },
		func(to, from *v1alpha1.AAQSpec) { to.Configuration.CountingRules = from.Configuration.CountingRules },
		func(to, from *v1alpha1.AAQSpec) {
			to.Configuration.SidecarEvaluators = from.Configuration.SidecarEvaluators
		},
	} {
		var alone v1alpha1.AAQ
		copyPart(&alone.Spec, &spec)
		if _, err := Build(Input{AAQ: &alone}); err != nil {
			copyPart(&spec, &lastGood)
		}
	}
	return spec
}

// CertificateObjects returns the two Secrets and the ConfigMap, without key material.
func (i *Installation) CertificateObjects() []client.Object {
	return []client.Object{i.Certificates.SignerSecret, i.Certificates.CertBundleConfigmap, i.Certificates.TargetSecret}
}

// Objects returns every object but those of the platform, with webhooks that trust the bundle.
func (i *Installation) Objects(caBundle []byte) []client.Object {
	return slices.Concat(i.Foundation, i.CertificateObjects(), i.Webhooks(caBundle), i.Deployments)
}

// ConfigMap returns the object whose owner is the active AAQ.
func ConfigMap(aaq *v1alpha1.AAQ, namespace string) *corev1.ConfigMap {
	config := &corev1.ConfigMap{ObjectMeta: Input{Settings: Settings{Namespace: namespace}, AAQ: aaq}.meta(Config, "")}
	config.Labels["operator.aaq.kubevirt.io"] = ""
	return config
}

// IsAAQ reports whether an owner is an AAQ.
func IsAAQ(owner metav1.OwnerReference) bool {
	return owner.APIVersion == v1alpha1.GroupVersion.String() && owner.Kind == v1alpha1.KindAAQ
}

// ControllerUser returns the name by which the API server knows the controller.
func ControllerUser(namespace string) string {
	return "system:serviceaccount:" + namespace + ":" + Controller
}

func (in Input) meta(name, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: in.Namespace, Name: name, Labels: in.labels(role)}
}

func (in Input) clusterMeta(name, role string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Name: name, Labels: in.labels(role)}
}

func (in Input) labels(role string) map[string]string {
	labels := map[string]string{ManagedByLabel: Operator, "app.kubernetes.io/component": "multi-tenant"}
	maps.Copy(labels, selecting(role))
	for _, key := range []string{partOfLabel, versionLabel} {
		if value, set := in.AAQ.Labels[key]; set {
			labels[key] = value
		}
	}
	return labels
}

func selecting(role string) map[string]string { return map[string]string{roleLabel: role} }

func (in Input) clusterQuotas() bool {
	return in.AAQ.Spec.Configuration.AllowApplicationAwareClusterResourceQuota
}
