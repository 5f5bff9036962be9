package behaviour_test

import (
	"crypto/tls"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"sigs.k8s.io/controller-runtime/pkg/client"

	operator "github.com/quintet-operators/quintet/aaq-operator"
	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/test/build"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

func version(t require.TestingT) string {
	version, err := programs.Version("aaq-operator")
	require.NoError(t, err)
	return version
}

func (s space) aaq(t require.TestingT) *v1alpha1.AAQ { return get[v1alpha1.AAQ](t, s, "aaq") }

// awaitState waits for a phase and for the conditions that are true, such as "Deployed Available".
func (s space) awaitState(name, want string) (aaq *v1alpha1.AAQ) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		aaq = get[v1alpha1.AAQ](c, s, name)
		state := []string{string(aaq.Status.Phase)}
		for _, condition := range aaq.Status.Conditions {
			if condition.Status == corev1.ConditionTrue {
				state = append(state, string(condition.Type))
			}
		}
		assert.Equal(c, want, strings.Join(state, " "), aaq.Status.Conditions)
	})
	return aaq
}

// awaitEvent waits for an Event about an object of a kind, in any namespace.
func (s space) awaitEvent(kind, reason, text string) {
	s.t.Helper()
	s.eventually(func(c *assert.CollectT) {
		var events corev1.EventList
		require.NoError(c, s.client.List(s.t.Context(), &events, client.MatchingFields{"involvedObject.kind": kind, "reason": reason}))
		assert.True(c, slices.ContainsFunc(events.Items, func(e corev1.Event) bool { return strings.Contains(e.Message, text) }), "%s: %s", reason, text)
	})
}

func TestTheAAQFromTheChartsValuesIsDeployed(t *testing.T) {
	s := system(t)
	aaq := s.awaitState("aaq", "Deployed Available")
	assert.Equal(t, []string{version(t), version(t), version(t)}, []string{aaq.Status.OperatorVersion, aaq.Status.TargetVersion, aaq.Status.ObservedVersion})
	assert.True(t, metav1.IsControlledBy(get[corev1.ConfigMap](t, s, "aaq-config"), aaq))
	assert.Equal(t, "OK", s.page(t, "aaq-server", "/healthz"))
	assert.Contains(t, get[corev1.Service](t, s, "aaq-server").Annotations[operator.LastAppliedConfigAnnotation], `"port":443`)
	s.awaitEvent("AAQ", "CreateResourceSuccess", "Created Service aaq-server")
	s.awaitEvent("AAQ", "DeployCompleted", "Deployment Completed")
}

func TestDriftIsRepairedAndForeignLabelsStay(t *testing.T) {
	s := system(t)
	s.patch(get[appsv1.Deployment](t, s, "aaq-server"), `{"spec":{"replicas":3}}`)
	s.patch(get[corev1.Service](t, s, "aaq-server"), `{"spec":{"selector":{"aaq.kubevirt.io":"other"}}}`)
	s.patch(get[corev1.ServiceAccount](t, s, "aaq-server"), `{"metadata":{"labels":{"app.kubernetes.io/managed-by":null,"foreign":"yes"}}}`)
	s.patch(get[corev1.ConfigMap](t, s, "aaq-server-signer-bundle"), `{"data":{"ca-bundle.crt":"junk"}}`)
	s.delete(get[registration.MutatingWebhookConfiguration](t, s, "gating-mutator"))
	s.delete(get[corev1.ConfigMap](t, s, "aaq-config"))

	s.eventually(func(c *assert.CollectT) {
		assert.EqualValues(c, 2, *get[appsv1.Deployment](c, s, "aaq-server").Spec.Replicas)
		assert.Equal(c, map[string]string{"aaq.kubevirt.io": "aaq-server"}, get[corev1.Service](c, s, "aaq-server").Spec.Selector)
		assert.Subset(c, get[corev1.ServiceAccount](c, s, "aaq-server").Labels, map[string]string{
			"app.kubernetes.io/managed-by": "aaq-operator", "foreign": "yes", "operator.aaq.kubevirt.io/updateVersion": version(c),
		})
		assert.Equal(c, "OK", s.page(c, "aaq-server", "/healthz"))
		get[corev1.ConfigMap](c, s, "aaq-config")
	})
	s.awaitEvent("AAQ", "UpdateResourceSuccess", "Updated Service aaq-server")
	s.awaitState("aaq", "Deployed Available")
	gated(t)
}

