package test_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
	"github.com/quintet-operators/quintet/authproxy/test/local"
	"github.com/quintet-operators/quintet/shared/testbed"
)

// metric sums the operator's series whose name and labels match a pattern.
func (n *tenant) metric(t require.TestingT, pattern string) float64 {
	address, err := n.cluster.Address(local.Name, 8080)
	require.NoError(t, err)
	request, err := http.NewRequestWithContext(n.t.Context(), http.MethodGet, "http://"+address+"/metrics", nil)
	require.NoError(t, err)
	response, err := http.DefaultClient.Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	require.NoError(t, err)

	var sum float64
	for _, series := range regexp.MustCompile(`(?m)^`+pattern+`.* (\S+)$`).FindAllStringSubmatch(string(body), -1) {
		value, err := strconv.ParseFloat(series[1], 64)
		require.NoError(t, err)
		sum += value
	}
	return sum
}

// awaitIdle waits until the operator has made a pass for every resource and has nothing left to do.
func (n *tenant) awaitIdle() {
	n.t.Helper()
	admin, err := n.cluster.Client(cloudsqlv1.AddToScheme)
	require.NoError(n.t, err)
	testbed.Eventually(n.t, func(c *assert.CollectT) {
		var all cloudsqlv1.AuthProxyWorkloadList
		require.NoError(c, admin.List(n.t.Context(), &all))
		require.GreaterOrEqual(c, n.metric(c, `controller_runtime_reconcile_total\{controller="authproxyworkload"`), float64(len(all.Items)))
		assert.Zero(c, n.metric(c, `(?:workqueue_depth|controller_runtime_active_workers)\{`))
	})
}

// stopOperator takes the operator away until the test ends or the result is called.
func (n *tenant) stopOperator() (start func()) {
	n.t.Helper()
	scale := func(replicas string) {
		_, err := n.cluster.Kubectl(context.Background(), "scale", "deployment", local.Name, "--namespace", local.Namespace, "--replicas", replicas)
		require.NoError(n.t, err)
	}
	start = sync.OnceFunc(func() {
		scale("2")
		require.NoError(n.t, n.cluster.AwaitDeployment(context.Background(), local.Namespace, local.Name))
	})
	n.t.Cleanup(start)
	scale("0")
	testbed.Eventually(n.t, func(c *assert.CollectT) { assert.Zero(c, n.bed.Processes.PID(local.Name)) })
	return start
}

// crashLoop reports a pod's container as a kubelet would report one that keeps failing.
var crashLoop = client.RawPatch(types.StrategicMergePatchType, []byte(
	`{"status": {"containerStatuses": [{"name": "app", "image": "app", "state": {"waiting": {"reason": "CrashLoopBackOff"}}}]}}`))

func (n *tenant) crash(pod *corev1.Pod) {
	n.t.Helper()
	require.NoError(n.t, n.client.Status().Patch(n.t.Context(), pod, crashLoop))
}

func TestARestartWritesNothingAndANewDefaultImageRollsOnlyItsUsers(t *testing.T) {
	n := newTenant(t)
	r := n.resource("db")
	n.resource("pinned", fixture.ByName("Deployment", "api"), fixture.Proxy(cloudsqlv1.AuthProxyContainerSpec{Image: "example.com/proxy:1"}))
	web, _ := n.running(selection.Deployment, "web")
	api, _ := n.running(selection.Deployment, "api")
	n.awaitPods(r, 1, 0)
	n.awaitIdle()

	n.stopOperator()()
	n.awaitIdle()
	require.Positive(t, n.metric(t, `rest_client_requests_total\{.*method="GET"`))
	assert.Zero(t, n.metric(t, `rest_client_requests_total\{.*method="(?:PATCH|DELETE)"`))
	assert.EqualValues(t, 1, n.generation(web))

	n.upgrade("proxy: {image: example.com/proxy:2}")
	n.awaitPod("web", func(c *assert.CollectT, pod *corev1.Pod) {
		require.Len(c, pod.Spec.InitContainers, 1)
		assert.Equal(c, "example.com/proxy:2", pod.Spec.InitContainers[0].Image)
	})
	n.awaitIdle()
	assert.EqualValues(t, 2, n.generation(web))
	assert.EqualValues(t, 1, n.generation(api))
	n.remove(web)
}

