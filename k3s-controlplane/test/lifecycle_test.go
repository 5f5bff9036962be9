package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"
	"sigs.k8s.io/controller-runtime/pkg/client"

	bootstrapv1 "github.com/quintet-operators/quintet/k3s-controlplane/api/bootstrap/v1beta2"
	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	"github.com/quintet-operators/quintet/k3s-controlplane/controllers"
	standin "github.com/quintet-operators/quintet/k3s-controlplane/test/standin/api"
	"github.com/quintet-operators/quintet/shared/testbed"
)

func TestTheLifeOfACluster(t *testing.T) {
	e := newEdge(t)
	e.apply(t, "cluster.yaml")
	e.apply(t, "workers.yaml")
	play(t, []stage{
		{"one server starts the cluster", e.starts},
		{"a pass over a converged cluster writes nothing", e.rests},
		{"a failed read makes no outdated server current", e.withholdsAVerdict},
		{"no step is taken once a server has gone meanwhile", e.looksAgain},
		{"lost and old-style statuses are rebuilt", e.recovers},
		{"a worker joins as an agent", e.addsWorker},
		{"a MachinePool gets an agent's data", e.addsPool},
		{"an edit that no server could join with is refused", e.refusesUnjoinable},
		{"an alarm halts an upgrade, which then keeps the data", e.upgrades},
		{"a lost CA is named, and a lost token holds growth until it is back", e.grows},
		{"a member that outlived its Machine is removed", e.sweeps},
		{"a dead server is replaced", e.remediates},
		{"two servers deleted together leave in turn", e.shrinks},
		{"deletion leaves nothing", e.ends},
	})
}

func (e edge) starts(t *testing.T) {
	first, data := e.awaitData(t, serverLabel)
	assert.Contains(t, data, "cluster-init: true")
	e.storeData(t)

	assert.Equal(t, []string{first.Name}, e.awaitSettled(t, 1))
	status := e.controlPlane(t).Status
	assert.Equal(t, []clusterv1.StatusVersion{{Version: "v1.34.3+k3s1", Replicas: 1}}, status.Versions)
	assert.True(t, status.Conditions.IsTrue(controlplanev1.EtcdClusterHealthyCondition))
}

// recovers drops the statuses as a move does, and leaves conditions as cluster-api-k3s wrote them.
func (e edge) recovers(t *testing.T) {
	name := e.servers(t)[0].Name
	data := get[corev1.Secret](t, e, name)
	e.pause(t, true)
	old := client.RawPatch(types.JSONPatchType, []byte(`[{"op":"replace","path":"/status","value":{"conditions":[
		{"type":"Available","status":"True","lastTransitionTime":"2026-03-01T10:00:00Z"},
		{"type":"Ready","status":"False","severity":"Warning","lastTransitionTime":"2026-03-01T10:00:00Z"}]}}]`))
	require.NoError(t, e.Status().Patch(e.ctx, e.controlPlane(t), old))
	require.NoError(t, e.Status().Patch(e.ctx, &bootstrapv1.KThreesConfig{ObjectMeta: named(name)}, old))
	e.pause(t, false)

	assert.Equal(t, []string{name}, e.awaitSettled(t, 1))
	assert.Empty(t, e.controlPlane(t).Status.Conditions.Get(clusterv1.ReadyCondition).Severity)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Equal(c, &name, get[bootstrapv1.KThreesConfig](c, e, name).Status.DataSecretName)
	})
	assert.Equal(t, data.ResourceVersion, get[corev1.Secret](t, e, name).ResourceVersion)
}

func (e edge) addsWorker(t *testing.T) {
	worker, data := e.awaitData(t, workerLabel)
	assert.NotContains(t, data, "PRIVATE KEY")
	assert.NotContains(t, data, e.secretValue(t, "edge-token"))
	assert.Regexp(t, `token: "?K10[0-9a-f]{64}::node:`+e.secretValue(t, "edge-agent-password"), data)
	testbed.Eventually(t, func(c *assert.CollectT) {
		node, err := e.workload(c).CoreV1().Nodes().Get(e.ctx, worker.Name, metav1.GetOptions{})
		require.NoError(c, err)
		assert.Equal(c, "worker", node.Labels["example.com/tier"])
	})
}

// The stand-in has no pools, so this one ends with its data.
func (e edge) addsPool(t *testing.T) {
	pool := &clusterv1.MachinePool{ObjectMeta: named("pool")}
	pool.Spec.ClusterName = "edge"
	pool.Spec.Template.Spec = clusterv1.MachineSpec{
		ClusterName: "edge", Version: "v1.34.2+k3s1",
		Bootstrap:         clusterv1.Bootstrap{ConfigRef: clusterv1.ContractVersionedObjectReference{APIGroup: bootstrapv1.GroupVersion.Group, Kind: "KThreesConfig", Name: "pool"}},
		InfrastructureRef: clusterv1.ContractVersionedObjectReference{APIGroup: standin.GroupVersion.Group, Kind: "StandInMachine", Name: "absent"},
	}
	require.NoError(t, e.Create(e.ctx, &bootstrapv1.KThreesConfig{ObjectMeta: named("pool")}))
	require.NoError(t, e.Create(e.ctx, pool))
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.Regexp(c, `INSTALL_K3S_VERSION='v1.34.2\+k3s1' sh \S+ agent`, e.secretValue(c, "pool"))
	})
}

func (e edge) refusesUnjoinable(t *testing.T) {
	assert.ErrorContains(t, e.trySpec(`{"kthreesConfigSpec":{"serverConfig":{"clusterCidr":"10.1.0.0/16"}}}`), "could not join")
}

