package test_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/sync/errgroup"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
	"github.com/quintet-operators/quintet/shared/testbed"
)

const annotation = cloudsqlv1.AnnotationPrefix + "db"

func TestAResourceRollsItsWorkloadOnceForEachChange(t *testing.T) {
	t.Parallel()
	for _, kind := range []selection.Kind{selection.Deployment, selection.StatefulSet, selection.DaemonSet} {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			n := newTenant(t)
			w, _ := n.running(kind, "web", fixture.Spec(func(spec *corev1.PodSpec) {
				spec.NodeSelector = map[string]string{corev1.LabelHostname: "node-1"}
			}))
			spec := selection.Template(w).Spec.DeepCopy()

			r := n.resource("db", fixture.ByName(string(kind), "web"))
			n.awaitPod("web", hasPort("5000"))
			n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile)
			assert.EqualValues(t, 2, n.generation(w))

			n.movePort(r)
			pod := n.awaitPod("web", hasPort("5432"))
			assert.Equal(t, "2,"+injection.DefaultImage, pod.Annotations[annotation])
			assert.Equal(t, metav1.ConditionTrue, n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile).Status)
			assert.EqualValues(t, 3, n.generation(w))

			n.remove(r)
			n.awaitPod("web", hasNoProxy)
			assert.EqualValues(t, 4, n.generation(w))
			assert.Regexp(t, `^3-deleted-\d{4}-.*Z,gcr.io/`, selection.Template(w).Annotations[annotation])
			assert.Equal(t, *spec, selection.Template(w).Spec, "only the annotation is written")
		})
	}
}

func TestWithoutARolloutStrategyOnlyNewPodsChange(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	r := n.resource("db", fixture.NoRollout)
	w, pod := n.running(selection.Deployment, "web")

	n.movePort(r)
	n.awaitReason(r, cloudsqlv1.ReasonWorkloadNeedsUpdate)
	assert.Equal(t, cloudsqlv1.ReasonProxyStale, r.Status.WorkloadStatus[0].Conditions[0].Reason)

	n.remove(pod)
	n.awaitPod("web", hasPort("5432"))
	n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile)
	n.remove(r)
	assert.EqualValues(t, 1, n.generation(w))
}

func TestLabellingAWorkloadInAndOutRollsIt(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	r := n.resource("db", fixture.ByLabel("Deployment", "database", "orders"))
	w, _ := n.running(selection.Deployment, "web")

	n.patch(w, `{"metadata": {"labels": {"database": "orders"}}}`)
	n.awaitPod("web", hasPort("5000"))
	n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile)

	n.patch(w, `{"metadata": {"labels": null}}`)
	n.awaitPod("web", hasNoProxy)
	n.awaitReason(r, cloudsqlv1.ReasonNoWorkloadsFound)
	assert.EqualValues(t, 3, n.generation(w))
}

func TestAResourceThatIsCreatedAgainDoesNotTakeItsNamesakesPodsForItsOwn(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	former := n.resource("db", fixture.NoRollout)
	w, pod := n.running(selection.Deployment, "web")
	n.remove(former)
	time.Sleep(time.Until(pod.CreationTimestamp.Add(time.Second))) // Creation times are whole seconds.

	restored := n.resource("db", fixture.NoRollout)
	n.awaitPods(restored, 1, 0)
	n.remove(restored)
	changed := n.resource("db", fixture.Instances(cloudsqlv1.InstanceSpec{ConnectionString: fixture.Users, Port: new(int32(5432)), PortEnvName: "DB_PORT"}))

	n.awaitPod("web", hasPort("5432"))
	n.awaitPods(changed, 1, 0)
	assert.EqualValues(t, 2, n.generation(w))
}

func TestADeletedWorkloadLeavesTheStatus(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	r := n.resource("db")
	w, _ := n.running(selection.Deployment, "web")
	n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile)
	require.Len(t, r.Status.WorkloadStatus, 1)

	n.remove(w)

	n.awaitReason(r, cloudsqlv1.ReasonNoWorkloadsFound)
	assert.Empty(t, r.Status.WorkloadStatus)
}

func TestWhatCannotBeRolledIsReportedAndLeftAlone(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{"Pod", "ReplicaSet"} {
		t.Run(kind, func(t *testing.T) {
			n := newTenant(t)
			_, pod := n.running(selection.Deployment, "web")

			r := n.resource("db", fixture.ByLabel(kind, "app", "web"))

			n.awaitReason(r, cloudsqlv1.ReasonWorkloadNeedsUpdate)
			assert.Equal(t, cloudsqlv1.ReasonProxyMissing, r.Status.WorkloadStatus[0].Conditions[0].Reason)
			n.refresh(t, pod)
			assert.NotContains(t, pod.Annotations, annotation)
			var replicaSets appsv1.ReplicaSetList
			require.NoError(t, n.client.List(t.Context(), &replicaSets))
			require.Len(t, replicaSets.Items, 1)
			assert.Empty(t, replicaSets.Items[0].Spec.Template.Annotations)
		})
	}
}