// admittedUnder gives a workload's pods the proxy of the resource "db", as another operator would have.
func admittedUnder(namespace, defaultImage string) fixture.Option {
	return func(w selection.Workload) {
		meta, spec := fixture.PodOf(w)
		pod, _ := injection.Inject(&corev1.Pod{ObjectMeta: *meta, Spec: *spec}, []*cloudsqlv1.AuthProxyWorkload{in(namespace, fixture.Resource("db"))},
			injection.Settings{UserAgent: "other/1", DefaultImage: defaultImage, NativeSidecars: true}) // One plain resource has no conflict.
		*meta, *spec = pod.ObjectMeta, pod.Spec
	}
}

func TestANewDefaultImagePausesAtWorkloadsThatDoNotComeUp(t *testing.T) {
	n := newTenant(t)
	neverAvailable := func(w selection.Workload) { w.(*appsv1.Deployment).Spec.MinReadySeconds = 599 }
	for _, name := range []string{"a", "b", "c", "d"} {
		n.running(selection.Deployment, name, admittedUnder(n.namespace, "example.com/proxy:old"), neverAvailable)
	}
	rolled := func() (names []string) {
		var all appsv1.DeploymentList
		require.NoError(t, n.client.List(t.Context(), &all))
		for _, d := range all.Items {
			if d.Spec.Template.Annotations[annotation] == "1,"+injection.DefaultImage {
				names = append(names, d.Name)
			}
		}
		return names
	}

	r := n.resource("db", fixture.BySelector("Deployment", metav1.LabelSelector{}))

	assert.Contains(t, n.awaitReason(r, cloudsqlv1.ReasonRolloutPaused).Message, "Deployment "+n.namespace+"/a, Deployment "+n.namespace+"/b")
	assert.Equal(t, []string{"a", "b"}, rolled())
	n.awaitEvent(cloudsqlv1.ReasonRolloutPaused)
	n.stopOperator()()
	testbed.Eventually(t, func(c *assert.CollectT) { assert.EqualValues(c, 1, n.metric(c, "authproxy_image_rollout_paused")) })
	assert.EqualValues(t, 2, n.metric(t, "authproxy_image_rollout_workloads"))
	assert.Equal(t, []string{"a", "b"}, rolled(), "after a restart")

	for _, name := range []string{"a", "b", "c", "d"} {
		n.patch(&appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: name}}, `{"spec": {"minReadySeconds": 0}}`)
	}
	n.awaitPods(r, 4, 0)
	assert.EqualValues(t, 2, n.metric(t, `authproxy_rollouts_total\{cause="default_image"`))
	require.NoError(t, n.client.DeleteAllOf(t.Context(), &appsv1.Deployment{}))
}

func TestWorkloadsBehindABrokenWebhookDoNotHoldUpANewDefaultImage(t *testing.T) {
	frozen, n := newTenant(t), newTenant(t)
	var w selection.Workload
	for _, name := range []string{"a", "b", "c"} {
		w, _ = frozen.running(selection.Deployment, name, admittedUnder(frozen.namespace, "example.com/proxy:old"))
	}
	thaw := frozen.freeze(w)
	frozen.awaitReason(frozen.resource("db", fixture.BySelector("Deployment", metav1.LabelSelector{})), cloudsqlv1.ReasonRolloutFailed)

	n.running(selection.Deployment, "web", admittedUnder(n.namespace, "example.com/proxy:old"))
	n.awaitPods(n.resource("db"), 1, 0)

	for _, each := range []*tenant{frozen, n} {
		require.NoError(t, each.client.DeleteAllOf(t.Context(), &appsv1.Deployment{}))
	}
	thaw()
}

