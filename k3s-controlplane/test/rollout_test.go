package test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	clientv3 "go.etcd.io/etcd/client/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	clusterv1 "sigs.k8s.io/cluster-api/api/core/v1beta2"

	controlplanev1 "github.com/quintet-operators/quintet/k3s-controlplane/api/controlplane/v1beta2"
	standin "github.com/quintet-operators/quintet/k3s-controlplane/test/standin/api"
	"github.com/quintet-operators/quintet/shared/testbed"
)

// The servers have a taint that only the etcd proxy's toleration gets past, and lose the master label on the way to 1.34.
func TestRolloutsOfThreeServers(t *testing.T) {
	e := newEdge(t)
	e.apply(t, "cluster.yaml", "replicas: 1", "replicas: 3", "v1.34.3", "v1.33.7", "\nspec: {}", "\nspec: {failureDomains: [a, b, c]}",
		"    agentConfig:\n", "    agentConfig:\n      nodeTaints: ['CriticalAddonsOnly=true:NoExecute']\n")
	play(t, []stage{
		{"they start one at a time, in three domains", e.startsThree},
		{"an upgrade waits for the pause to end, and keeps three voters", e.upgradesThree},
		{"without a surge there is never a fourth", e.rollsWithoutSurge},
		{"a marked leader hands over and goes", e.dropsTheLeader},
		{"a time in the future rolls once, to a server that only SPDY reaches", e.rollsAtATime},
		{"another template rolls", e.rollsToATemplate},
	})
}

func (e edge) requireOneInEachDomain(t *testing.T) {
	t.Helper()
	var domains []string
	for _, m := range e.servers(t) {
		domains = append(domains, m.Spec.FailureDomain)
	}
	require.ElementsMatch(t, []string{"a", "b", "c"}, domains)
}

func (e edge) startsThree(t *testing.T) {
	e.keepWithin(t, 3, 1)
	e.storeData(t)
	for i, server := range e.awaitSettled(t, 3) {
		assert.Equal(t, i == 0, strings.Contains(e.secretValue(t, server), "server-ca.key"), "whether %s has the CAs", server)
	}
	e.requireOneInEachDomain(t)
}

func (e edge) upgradesThree(t *testing.T) {
	e.keepWithin(t, 4, 3)
	pause := func(on bool) {
		require.NoError(t, e.Patch(e.ctx, &clusterv1.Cluster{ObjectMeta: named("edge")}, mergePatch(fmt.Sprintf(`{"spec":{"paused":%t}}`, on))))
	}
	pause(true)
	e.setSpec(t, `{"version":"v1.34.3+k3s1"}`)
	e.awaitCondition(t, clusterv1.PausedCondition, metav1.ConditionTrue, "")
	assert.Len(t, e.servers(t), 3)
	assert.False(t, e.controlPlane(t).Status.Conditions.IsTrue(clusterv1.RollingOutCondition))

	pause(false)
	e.awaitStep(t, `^Rolling out [123]/3: edge-\w+ `)
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Len(c, e.controlPlane(c).Status.Versions, 2) })
	e.awaitSettled(t, 3)
	assert.Equal(t, []clusterv1.StatusVersion{{Version: "v1.34.3+k3s1", Replicas: 3}}, e.controlPlane(t).Status.Versions)
	e.requireOneInEachDomain(t)
	e.requireData(t)
	metrics := e.metrics(t)
	for _, want := range []string{"etcd_voters 3", "etcd_quorum_margin 1", "available 1", "outdated_machines 0"} {
		assert.Contains(t, metrics, want)
	}
}

func (e edge) rollsWithoutSurge(t *testing.T) {
	e.keepWithin(t, 3, 2)
	e.setSpec(t, `{"rollout":{"strategy":{"rollingUpdate":{"maxSurge":0}}},"kthreesConfigSpec":{"preK3sCommands":["echo new >/etc/mark"]}}`)
	for _, server := range e.awaitSettled(t, 3) {
		assert.FileExists(t, get[standin.StandInMachine](t, e, server).Status.Root+"/etc/mark")
	}
}

func (e edge) dropsTheLeader(t *testing.T) {
	servers := e.awaitSettled(t, 3)
	require.Contains(t, servers, e.members(t).leader)
	leader := e.members(t).leader
	term := func() (n uint64) {
		require.NoError(t, e.withEtcd(e.ctx, func(ctx context.Context, etcd *clientv3.Client) error {
			status, err := etcd.Status(ctx, etcd.Endpoints()[0])
			if err == nil {
				n = status.RaftTerm
			}
			return err
		}))
		return n
	}
	before := term()
	e.annotate(t, leader, clusterv1.DeleteMachineAnnotation, "")
	e.setSpec(t, `{"replicas":2,"rollout":null}`)
	testbed.Eventually(t, func(c *assert.CollectT) { require.NotNil(c, get[clusterv1.Machine](c, e, leader).DeletionTimestamp) })
	assert.Greater(t, term(), before, "leadership did not move before the deletion")
	assert.NotContains(t, e.awaitSettled(t, 2), leader)

	e.setSpec(t, `{"replicas":1}`)
	e.awaitSettled(t, 1)
}

func (e edge) rollsAtATime(t *testing.T) {
	e.setNewFaults(t, `{"refusesWebSocket":true}`)
	old, at := e.servers(t)[0].Name, time.Now().Add(4*time.Second).Truncate(time.Second)
	e.setSpec(t, fmt.Sprintf(`{"rolloutAfter":%q}`, at.Format(time.RFC3339)))
	e.awaitGone(t, old)
	assert.False(t, get[clusterv1.Machine](t, e, e.awaitSettled(t, 1)[0]).CreationTimestamp.Time.Before(at))
	e.awaitCondition(t, controlplanev1.EtcdClusterHealthyCondition, metav1.ConditionTrue, "")
}

func (e edge) rollsToATemplate(t *testing.T) {
	require.NoError(t, e.Create(e.ctx, &standin.StandInMachineTemplate{ObjectMeta: named("larger")}))
	e.setSpec(t, `{"machineTemplate":{"spec":{"infrastructureRef":{"name":"larger"}}}}`)
	host := get[standin.StandInMachine](t, e, e.awaitSettled(t, 1)[0])
	assert.Equal(t, "larger", host.Annotations[clusterv1.TemplateClonedFromNameAnnotation])
	e.awaitCondition(t, controlplanev1.EtcdClusterHealthyCondition, metav1.ConditionTrue, "")
	e.requireData(t)
}
