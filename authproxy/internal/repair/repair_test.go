package repair_test

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/repair"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/stamp"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

var (
	crashLoop = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}}}}
	errored   = []corev1.ContainerStatus{{State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "Error"}}}}
	running   = []corev1.ContainerStatus{{State: corev1.ContainerState{Running: &corev1.ContainerStateRunning{}}}}
	pulling   = []corev1.ContainerStatus{{State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}}}}
)

// scene starts as a crash-looping pod of a ReplicaSet, without the proxy that it should have.
type scene struct {
	pod      *corev1.Pod
	owner    selection.Workload
	resource *cloudsqlv1.AuthProxyWorkload
}

func (s *scene) ownedBy(kind selection.Kind) {
	s.owner = fixture.Workload(kind, "web")
	fixture.OwnedBy(s.owner)(s.pod)
}

func (s *scene) job() *batchv1.Job {
	s.ownedBy(selection.Job)
	return s.owner.(*batchv1.Job)
}

// runsOnce makes the pod a Job's, with containers that are never restarted.
func (s *scene) runsOnce(status corev1.PodStatus) {
	s.job()
	s.pod.Spec.RestartPolicy, s.pod.Status = corev1.RestartPolicyNever, status
}

func TestWhichPodsAreDeleted(t *testing.T) {
	for _, tc := range []struct {
		name   string
		change func(*scene)
		want   bool
	}{
		{"crash loop", func(*scene) {}, true},
		{"exited with an error", func(s *scene) { s.pod.Status.ContainerStatuses = errored }, true},
		{"init container", func(s *scene) { s.pod.Status = corev1.PodStatus{InitContainerStatuses: crashLoop} }, true},
		{"annotated but not injected", func(s *scene) { fixture.PodAnnotation(stamp.Key(s.resource), "1,")(s.pod) }, true},
		{"rollout strategy None", func(s *scene) { fixture.NoRollout(s.resource) }, true},
		{"a Job with retries left", func(s *scene) { s.job() }, true},
		{"a StatefulSet's pod by name", func(s *scene) { s.ownedBy(selection.StatefulSet); fixture.ByName("Pod", "web")(s.resource) }, true},
		{"never restarted, but kept alive by another container", func(s *scene) {
			s.runsOnce(corev1.PodStatus{ContainerStatuses: slices.Concat(errored, running)})
		}, true},
		{"never restarted, but for its crashing sidecar", func(s *scene) {
			s.runsOnce(corev1.PodStatus{InitContainerStatuses: errored, ContainerStatuses: running})
			s.pod.Spec.InitContainers = []corev1.Container{{RestartPolicy: new(corev1.ContainerRestartPolicyAlways)}}
		}, true},

		{"healthy", func(s *scene) { s.pod.Status.ContainerStatuses = nil }, false},
		{"waiting for an image", func(s *scene) { s.pod.Status.ContainerStatuses = pulling }, false},
		{"has its proxy", func(s *scene) { fixture.InitContainer("csql-shop-db")(s.pod) }, false},
		{"has its proxy as an ordinary container", func(s *scene) { s.pod.Spec.Containers[0].Name = "csql-shop-db" }, false},
		{"not selected", func(s *scene) { fixture.ByLabel("Pod", "app", "api")(s.resource) }, false},
		{"resource being deleted", func(s *scene) { fixture.Deleted(s.resource) }, false},
		{"terminating", func(s *scene) { fixture.Terminating(s.pod) }, false},
		{"finished", func(s *scene) { s.job(); s.pod.Status.Phase = corev1.PodFailed }, false},
		{"finished before its phase says so", func(s *scene) { s.runsOnce(corev1.PodStatus{ContainerStatuses: errored}) }, false},
		{"finished by its init container", func(s *scene) {
			s.runsOnce(corev1.PodStatus{InitContainerStatuses: errored, ContainerStatuses: pulling})
			s.pod.Spec.InitContainers = []corev1.Container{{}}
		}, false},
		{"ownerless", func(s *scene) { s.pod.OwnerReferences = nil }, false},
		{"owner is no controller", func(s *scene) { s.pod.OwnerReferences[0].Controller = nil }, false},
		{"owner is gone", func(s *scene) { s.owner.SetUID("namesake") }, false},
		{"owner being deleted", func(s *scene) { fixture.Terminating(s.owner) }, false},
		{"owner makes no pods", func(s *scene) { s.ownedBy(selection.CronJob) }, false},
		{"a Job on its last try", func(s *scene) { s.job().Spec.BackoffLimit = new(int32(0)) }, false},
		{"a Job that counts tries per index", func(s *scene) { s.job().Spec.BackoffLimitPerIndex = new(int32(0)) }, false},
		{"a Job with a failure policy", func(s *scene) { s.job().Spec.PodFailurePolicy = &batchv1.PodFailurePolicy{} }, false},
		{"a Job whose last failure is not counted yet", func(s *scene) {
			s.job().Status = batchv1.JobStatus{Failed: 5, UncountedTerminatedPods: &batchv1.UncountedTerminatedPods{Failed: []types.UID{"a"}}}
		}, false},
		{"resource stored under looser rules", func(s *scene) { fixture.Instances(fixture.FixedPort(fixture.Orders, 70000))(s.resource) }, false},
		{"a suspended Job", func(s *scene) { s.job().Spec.Suspend = new(true) }, false},
		{"replacement has another name", func(s *scene) { fixture.ByName("Pod", "web")(s.resource) }, false},
		{"replacement would be denied", func(s *scene) {
			fixture.Ports(5432)(s.owner)
			fixture.Instances(fixture.FixedPort(fixture.Orders, 5432))(s.resource)
		}, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			s := scene{pod: fixture.Pod("web"), resource: fixture.Resource("db", fixture.ByLabel("Pod", "app", "web"))}
			s.pod.Status.ContainerStatuses = crashLoop
			s.ownedBy(selection.ReplicaSet)
			tc.change(&s)
			namespace := fixture.Indexed([]*cloudsqlv1.AuthProxyWorkload{s.resource}, []selection.Workload{s.owner})

			decision := repair.Decide(s.pod, namespace.Lineage(s.pod), namespace)

			assert.Equal(t, tc.want, decision != nil)
			if cached := selection.Summarize(s.pod); tc.want {
				assert.NotNil(t, repair.Decide(cached.Pod(), namespace.Lineage(cached), namespace), "the cache must nominate it")
			}
		})
	}
}