func TestACorruptCertificateIsReissuedAndNeverServed(t *testing.T) {
	s := system(t)
	s.patch(get[corev1.Secret](t, s, "aaq-server-cert"), `{"stringData":{"tls.crt":"junk"}}`)
	s.eventually(func(c *assert.CollectT) {
		_, err := s.fetch("aaq-server", "/healthz", tls.VersionTLS13)
		assert.NoError(t, err)
		assert.Contains(c, string(get[corev1.Secret](c, s, "aaq-server-cert").Data["tls.crt"]), "CERTIFICATE")
	})
}

func TestAnIdlePassWritesNothing(t *testing.T) {
	s := system(t)
	counters := func(c require.TestingT, pattern string) []string {
		return regexp.MustCompile(`(?m)^`+pattern+`.*$`).FindAllString(s.page(c, "aaq-operator", "/metrics"), -1)
	}
	// The only PUTs that leave the AAQ as it is are those that renew the lease.
	const writes, passes = `rest_client_requests_total.*method="(PATCH|POST|DELETE)"`, `controller_runtime_reconcile_total`
	attempt := 0
	s.eventually(func(c *assert.CollectT) { // Until what earlier tests did has settled.
		writesBefore, passesBefore := counters(c, writes), counters(c, passes)
		require.NotEmpty(c, writesBefore)
		attempt++
		aaq := s.aaq(c)
		require.NoError(c, s.tryPatch(aaq, fmt.Sprintf(`{"metadata":{"annotations":{"poke":"%d"}}}`, attempt)))
		require.EventuallyWithT(c, func(c *assert.CollectT) { assert.NotEqual(c, passesBefore, counters(c, passes)) },
			testbed.Timeout, 100*time.Millisecond)
		assert.Equal(c, writesBefore, counters(c, writes))
		assert.Equal(c, aaq.ResourceVersion, s.aaq(c).ResourceVersion)
	})
}

func TestNewLifetimesReissueBothCertificatesAndNoAdmissionFails(t *testing.T) {
	s, tenant := system(t), gated(t)
	bundle := func() string { return get[corev1.ConfigMap](t, s, "aaq-server-signer-bundle").Data["ca-bundle.crt"] }
	oldCA := bundle()
	s.patch(s.aaq(t), `{"spec":{"certConfig":{"ca":{"duration":"20h"},"server":{"duration":"12h","renewBefore":"4h"}}}}`)

	s.eventually(func(c *assert.CollectT) {
		assert.True(t, tenant.gatesPods(t))
		leaf := get[corev1.Secret](c, s, "aaq-server-cert")
		require.JSONEq(c, `{"lifetime":"12h0m0s","refresh":"8h0m0s"}`, leaf.Annotations["operator.aaq.kubevirt.io/certConfig"])
		want, err := tls.X509KeyPair(leaf.Data["tls.crt"], leaf.Data["tls.key"])
		require.NoError(c, err)
		address, err := s.cluster.Address("aaq-server", 8443)
		require.NoError(c, err)
		conn, err := (&tls.Dialer{Config: &tls.Config{InsecureSkipVerify: true}}).DialContext(t.Context(), "tcp", address)
		require.NoError(c, err)
		defer conn.Close()
		assert.True(c, want.Leaf.Equal(conn.(*tls.Conn).ConnectionState().PeerCertificates[0]), "the new certificate is served")
	})
	assert.True(t, tenant.gatesPods(t))
	assert.Contains(t, bundle(), oldCA)
	assert.NotEqual(t, oldCA, bundle())
	s.awaitEvent("Secret", "SignerUpdateRequired", "Renewed because")
	s.awaitEvent("ConfigMap", "CABundleUpdateRequired", "Renewed because")
	s.awaitEvent("Secret", "TargetUpdateRequired", "Renewed because")
}

