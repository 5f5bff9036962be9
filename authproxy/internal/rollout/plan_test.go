package rollout_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/authproxy/internal/rollout"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

const (
	key     = cloudsqlv1.AnnotationPrefix + "db"
	old     = "1,proxy:1"
	current = "2,proxy:1"
	again   = "2-again,proxy:1"
	deleted = "3-deleted-2026-03-01T12:00:00Z,proxy:1"
)

// edited returns resource "db" at generation 2.
func edited(options ...fixture.ResourceOption) *cloudsqlv1.AuthProxyWorkload {
	return fixture.Resource("db", append([]fixture.ResourceOption{fixture.Generation(2)}, options...)...)
}

// observed marks the resource's generation as acted on.
func observed(r *cloudsqlv1.AuthProxyWorkload) {
	r.Status.Conditions = []metav1.Condition{{Type: cloudsqlv1.ConditionUpToDate, ObservedGeneration: r.Generation}}
}

// reportedAs gives the resource a status of its generation, with a reason for the workload "web".
func reportedAs(reason, defaultImage string) fixture.ResourceOption {
	return func(r *cloudsqlv1.AuthProxyWorkload) {
		observed(r)
		r.Status.DefaultProxyImage = defaultImage
		r.Status.WorkloadStatus = []cloudsqlv1.WorkloadStatus{{Name: "web", Conditions: []metav1.Condition{{Type: cloudsqlv1.ConditionWorkloadUpToDate, Reason: reason}}}}
	}
}

// up makes a Deployment's controller report that its rollout is complete.
func up(w selection.Workload) {
	w.SetGeneration(max(w.GetGeneration(), 1))
	w.(*appsv1.Deployment).Status = appsv1.DeploymentStatus{ObservedGeneration: w.GetGeneration(), Replicas: 1, UpdatedReplicas: 1, AvailableReplicas: 1}
}

func marked(value string) fixture.Option { return fixture.PodAnnotation(key, value) }

func bare() *corev1.Pod { return fixture.Pod("bare") }

func proxied(value string, options ...fixture.Option) *corev1.Pod {
	return fixture.Pod(value, append(options, fixture.InitContainer("csql-shop-db"), marked(value))...)
}

func web(kind selection.Kind, options ...fixture.Option) selection.Workload {
	return fixture.Workload(kind, "web", options...)
}

// owning returns a workload and its pods.
func owning(w selection.Workload, pods ...*corev1.Pod) []selection.Workload {
	all := []selection.Workload{w}
	for _, pod := range pods {
		fixture.OwnedBy(w)(pod)
		all = append(all, pod)
	}
	return all
}

func decide(r *cloudsqlv1.AuthProxyWorkload, workloads []selection.Workload, others ...*cloudsqlv1.AuthProxyWorkload) rollout.Plan {
	return rollout.Decide(rollout.Snapshot{Resource: r, Namespace: fixture.Indexed(others, workloads), DefaultImage: "proxy:1"})
}

func stamps(plan rollout.Plan) string {
	var values []string
	for _, roll := range plan.Rolls {
		values = append(values, roll.Stamp)
	}
	return strings.Join(values, " ")
}

