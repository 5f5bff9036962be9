package statuses

import (
	"cmp"
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quintet-operators/quintet/shared/metric"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
)

var (
	hubDelay = metric.Served(metric.Declare("statussync_hub_status_delay_seconds",
		"Time from a report on a template, by its sender's clock, until the hub's status shows it.").Histogram(0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300, 900, 3600))
	stateDescription = metric.Declare("statussync_policy_state",
		"1 for the state that a policy is in: Compliant, NonCompliant, Pending, or Unknown until every template has reported.", "policy", "state").Desc()
)

// observeDelays counts the reports that a write has brought to the hub, and returns the time of each
// template's newest. Those that were delivered before do not count again when the hub has lost them.
func observeDelays(delivered map[string]time.Time, before, after policyv1.PolicyStatus, now time.Time) map[string]time.Time {
	newest := make(map[string]time.Time, len(after.Details))
	for _, details := range after.Details {
		template := details.TemplateMeta.Name
		known := delivered[template]
		if had := compliance.FromStatus(before, template); len(had) > 0 && had[0].Time.After(known) {
			known = had[0].Time
		}
		newest[template] = known
		for i, report := range compliance.FromStatus(after, template) {
			if !report.Time.After(known) {
				break
			}
			hubDelay.Observe(max(now.Sub(report.Time), 0).Seconds())
			if i == 0 {
				newest[template] = report.Time
			}
		}
	}
	return newest
}

// StateGauge shows the state of each policy in a cache. It is read at each scrape, so it cannot go stale.
type StateGauge struct{ Policies client.Reader }

// Start serves the gauge until the context ends. Added to a manager, it runs on the leader alone.
func (g *StateGauge) Start(ctx context.Context) error {
	if err := metrics.Registry.Register(g); err != nil {
		return err
	}
	defer metrics.Registry.Unregister(g)
	<-ctx.Done()
	return nil
}

// Describe implements [prometheus.Collector].
func (*StateGauge) Describe(out chan<- *prometheus.Desc) { out <- stateDescription }

// Collect implements [prometheus.Collector].
func (g *StateGauge) Collect(out chan<- prometheus.Metric) {
	var policies policyv1.PolicyList
	if err := g.Policies.List(context.Background(), &policies, client.UnsafeDisableDeepCopy); err != nil {
		out <- prometheus.NewInvalidMetric(stateDescription, err)
	}
	for i := range policies.Items {
		policy := &policies.Items[i]
		out <- prometheus.MustNewConstMetric(stateDescription, prometheus.GaugeValue, 1, policy.Name, cmp.Or(string(policy.Status.ComplianceState), "Unknown"))
	}
}
