package manifest_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
)

func TestTheChartsLogFormatAndMonitorLabelsAreHandedOn(t *testing.T) {
	in := input(t, "{}")
	in.Platform = manifest.Platform{PrometheusRules: true, ServiceMonitors: true}
	in.LogFormat, in.MonitorLabels = "json", map[string]string{"release": "prometheus", manifest.ManagedByLabel: "another"}
	installation := mustBuild(t, in)

	for _, deployment := range installation.Deployments {
		assert.Contains(t, deployment.(*appsv1.Deployment).Spec.Template.Spec.Containers[0].Args, "--log-format=json")
	}
	monitoring := installation.Monitoring()
	assert.Subset(t, monitoring[len(monitoring)-1].GetLabels(), map[string]string{"release": "prometheus", manifest.ManagedByLabel: manifest.Operator})
}
