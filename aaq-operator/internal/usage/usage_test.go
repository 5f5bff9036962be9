package usage_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
	"github.com/quintet-operators/quintet/aaq-operator/test/build"
)

func overhead(amounts string) build.Modifier {
	return func(p *corev1.Pod) { p.Spec.Overhead = build.Amounts(amounts) }
}

func running(requests string) build.Modifier {
	return func(p *corev1.Pod) {
		p.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: "main", Resources: &corev1.ResourceRequirements{Requests: build.Amounts(requests)}},
		}
	}
}

func infeasible(p *corev1.Pod) {
	p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodResizePending, Reason: corev1.PodReasonInfeasible}}
}

func TestNativeUsage(t *testing.T) {
	for name, tc := range map[string]struct {
		pod  *corev1.Pod
		want string
	}{
		"a pod that asks for nothing is only counted": {build.Pod("p"), ""},
		"an init container adds to the sidecars before it": {
			build.Pod("p", build.Requests("cpu=100m"), build.Container("b", "cpu=200m"),
				build.Sidecar("s", "cpu=50m"), build.Init("i", "cpu=500m"), overhead("cpu=10m")),
			"cpu=560m,requests.cpu=560m",
		},
		"overhead adds only to limits that are set": {
			build.Pod("p", build.Limits("cpu=1"), overhead("cpu=10m,memory=1Mi")),
			"cpu=10m,requests.cpu=10m,memory=1Mi,requests.memory=1Mi,limits.cpu=1010m",
		},
		"pod-level requests replace those they name": {
			build.Pod("p", build.Requests("cpu=1,memory=1Gi"), build.PodRequests("cpu=2")),
			"cpu=2,requests.cpu=2,memory=1Gi,requests.memory=1Gi",
		},
		"huge pages have two keys, extended resources one, and neither a limit": {
			build.Pod("p", build.Requests("hugepages-2Mi=4Mi,example.com/dongle=3,deviceclass.resource.kubernetes.io/gpu=2"), build.Limits("hugepages-2Mi=4Mi,example.com/dongle=3")),
			"hugepages-2Mi=4Mi,requests.hugepages-2Mi=4Mi,requests.example.com/dongle=3,requests.deviceclass.resource.kubernetes.io/gpu=2",
		},
		"a shrinking pod costs what it still has": {build.Pod("p", build.Requests("cpu=1"), running("cpu=2")), "cpu=2,requests.cpu=2"},
	} {
		t.Run(name, func(t *testing.T) {
			assert.Equal(t, build.Text(build.Amounts("pods=1,count/pods=1,"+tc.want)), build.Text(usage.Native(tc.pod)))
		})
	}
}

func TestAPodFinishesWhenItEndsOrOutstaysItsGracePeriod(t *testing.T) {
	now := time.Now()
	deleted := build.Pod("p", func(p *corev1.Pod) {
		p.DeletionTimestamp, p.DeletionGracePeriodSeconds = &metav1.Time{Time: now}, new(int64(30))
	})
	assert.False(t, usage.Finished(deleted, now.Add(29*time.Second)))
	assert.True(t, usage.Finished(deleted, now.Add(30*time.Second)))
	for phase, want := range map[corev1.PodPhase]bool{corev1.PodRunning: false, corev1.PodSucceeded: true, corev1.PodFailed: true} {
		assert.Equal(t, want, usage.Finished(&corev1.Pod{Status: corev1.PodStatus{Phase: phase}}, now), phase)
	}
}

func TestKeysThatPodsDoNotWaitForAreDelegated(t *testing.T) {
	const (
		ours   = "cpu=1,cpu/vmi=1,instances/vmi=1,limits.memory=1,pods=1,requests.example.com/dongle=1,requests.hugepages-2Mi=1"
		theirs = "count/pods=1,fast.storageclass.storage.k8s.io/requests.storage=1,hugepages-2Mi=1,requests.storage=1,services=1"
	)
	enforced, delegated := usage.Split(build.Amounts(ours + "," + theirs))
	assert.Equal(t, ours, build.Text(enforced))
	assert.Equal(t, theirs, build.Text(delegated))
}

