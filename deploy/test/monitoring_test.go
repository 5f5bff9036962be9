package test

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/yaml"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

// alertCases has for each alert a series, and its values for two hours when all is well and when not. OWN stands for the process's labels.
var alertCases = map[string]struct{ series, well, unwell string }{
	"QuintetDown":                   {`up{OWN}`, "1+0x120", "0+0x120"},
	"QuintetBlockedByPredecessor":   {`quintet_blocked_by_predecessor{OWN}`, "0+0x115 1+0x5", "1+0x120"},
	"QuintetReconcileErrors":        {`controller_runtime_reconcile_errors_total{OWN, controller="c"}`, "0+0x110 9+0x10", "0+1x120"},
	"AuthProxyPodsLackProxy":        {`authproxy_pods{state="lacking"}`, "0+0x115 1+0x5", "1+0x120"},
	"AuthProxyDeniesPods":           {`authproxy_denials_total{reason="PortConflict"}`, "7+0x120", "0+1x120"},
	"AuthProxyImageRolloutPaused":   {`authproxy_image_rollout_paused`, "0+0x120", "1+0x120"},
	"AAQNoController":               {`leader_election_master_status{name="aaq-controller"}`, "1+0x120", "0+0x120"},
	"AAQNoServer":                   {`up{job="aaq-prometheus-metrics", pod="aaq-server-1"}`, "1+0x120", "0+0x120"},
	"AAQPodsWaitLong":               {`kube_application_aware_quota_longest_wait_seconds`, "600+0x120", "0+60x120"},
	"PolicyHubUnreachable":          {`statussync_hub_reachable`, "1+0x115 0+0x5", "0+0x120"},
	"PolicyNeverReported":           {`statussync_policy_state{state="Unknown"}`, "_x110 1+0x10", "1+0x120"},
	"PolicyHistoryBacklog":          {`statussync_delivery_backlog`, "0+0x110 50+0x10", "1+1x120"},
	"ComplianceHistoryDatabaseDown": {`statussync_history_database_up`, "1+0x120", "0+0x120"},
	"ComplianceHistoryErrors":       {`statussync_history_request_duration_seconds_count{code="503"}`, "3+0x120", "0+1x120"},
	"ExtensionsCatalogErrors":       {`catalogd_http_request_duration_seconds_count{code="503"}`, "3+0x120", "0+1x120"},
	"K3sControlPlaneUnavailable":    {`k3s_controlplane_available`, "_x110 0+0x10", "0+0x120"},
	"K3sQuorumAtRisk":               {`k3s_controlplane_etcd_quorum_margin`, "1+0x120", "0+0x120"},
	"K3sRemediationBlocked":         {`k3s_controlplane_remediation_blocked`, "0+0x120", "1+0x120"},
	"K3sCertificateExpiring":        {`k3s_controlplane_certificate_expiry_timestamp_seconds`, "9000000+0x120", "900000+0x120"},
}

type ruleFile struct {
	Groups []struct {
		Name  string `json:"name"`
		Rules []struct {
			Alert       string            `json:"alert,omitempty"`
			Expr        string            `json:"expr"`
			For         string            `json:"for"`
			Annotations map[string]string `json:"annotations"`
		} `json:"rules"`
	} `json:"groups"`
}

// signals returns a chart's alert rules, and the expressions of its dashboard.
func (c chart) signals(t *testing.T) (rules ruleFile, panels []string) {
	rendered := c.render(t, "prometheusRule.enabled=true", "dashboard.enabled=true")
	rules = decode[struct{ Spec ruleFile }](t, rendered["PrometheusRule"])[0].Spec
	for _, configMap := range decode[corev1.ConfigMap](t, rendered["ConfigMap"]) {
		var dashboard struct {
			Panels []struct{ Targets []struct{ Expr string } }
		}
		if text, ok := configMap.Data[rules.Groups[0].Name+".json"]; ok {
			require.NoError(t, json.Unmarshal([]byte(text), &dashboard))
		}
		for _, panel := range dashboard.Panels {
			panels = append(panels, panel.Targets[0].Expr)
		}
	}
	require.NotEmpty(t, panels)
	return rules, panels
}

