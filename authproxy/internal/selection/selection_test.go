package selection_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"pgregory.net/rapid"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

func TestWhichResourcesApplyToAPod(t *testing.T) {
	deployment := fixture.Workload(selection.Deployment, "web", fixture.Label("tier", "front"))
	replicaSet := fixture.Workload(selection.ReplicaSet, "web-1", fixture.OwnedBy(deployment))
	pod := fixture.Pod("web", fixture.OwnedBy(replicaSet))
	lineage := fixture.Indexed(nil, []selection.Workload{deployment, replicaSet, pod}).Lineage(pod)
	tier := func(operator metav1.LabelSelectorOperator) fixture.ResourceOption {
		return fixture.BySelector("Deployment", metav1.LabelSelector{
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "tier", Operator: operator, Values: []string{"front"}}},
		})
	}

	for _, tc := range []struct {
		name   string
		option fixture.ResourceOption
		want   bool
	}{
		{"grandparent by name", fixture.ByName("Deployment", "web"), true},
		{"parent by name", fixture.ByName("ReplicaSet", "web-1"), true},
		{"the pod by label", fixture.ByLabel("Pod", "app", "web"), true},
		{"qualified kind", fixture.ByName("Deployment.v1.apps", "web"), true},
		{"the workload's own label", fixture.ByLabel("Deployment", "tier", "front"), true},
		{"empty selector", fixture.BySelector("Deployment", metav1.LabelSelector{}), true},
		{"matching expression", tier(metav1.LabelSelectorOpIn), true},
		{"excluding expression", tier(metav1.LabelSelectorOpNotIn), false},
		{"malformed expression", tier("Near"), false},
		{"the pod template's label", fixture.ByLabel("Deployment", "app", "web"), false},
		{"another name", fixture.ByName("Deployment", "api"), false},
		{"another kind", fixture.ByName("StatefulSet", "web"), false},
		{"neither name nor selector", fixture.ByName("Deployment", ""), false},
		{"being deleted", fixture.Deleted, false},
	} {
		t.Run(tc.name, func(t *testing.T) {
			r := fixture.Resource("db", tc.option)
			applied := fixture.Indexed([]*cloudsqlv1.AuthProxyWorkload{r, r}, nil).Applied(append(lineage, lineage...))
			if !tc.want {
				assert.Empty(t, applied)
				return
			}
			assert.Len(t, applied, 1)
		})
	}
}

func TestObjectsThatOwnEachOtherAreVisitedOnce(t *testing.T) {
	a := fixture.Workload(selection.ReplicaSet, "a")
	b := fixture.Workload(selection.Deployment, "b", fixture.OwnedBy(a))
	fixture.OwnedBy(b)(a)
	pod := fixture.Pod("web", fixture.OwnedBy(a))
	namespace := fixture.Indexed(nil, []selection.Workload{a, b, pod})

	assert.Equal(t, selection.Lineage{pod, a, b}, namespace.Lineage(pod))
	assert.Equal(t, []*selection.PodSummary{selection.Summarize(pod)}, namespace.LivePods(b))
}

func TestOnlyOwnersOfTheBuiltInKindsAreFollowed(t *testing.T) {
	builtIn := fixture.Workload(selection.StatefulSet, "web")
	pod := fixture.Pod("web-0")
	pod.OwnerReferences = []metav1.OwnerReference{
		{APIVersion: "apps.example.com/v1", Kind: "StatefulSet", Name: "look-alike", UID: "1"},
		{APIVersion: "v1", Kind: "ConfigMap", Name: "other-kind", UID: "2"},
		{APIVersion: "batch/v1", Kind: "Job", Name: "gone", UID: "3"},
		{APIVersion: "apps/v1", Kind: "StatefulSet", Name: "web", UID: "4"},
	}
	var asked []string

	lineage, err := selection.Trace(pod, func(_ selection.Kind, ref metav1.OwnerReference) (selection.Workload, error) {
		asked = append(asked, ref.Name)
		return map[string]selection.Workload{"web": builtIn}[ref.Name], nil
	})

	require.NoError(t, err)
	assert.Equal(t, []string{"gone", "web"}, asked)
	assert.Equal(t, selection.Lineage{pod, builtIn}, lineage)
}

func TestTheNextPodOfADeploymentIsSelectedThroughItsFutureReplicaSet(t *testing.T) {
	_, lineage := selection.Lineage{fixture.Workload(selection.Deployment, "web")}.NextPod()

	assert.True(t, lineage.SelectedBy(fixture.Resource("db", fixture.ByLabel("ReplicaSet", "app", "web"))))
	assert.True(t, lineage.SelectedBy(fixture.Resource("db", fixture.ByLabel("Pod", "app", "web"))))
}

