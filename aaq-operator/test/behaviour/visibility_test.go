package behaviour_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/quintet-operators/quintet/aaq-operator/test/build"
)

func TestTenantsAndPrometheusSeeUsageAndWaiters(t *testing.T) {
	t.Parallel()
	team := labels.Set{"team": "watched"}
	s := gated(t, team)
	watched, own := clusterQuota("watched", "pods=5", team), quota("own", "pods=1,requests.cpu=2")
	s.create(watched, own, small("first"), build.Pod("second"))
	kubectl := func(args ...string) (string, error) {
		return s.cluster.Kubectl(t.Context(), append(args, "--namespace="+s.name)...)
	}
	_, err := kubectl("create", "rolebinding", "viewer", "--clusterrole=view", "--user=viewer")
	require.NoError(t, err)

	s.eventually(func(c *assert.CollectT) {
		metrics := s.page(c, "aaq-controller", "/metrics")
		for _, sample := range []string{
			`clusterresourcequota{clusterresourcequota="watched",resource="pods",type="hard",unit="count"} 5`,
			`clusterresourcequota{clusterresourcequota="watched",resource="pods",type="used",unit="count"} 1`,
			`clusterresourcequota_waiting_pods{clusterresourcequota="watched"} 1`,
			fmt.Sprintf(`resourcequota_waiting_pods{namespace=%q,resourcequota="own"} 1`, s.name),
			fmt.Sprintf(`quota_longest_wait_seconds{namespace=%q}`, s.name),
			`quota_wait_seconds_count`,
			fmt.Sprintf(`resourcequota_creation_timestamp_seconds{namespace=%q,resourcequota="own"} %g`, s.name, float64(own.CreationTimestamp.Unix())),
			fmt.Sprintf(`clusterresourcequota_creation_timestamp_seconds{clusterresourcequota="watched"} %g`, float64(watched.CreationTimestamp.Unix())),
		} {
			require.Contains(c, metrics, "kube_application_aware_"+sample)
		}
		table, err := kubectl("get", "arq,aacrq", "--as=viewer")
		require.NoError(c, err)
		assert.Regexp(c, `USED/HARD +WAITING.*\n.*own +pods: 1/1, requests.cpu: 100m/2 +1 `, table)
		assert.Regexp(c, `watched +pods: 1/5 +1 `, table)
	})
	table, err := kubectl("get", "acrq", "watched")
	require.NoError(t, err)
	assert.Regexp(t, `watched +pods: 1/5 +1 `, table)
	_, err = kubectl("delete", "arq", "own", "--as=viewer")
	assert.ErrorContains(t, err, "forbidden")
}