func TestTakingOverAnInstallationRollsNothing(t *testing.T) {
	n := newTenant(t)
	r := n.resource("db")
	const crd = "customresourcedefinition/authproxyworkloads.cloudsql.cloud.google.com"
	run := func(_ string, err error) { require.NoError(t, err) }
	start := n.stopOperator()
	web, _ := n.running(selection.Deployment, "web", admittedUnder(n.namespace, injection.DefaultImage))
	run(n.cluster.Kubectl(t.Context(), "patch", "--namespace", n.namespace, "authproxyworkload/db", "--subresource=status", "--type=merge", "--patch",
		`{"status": {"pods": null, "defaultProxyImage": null, "WorkloadStatus": [{"kind": "Deployment", "name": "long-gone", "conditions": []}]}}`))
	run(n.cluster.Kubectl(t.Context(), "patch", crd, "--type=merge", "--field-manager=other", "--patch", `{
		"metadata": {"labels": null, "annotations": null},
		"spec": {"conversion": {"strategy": "Webhook", "webhook": {
			"conversionReviewVersions": ["v1"], "clientConfig": {"service": {"namespace": "gone", "name": "gone", "path": "/convert"}}}}}}`))

	// The steps of docs/takeover.md.
	run(n.cluster.Kubectl(t.Context(), "patch", crd, "--type=merge", "--patch", `{"spec": {"conversion": {"strategy": "None", "webhook": null}}}`))
	run(n.cluster.Helm(t.Context(), "upgrade", "--install", local.Name, "authproxy/chart", "--namespace", local.Namespace,
		"--reuse-values", "--take-ownership", "--force-conflicts"))
	start()

	n.awaitPods(r, 1, 0)
	require.Len(t, r.Status.WorkloadStatus, 1)
	assert.Equal(t, "web", r.Status.WorkloadStatus[0].Name)
	assert.EqualValues(t, 1, n.generation(web))
	n.remove(web)
}

func TestOfThePodsThatMissedInjectionOnlyCrashingOwnedOnesAreDeleted(t *testing.T) {
	n := newTenant(t)
	r := n.resource("db", everyPod)
	start := n.stopOperator()
	_, healthy := n.running(selection.Deployment, "healthy")
	_, ownerless := n.running(selection.Pod, "ownerless")
	_, crashing := n.running(selection.Deployment, "crashing")
	require.Empty(t, crashing.Spec.InitContainers)
	n.crash(ownerless)
	n.crash(crashing)

	start()

	n.awaitPod("crashing", hasPort("5000"))
	n.awaitIdle()
	for _, pod := range []*corev1.Pod{healthy, ownerless} {
		n.refresh(t, pod)
		assert.Nil(t, pod.DeletionTimestamp, pod.Name)
	}
	assert.ElementsMatch(t, []string{healthy.Name, ownerless.Name}, n.awaitPods(r, 1, 2).LackingNames)
	assert.Contains(t, n.awaitReason(r, cloudsqlv1.ReasonWorkloadNeedsUpdate).Message, "2 workloads need updates")
	assert.Equal(t, []string{fmt.Sprintf(`Deleted pod %q, which crashed without its proxy, so that ReplicaSet %q replaces it`,
		crashing.Name, crashing.OwnerReferences[0].Name)}, n.awaitEvent("PodRepaired"))
	assert.EqualValues(t, 1, n.metric(t, "authproxy_repairs_total"))
}

func TestOnePodThatMissedInjectionRestartsNoOther(t *testing.T) {
	n := newTenant(t)
	r := n.resource("db")
	w, _ := n.running(selection.Deployment, "web")
	n.awaitPods(r, 1, 0)
	start := n.stopOperator()
	n.patch(w, `{"spec": {"replicas": 3}}`)
	var pods corev1.PodList
	testbed.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, n.client.List(t.Context(), &pods, client.MatchingFields{"status.phase": "Running"}))
		assert.Len(c, pods.Items, 3)
	})
	missed := slices.DeleteFunc(pods.Items, func(pod corev1.Pod) bool { return len(pod.Spec.InitContainers) > 0 })
	n.crash(&missed[0])

	start()

	assert.Equal(t, []string{missed[1].Name}, n.awaitPods(r, 2, 1).LackingNames)
	assert.Equal(t, cloudsqlv1.ReasonProxyMissing, r.Status.WorkloadStatus[0].Conditions[0].Reason)
	assert.EqualValues(t, 2, n.generation(w), "its creation and the scaling")
	n.remove(w)
}