func TestASpecThatCannotBeInstalledIsReportedAndTheLastGoodOneMaintained(t *testing.T) {
	s := system(t)
	s.patch(s.aaq(t), `{"spec":{"configuration":{"sidecarEvaluators":[{"name":"double"}]}}}`)
	aaq := s.awaitState("aaq", "Deployed Progressing Degraded")
	assert.Contains(t, aaq.Status.Conditions[2].Message, "sidecarEvaluators[0].volumeMounts")

	s.delete(get[corev1.Secret](t, s, "aaq-server-cert"))
	s.eventually(func(c *assert.CollectT) { get[corev1.Secret](c, s, "aaq-server-cert") })
	s.patch(aaq, `{"spec":{"configuration":{"sidecarEvaluators":null}}}`)
	s.awaitState("aaq", "Deployed Available")
}

func TestAControllerThatTheAPIServerRefusesDoesNotHaltTheRunningOne(t *testing.T) {
	s, tenant := system(t), gated(t)
	const sidecar = `{"name":"double","volumeMounts":[{"name":"sockets-dir","mountPath":"/var/run/aaq-sockets"}]}`
	for i, tc := range []struct{ spec, want string }{
		{`{"configuration":{"sidecarEvaluators":[` + sidecar + `]}}`, "containers[0].image: Required"},
		{`{"infra":{"nodeSelector":{"not a key":""}}}`, "nodeSelector"},
	} {
		s.patch(s.aaq(t), `{"spec":`+tc.spec+`}`)
		s.eventually(func(c *assert.CollectT) { assert.Contains(c, s.aaq(c).Status.Conditions[2].Message, tc.want) })
		s.patch(get[corev1.ServiceAccount](t, s, "aaq-server"), `{"metadata":{"labels":{"app.kubernetes.io/managed-by":null}}}`)
		s.eventually(func(c *assert.CollectT) { // So a whole pass has been made.
			assert.Contains(c, get[corev1.ServiceAccount](c, s, "aaq-server").Labels, "app.kubernetes.io/managed-by")
		})
		name := fmt.Sprint("pod-", i)
		tenant.create(build.Pod(name))
		tenant.awaitReleased(name)
	}
	s.patch(s.aaq(t), `{"spec":{"configuration":{"sidecarEvaluators":null},"infra":null}}`)
	s.awaitState("aaq", "Deployed Available")
}

func TestTheModernProfileRefusesTLS12WithoutARestart(t *testing.T) {
	s := system(t)
	for _, profile := range []string{"Modern", "Custom"} { // Custom without its settings is the default.
		s.patch(s.aaq(t), fmt.Sprintf(`{"spec":{"tlsSecurityProfile":{"type":%q}}}`, profile))
		s.eventually(func(c *assert.CollectT) {
			for _, process := range []string{"aaq-operator", "aaq-server", "aaq-controller"} {
				_, err := s.fetch(process, "/metrics", tls.VersionTLS12)
				assert.Equal(c, profile == "Modern", err != nil, "%s: %v", process, err)
				assert.NotEmpty(c, s.page(c, process, "/metrics"))
			}
		})
	}
}

func TestAChangedNamespaceSelectorTakesEffect(t *testing.T) {
	s, before, after := system(t), gated(t), ungated(t, labels.Set{"picked": "yes"})
	before.create(quota("none", "pods=0"), build.Pod("held"))
	before.awaitHeld("held", "exceeded quota")

	s.patch(s.aaq(t), `{"spec":{"namespaceSelector":{"matchLabels":{"picked":"yes"}}}}`)
	s.eventually(func(c *assert.CollectT) {
		assert.Equal(c, []bool{false, true}, []bool{before.gatesPods(c), after.gatesPods(c)})
	})
	before.awaitReleased("held")

	s.patch(s.aaq(t), `{"spec":{"namespaceSelector":{"matchLabels":null}}}`)
	kubeSystem := space{s.installation, t, metav1.NamespaceSystem}
	s.eventually(func(c *assert.CollectT) { assert.True(c, before.gatesPods(c)) })
	assert.False(t, kubeSystem.gatesPods(t))

	s.patch(s.aaq(t), `{"spec":{"namespaceSelector":null}}`)
	s.eventually(func(c *assert.CollectT) { assert.False(c, after.gatesPods(c)) })
}
