package bookkeeper

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/counting"
	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluators"
	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
	"github.com/quintet-operators/quintet/aaq-operator/internal/vm"
	"github.com/quintet-operators/quintet/aaq-operator/test/build"
)

func TestCalculatorsAreSummedAndReplaceTheNativeFigure(t *testing.T) {
	rules, err := counting.Compile([]v1alpha1.CountingRule{{Usage: map[corev1.ResourceName]string{"limits.cpu": "usage['pods'] + 1.0"}}})
	require.NoError(t, err)
	machine := &vm.Price{Usage: build.Amounts("pods=3")}
	declined, matched := evaluators.Quote{Current: true}, evaluators.Quote{Current: true}
	matched.Answer = evaluators.Answer{Usage: build.Amounts("pods=2"), Matched: true}
	for name, tc := range map[string]struct {
		facts facts
		quote evaluators.Quote
		want  string
	}{
		"none matches":             {facts{}, declined, "count/pods=1,limits.cpu=2,pods=1"},
		"a sidecar does":           {facts{}, matched, "limits.cpu=3,pods=2"},
		"and a machine":            {facts{machine: machine}, matched, "limits.cpu=6,pods=5"},
		"a sidecar fails":          {facts{}, evaluators.Quote{Problem: "down"}, "limits.cpu=1"},
		"a finished pod":           {facts{finished: true}, declined, ""},
		"unless a sidecar says so": {facts{finished: true}, matched, "pods=2"},
	} {
		tc.facts.pod = build.Pod("p")
		price := tc.facts.price(tc.quote, rules)
		assert.Equal(t, tc.want, build.Text(price.Usage), name)
		assert.Equal(t, !tc.quote.Current, price.Doubtful, name)
	}
}

func TestATerminatingPodHasOneTimerUntilItIsGone(t *testing.T) {
	k := &Keeper{ledger: ledger.New(), pods: map[types.UID]*facts{}}
	k.machines = newMachines(vm.Pricing{}, k.setMachinePrice)
	pod := build.Pod("p")
	pod.DeletionTimestamp, pod.DeletionGracePeriodSeconds = new(metav1.Now()), new(int64(3600))

	k.setPod(pod)
	first := k.pods[pod.UID].graceEnd
	k.setPod(pod)
	second := k.pods[pod.UID].graceEnd
	k.removePod(pod)

	assert.False(t, first.Stop(), "still running after the next event")
	assert.False(t, second.Stop(), "still running after the pod has gone")
}
