package templatesync

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/quintet-operators/quintet/shared/metric"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

var (
	userErrors   = newErrorCounter("policy_user_errors_total", "Passes in which a template could not be synced for a reason that its author can fix: format-error, crd-error or dependency-error.")
	systemErrors = newErrorCounter("policy_system_errors_total", "Requests for a template's object that were refused (get-error, create-error, patch-error, delete-error) or not answered (client-error).")
)

func newErrorCounter(name, help string) *prometheus.CounterVec {
	return metric.Served(metric.Declare(name, help, "policy", "template", "type").Counters())
}

// seriesName is empty for a template whose name is not known.
func seriesName(template templates.Template) string {
	if template.Object == nil {
		return ""
	}
	return template.Name
}

func (p *pass) countError(template string, cause templates.Cause) {
	if cause == "" {
		return
	}
	counter := systemErrors
	if cause.ByUser() {
		counter = userErrors
	}
	counter.WithLabelValues(p.policy.Name, template, string(cause)).Inc()
	if !slices.Contains(p.memory.counted, template) {
		p.memory.counted = append(p.memory.counted, template)
	}
}

// forgetLostTemplates drops the series of the templates that the policy no longer has.
func (p *pass) forgetLostTemplates(all []templates.Template) {
	p.memory.counted = slices.DeleteFunc(p.memory.counted, func(name string) bool {
		lost := !slices.ContainsFunc(all, func(t templates.Template) bool { return seriesName(t) == name })
		if lost {
			forgetSeries(prometheus.Labels{"policy": p.policy.Name, "template": name})
		}
		return lost
	})
}

func forgetMetrics(policy string) { forgetSeries(prometheus.Labels{"policy": policy}) }

func forgetSeries(labels prometheus.Labels) {
	userErrors.DeletePartialMatch(labels)
	systemErrors.DeletePartialMatch(labels)
}
