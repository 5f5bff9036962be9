package render

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/operator-framework/api/pkg/operators/v1alpha1"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/yaml"

	"github.com/quintet-operators/quintet/extensions/internal/bundle"
	"github.com/quintet-operators/quintet/extensions/internal/manifest"
	"github.com/quintet-operators/quintet/shared/testbed"
)

type change func(*bundle.Bundle)

func widget(t *testing.T, changes ...change) *bundle.Bundle {
	t.Helper()
	b := &bundle.Bundle{Package: "widget", CRDs: []*apiextensionsv1.CustomResourceDefinition{{}}}
	b.CRDs[0].Name = "widgets.example.com"
	require.NoError(t, yaml.UnmarshalStrict([]byte(`
metadata: {name: widget-operator.v1.2.3, annotations: {from: csv, both: csv}}
spec:
  installModes: [{type: AllNamespaces, supported: true}]
  customresourcedefinitions: {owned: [{name: widgets.example.com}]}
  install:
    spec:
      permissions: [{serviceAccountName: manager, rules: [{verbs: [get], apiGroups: [""], resources: [pods]}]}]
      deployments:
      - name: widget.manager
        spec:
          selector: {matchLabels: {app: widget}}
          template:
            metadata: {annotations: {both: template}}
            spec:
              affinity: {nodeAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}
              volumes: [{name: cert}, {name: data}]
              containers:
              - name: manager
                env: [{name: A, value: old}, {name: B, value: kept}]
                volumeMounts: [{name: cert, mountPath: /tmp/k8s-webhook-server/serving-certs/}]
`), &b.CSV))
	for _, change := range changes {
		change(b)
	}
	return b
}

func supporting(modes ...v1alpha1.InstallModeType) change {
	return func(b *bundle.Bundle) {
		b.CSV.Spec.InstallModes = nil
		for _, mode := range modes {
			b.CSV.Spec.InstallModes = append(b.CSV.Spec.InstallModes, v1alpha1.InstallMode{Type: mode + "Namespace", Supported: true})
		}
	}
}

func withWebhook(kind v1alpha1.WebhookAdmissionType, rules ...admissionv1.RuleWithOperations) change {
	return func(b *bundle.Bundle) {
		b.CSV.Spec.WebhookDefinitions = append(b.CSV.Spec.WebhookDefinitions, v1alpha1.WebhookDescription{
			Type: kind, GenerateName: "hook.example.com", Rules: rules, ConversionCRDs: []string{"widgets.example.com"},
			DeploymentName: b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Name,
		})
	}
}

func shipping(t *testing.T, text string) change {
	objects, err := manifest.Objects(strings.NewReader(text))
	require.NoError(t, err)
	return func(b *bundle.Bundle) { b.Others = append(b.Others, objects...) }
}

func rendered(t *testing.T, b *bundle.Bundle, options Options) []*unstructured.Unstructured {
	t.Helper()
	options.Namespace = "home"
	objects, err := Objects(b, options)
	require.NoError(t, err)
	return objects
}

// only returns the one object of a kind.
func only[T any](t *testing.T, objects []*unstructured.Unstructured, kind string) *T {
	t.Helper()
	var found []*T
	for _, obj := range objects {
		if obj.GetKind() == kind {
			found = append(found, new(T))
			require.NoError(t, runtime.DefaultUnstructuredConverter.FromUnstructured(obj.Object, found[len(found)-1]))
		}
	}
	require.Len(t, found, 1, kind)
	return found[0]
}

func TestAShippedAutoscalerLandsInTheInstallNamespace(t *testing.T) {
	b := widget(t, shipping(t, "{apiVersion: autoscaling.k8s.io/v1, kind: VerticalPodAutoscaler, metadata: {name: v}}"))
	assert.Equal(t, "home", only[metav1.PartialObjectMetadata](t, rendered(t, b, Options{}), "VerticalPodAutoscaler").Namespace)
}

func TestAShippedAccountAndARepeatedPermissionGiveOneObjectEach(t *testing.T) {
	repeated := func(b *bundle.Bundle) {
		strategy := &b.CSV.Spec.InstallStrategy.StrategySpec
		strategy.Permissions = append(strategy.Permissions, strategy.Permissions[0])
	}
	objects := rendered(t, widget(t, repeated, shipping(t, "{apiVersion: v1, kind: ServiceAccount, metadata: {name: manager, labels: {from: bundle}}}")), Options{})

	assert.Equal(t, "bundle", only[corev1.ServiceAccount](t, objects, "ServiceAccount").Labels["from"])
	assert.Equal(t, only[rbacv1.ClusterRole](t, objects, "ClusterRole").Name, only[rbacv1.ClusterRoleBinding](t, objects, "ClusterRoleBinding").RoleRef.Name)
}