func TestWhenASelectedWorkloadIsRolled(t *testing.T) {
	const deployment = selection.Deployment
	finished := func(w selection.Workload) { w.(*corev1.Pod).Status.Phase = corev1.PodFailed }
	paused := func(w selection.Workload) { w.(*appsv1.Deployment).Spec.Paused = true }
	onDelete := func(w selection.Workload) { w.(*appsv1.StatefulSet).Spec.UpdateStrategy.Type = "OnDelete" }
	threeReplicas := func(w selection.Workload) { w.(*appsv1.Deployment).Spec.Replicas = new(int32(3)) }
	createdAtNoon := func(r *cloudsqlv1.AuthProxyWorkload) { r.CreationTimestamp = fixture.Noon }
	complete := func(w selection.Workload) {
		w.(*batchv1.Job).Status.Conditions = []batchv1.JobCondition{{Type: batchv1.JobComplete, Status: corev1.ConditionTrue}}
	}
	// missed has a pod that inherited the mark and has no proxy.
	missed := func(mark string) []selection.Workload {
		return owning(web(deployment, marked(mark)), fixture.Pod("p", marked(mark)))
	}
	of := func(kind string) *cloudsqlv1.AuthProxyWorkload { return edited(fixture.ByName(kind, "web")) }

	for _, tc := range []struct {
		name         string
		resource     *cloudsqlv1.AuthProxyWorkload
		workloads    []selection.Workload
		roll, reason string
	}{
		{"pods lack the proxy", edited(), owning(web(deployment), bare()), current, "RollingOut"},
		{"one pod is stale", edited(), owning(web(deployment), proxied(old), proxied(current)), current, "RollingOut"},
		{"the default image changed", edited(observed), owning(web(deployment), proxied("2,proxy:0")), current, "RollingOut"},
		{"a DaemonSet", of("DaemonSet"), owning(web(selection.DaemonSet), bare()), current, "RollingOut"},
		{"the rollout is under way", edited(), owning(web(deployment, marked(current)), proxied(old)), "", "RollingOut"},

		{"right pods, unmarked template", edited(), owning(web(deployment), proxied(current)), "", "UpToDate"},
		{"right pods, outdated template", edited(), owning(web(deployment, marked(old)), proxied(current)), "", "UpToDate"},
		{
			"the resource names its image", edited(fixture.Proxy(cloudsqlv1.AuthProxyContainerSpec{Image: "mine"})),
			owning(web(deployment), proxied("2,")), "", "UpToDate",
		},
		{
			"only dead pods are wrong", edited(),
			owning(web(deployment), proxied(current), proxied(old, fixture.Terminating), fixture.Pod("evicted", finished)), "", "UpToDate",
		},

		{"no pods yet in a new workload", edited(observed), owning(web(deployment)), "", "UpToDate"},
		{"no pods, created with the resource", fixture.Resource("db"), owning(web(deployment)), "", "UpToDate"},
		{"no pods, older than the resource", fixture.Resource("db", createdAtNoon), owning(web(deployment)), old, "UpToDate"},
		{"no pods during an edit", edited(), owning(web(deployment)), current, "UpToDate"},
		{"no pods, outdated template", edited(observed), owning(web(deployment, marked("2,proxy:0"))), current, "UpToDate"},

		{"the rollout missed the webhook", edited(reportedAs("RollingOut", "proxy:1")), missed(current), again, "RollingOut"},
		{"it missed it, and the operator died before it wrote status", edited(), missed(current), again, "RollingOut"},
		{"the same for a new default image", edited(reportedAs("UpToDate", "proxy:0")), missed(current), again, "RollingOut"},
		{"it met a replica with another image", edited(), owning(web(deployment, marked(current), up), proxied("2,proxy:0")), again, "RollingOut"},
		{"between the old pods and the new", edited(), owning(web(deployment, up, marked(current), func(w selection.Workload) { w.SetGeneration(2) })), "", "RollingOut"},
		{
			"before the last new pod", edited(reportedAs("RollingOut", "proxy:1")),
			owning(web(deployment, up, marked(current), threeReplicas), proxied(current), proxied(old, fixture.Terminating)), "", "RollingOut",
		},
		{
			"scaled up after the rollout", edited(reportedAs("UpToDate", "proxy:1")),
			owning(web(deployment, up, marked(current), threeReplicas), proxied(current)), "", "UpToDate",
		},
		{"one pod of an unmarked workload missed it", edited(reportedAs("UpToDate", "proxy:1")), owning(web(deployment), proxied(current), bare()), "", "ProxyMissing"},
		{"all its pods did", edited(reportedAs("UpToDate", "proxy:1")), owning(web(deployment), bare()), current, "RollingOut"},
		{"a conflict has just ended", edited(reportedAs("PortConflict", "proxy:1")), owning(web(deployment), proxied(current), bare()), current, "RollingOut"},
		{"the retry is under way", edited(), owning(web(deployment, marked(again)), fixture.Pod("p", marked(current))), "", "RollingOut"},
		{"the retry worked", edited(), owning(web(deployment, marked(again)), proxied(current)), "", "UpToDate"},
		{"the retry missed too", edited(), missed(again), "", "ProxyMissing"},
		{"a pod missed it after the rollout", edited(reportedAs("UpToDate", "proxy:1")), missed(current), "", "ProxyMissing"},
		{"a pod missed the operator that was taken over", edited(reportedAs("UpToDate", "")), missed(current), "", "ProxyMissing"},
		{
			"a supplied container under a new default image", edited(fixture.Proxy(cloudsqlv1.AuthProxyContainerSpec{Container: &corev1.Container{Image: "mine"}})),
			owning(web(deployment, marked("2,proxy:0")), proxied("2,proxy:0")), "", "UpToDate",
		},
		{
			"a finished Job has no conflicts", edited(fixture.ByName("Job", "web"), fixture.Instances(fixture.FixedPort(fixture.Orders, 8080))),
			owning(web(selection.Job, fixture.Ports(8080), complete)), "", "UpToDate",
		},
		{
			"a running pod that could not be made again", edited(fixture.ByName("Pod", "web"), fixture.Instances(fixture.FixedPort(fixture.Orders, 8080))),
			owning(web(selection.Pod, fixture.Ports(8080))), "", "PortConflict",
		},
		{"paused", edited(), owning(web(deployment, paused), proxied(old)), current, "ProxyStale"},
		{"OnDelete", of("StatefulSet"), owning(web(selection.StatefulSet, onDelete), proxied(old)), current, "ProxyStale"},
		{"a bare ReplicaSet", of("ReplicaSet"), owning(web(selection.ReplicaSet), bare()), current, "ProxyMissing"},
		{"a Deployment's ReplicaSet", of("ReplicaSet"), owning(web(selection.ReplicaSet, fixture.OwnedBy(web(deployment))), bare()), "", "ProxyMissing"},
		{"strategy None", edited(fixture.NoRollout), owning(web(deployment), proxied(old)), "", "ProxyStale"},
		{"a Job", of("Job"), owning(web(selection.Job), proxied(old)), "", "ProxyStale"},
		{"a CronJob", of("CronJob"), owning(web(selection.CronJob)), "", "UpToDate"},
		{"a running pod", of("Pod"), owning(web(selection.Pod)), "", "ProxyMissing"},
		{
			"new pods would be denied", edited(fixture.Instances(fixture.FixedPort(fixture.Orders, 8080))),
			owning(web(deployment, fixture.Ports(8080)), proxied(old)), "", "PortConflict",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			plan := decide(tc.resource, tc.workloads)

			assert.Equal(t, tc.roll, stamps(plan))
			entries := plan.Status(tc.resource, fixture.Noon).WorkloadStatus
			require.Len(t, entries, 1)
			assert.Equal(t, tc.reason, entries[0].Conditions[0].Reason)
		})
	}
}

