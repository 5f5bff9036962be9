package rollout_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"pgregory.net/rapid"

	"github.com/quintet-operators/quintet/authproxy/internal/rollout"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

// fleet is Deployments that are up on an old default image.
type fleet []selection.Workload

func newFleet(size int) fleet {
	f := make(fleet, size)
	for i := range f {
		f[i] = fixture.Workload(selection.Deployment, fmt.Sprint("web-", i), marked("2,proxy:0"), up)
	}
	return f
}

func (f fleet) Get(_ string, key selection.Key) selection.Workload {
	if i := slices.IndexFunc(f, func(w selection.Workload) bool { return w.GetName() == key.Name }); i >= 0 {
		return f[i]
	}
	return nil
}

func (f fleet) Find(wanted func(selection.Workload) bool, _ ...selection.Kind) []selection.Workload {
	return slices.DeleteFunc(slices.Clone(f), func(w selection.Workload) bool { return !wanted(w) })
}

func (f fleet) due() (rolls []rollout.Roll) {
	for _, w := range f {
		if selection.Template(w).Annotations[key] != current {
			rolls = append(rolls, rollout.Roll{Workload: w, Stamp: current, Paced: true})
		}
	}
	return rolls
}

func mark(rolls ...rollout.Roll) {
	for _, roll := range rolls {
		marked(roll.Stamp)(roll.Workload)
		roll.Workload.SetGeneration(roll.Workload.GetGeneration() + 1)
	}
}

var (
	twoAtATime    = rollout.Limits{MaxConcurrent: 2, Timeout: 5 * time.Minute}
	first, second = types.NamespacedName{Name: "first"}, types.NamespacedName{Name: "second"}
	noon          = fixture.Noon.Time
)

func TestAnImageThatDoesNotComeUpPausesUntilAWorkloadDoes(t *testing.T) {
	f := newFleet(5)
	pace := rollout.NewPace(twoAtATime, "proxy:1", f)

	admitted, _ := pace.Admit(first, f[:2].due(), noon)
	require.Len(t, admitted, 2)
	_, queued := pace.Admit(second, f[2:].due(), noon)
	require.Len(t, queued, 3, "a cache that does not show the marks yet frees no place")
	mark(admitted...)
	assert.False(t, pace.Outlook(noon.Add(time.Minute)).Paused)

	later := noon.Add(time.Hour)
	assert.Equal(t, rollout.Outlook{Places: []string{"Deployment shop/web-0", "Deployment shop/web-1"}, Limit: 2, Paused: true, Next: []types.NamespacedName{}}, pace.Outlook(later))

	up(f[0])
	assert.Equal(t, []types.NamespacedName{second}, pace.Outlook(later).Next)
	admitted, _ = pace.Admit(second, f[2:].due(), later)
	assert.Len(t, admitted, 1)
	assert.False(t, pace.Outlook(later).Paused)
}

func TestAPlaceThatWasNotUsedIsFreed(t *testing.T) {
	f := newFleet(4)
	pace := rollout.NewPace(twoAtATime, "proxy:1", f)
	admitted, _ := pace.Admit(first, f.due(), noon)

	pace.Abandon(admitted[0])
	assert.Len(t, pace.Outlook(noon).Places, 1)
	assert.Empty(t, pace.Outlook(noon.Add(2*time.Minute)).Places)
}

func TestARollThatOnlyALaggingCacheAskedForLeavesAWorkloadsPlaceAsItWas(t *testing.T) {
	for name, seen := range map[string]func(before, after selection.Workload) selection.Workload{
		"the template lags": func(before, _ selection.Workload) selection.Workload { return before },
		"the pods lag":      func(_, after selection.Workload) selection.Workload { return after },
	} {
		f := newFleet(1)
		pace, before := rollout.NewPace(twoAtATime, "proxy:1", f), newFleet(1)[0]
		admitted, _ := pace.Admit(first, f.due(), noon)
		mark(admitted...)

		needless, _ := pace.Admit(first, []rollout.Roll{{Workload: seen(before, f[0]), Paced: true}}, noon)
		pace.Abandon(needless...)

		assert.Len(t, pace.Outlook(noon).Places, 1, name)
		up(f[0])
		assert.Empty(t, pace.Outlook(noon).Places, name)
	}
}