func TestRepairsDoNotUseUpAJobsRetries(t *testing.T) {
	n := newTenant(t)
	job := create(n, fixture.Workload(selection.Job, "web", func(w selection.Workload) {
		spec := &w.(*batchv1.Job).Spec
		spec.Parallelism, spec.BackoffLimit = new(int32(4)), new(int32(2))
		spec.Template.Spec.SchedulerName = "none" // A simulated node would complete them.
	})).(*batchv1.Job)
	var pods corev1.PodList
	testbed.Eventually(t, func(c *assert.CollectT) {
		require.NoError(c, n.client.List(t.Context(), &pods))
		assert.Len(c, pods.Items, 4)
	})
	for i := range pods.Items {
		n.crash(&pods.Items[i])
	}
	before := n.metric(t, "authproxy_repairs_total")

	n.resource("db", fixture.ByName("Job", "web"))

	testbed.Eventually(t, func(c *assert.CollectT) {
		n.refresh(c, job)
		assert.GreaterOrEqual(c, job.Status.Failed, int32(2))
	})
	n.awaitIdle()
	assert.InDelta(t, 2, n.metric(t, "authproxy_repairs_total")-before, 0)
	assert.Empty(t, job.Status.Conditions)
	n.remove(job)
}

func TestANamespaceThatFailsClosedGetsNoPodWithoutItsProxy(t *testing.T) {
	n := tenantOf(t, metav1.ObjectMeta{Name: closedNamespace})
	n.resource("db")
	start := n.stopOperator()
	w := create(n, fixture.Workload(selection.Deployment, "web"))

	assert.ErrorContains(t, n.try(fixture.Pod("bare")), `failed calling webhook "fail-closed.pods.proxy.cloudsql.google.com"`)
	assert.NoError(t, newTenant(t).try(fixture.Pod("bare"), client.DryRunAll), "elsewhere")

	start()
	n.awaitPod("web", hasPort("5000"))
	assert.EqualValues(t, 1, n.generation(w))
	n.remove(w)

	_, err := n.cluster.Helm(t.Context(), "template", "authproxy/chart", "--set=failClosedNamespaces={kube-system}")
	assert.ErrorContains(t, err, "failClosedNamespaces names kube-system, whose pods are never injected")
}

func TestTheChartRunsTwoSpreadReplicasThatCannotReadSecrets(t *testing.T) {
	t.Parallel()
	n := tenantOf(t, metav1.ObjectMeta{Name: local.Namespace})
	budget := &policyv1.PodDisruptionBudget{ObjectMeta: metav1.ObjectMeta{Name: local.Name}}
	testbed.Eventually(t, func(c *assert.CollectT) {
		n.refresh(c, budget)
		assert.EqualValues(c, 2, budget.Status.CurrentHealthy)
		assert.EqualValues(c, 1, budget.Status.DisruptionsAllowed)
	})
	operator := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: local.Name}}
	n.refresh(t, operator)
	assert.NotEmpty(t, operator.Spec.Template.Spec.TopologySpreadConstraints)

	config, err := n.cluster.ConfigFor(t.Context(), local.Namespace, local.Name)
	require.NoError(t, err)
	account, err := client.New(config, client.Options{})
	require.NoError(t, err)
	assert.True(t, apierrors.IsForbidden(account.List(t.Context(), &corev1.SecretList{}, client.InNamespace(local.Namespace))))
	assert.True(t, apierrors.IsForbidden(account.Get(t.Context(), client.ObjectKey{Namespace: "default", Name: "any"}, &corev1.Secret{})))
}