func TestPodsOfADeletedNamesakeAreJudgedByTheirSettings(t *testing.T) {
	type settings = cloudsqlv1.AuthProxyContainerSpec
	token := func(secret string) fixture.ResourceOption {
		key := &corev1.SecretKeySelector{LocalObjectReference: corev1.LocalObjectReference{Name: secret}, Key: "token"}
		return fixture.Proxy(settings{Env: []corev1.EnvVar{{Name: "CSQL_PROXY_TOKEN", ValueFrom: &corev1.EnvVarSource{SecretKeyRef: key}}}})
	}
	credentials := func(secret string) fixture.ResourceOption {
		return fixture.Proxy(settings{Authentication: fixture.Credentials(secret, "key")})
	}
	plain := fixture.Proxy(settings{})
	for name, tc := range map[string]struct {
		was, is fixture.ResourceOption
		rolled  bool
	}{
		"restored":                  {plain, plain, false},
		"restored with a Secret":    {token("a"), token("a"), false},
		"restored after edits":      {fixture.Generation(3), plain, false},
		"edited since":              {fixture.Generation(2), fixture.Generation(2), true},
		"restored with credentials": {credentials("a"), credentials("a"), false},
		"other credentials":         {credentials("a"), credentials("b"), true},
		"another Secret":            {token("a"), token("b"), true},
		"another instance":          {plain, fixture.Instances(fixture.TCP(fixture.Users, "DB_PORT")), true},
		"another variable":          {plain, fixture.Instances(fixture.TCP(fixture.Orders, "PGPORT")), true},
		"a setting more":            {plain, fixture.Proxy(settings{Quiet: true}), true},
		"a setting less":            {fixture.Proxy(settings{Quiet: true}), plain, true},
		"another image":             {fixture.Proxy(settings{Image: "a"}), fixture.Proxy(settings{Image: "b"}), true},
	} {
		pod, conflict := injection.Inject(fixture.Pod("p"), []*cloudsqlv1.AuthProxyWorkload{fixture.Resource("db", tc.was)},
			injection.Settings{UserAgent: "agent/0", DefaultImage: "proxy:1", NativeSidecars: true})
		require.Nil(t, conflict)
		proxy := &pod.Spec.InitContainers[0]
		proxy.Env = append(proxy.Env, corev1.EnvVar{Name: "OF_ANOTHER_WEBHOOK", Value: "1"})
		r := fixture.Resource("db", tc.is)
		r.CreationTimestamp, pod.CreationTimestamp = fixture.Noon, metav1.NewTime(fixture.Noon.Add(-time.Second))

		assert.Equal(t, tc.rolled, stamps(decide(r, owning(web(selection.Deployment), pod))) != "", name)
	}
}