func (e edge) upgrades(t *testing.T) {
	old := e.servers(t)[0].Name
	e.setFaults(t, old, `{"noSpace":true}`)
	e.awaitCondition(t, controlplanev1.EtcdClusterHealthyCondition, metav1.ConditionFalse, "NOSPACE")
	require.NoError(t, e.trySpec(`{"version":"v1.34.3+k3s2"}`))
	e.awaitCondition(t, clusterv1.RollingOutCondition, metav1.ConditionTrue, "is not EtcdMemberHealthy")
	assert.Len(t, e.servers(t), 1)

	e.keepWithin(t, 2, 1)
	e.setFaults(t, old, `{"noSpace":false}`)
	assert.NotContains(t, e.awaitSettled(t, 1), old)
	assert.Equal(t, new("v1.34.3+k3s2"), e.controlPlane(t).Status.Version)
	e.requireData(t)
}

func (e edge) grows(t *testing.T) {
	ca := get[corev1.Secret](t, e, "edge-cca")
	require.NoError(t, e.Delete(e.ctx, ca))
	e.annotate(t, e.servers(t)[0].Name, "example.com/touched", "yes") // Secrets are not watched.
	e.awaitCondition(t, controlplanev1.CertificatesAvailableCondition, metav1.ConditionFalse, "edge-cca is missing")
	ca.ResourceVersion = ""
	require.NoError(t, e.Create(e.ctx, ca))

	token := get[corev1.Secret](t, e, "edge-token")
	require.NoError(t, e.Delete(e.ctx, token))
	_, err := e.management.Kubectl(e.ctx, "scale", "kthreescontrolplane", "edge", "--replicas=3", "-n", e.namespace)
	require.NoError(t, err)
	e.awaitCondition(t, controlplanev1.TokenAvailableCondition, metav1.ConditionFalse, "edge-token is missing")
	assert.Len(t, e.servers(t), 1)

	require.NoError(t, e.Create(e.ctx, &corev1.Secret{ObjectMeta: named(token.Name), Data: token.Data}))
	for _, server := range e.awaitSettled(t, 3) {
		assert.NotContains(t, e.secretValue(t, server), "cluster-init")
	}
}

// sweeps has a user strip the hook, so that Cluster API destroys a server that is still a member.
func (e edge) sweeps(t *testing.T) {
	victim := e.servers(t)[0]
	e.pause(t, true)
	require.NoError(t, e.Patch(e.ctx, &victim, mergePatch(`{"metadata":{"annotations":{"`+controlplanev1.HookAnnotation+`":null}}}`)))
	require.NoError(t, e.Delete(e.ctx, &victim))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Len(c, e.servers(c), 2) })
	require.Contains(t, e.members(t).voters, victim.Name)
	e.pause(t, false)

	assert.NotContains(t, e.awaitSettled(t, 3), victim.Name)
}

func (e edge) pause(t *testing.T, on bool) {
	t.Helper()
	value, status := "null", metav1.ConditionFalse
	if on {
		value, status = `""`, metav1.ConditionTrue
	}
	require.NoError(t, e.Patch(e.ctx, e.controlPlane(t), mergePatch(`{"metadata":{"annotations":{"cluster.x-k8s.io/paused":`+value+`}}}`)))
	e.awaitCondition(t, clusterv1.PausedCondition, status, "")
}

func (e edge) remediates(t *testing.T) {
	e.apply(t, "health-check.yaml", "timeoutSeconds: 300", "timeoutSeconds: 1")
	victim := e.servers(t)[0].Name
	e.setFaults(t, victim, `{"poweredOff":true}`)
	testbed.Eventually(t, func(c *assert.CollectT) {
		last := e.controlPlane(c).Status.LastRemediation
		require.NotNil(c, last)
		assert.Equal(c, victim, last.Machine)
	})

	assert.NotContains(t, e.awaitSettled(t, 3), victim)
	var replaced []string
	for _, m := range e.servers(t) {
		if record, err := controllers.RemediationDataFromAnnotation(m.Annotations[controlplanev1.RemediationForAnnotation]); err == nil {
			replaced = append(replaced, record.Machine)
		}
	}
	assert.Equal(t, []string{victim}, replaced)
	assert.NotContains(t, e.controlPlane(t).Annotations, controlplanev1.RemediationInProgressAnnotation)
	e.requireData(t)
}

// shrinks pauses the control plane, so that the user's two deletions come before any of its own.
func (e edge) shrinks(t *testing.T) {
	e.pause(t, true)
	require.NoError(t, e.trySpec(`{"replicas":1}`))
	e.awaitCondition(t, clusterv1.PausedCondition, metav1.ConditionTrue, "")
	servers := e.servers(t)
	for _, m := range servers[1:] {
		require.Nil(t, m.DeletionTimestamp)
		require.NoError(t, e.Delete(e.ctx, &m))
	}
	e.pause(t, false)

	assert.Equal(t, []string{servers[0].Name}, e.awaitSettled(t, 1))
	e.requireData(t)
}

func (e edge) ends(t *testing.T) {
	require.NoError(t, e.Delete(e.ctx, &clusterv1.Cluster{ObjectMeta: named("edge")}))
	testbed.Eventually(t, func(c *assert.CollectT) {
		for _, kind := range []client.ObjectList{
			&clusterv1.ClusterList{}, &clusterv1.MachineList{}, &controlplanev1.KThreesControlPlaneList{},
			&bootstrapv1.KThreesConfigList{}, &standin.StandInMachineList{}, &corev1.SecretList{},
		} {
			require.NoError(c, e.List(e.ctx, kind))
			assert.Zero(c, apimeta.LenList(kind), "%T", kind)
		}
		var locks corev1.ConfigMapList
		require.NoError(c, e.List(e.ctx, &locks, client.HasLabels{clusterv1.ClusterNameLabel}))
		assert.Empty(c, locks.Items)
	})
}