func TestALimitOfZeroHoldsOnlyPacedRollsBack(t *testing.T) {
	f := newFleet(2)
	pace, rolls := rollout.NewPace(rollout.Limits{Timeout: time.Hour}, "proxy:1", f), f.due()
	rolls[1].Paced = false

	admitted, _ := pace.Admit(first, rolls, noon)

	assert.Equal(t, rolls[1:], admitted)
	assert.True(t, pace.Outlook(noon).Paused)
}

func TestNoMoreWorkloadsThanTheLimitAreEverDownThroughRestarts(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f, now := newFleet(8), noon
		pace := rollout.NewPace(twoAtATime, "proxy:1", f)
		isDown := func(w selection.Workload) bool { return !rollout.IsUp(w) }
		pass := func(part fleet) {
			admitted, _ := pace.Admit(first, part.due(), now)
			mark(admitted...)
		}
		t.Repeat(map[string]func(*rapid.T){
			"pass":    func(t *rapid.T) { pass(f[rapid.IntRange(0, 7).Draw(t, "from"):]) },
			"come up": func(t *rapid.T) { up(rapid.SampledFrom(f).Draw(t, "workload")) },
			"wait":    func(*rapid.T) { now = now.Add(time.Hour) },
			"restart": func(*rapid.T) { pace = rollout.NewPace(twoAtATime, "proxy:1", f) },
			"":        func(t *rapid.T) { require.LessOrEqual(t, len(f.Find(isDown)), 2) },
		})
		for range f {
			for _, w := range f {
				up(w)
			}
			pass(f)
		}
		require.Empty(t, f.due(), "the rollout must end")
	})
}

func TestWhenAWorkloadIsUp(t *testing.T) {
	deployment := func(status appsv1.DeploymentStatus) selection.Workload {
		return &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Generation: 2}, Spec: appsv1.DeploymentSpec{Replicas: new(int32(2))}, Status: status}
	}
	set := func(partition int32) selection.Workload {
		s := &appsv1.StatefulSet{Status: appsv1.StatefulSetStatus{ObservedGeneration: 1, Replicas: 3, UpdatedReplicas: 1, AvailableReplicas: 3}}
		s.Spec.Replicas, s.Spec.UpdateStrategy.RollingUpdate = new(int32(3)), &appsv1.RollingUpdateStatefulSetStrategy{Partition: &partition}
		return s
	}
	daemons := func(available int32) selection.Workload {
		return &appsv1.DaemonSet{Status: appsv1.DaemonSetStatus{
			ObservedGeneration: 1, DesiredNumberScheduled: 3, CurrentNumberScheduled: 3, UpdatedNumberScheduled: 3, NumberAvailable: available,
		}}
	}
	for name, tc := range map[string]struct {
		workload selection.Workload
		want     bool
	}{
		"complete":                {deployment(appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}), true},
		"not observed":            {deployment(appsv1.DeploymentStatus{ObservedGeneration: 1, Replicas: 2, UpdatedReplicas: 2, AvailableReplicas: 2}), false},
		"an old pod is available": {deployment(appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 3, UpdatedReplicas: 2, AvailableReplicas: 2}), false},
		"replaced but not ready":  {deployment(appsv1.DeploymentStatus{ObservedGeneration: 2, Replicas: 2, UpdatedReplicas: 2}), false},
		"at its partition":        {set(2), true},
		"short of its partition":  {set(1), false},
		"on every node":           {daemons(3), true},
		"down on one node":        {daemons(2), false},
	} {
		assert.Equal(t, tc.want, rollout.IsUp(tc.workload), name)
	}
}

func TestThePlacesOfRefusedRollsWakeOtherResourcesOnly(t *testing.T) {
	f := newFleet(4)
	pace := rollout.NewPace(twoAtATime, "proxy:1", f)
	admitted, _ := pace.Admit(first, f[:3].due(), noon)
	pace.Admit(second, f[3:].due(), noon)

	for _, roll := range admitted {
		pace.Refuse(first, roll)
	}

	assert.Equal(t, []types.NamespacedName{second}, pace.Outlook(noon).Next)
}