func TestWhenTheProxyIsRolledOut(t *testing.T) {
	const deployment = selection.Deployment
	elsewhere := fixture.ByLabel("Deployment", "db", "orders")
	for _, tc := range []struct {
		name      string
		resource  *cloudsqlv1.AuthProxyWorkload
		workloads []selection.Workload
		roll      string
	}{
		{"deleted", edited(fixture.Deleted), owning(web(deployment), proxied(current)), deleted},
		{"deleted, no pods", edited(fixture.Deleted), owning(web(deployment)), deleted},
		{"deleted during its rollout", edited(fixture.Deleted), owning(web(deployment, marked(current)), bare()), deleted},
		{"deleted and invalid", edited(fixture.Deleted, fixture.Instances()), owning(web(deployment), proxied(current)), deleted},
		{"deleted and already marked", edited(fixture.Deleted), owning(web(deployment, marked(deleted)), proxied(current)), ""},
		{"deleted before any pod had it", edited(fixture.Deleted), owning(web(deployment), bare()), ""},
		{"deleted with strategy None", edited(fixture.Deleted, fixture.NoRollout), owning(web(deployment), proxied(current)), ""},
		{"labelled out", edited(elsewhere), owning(web(deployment), proxied(current)), "2-unselected,proxy:1"},
		{"labelled out before an edit", edited(elsewhere), owning(web(deployment, marked("1-unselected,proxy:1")), proxied(old)), ""},
		{"labelled out, in and out", edited(elsewhere), owning(web(deployment, marked("2-unselected,proxy:1"), up), proxied(current)), "2-unselected-again,proxy:1"},
		{"pods that bring their own", edited(elsewhere), owning(web(deployment, marked("2-unselected-again,proxy:1"), up), proxied(current)), ""},
		{"never selected", edited(elsewhere), owning(web(deployment), bare()), ""},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.roll, stamps(decide(tc.resource, tc.workloads)))
		})
	}
}

func TestOnlyRollsForANewDefaultImageThatRestartPodsArePaced(t *testing.T) {
	paused := func(w selection.Workload) { w.(*appsv1.Deployment).Spec.Paused = true }
	for want, workloads := range map[string][]selection.Workload{
		"default_image true":  owning(web(selection.Deployment), proxied("2,proxy:0")),
		"default_image false": owning(web(selection.Deployment, paused), proxied("2,proxy:0")),
		"settings false":      owning(web(selection.Deployment), proxied("1,proxy:0"), bare()),
		"retry true":          owning(web(selection.Deployment, marked(current), up), proxied("2,proxy:0")),
	} {
		rolls := decide(edited(), workloads).Rolls
		require.Len(t, rolls, 1, want)
		assert.Equal(t, want, fmt.Sprint(rolls[0].Cause, " ", rolls[0].Paced))
	}
}