func TestAnOverlappingResourceWarnsAndWaitsForTheConflictToEnd(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	first := n.resource("first")
	w, _ := n.running(selection.Deployment, "web")
	n.awaitReason(first, cloudsqlv1.ReasonFinishedReconcile)

	second := n.resource("second")

	assert.Regexp(t, `Deployment "web": new pods will be denied: EnvVarConflict`, n.warnings.texts)
	assert.Regexp(t, `DB_PORT .*"first".*"second"`, n.awaitReason(second, cloudsqlv1.ReasonEnvVarConflict).Message)
	n.awaitReason(first, cloudsqlv1.ReasonEnvVarConflict)
	assert.EqualValues(t, 1, n.generation(w))

	n.remove(second)
	n.awaitReason(first, cloudsqlv1.ReasonFinishedReconcile)
	assert.EqualValues(t, 1, n.generation(w), "no pod ever had the second proxy")
}

func TestADeletionWaitsWhileAnotherResourcesConflictKeepsItsProxyInThePods(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	r := n.resource("db")
	n.running(selection.Deployment, "web", fixture.Ports(8080))
	clashing := n.resource("clashing", fixture.Instances(fixture.FixedPort(fixture.Users, 8080)))

	require.NoError(t, n.client.Delete(t.Context(), r))

	assert.Regexp(t, `^Deployment "web": Its pods keep this proxy.*"clashing"`, n.awaitReason(r, cloudsqlv1.ReasonPortConflict).Message)
	n.remove(clashing)
	n.awaitPod("web", hasNoProxy)
	n.awaitGone(r)
}

// freeze has updates of the namespace's Deployments, of which w is one, meet a webhook that cannot be called.
func (n *tenant) freeze(w selection.Workload) (thaw func()) {
	n.t.Helper()
	require.NoError(n.t, n.cluster.Apply(n.t.Context(), fmt.Appendf(nil, `
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: freeze.example.com
  clientConfig: {service: {namespace: %[1]s, name: absent}}
  admissionReviewVersions: [v1]
  sideEffects: None
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: [deployments], operations: [UPDATE]}]`, n.namespace)))
	testbed.Eventually(n.t, func(c *assert.CollectT) {
		assert.ErrorContains(c, n.client.Patch(n.t.Context(), w, client.RawPatch(types.MergePatchType, []byte("{}")), client.DryRunAll), "freeze")
	})
	return func() {
		n.remove(&registrationv1.ValidatingWebhookConfiguration{ObjectMeta: metav1.ObjectMeta{Name: n.namespace}})
	}
}

func TestARefusedRollIsReportedAndRetried(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	w, _ := n.running(selection.Deployment, "web")
	thaw := n.freeze(w)

	r := n.resource("db")
	assert.Contains(t, n.awaitReason(r, cloudsqlv1.ReasonRolloutFailed).Message, "freeze.example.com")

	thaw()
	n.awaitPod("web", hasPort("5000"))
	n.awaitReason(r, cloudsqlv1.ReasonFinishedReconcile)
}

func TestAHundredNewDeploymentsAreInjectedAndNeverRolled(t *testing.T) {
	n := newTenant(t)
	r := n.resource("db", fixture.ByLabel("Deployment", "database", "orders"))

	var group errgroup.Group
	for i := range 100 {
		group.Go(func() error {
			return n.try(fixture.Workload(selection.Deployment, fmt.Sprint("web-", i), fixture.Label("database", "orders")))
		})
	}
	require.NoError(t, group.Wait())

	var pods corev1.PodList
	testbed.Eventually(t, func(c *assert.CollectT) {
		n.refresh(c, r)
		require.Equal(c, "Reconciled 100 matching workloads complete", r.Status.Conditions[0].Message)
		require.NoError(c, n.client.List(t.Context(), &pods))
		assert.GreaterOrEqual(c, len(pods.Items), 100)
	})
	n.awaitIdle()
	for _, pod := range pods.Items {
		assert.Len(t, pod.Spec.InitContainers, 1, pod.Name)
	}
	var deployments appsv1.DeploymentList
	require.NoError(t, n.client.List(t.Context(), &deployments))
	for _, deployment := range deployments.Items {
		assert.EqualValues(t, 1, deployment.Generation, deployment.Name)
	}
	require.NoError(t, n.client.DeleteAllOf(t.Context(), &appsv1.Deployment{}))
}