const promtoolCase = `
- interval: 1m
  input_series: [{series: %q, values: %q}, {series: k3s_controlplane_etcd_voters, values: 3+0x120}]
  promql_expr_test: [{expr: 'count(ALERTS{alertname="%s", alertstate="firing"}) or vector(0)', eval_time: 2h, exp_samples: [{labels: "{}", value: %d}]}]`

func TestEachAlertFiresOnlyWhenItShouldAndHasARunbookEntry(t *testing.T) {
	promtool, err := programs.Promtool.Path(t.Context())
	testbed.Optional(t, err)
	runbook, err := os.ReadFile(workspace.Path("docs", "runbook.md"))
	require.NoError(t, err)
	eachChart(t, func(t *testing.T, c chart) {
		rules, panels := c.signals(t)
		own, cases := fmt.Sprintf(`job="%s-metrics", namespace="default"`, rules.Groups[0].Name), "rule_files: [alerts.yaml, panels.yaml]\ntests:"
		for _, rule := range rules.Groups[0].Rules {
			assert.Contains(t, string(runbook), "\n## "+rule.Alert+"\n")
			require.Contains(t, alertCases, rule.Alert)
			with := alertCases[rule.Alert]
			for firing, values := range []string{with.well, with.unwell} {
				cases += fmt.Sprintf(promtoolCase, strings.Replace(with.series, "OWN", own, 1), values, rule.Alert, firing)
			}
		}
		recorded := "groups:\n- name: panels\n  rules:"
		for i, expr := range panels {
			recorded += fmt.Sprintf("\n  - {record: panel%d, expr: %q}", i, expr)
		}
		alerts, err := yaml.Marshal(rules)
		cmd := exec.CommandContext(t.Context(), promtool, "test", "rules", "cases.yaml")
		cmd.Dir = t.TempDir()
		for name, text := range map[string]string{"alerts.yaml": string(alerts), "panels.yaml": recorded, "cases.yaml": cases} {
			err = errors.Join(err, os.WriteFile(filepath.Join(cmd.Dir, name), []byte(text), 0o600))
		}
		require.NoError(t, err)
		output, err := cmd.CombinedOutput()
		require.NoError(t, err, "%s", output)
	})
}

// endpoint is where a process serves its metrics.
type endpoint struct {
	cluster         *testbed.Cluster
	process, scheme string
	port            int
}

// The processes are local ones of the test's own.
var scraper = &http.Client{Timeout: testbed.Timeout, Transport: &http.Transport{TLSClientConfig: &tls.Config{InsecureSkipVerify: true}}}

func (e endpoint) get(t require.TestingT, path string) string {
	address, err := e.cluster.Address(e.process, e.port)
	require.NoError(t, err)
	response, err := scraper.Get(e.scheme + "://" + address + path)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	return string(text)
}

// In an expression, a metric is a word with an underscore that is no function. No label of ours has one.
var metricName = regexp.MustCompile(`\b([a-z0-9]+_\w+)(?:[^\w(]|$)`)

func (j journey) exportsWhatItsChartWatches() {
	var expressions []string
	for _, c := range charts {
		if c.component == j.component {
			rules, panels := c.signals(j.T)
			expressions = append(expressions, panels...)
			for _, rule := range rules.Groups[0].Rules {
				expressions = append(expressions, rule.Expr)
			}
		}
	}
	names := metricName.FindAllStringSubmatch(strings.Join(expressions, "\n"), -1)
	require.NotEmpty(j, names)
	testbed.Eventually(j.T, func(c *assert.CollectT) {
		var scraped string
		for _, e := range j.metrics {
			scraped += e.get(c, "/metrics")
		}
		for _, name := range names {
			assert.True(c, strings.Contains(scraped, "\n"+name[1]+"{") || strings.Contains(scraped, "\n"+name[1]+" "), "%s is not exported", name[1])
		}
	})
}
