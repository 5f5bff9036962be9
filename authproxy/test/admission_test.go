package test_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"pgregory.net/rapid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
	"github.com/quintet-operators/quintet/authproxy/test/local"
	"github.com/quintet-operators/quintet/shared/testbed"
)

var everyPod = fixture.BySelector("Pod", metav1.LabelSelector{})

func TestEveryKindIsSelectedByNameAndByLabel(t *testing.T) {
	t.Parallel()
	for _, kind := range selection.Kinds {
		t.Run(string(kind), func(t *testing.T) {
			n, stranger := newTenant(t), newTenant(t)
			stranger.resource("stranger", fixture.ByName(string(kind), "web"))
			n.resource("by-name", fixture.ByName(string(kind), "web"))
			n.resource("by-label", fixture.ByLabel(string(kind)+".v1", "app", "web"), fixture.Instances(fixture.TCP(fixture.Users, "USERS_PORT")))

			w := create(n, fixture.Workload(kind, "web", fixture.Label("app", "web")))
			if kind == selection.CronJob {
				create(n, fixture.Workload(selection.Job, "web", fixture.OwnedBy(w)))
			}

			testbed.Eventually(t, func(c *assert.CollectT) {
				var pods corev1.PodList
				require.NoError(c, n.client.List(t.Context(), &pods))
				require.NotEmpty(c, pods.Items)
				for _, pod := range pods.Items {
					assert.Equal(c, []string{"csql-" + n.namespace + "-by-name", "csql-" + n.namespace + "-by-label"}, fixture.Names(pod.Spec.InitContainers))
				}
			})
		})
	}
}

func TestTwoResourcesGiveTheSamePodEveryTime(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.resource("beta", everyPod, fixture.Instances(fixture.TCP(fixture.Users, "USERS_PORT")))
	n.resource("alpha", everyPod)

	for range 100 {
		pod := n.admit(fixture.Pod("web", fixture.Ports(5000, 9091, 9801)))
		require.Len(t, pod.Spec.InitContainers, 2)
		require.Equal(t, map[string]string{
			"DB_PORT": "5001", "USERS_PORT": "5002",
			"CSQL_PROXY_QUIT_URLS": "http://localhost:9092/quitquitquit http://localhost:9093/quitquitquit",
		}, fixture.Env(pod.Spec.Containers[0]))
	}
}

func TestAnInjectedPodCanBeSubmittedAgain(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	// The dots would make invalid container and volume names if they were kept.
	n.resource("orders.db", everyPod, fixture.Instances(fixture.TCP(fixture.Orders, "DB_PORT"), fixture.Socket("db.example.com", "/db/a")))
	first := n.admit(fixture.Pod("web", fixture.InitContainer("migrate")))
	require.Len(t, first.Spec.InitContainers, 2)

	second := n.admit(first.DeepCopy())

	assert.Equal(t, first.Spec, second.Spec)
	assert.Equal(t, first.Annotations, second.Annotations)
}

func TestTheAPIServerAcceptsWhateverInjectionYields(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	rapid.Check(t, func(t *rapid.T) {
		settings := injection.Settings{DefaultImage: "proxy:1", NativeSidecars: rapid.Bool().Draw(t, "native")}
		if pod, conflict := injection.Inject(fixture.DrawPod(t), fixture.DrawResources(t), settings); conflict == nil {
			require.NoError(t, n.try(pod, client.DryRunAll))
		}
	})
}

func TestContainerSettingsAreRefusedExactlyWhenTheirPodsWouldBe(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	rapid.Check(t, func(t *rapid.T) {
		r := fixture.Resource("db", fixture.Proxy(fixture.DrawContainerSettings(t)))
		pod, conflict := injection.Inject(fixture.Pod("web"), []*cloudsqlv1.AuthProxyWorkload{r}, injection.Settings{DefaultImage: "proxy:1"})
		require.Nil(t, conflict)

		ofPod, ofResource := n.try(pod, client.DryRunAll), n.try(r, client.DryRunAll)

		// A cluster may forbid privileged containers altogether, which is not the resource's fault.
		if !strings.Contains(fmt.Sprint(ofPod), "disallowed by cluster policy") {
			require.Equal(t, ofPod == nil, ofResource == nil, "the pod: %v; the resource: %v", ofPod, ofResource)
		}
	})
}