func TestRBACNamesAreOLMs(t *testing.T) {
	all := rendered(t, widget(t), Options{})
	assert.Equal(t, "widget-operator.v1-2tm9iopk1lngonsllmeuvjvloei4uke3dqv1tbm4wqwf", only[rbacv1.ClusterRole](t, all, "ClusterRole").Name)

	one := rendered(t, widget(t, supporting("Single")), Options{Config: []byte(`{"watchNamespace":"away"}`)})
	binding := only[rbacv1.RoleBinding](t, one, "RoleBinding")
	assert.Equal(t, "widget-operator.v1-2b4g2d4kytk7ynf11e9swye6qpmjflt9x7anj9s81d87", binding.Name)
	assert.Equal(t, "away", binding.Namespace)
	assert.Equal(t, "home", binding.Subjects[0].Namespace)
	assert.Len(t, join(strings.Repeat("a", 59), "cert"), 64)
}

func TestWatchNamespaceMustFitTheInstallModes(t *testing.T) {
	for _, c := range []struct {
		modes        installModes
		config, want string
	}{
		{installModes{all: true}, `{"watchNamespace":null}`, ""},
		{installModes{all: true, multi: true}, `{"watchNamespace":"home"}`, `unknown field "watchNamespace"`},
		{installModes{all: true}, `{"deploymentConfig":{"replicas":2}}`, `unknown field "deploymentConfig.replicas"`},
		{installModes{own: true}, ``, `required field "watchNamespace" is missing`},
		{installModes{own: true}, `{"watchNamespace":"home"}`, ""},
		{installModes{own: true, all: true}, `{"watchNamespace":"away"}`, "must equal spec.namespace"},
		{installModes{single: true}, `{"watchNamespace":"home"}`, "must differ from spec.namespace"},
		{installModes{single: true, own: true}, `{"watchNamespace":""}`, "not a valid namespace name"},
	} {
		if _, err := parseConfig([]byte(c.config), c.modes, "home"); c.want == "" {
			assert.NoError(t, err, c.config)
		} else {
			assert.ErrorContains(t, err, c.want)
		}
	}
}

func TestDeploymentConfigIsMergedIn(t *testing.T) {
	objects := rendered(t, widget(t), Options{Config: []byte(`{"deploymentConfig": {
		"env": [{"name": "A", "value": "new"}, {"name": "C"}], "nodeSelector": {"disk": "fast"},
		"affinity": {"nodeAffinity": {}}, "annotations": {"from": "user", "team": "blue"}}}`)})

	template := only[appsv1.Deployment](t, objects, "Deployment").Spec.Template
	assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "new"}, {Name: "B", Value: "kept"}, {Name: "C"}}, template.Spec.Containers[0].Env)
	assert.Equal(t, map[string]string{"disk": "fast"}, template.Spec.NodeSelector)
	assert.Nil(t, template.Spec.Affinity)
	assert.Equal(t, map[string]string{
		"from": "csv", "both": "template", "team": "blue", "olm.targetNamespaces": "", "olm.operatorNamespace": "home",
	}, template.Annotations)
}

func TestWebhooksGetAServiceACertificateAndMounts(t *testing.T) {
	b := widget(t, withWebhook(v1alpha1.MutatingAdmissionWebhook), withWebhook(v1alpha1.ConversionWebhook),
		shipping(t, "{apiVersion: v1, kind: Service, metadata: {name: widget-manager-service}, spec: {ports: [{port: 80}]}}"))
	for provider, trust := range map[CertificateProvider]map[string]string{
		BuiltIn:     {"olm.operatorframework.io/inject-ca-from": "home/widget-manager-service-cert"},
		CertManager: {"cert-manager.io/inject-ca-from": "home/widget-manager-service-cert"},
		OpenShift:   {"service.beta.openshift.io/inject-cabundle": "true"},
	} {
		objects := rendered(t, b, Options{Certificates: provider})

		hooks := only[admissionv1.MutatingWebhookConfiguration](t, objects, "MutatingWebhookConfiguration")
		assert.Equal(t, trust, hooks.Annotations)
		assert.Equal(t, &admissionv1.ServiceReference{Namespace: "home", Name: "widget-manager-service", Port: new(int32(443))}, hooks.Webhooks[0].ClientConfig.Service)
		crd := only[apiextensionsv1.CustomResourceDefinition](t, objects, "CustomResourceDefinition")
		assert.Equal(t, trust, crd.Annotations)
		assert.Equal(t, "/", *crd.Spec.Conversion.Webhook.ClientConfig.Service.Path)
		ports := only[corev1.Service](t, objects, "Service").Spec.Ports
		require.Len(t, ports, 2)
		assert.Equal(t, []string{"80", "443"}, []string{ports[0].Name, ports[1].Name})
		pod := only[appsv1.Deployment](t, objects, "Deployment").Spec.Template.Spec
		require.Len(t, pod.Volumes, 3)
		assert.Equal(t, []string{"data", "webhook-cert", "apiservice-cert"}, []string{pod.Volumes[0].Name, pod.Volumes[1].Name, pod.Volumes[2].Name})
		assert.Len(t, pod.Containers[0].VolumeMounts, 2)
	}
}