func TestTheIndexAgreesWithKubernetesOwnSelectors(t *testing.T) {
	word := rapid.SampledFrom([]string{"a", "b", "c"})
	someLabels := rapid.MapOfN(word, word, 0, 3)
	expression := rapid.Custom(func(t *rapid.T) metav1.LabelSelectorRequirement {
		return metav1.LabelSelectorRequirement{
			Key: word.Draw(t, "key"), Values: rapid.SliceOfN(word, 0, 2).Draw(t, "values"),
			Operator: rapid.SampledFrom([]metav1.LabelSelectorOperator{"In", "NotIn", "Exists", "DoesNotExist"}).Draw(t, "operator"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		pod := fixture.Pod("web")
		pod.Labels = someLabels.Draw(t, "labels")
		namespace := selection.NewNamespace()
		var want, got []string
		for i := range 6 {
			selector := metav1.LabelSelector{MatchLabels: someLabels.Draw(t, "wanted"), MatchExpressions: rapid.SliceOfN(expression, 0, 2).Draw(t, "expressions")}
			namespace.PutResource(fixture.Resource(fmt.Sprint(i), fixture.ByName("Pod", "web"))) // To be replaced.
			namespace.PutResource(fixture.Resource(fmt.Sprint(i), fixture.BySelector("Pod", selector)))
			if compiled, err := metav1.LabelSelectorAsSelector(&selector); err == nil && compiled.Matches(labels.Set(pod.Labels)) {
				want = append(want, fmt.Sprint(i))
			}
		}
		for _, r := range namespace.Applied(selection.Lineage{pod}) {
			got = append(got, r.Name)
		}
		require.Equal(t, want, got)
	})
}

func TestLaterChangesDoNotReachASnapshot(t *testing.T) {
	web, api := fixture.Workload(selection.ReplicaSet, "web"), fixture.Workload(selection.ReplicaSet, "api")
	r := fixture.Resource("db", fixture.ByName("ReplicaSet", "web"))
	namespace := fixture.Indexed([]*cloudsqlv1.AuthProxyWorkload{r}, []selection.Workload{
		web, api, fixture.Pod("a", fixture.OwnedBy(web)), fixture.Pod("b", fixture.OwnedBy(web)),
	})
	snapshot := namespace.Snapshot()

	namespace.Put(fixture.Pod("a", fixture.OwnedBy(api)))
	namespace.Remove(selection.Key{Kind: selection.Pod, Name: "b"})
	namespace.RemoveResource("db")

	assert.Empty(t, namespace.LivePods(web))
	assert.Len(t, namespace.LivePods(api), 1)
	assert.Empty(t, namespace.Applied(selection.Lineage{web}))
	assert.Len(t, snapshot.LivePods(web), 2)
	assert.Empty(t, snapshot.LivePods(api))
	assert.Len(t, snapshot.Applied(selection.Lineage{web}), 1)
}

func TestAnUnreadableOwnerImpliesItsOwnOnlyByAGeneratedName(t *testing.T) {
	pod := fixture.Pod("web", fixture.Label("pod-template-hash", "5d8f"))
	for owner, want := range map[selection.Key]string{
		{Kind: selection.ReplicaSet, Name: "web-5d8f"}:  "[{Deployment web}]",
		{Kind: selection.ReplicaSet, Name: "web-blue"}:  "[]",
		{Kind: selection.Job, Name: "nightly-29012345"}: "[{CronJob nightly}]",
		{Kind: selection.Job, Name: "migrate-2"}:        "[]",
		{Kind: selection.StatefulSet, Name: "web-5d8f"}: "[]",
	} {
		lineage := selection.Presume(pod, owner.Kind, owner.Name)
		var implied []selection.Key
		for _, w := range lineage[1:] {
			implied = append(implied, selection.KeyOf(w))
		}
		assert.Equal(t, owner, selection.KeyOf(lineage[0]))
		assert.Equal(t, want, fmt.Sprint(implied), owner)
	}
}

func TestAnUnreadableOwnerIsNotPresumedToLackALabel(t *testing.T) {
	lineage := selection.Presume(fixture.Pod("web"), selection.Job, "migrate")
	notOptedOut := metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{{Key: "no-db", Operator: metav1.LabelSelectorOpDoesNotExist}}}

	assert.False(t, lineage.SelectedBy(fixture.Resource("db", fixture.BySelector("Job", notOptedOut))))
	assert.True(t, lineage.SelectedBy(fixture.Resource("db", fixture.BySelector("Job", metav1.LabelSelector{}))))
}
