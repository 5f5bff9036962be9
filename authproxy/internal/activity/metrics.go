package activity

import (
	"github.com/prometheus/client_golang/prometheus"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/rollout"
	"github.com/quintet-operators/quintet/shared/metric"
)

// reasonLookupFailed is that of a pod which was denied, in a namespace that fails closed, because a read failed.
const reasonLookupFailed = "LookupFailed"

var (
	injections     = counter("injections", "Pods that were given their proxies.")
	lookupFailures = counter("lookup_failures", "Admissions in which a read from the API server failed.")
	denials        = counters("denials", "Pods that were denied.", "reason",
		cloudsqlv1.ReasonPortConflict, cloudsqlv1.ReasonEnvVarConflict, cloudsqlv1.ReasonSocketConflict, cloudsqlv1.ReasonResourceConflict, reasonLookupFailed)
	rollouts = counters("rollouts", "Pod templates that were marked.", "cause",
		rollout.CauseSettings, rollout.CauseDefaultImage, rollout.CauseRetry, rollout.CauseWithdrawal)
	rolloutFailures = counter("rollout_failures", "Attempts to mark a pod template that failed.")
	repairs         = counter("repairs", "Crashing pods that were deleted because they lacked a proxy.")

	pods = metric.Served(metric.Declare("authproxy_pods",
		"Live pods that a resource applies to, by whether they have its current proxy.", "resource_namespace", "resource", "state").Gauges())
	imageRollouts = metric.Served(metric.Declare("authproxy_image_rollout_workloads",
		"Workloads that were rolled for a new default image and are not up yet.").Gauge())
	imageRolloutPaused = metric.Served(metric.Declare("authproxy_image_rollout_paused",
		"1 while a new default image is held back.").Gauge())
)

func counter(name, help string) prometheus.Counter {
	return metric.Served(metric.Declare("authproxy_"+name+"_total", help).Counter())
}

// counters starts every series at zero, so that its first increase shows in a rate.
func counters[V ~string](name, help, label string, values ...V) *prometheus.CounterVec {
	vector := metric.Served(metric.Declare("authproxy_"+name+"_total", help, label).Counters())
	for _, value := range values {
		vector.WithLabelValues(string(value))
	}
	return vector
}

// CountPods publishes a resource's pod counts.
func CountPods(r *cloudsqlv1.AuthProxyWorkload, counts *cloudsqlv1.PodCounts) {
	pods.WithLabelValues(r.Namespace, r.Name, "current").Set(float64(counts.Current))
	pods.WithLabelValues(r.Namespace, r.Name, "lacking").Set(float64(counts.Lacking))
}

// ForgetPods withdraws the pod counts of a resource that is gone.
func ForgetPods(namespace, resource string) {
	pods.DeleteLabelValues(namespace, resource, "current")
	pods.DeleteLabelValues(namespace, resource, "lacking")
}

// ShowImageRollout publishes the state of the default image's rollout.
func ShowImageRollout(outlook rollout.Outlook) {
	imageRollouts.Set(float64(len(outlook.Places)))
	if outlook.Paused {
		imageRolloutPaused.Set(1)
	} else {
		imageRolloutPaused.Set(0)
	}
}

// CountRolloutFailure counts a roll that could not be made.
func CountRolloutFailure() { rolloutFailures.Inc() }

// CountLookupFailure counts an admission in which a read failed, and its denial if there was one.
func CountLookupFailure(denied bool) {
	lookupFailures.Inc()
	if denied {
		denials.WithLabelValues(reasonLookupFailed).Inc()
	}
}