func podFrom(uid types.UID, created time.Time) metav1.Object {
	return &metav1.ObjectMeta{UID: uid, CreationTimestamp: metav1.NewTime(created)}
}

func TestDeletionsAreRateLimited(t *testing.T) {
	pace, now := repair.NewPace(), fixture.Noon.Time
	old := podFrom("old", now.Add(-time.Hour))
	for range 5 {
		require.Zero(t, pace.Delay("web", old, now))
		pace.Record("web", now)
	}

	assert.Equal(t, time.Second, pace.Delay("api", old, now))
	assert.Zero(t, pace.Delay("api", old, now.Add(time.Second)))
}

func TestAReplacementThatLacksTheProxyTooIsLeftForAWhile(t *testing.T) {
	pace, repaired := repair.NewPace(), fixture.Noon.Add(500*time.Millisecond)
	pace.Record("web", repaired)
	replacement := podFrom("new", fixture.Noon.Time)

	assert.Equal(t, 9*time.Minute, pace.Delay("web", replacement, repaired.Add(time.Minute)))
	assert.Zero(t, pace.Delay("api", replacement, repaired.Add(time.Minute)))
	assert.Zero(t, pace.Delay("web", replacement, repaired.Add(10*time.Minute)))
}

func TestOnlyPodsMadeSinceTheFirstRepairAreReplacements(t *testing.T) {
	pace, first, second := repair.NewPace(), fixture.Noon.Add(500*time.Millisecond), fixture.Noon.Add(time.Minute)
	pace.Record("web", first, "same-second", "fast-clock")
	pace.Record("web", second, "same-second", "fast-clock", "replacement")

	assert.Zero(t, pace.Delay("web", podFrom("same-second", fixture.Noon.Time), second))
	assert.Zero(t, pace.Delay("web", podFrom("fast-clock", second), second))
	assert.Zero(t, pace.Delay("web", podFrom("not-cached-then", first.Add(-time.Second)), second))
	assert.Equal(t, 10*time.Minute, pace.Delay("web", podFrom("replacement", first.Add(time.Second)), second))
}
