package manifest

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/aaq-operator/internal/foreign"
	"github.com/quintet-operators/quintet/aaq-operator/internal/rotation"
)

const scrapeLabel = "prometheus.aaq.kubevirt.io"

// Platform says which optional kinds the cluster serves.
type Platform struct {
	OpenShift       bool
	PrometheusRules bool
	ServiceMonitors bool
}

// Constraints returns, on OpenShift, what the controller's pods may do: nothing beyond restricted Pod Security.
func (i *Installation) Constraints() []client.Object {
	in := i.input
	if !in.OpenShift {
		return nil
	}
	return []client.Object{&foreign.SecurityContextConstraints{
		ObjectMeta:          in.clusterMeta("application-aware-quota", ""),
		Users:               []string{ControllerUser(in.Namespace)},
		AllowedCapabilities: []string{}, DefaultAddCapabilities: []string{}, RequiredDropCapabilities: []string{"ALL"},
		SeccompProfiles: []string{"runtime/default"},
		Volumes:         []string{"configMap", "downwardAPI", "emptyDir", "projected", "secret"},
		RunAsUser:       foreign.Strategy{Type: "MustRunAsRange"}, SELinuxContext: foreign.Strategy{Type: "MustRunAs"},
		FSGroup: foreign.Strategy{Type: "MustRunAs"}, SupplementalGroups: foreign.Strategy{Type: "RunAsAny"},
	}}
}

// Monitoring returns, if the Prometheus operator is installed, what it needs to scrape the server and the controller.
func (i *Installation) Monitoring() []client.Object {
	const (
		role    = "aaq-monitoring"
		created = "kube_application_aware_resourcequota_creation_timestamp"
	)
	in := i.input
	if !in.PrometheusRules {
		return nil
	}
	scraped := map[string]string{scrapeLabel: "true"}
	service := &corev1.Service{ObjectMeta: in.meta("aaq-prometheus-metrics", ""), Spec: corev1.ServiceSpec{
		Selector: scraped,
		Ports:    []corev1.ServicePort{{Name: "metrics", Protocol: corev1.ProtocolTCP, Port: servicePort, TargetPort: intstr.FromString("metrics")}},
	}}
	service.Labels[scrapeLabel] = "true"
	objects := []client.Object{
		service,
		&rbacv1.Role{ObjectMeta: in.meta(role, ""), Rules: []rbacv1.PolicyRule{
			{APIGroups: []string{""}, Resources: []string{"services", "endpoints", "pods"}, Verbs: []string{"get", "list", "watch"}},
		}},
		&rbacv1.RoleBinding{
			ObjectMeta: in.meta(role, ""),
			RoleRef:    rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: role},
			Subjects:   []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: in.MonitoringNamespace, Name: "prometheus-k8s"}},
		},
		&foreign.PrometheusRule{ObjectMeta: in.meta("prometheus-aaq-rules", ""), Spec: foreign.PrometheusRuleSpec{
			Groups: []foreign.RuleGroup{{Name: "recordingRules.rules", Rules: []foreign.Rule{{Record: created, Expr: created + "_seconds"}}}},
		}},
	}
	if !in.ServiceMonitors {
		return objects
	}
	bundle := corev1.ConfigMapKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: Bundle}, Key: rotation.BundleKey}
	monitor := in.meta("service-monitor-aaq", "")
	monitor.Labels = labels.Merge(in.MonitorLabels, monitor.Labels)
	return append(objects, &foreign.ServiceMonitor{ObjectMeta: monitor, Spec: foreign.ServiceMonitorSpec{
		Selector: metav1.LabelSelector{MatchLabels: scraped},
		Endpoints: []foreign.Endpoint{{
			Port: "metrics", Scheme: "https", HonorLabels: true,
			TLSConfig: foreign.TLSConfig{ServerName: Server + "." + in.Namespace + ".svc", CA: foreign.Authority{ConfigMap: bundle}},
		}},
	}})
}
