package rollout_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/rollout"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

func summary(plan rollout.Plan, r *cloudsqlv1.AuthProxyWorkload) string {
	c := plan.Status(r, fixture.Noon).Conditions[0]
	return fmt.Sprintf("%s %s: %s", c.Status, c.Reason, c.Message)
}

func TestTheResourcesCondition(t *testing.T) {
	r := edited()
	behind := owning(web(selection.Deployment), bare())
	refused := decide(r, behind)
	refused.Failed(refused.Rolls[0], errors.New("frozen"))

	for want, plan := range map[string]rollout.Plan{
		"True NoWorkloadsFound: No workload updates needed":                                    decide(r, nil),
		"True FinishedReconcile: Reconciled 1 matching workloads complete":                     decide(r, owning(web(selection.Deployment), proxied(current))),
		"False WorkloadNeedsUpdate: Reconciled 1 matching workloads. 1 workloads need updates": decide(r, behind),
		`False RolloutFailed: Deployment "web": The pod template is not marked: frozen`:        refused,
	} {
		assert.Equal(t, want, summary(plan, r))
		assert.Equal(t, strings.Contains(want, "RolloutFailed"), rollout.ReportsFailure(plan.Status(r, fixture.Noon)), want)
	}
}

func TestNothingIsRolledWhenItCannotHelp(t *testing.T) {
	r := edited()
	behind := owning(web(selection.Deployment), bare())

	for want, plan := range map[string]rollout.Plan{
		`^False EnvVarConflict: Deployment "web".*"db".*"other"`: decide(r, behind, fixture.Resource("other", fixture.ByLabel("Pod", "app", "web"))),
		"^False InvalidSpec: spec.instances":                     decide(edited(fixture.Instances()), behind),
		"^False NamespaceExcluded":                               rollout.Decide(rollout.Snapshot{Resource: r, Namespace: fixture.Indexed(nil, behind), Excluded: true}),
	} {
		assert.Regexp(t, want, summary(plan, r))
		assert.Empty(t, plan.Rolls, want)
	}
}

func TestStatusIsStableAndListsCurrentWorkloadsOnly(t *testing.T) {
	r := edited()
	plan := decide(r, owning(web(selection.Deployment), proxied(current)))
	r.Status = plan.Status(r, fixture.Noon)
	later := metav1.NewTime(fixture.Noon.Add(time.Hour))

	assert.Equal(t, r.Status, plan.Status(r, later))
	entry := r.Status.WorkloadStatus[0]
	assert.Equal(t, []string{"Deployment", "apps/v1", "shop", "web"}, []string{entry.Kind, entry.Version, entry.Namespace, entry.Name})

	plan = decide(r, owning(web(selection.Deployment, fixture.Terminating)))
	assert.Empty(t, plan.Status(r, later).WorkloadStatus)
}

func TestALongListKeepsTheWorkloadsThatNeedAttention(t *testing.T) {
	r := edited(fixture.BySelector("Deployment", metav1.LabelSelector{}))
	workloads := owning(web(selection.Deployment), bare())
	for i := range 1000 {
		workloads = append(workloads, fixture.Workload(selection.Deployment, fmt.Sprint("api-", i)))
	}

	plan := decide(r, workloads)

	entries := plan.Status(r, fixture.Noon).WorkloadStatus
	require.Len(t, entries, 1000)
	assert.Equal(t, "web", entries[0].Name)
	assert.Contains(t, summary(plan, r), "1001 matching workloads. 1 workloads need updates")
}

func TestStatusCountsPodsAndNamesThoseWithNoProxyFirst(t *testing.T) {
	r := edited()
	pods := []*corev1.Pod{proxied(current), fixture.Pod("z"), fixture.Pod("leaving", fixture.Terminating)}
	for i := range 6 {
		pods = append(pods, proxied(fmt.Sprint("1,proxy:", i)))
	}

	plan := decide(r, append(owning(web(selection.Deployment), pods...), fixture.Pod("unrelated")))

	assert.Equal(t, &cloudsqlv1.PodCounts{
		Matching: 8, Current: 1, Lacking: 7, LackingNames: []string{"z", "1,proxy:0", "1,proxy:1", "1,proxy:2", "1,proxy:3"},
	}, plan.Status(r, fixture.Noon).Pods)
}

func TestOnlyProgressWaitsToBeWritten(t *testing.T) {
	r := edited()
	status := func(pods ...*corev1.Pod) cloudsqlv1.AuthProxyWorkloadStatus {
		plan := decide(r, owning(web(selection.Deployment), pods...))
		return plan.Status(r, fixture.Noon)
	}

	assert.Positive(t, rollout.WriteGap(status(bare()), status(bare(), proxied(current))))
	assert.Zero(t, rollout.WriteGap(status(bare()), status(proxied(current))))
}
