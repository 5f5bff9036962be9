// Package metric declares Prometheus metrics so that a program can list them all, also those that have no series yet.
//
// It is for this workspace only.
package metric

import (
	"slices"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
)

// Spec describes a metric.
type Spec struct {
	Name   string   `json:"name"`
	Help   string   `json:"help"`
	Labels []string `json:"labels,omitempty"`
}

var declared []Spec

// Declare must be called while packages are initialised.
func Declare(name, help string, labels ...string) Spec {
	declared = append(declared, Spec{Name: name, Help: help, Labels: labels})
	return declared[len(declared)-1]
}

// Declared returns the program's metrics, by name.
func Declared() []Spec {
	return slices.SortedFunc(slices.Values(declared), func(a, b Spec) int { return strings.Compare(a.Name, b.Name) })
}

// Served adds a collector to the process's /metrics, and returns it.
func Served[C prometheus.Collector](collector C) C {
	metrics.Registry.MustRegister(collector)
	return collector
}

// Desc is for a collector that works out its own samples.
func (s Spec) Desc() *prometheus.Desc { return prometheus.NewDesc(s.Name, s.Help, s.Labels, nil) }

// Gauges returns a gauge for each set of labels.
func (s Spec) Gauges() *prometheus.GaugeVec {
	return prometheus.NewGaugeVec(prometheus.GaugeOpts{Name: s.Name, Help: s.Help}, s.Labels)
}

// Gauge is for a metric without labels, as are Reading, Counter and Histogram.
func (s Spec) Gauge() prometheus.Gauge { return s.Gauges().WithLabelValues() }

// Reading returns a gauge that is read at each scrape.
func (s Spec) Reading(read func() float64) prometheus.GaugeFunc {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{Name: s.Name, Help: s.Help}, read)
}

// Counters returns a counter for each set of labels.
func (s Spec) Counters() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{Name: s.Name, Help: s.Help}, s.Labels)
}

// Counter returns the only counter.
func (s Spec) Counter() prometheus.Counter { return s.Counters().WithLabelValues() }

// Histograms returns a histogram for each set of labels.
func (s Spec) Histograms(buckets ...float64) *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(prometheus.HistogramOpts{Name: s.Name, Help: s.Help, Buckets: buckets}, s.Labels)
}

// Histogram returns the only histogram.
func (s Spec) Histogram(buckets ...float64) prometheus.Histogram {
	return prometheus.NewHistogram(prometheus.HistogramOpts{Name: s.Name, Help: s.Help, Buckets: buckets})
}
