package ledger_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
)

func young(p *ledger.Pod) { p.Created = start.Add(time.Minute) }

// starving returns a ledger in which a pod of 4 CPUs waits beside one of 1, under a quota of 4.
func starving(more ...ledger.Quota) *ledger.Ledger {
	l := books(append(more, quota("", "q", "cpu=4,memory=4,pods=9")), pod("running", "cpu=1,pods=1", released), pod("large", "cpu=4,pods=1"))
	l.SetPatience(ledger.Patience{After: time.Minute, For: 10 * time.Minute})
	return l
}

// ring rings the one alarm that is set, which must be for this time.
func ring(t *testing.T, l *ledger.Ledger, at time.Duration) {
	t.Helper()
	alarms := l.TakeNews().Alarms
	require.Equal(t, []ledger.Alarm{{Quota: ledger.QuotaID{Name: "q"}, At: start.Add(at)}}, alarms)
	l.Ring(alarms[0])
}

func TestALargePodReservesFreedRoomOnceItHasWaited(t *testing.T) {
	l := starving()
	l.SetPod(pod("early", "cpu=1"))
	l.SetPod(pod("overtaking", "cpu=1"))
	require.Equal(t, []string{"early", "overtaking"}, admit(l))
	ring(t, l, time.Minute)

	l.RemovePod("early")
	l.RemovePod("overtaking")
	l.SetPod(pod("small", "cpu=1,pods=1", young, inB))
	names, told := judge(l, time.Minute)
	assert.Empty(t, names)
	assert.Equal(t, map[string]string{
		"small": "quota q saves room for pod a/large, which is ahead in the queue, reserved: cpu=4, requested: cpu=1, used: cpu=1, limited: cpu=4",
	}, told)

	l.RemovePod("running")
	names, _ = judge(l, time.Minute)
	assert.Equal(t, []string{"large"}, names)
}

func TestWhomAReservationDoesNotHold(t *testing.T) {
	for name, tc := range map[string]struct {
		quotas []ledger.Quota
		pod    ledger.Pod
	}{
		"a pod that needs another resource": {nil, pod("p", "memory=4,pods=1", young)},
		"a pod of higher priority":          {nil, pod("p", "cpu=1", young, func(p *ledger.Pod) { p.Priority = 1 })},
		"anyone, if the pod can never fit":  {[]ledger.Quota{quota("a", "own", "cpu=3")}, pod("p", "cpu=1", young, inB)},
	} {
		l := starving(tc.quotas...)
		judge(l, time.Minute)
		l.SetPod(tc.pod)
		names, _ := judge(l, time.Minute)
		assert.Equal(t, []string{"p"}, names, name)
	}
}

func TestAPodReservesOnlyInTheQuotasThatAreTooFullForIt(t *testing.T) {
	l := books([]ledger.Quota{quota("", "q", "cpu=6"), quota("a", "own", "cpu=4")},
		pod("running", "cpu=1", released), pod("large", "cpu=4"), pod("neighbour", "cpu=1", young), pod("stranger", "cpu=3", young, inB))
	l.SetPatience(ledger.Patience{After: time.Minute, For: time.Minute})
	names, _ := judge(l, time.Minute)
	assert.Equal(t, []string{"stranger"}, names)
}

func TestAReservationRunsOutAndTheQuotaPauses(t *testing.T) {
	l := starving()
	l.SetPod(pod("large-too", "cpu=4"))
	l.SetPod(pod("small", "cpu=1", young))
	names, _ := judge(l, time.Minute)
	require.Empty(t, names)

	ring(t, l, 11*time.Minute)
	names, _ = judge(l, 11*time.Minute)
	assert.Equal(t, []string{"small"}, names)

	ring(t, l, 12*time.Minute)
	l.SetPod(pod("later", "cpu=1", young))
	_, told := judge(l, 12*time.Minute)
	assert.Contains(t, told["later"], "saves room for pod a/large,")
}

func TestAPodsReservationsDoubleUpToALimit(t *testing.T) {
	l, now := starving(), time.Minute
	for _, minutes := range []int{10, 20, 40, 80, 80} {
		judge(l, now)
		now += time.Duration(minutes) * time.Minute
		ring(t, l, now)
		judge(l, now)
		now += time.Minute
		ring(t, l, now)
	}
}

func TestWhatEndsAReservationEarly(t *testing.T) {
	for name, change := range map[string]func(*ledger.Ledger){
		"its pod is deleted":        func(l *ledger.Ledger) { l.RemovePod("large") },
		"its pod can no longer fit": func(l *ledger.Ledger) { l.SetQuota(quota("a", "own", "cpu=3")) },
		"its namespace leaves":      func(l *ledger.Ledger) { l.SetNamespace(ledger.Namespace{Name: "a"}) },
		"its namespace is deleted":  func(l *ledger.Ledger) { l.SetNamespace(ledger.Namespace{Name: "a", Labels: team, Terminating: true}) },
		"they are turned off":       func(l *ledger.Ledger) { l.SetPatience(ledger.Patience{}) },
	} {
		l := starving()
		l.SetPod(pod("small", "cpu=1", young, inB))
		names, _ := judge(l, time.Minute)
		require.Empty(t, names)
		change(l)
		names, _ = judge(l, time.Minute)
		assert.Contains(t, names, "small", name)
	}
}
