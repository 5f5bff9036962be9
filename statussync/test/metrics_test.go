package test

import (
	"io"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/shared/testbed"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/test/local"
)

func TestMetricsShowEachPolicysStateAndTheDelayToTheHub(t *testing.T) {
	s := newSite(t, parallel(t))
	const state, delays = `statussync_policy_state{policy="root.gauge",state=`, "statussync_hub_status_delay_seconds"
	managed := s.place(t, policy("root.gauge", withConfiguration("gauge")))
	s.awaitMetric(t, state+`"Unknown"}`, 1)

	require.NoError(t, s.managed.Create(t.Context(), local.Report(managed, "gauge", "NonCompliant; broken", time.Now().Add(-10*time.Minute))))
	s.awaitMetric(t, state+`"NonCompliant"}`, 1)
	assert.NotContains(t, s.metrics(t), state+`"Unknown"}`)
	s.awaitMetric(t, delays+"_count", 1)
	assert.InDelta(t, 660, s.metric(t, delays+"_sum"), 60)

	s.hub.patchStatus(t, managed, "null")
	s.awaitStatus(t, managed.Name, policyv1.NonCompliant, "broken")
	s.report(t, managed, "gauge", "Compliant; fixed")
	s.awaitMetric(t, delays+`_bucket{le="300"}`, 1)
	assert.InDelta(t, 2, s.metric(t, delays+"_count"), 0, "a restored status is no new report")

	require.NoError(t, s.hub.Delete(t.Context(), managed))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.NotContains(c, s.metrics(t), "root.gauge") })
}

func TestTheErrorSeriesOfATemplateGoWithIt(t *testing.T) {
	f := parallel(t)
	faulty := func(name string) modifier {
		return withDefinition("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}}", name)
	}
	series := func(name string) string {
		return `policy_user_errors_total{policy="root.renamed",template="` + name + `",type="crd-error"}`
	}
	f.place(t, policy("root.renamed", faulty("kept"), faulty("before")))
	f.awaitMetric(t, series("before"), 1)
	counted := f.metric(t, series("kept"))
	f.respec(t, policy("root.renamed", faulty("kept"), faulty("after")))
	f.awaitMetric(t, series("after"), 1)
	assert.NotContains(t, f.metrics(t), series("before"))
	f.awaitMetric(t, series("kept"), counted+1)
}

func (f *fleet) metrics(t *testing.T) string {
	_, body := get(t, http.DefaultClient, f.metricsURL)
	return body
}

// metric returns the value of a series, or -1 if there is none.
func (f *fleet) metric(t *testing.T, series string) float64 {
	for line := range strings.Lines(f.metrics(t)) {
		if text, found := strings.CutPrefix(line, series+" "); found {
			value, err := strconv.ParseFloat(strings.TrimSpace(text), 64)
			assert.NoError(t, err)
			return value
		}
	}
	return -1
}

func (f *fleet) awaitMetric(t *testing.T, series string, least float64) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.GreaterOrEqual(c, f.metric(t, series), least, series) })
}

// get returns the status 0 if there is no answer.
func get(t *testing.T, as *http.Client, url string) (int, string) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	require.NoError(t, err)
	response, err := as.Do(request)
	if err != nil {
		return 0, err.Error()
	}
	defer func() { _ = response.Body.Close() }()
	body, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(body)
}