func TestTheDefaultProxyIsAdmittedInARestrictedNamespace(t *testing.T) {
	t.Parallel()
	n := tenantOf(t, metav1.ObjectMeta{GenerateName: "test-", Labels: map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}})
	n.resource("db", everyPod)
	require.ErrorContains(t, n.try(fixture.Pod("careless")), "violates PodSecurity")
	pod := fixture.Pod("web")
	pod.Spec.Containers[0].SecurityContext = &corev1.SecurityContext{
		RunAsNonRoot: new(true), AllowPrivilegeEscalation: new(false),
		Capabilities:   &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		SeccompProfile: &corev1.SeccompProfile{Type: corev1.SeccompProfileTypeRuntimeDefault},
	}

	proxies := n.admit(pod).Spec.InitContainers

	require.Len(t, proxies, 1)
	assert.Equal(t, injection.DefaultImage, proxies[0].Image)
}

func TestAConflictDeniesThePod(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.resource("first", everyPod, fixture.Instances(cloudsqlv1.InstanceSpec{ConnectionString: fixture.Orders, Port: new(int32(5432)), PortEnvName: "DB_PORT"}))

	err := n.try(fixture.Pod("web", fixture.Ports(5432)))
	assert.True(t, apierrors.IsForbidden(err))
	assert.Regexp(t, `PortConflict: port 5432 .*"app".*"first"`, err)

	n.resource("second", everyPod)
	assert.Regexp(t, `EnvVarConflict: variable DB_PORT .*"first".*"second"`, n.try(fixture.Pod("web")))
}

func TestAProxyFitsInThePodsOwnResourcesOrIsAConflict(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	cpu := func(amount string) corev1.ResourceList {
		return corev1.ResourceList{corev1.ResourceCPU: resource.MustParse(amount)}
	}
	budget := func(resources corev1.ResourceRequirements) fixture.Option {
		return fixture.Spec(func(spec *corev1.PodSpec) { spec.Resources = &resources })
	}
	r := n.resource("db", everyPod)
	for _, own := range []corev1.ResourceRequirements{{Requests: cpu("500m")}, {Limits: cpu("500m")}} {
		proxy := n.admit(fixture.Pod("web", budget(own))).Spec.InitContainers[0]
		assert.Equal(t, corev1.ResourceList{corev1.ResourceMemory: resource.MustParse("2Gi")}, proxy.Resources.Requests)
	}
	n.remove(r)

	// The proxy runs beside the init container, whose limit is its request too.
	tight := []fixture.Option{
		budget(corev1.ResourceRequirements{Requests: cpu("500m")}), fixture.InitContainer("migrate"),
		fixture.Spec(func(spec *corev1.PodSpec) { spec.InitContainers[0].Resources.Limits = cpu("400m") }),
	}
	w, _ := n.running(selection.Deployment, "web", tight...)
	r = n.resource("sized", fixture.Proxy(cloudsqlv1.AuthProxyContainerSpec{Resources: &corev1.ResourceRequirements{Requests: cpu("101m")}}))
	assert.Contains(t, n.awaitReason(r, cloudsqlv1.ReasonResourceConflict).Message, "request 501m of cpu")
	assert.EqualValues(t, 1, n.generation(w))

	n.patch(r, `{"spec": {"authProxyContainer": {"resources": {"requests": {"cpu": "100m"}}}}}`)
	n.awaitPods(r, 1, 0)
}

func TestADrainLongerThanTheGracePeriodWarnsThePodsCreator(t *testing.T) {
	t.Parallel()
	n := newTenant(t)
	n.resource("db", everyPod, fixture.Proxy(cloudsqlv1.AuthProxyContainerSpec{MaxSigtermDelay: new(int64(120))}))
	n.warnings.texts = nil

	pod := n.admit(fixture.Pod("web"))

	assert.EqualValues(t, 30, *pod.Spec.TerminationGracePeriodSeconds)
	assert.Equal(t, []string{`the proxy of AuthProxyWorkload "db" may drain for 120s, but terminationGracePeriodSeconds is 30`}, n.warnings.texts)
}

func TestTheOperatorsOwnNamespaceIsExempt(t *testing.T) {
	t.Parallel()
	n := tenantOf(t, metav1.ObjectMeta{Name: local.Namespace})
	r := n.resource("db", everyPod)
	operator := fixture.Workload(selection.Deployment, local.Name)
	operator.SetNamespace(local.Namespace)
	n.refresh(t, operator)

	pod := n.admit(&corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "copy"}, Spec: selection.Template(operator).Spec})

	assert.Empty(t, pod.Spec.InitContainers)
	n.awaitReason(r, cloudsqlv1.ReasonNamespaceExcluded)
	n.remove(r)
}