func TestALongDeploymentNameGivesAValidServiceAndNoCommonName(t *testing.T) {
	long := func(b *bundle.Bundle) {
		b.CSV.Spec.InstallStrategy.StrategySpec.DeploymentSpecs[0].Name = strings.Repeat("a", 56)
	}
	objects := rendered(t, widget(t, long, withWebhook(v1alpha1.ValidatingAdmissionWebhook)), Options{Certificates: CertManager})

	assert.Len(t, only[corev1.Service](t, objects, "Service").Name, 63)
	certificate := only[struct {
		Spec map[string]any `json:"spec"`
	}](t, objects, "Certificate")
	assert.Contains(t, certificate.Spec, "dnsNames")
	assert.NotContains(t, certificate.Spec, "commonName")
}

func TestEveryProblemIsReportedAtOnce(t *testing.T) {
	everything := admissionv1.RuleWithOperations{Rule: admissionv1.Rule{APIGroups: []string{"*", admissionv1.GroupName}, Resources: []string{"*"}}}
	b := widget(t, supporting("Multi"), withWebhook(v1alpha1.ConversionWebhook), withWebhook(v1alpha1.MutatingAdmissionWebhook, everything),
		shipping(t, "{apiVersion: v1, kind: Pod, metadata: {name: p}}"))
	b.Package, b.CRDs = "", nil

	_, err := Objects(b, Options{})

	for _, want := range []string{
		"none of the install modes", "name no package", `owned CRD "widgets.example.com" is not in the bundle`,
		"bundle contains unsupported resource: Name: p, Kind: Pod", "supports only AllNamespaces", `forbidden API group "*"`, `forbidden resource "*"`,
	} {
		assert.ErrorContains(t, err, want)
	}
}

func TestEveryPublicBundleRendersTheSameTwice(t *testing.T) {
	dirs, err := filepath.Glob(filepath.Join(testbed.Corpus(t, "extensions", "bundles"), "*", "*"))
	require.NoError(t, err)
	require.NotEmpty(t, dirs)
	for _, dir := range dirs {
		t.Run(filepath.Base(filepath.Dir(dir)), func(t *testing.T) {
			b, err := bundle.Load(os.DirFS(dir))
			require.NoError(t, err)
			var options Options
			if !modesOf(b.CSV).all {
				options.Config = []byte(`{"watchNamespace":"home"}`)
			}
			first := rendered(t, b, options)
			assert.Equal(t, first, rendered(t, b, options))
		})
	}
}

func FuzzABundleRendersOrIsRefused(f *testing.F) {
	csv, err := os.ReadFile("../../examples/bundles/greeter-1.0.0/manifests/clusterserviceversion.yaml")
	require.NoError(f, err)
	crd, err := os.ReadFile("../../examples/bundles/greeter-1.0.0/manifests/crd.yaml")
	require.NoError(f, err)
	f.Add(csv, crd, []byte(`{"deploymentConfig":{"affinity":{}}}`))
	f.Fuzz(func(t *testing.T, csv, other, config []byte) {
		b, err := bundle.Load(fstest.MapFS{
			"metadata/annotations.yaml": {Data: []byte("annotations: {operators.operatorframework.io.bundle.package.v1: p}")},
			"manifests/a":               {Data: csv},
			"manifests/b":               {Data: other},
		})
		if err != nil {
			return
		}
		options := Options{Namespace: "home", Config: config, Certificates: BuiltIn}
		first, err := Objects(b, options)
		second, again := Objects(b, options)
		require.Equal(t, first, second)
		require.Equal(t, err == nil, again == nil)
	})
}