func TestScopes(t *testing.T) {
	scopes := func(names ...corev1.ResourceQuotaScope) v1alpha1.QuotaSpec { return v1alpha1.QuotaSpec{Scopes: names} }
	class := func(operator corev1.ScopeSelectorOperator, values ...string) v1alpha1.QuotaSpec {
		return v1alpha1.QuotaSpec{ScopeSelector: &corev1.ScopeSelector{MatchExpressions: []corev1.ScopedResourceSelectorRequirement{
			{ScopeName: corev1.ResourceQuotaScopePriorityClass, Operator: operator, Values: values},
		}}}
	}
	plain, high := usage.Traits{}, usage.Traits{PriorityClass: "high"}
	for name, tc := range map[string]struct {
		quota   v1alpha1.QuotaSpec
		in, out usage.Traits
	}{
		"Terminating":    {scopes("Terminating"), usage.TraitsOf(build.Pod("p", build.Deadline)), plain},
		"NotTerminating": {scopes("NotTerminating"), plain, usage.Traits{Terminating: true}},
		"BestEffort":     {scopes("BestEffort"), usage.Traits{BestEffort: true}, plain},
		"NotBestEffort":  {scopes("NotBestEffort"), plain, usage.Traits{BestEffort: true}},
		"affinity":       {scopes("CrossNamespacePodAffinity"), usage.TraitsOf(build.Pod("p", build.CrossNamespaceAffinity)), plain},
		"all must match": {scopes("Terminating", "PriorityClass"), usage.Traits{Terminating: true, PriorityClass: "high"}, high},
		"In":             {class("In", "high"), high, plain},
		"NotIn":          {class("NotIn", "high"), plain, high},
		"Exists":         {class("Exists"), high, plain},
		"DoesNotExist":   {class("DoesNotExist"), plain, high},
	} {
		t.Run(name, func(t *testing.T) {
			assert.True(t, tc.in.Matches(&tc.quota))
			assert.False(t, tc.out.Matches(&tc.quota))
		})
	}
	assert.False(t, plain.Matches(new(scopes("VolumeAttributesClass"))), "a scope that is not about pods matches none")
}

func TestAnInfeasibleResizeIsNotChargedButALaterOneIs(t *testing.T) {
	pod := build.Pod("p", build.Requests("cpu=4"), running("cpu=1"), infeasible)
	pod.Generation, pod.Status.Conditions[0].ObservedGeneration = 2, 2
	assert.Contains(t, build.Text(usage.Native(pod)), "requests.cpu=1")
	assert.Contains(t, build.Text(usage.Native(usage.Asked(pod))), "requests.cpu=4")
	pod.Generation++
	assert.Contains(t, build.Text(usage.Native(pod)), "requests.cpu=4")
	pod.Status.Conditions[0].ObservedGeneration = 0 // An older kubelet does not say which resize it means.
	assert.Contains(t, build.Text(usage.Native(pod)), "requests.cpu=4")
}

func TestAClusterQuotaSelectsByLabelsAndEveryAnnotation(t *testing.T) {
	type pairs = map[string]string
	team, wanted := pairs{"team": "a"}, pairs{"owner": "ann", "billed": ""}
	both := v1alpha1.ClusterQuotaSelector{Labels: &metav1.LabelSelector{MatchLabels: team}, Annotations: wanted}
	for name, tc := range map[string]struct {
		selector            v1alpha1.ClusterQuotaSelector
		labels, annotations pairs
		want                bool
	}{
		"an empty selector":        {v1alpha1.ClusterQuotaSelector{}, nil, nil, true},
		"annotations alone":        {v1alpha1.ClusterQuotaSelector{Annotations: wanted}, nil, wanted, true},
		"labels in their place":    {v1alpha1.ClusterQuotaSelector{Annotations: wanted}, wanted, nil, false},
		"both":                     {both, team, wanted, true},
		"no label":                 {both, nil, wanted, false},
		"another value":            {both, team, pairs{"owner": "bob", "billed": ""}, false},
		"absent is not just empty": {both, team, pairs{"owner": "ann"}, false},
	} {
		selector, err := usage.NewNamespaceSelector(tc.selector)
		assert.NoError(t, err, name)
		assert.Equal(t, tc.want, selector.Matches(tc.labels, tc.annotations), name)
	}
}
