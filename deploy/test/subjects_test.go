package test

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/client"

	k3s "github.com/quintet-operators/quintet/k3s-controlplane/test/local"
	"github.com/quintet-operators/quintet/shared/takeover"
	"github.com/quintet-operators/quintet/shared/testbed"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	statussync "github.com/quintet-operators/quintet/statussync/test/local"
)

const finalizers = "{.metadata.finalizers}"

func authproxySubject(_ *testing.T, m management) subject {
	const image, resource, shop = "gcr.io/cloud-sql-connectors/cloud-sql-proxy:2.24.1", "authproxyworkload/orders-db", "--namespace=shop"
	const crd = "crd/authproxyworkloads.cloudsql.cloud.google.com"
	return subject{
		component: "authproxy", namespace: "authproxy-system", values: "proxy: {image: " + image + "}",
		objects: []string{"authproxyworkloads,deployments,replicasets,pods", shop},
		metrics: []endpoint{{m.Cluster, "authproxy", "http", 8080}},
		use: func(j journey) {
			j.example("shop", "tcp.yaml")
			j.awaitHealth(healthy, resource, shop)
			j.example("shop", "deployment.yaml")
			j.example(j.spare(), "deployment.yaml", "web:1", "web:1\n        ports: [{containerPort: 5432}]")
			j.example(j.spare(), "tcp.yaml", "hostEnvName", "port: 5432\n    hostEnvName")
			j.awaitHealth(degraded, resource, "--namespace="+j.spare())
		},
		works: func(j journey) {
			j.do("patch", resource, shop, "--subresource=status", "--type=merge", `--patch={"status":{"pods":null}}`)
			j.await("^2 2$", "{.status.pods.matching} {.status.pods.current}", resource, shop)
			j.await("finalizer", finalizers, resource, shop)
			j.awaitHealth(healthy, resource, shop)
		},
		age: func(j journey) {
			j.do("patch", resource, shop, "--subresource=status", "--type=merge", `--patch={"status":{"pods":null,"defaultProxyImage":null}}`)
			j.do("patch", crd, "--type=merge", `--patch={"metadata":{"annotations":{"cert-manager.io/inject-ca-from":"cloud-sql-proxy-operator-system/serving-cert"}},
				"spec":{"conversion":{"strategy":"Webhook","webhook":{"conversionReviewVersions":["v1"],"clientConfig":{"service":{"namespace":"old","name":"old"}}}}}}`)
		},
		takenOver: func(j journey, report takeover.Report) {
			assert.JSONEq(j, `"`+image+`"`, string(report.Values["proxy.image"]))
			j.await("^"+image+"$", "{.status.defaultProxyImage}", resource, shop)
			j.do("annotate", resource, shop, "edited=yes") // An old webhook would refuse this.
		},
	}
}

func aaqSubject(_ *testing.T, m management) subject {
	const farm, quota = "--namespace=render-farm", "arq/compute"
	const gates = "{range .items[*]}{.metadata.name}:{.spec.schedulingGates[*].name} {end}"
	const oneWaits = "^frame-1: frame-2: frame-3:ApplicationAwareQuotaGate $"
	used := "1"
	return subject{
		component: "aaq-operator", namespace: "aaq", values: "aaq: {spec: {configuration: {allowApplicationAwareClusterResourceQuota: true}}}",
		objects: []string{"arq,acrq,pods", farm},
		metrics: []endpoint{{m.Cluster, "aaq-operator", "https", 8443}, {m.Cluster, "aaq-controller", "https", 8443}, {m.Cluster, "aaq-server", "https", 8443}},
		use: func(j journey) {
			j.awaitHealth(healthy, "aaq/aaq")
			j.example("render-farm", "quota.yaml")
			j.example("render-farm", "cluster-quota.yaml")
			j.example(j.spare(), "quota.yaml", "render-farm", j.spare())
			testbed.Eventually(j.T, func(c *assert.CollectT) {
				assert.Contains(c, j.kubectl(c, "run", "probe", farm, "--image=x", "--dry-run=server", "--output=yaml"), "ApplicationAwareQuotaGate")
			})
			j.example("render-farm", "pods.yaml")
			j.await(oneWaits, gates, "pods", farm)
		},
		works: func(j journey) {
			j.awaitHealth(healthy, "aaq/aaq")
			j.do("patch", quota, farm, "--subresource=status", "--type=merge", `--patch={"status":{"used":null}}`)
			j.await("^"+used+"$", `{.status.used.requests\.cpu}`, quota, farm)
			j.awaitHealth(healthy, quota, farm)
			j.awaitHealth(healthy, "acrq/studio")
		},
		reaches: func(j journey, version string) {
			j.await("^Deployed "+regexp.QuoteMeta(version)+"$", "{.status.phase} {.status.observedVersion}", "aaq/aaq")
		},
		age: func(j journey) {
			j.do("annotate", "aaq/aaq", "operator.aaq.kubevirt.io/fromValues-")
			j.do("patch", "aaq/aaq", "--subresource=status", "--type=merge", `--patch={"status":{"observedVersion":"v1.7.0","operatorVersion":"v1.7.0","targetVersion":"v1.7.0"}}`)
			owner := fmt.Sprintf(`--patch={"metadata":{"ownerReferences":[{"apiVersion":"aaq.kubevirt.io/v1alpha1","kind":"AAQ","name":"aaq","controller":true,"uid":%q}]}}`,
				j.do("get", "aaq/aaq", "--output=jsonpath={.metadata.uid}"))
			j.do("patch", "crd", "applicationawareresourcequotas.aaq.kubevirt.io", "applicationawareclusterresourcequotas.aaq.kubevirt.io", "--type=merge", owner)
		},
		takenOver: func(j journey, report takeover.Report) {
			assert.Contains(j, report.NeverDelete, "the CRD applicationawareresourcequotas.aaq.kubevirt.io, or the AAQ aaq while it owns that")
			j.works(j)
			j.await(oneWaits, gates, "pods", farm)
			j.do("run", "small", farm, "--image=x") // It asks for nothing that the quota names.
			j.await("^$", "{.spec.schedulingGates}", "pod/small", farm)
			j.do("delete", "pod/small", farm, "--now")
		},
		leave: func(journey) { used = "1500m" }, // The pod that waits is let go.
	}
}

func statussyncSubject(t *testing.T, m management) subject {
	hub, _, err := statussync.Prepare(m.ctx, m.bed)
	require.NoError(t, err)
	url, ca, err := statussync.InstallHistory(m.ctx, hub, m.checkout)
	require.NoError(t, err)
	const name, edge = "platform.audit-namespace", "--namespace=" + statussync.ClusterNamespace
	const history = "{.status.details[0].history[*].message}"
	var reported []string
	var template string
	report := func(j journey, message string) {
		admin, err := j.Client(policyv1.AddToScheme)
		require.NoError(j, err)
		var policy policyv1.Policy
		require.NoError(j, admin.Get(j.ctx, client.ObjectKey{Namespace: statussync.ClusterNamespace, Name: name}, &policy))
		require.NoError(j, admin.Create(j.ctx, statussync.Report(&policy, "audit-namespace", message, time.Now())))
		reported = slices.Insert(reported, 0, message)[:min(len(reported)+1, 10)]
		testbed.Eventually(j.T, func(c *assert.CollectT) {
			onHub, err := hub.Kubectl(j.ctx, "get", "policy/"+name, edge, "--output=jsonpath="+history)
			require.NoError(c, err)
			assert.Equal(c, strings.Join(reported, " "), onHub)
		})
	}
	version := []string{"get", "configurationpolicy/audit-namespace", edge, "--output=jsonpath={.metadata.resourceVersion}"}
	return subject{
		component: "statussync", namespace: statussync.Namespace,
		values:  fmt.Sprintf("addon: {clusterNamespace: %s, historyURL: %q, historyCA: %q}", statussync.ClusterNamespace, url, ca),
		objects: []string{"policies,configurationpolicies", edge},
		metrics: []endpoint{{m.Cluster, statussync.Addon, "http", 8080}, {hub, statussync.History, "http", 8080}},
		use: func(j journey) {
			_, err := hub.Kubectl(j.ctx, "apply", edge, "--filename="+j.examplePath("policy.yaml"))
			require.NoError(j, err)
			j.await(".", "{.metadata.uid}", "configurationpolicy/audit-namespace", edge)
			report(j, "NonCompliant; no such namespace")
			j.awaitHealth(degraded, "policy/"+name, edge)
			template = j.do(version...)
			j.example(j.spare(), "policy.yaml", "  labels:", "  finalizers: ["+policyv1.ClusterScopedFinalizer+"]\n  labels:")
		},
		works: func(j journey) {
			report(j, "Compliant; at "+time.Now().String())
			j.awaitHealth(healthy, "policy/"+name, edge)
			assert.Equal(j, template, j.do(version...))
		},
		age: func(j journey) {
			j.do("delete", "events", "--all", edge) // Only the status has the history now.
			owner := `--patch={"metadata":{"ownerReferences":[{"apiVersion":"work.open-cluster-management.io/v1","kind":"AppliedManifestWork","name":"w","uid":"1"}]}}`
			old := []string{"patch", "deployment/governance-policy-framework-addon", "--namespace=" + j.namespace, "--type=merge"}
			j.do(append(old, owner)...)
			assert.Contains(j, fmt.Sprint(j.check(j).Commands), "kubectl patch managedclusteraddon governance-policy-framework --namespace=edge-1")
			j.do(append(old, strings.Replace(owner, "AppliedManifestWork", "Vendor", 1))...)
			assert.Contains(j, fmt.Sprint(j.check(j).Obstacles), "Vendor w owns the Deployment")
			j.do(append(old, `--patch={"metadata":{"ownerReferences":null}}`)...)
		},
		takenOver: func(j journey, report takeover.Report) {
			assert.Equal(j, "false 3", string(report.Values["addon.gatekeeper"])+" "+string(report.Values["addon.concurrency"]))
		},
	}
}

func k3sSubject(t *testing.T, m management) subject {
	require.NoError(t, k3s.Prepare(m.ctx, m.bed))
	const fleet, hook = "--namespace=fleet", "pre-terminate.delete.hook.machine.cluster.x-k8s.io"
	const templates = "crd/kthreescontrolplanetemplates.controlplane.cluster.x-k8s.io"
	const initialized = "controlplane.cluster.x-k8s.io/initialized"
	var plane string
	return subject{
		component: "k3s-controlplane", namespace: "k3s-controlplane-system",
		objects: []string{"kthreescontrolplanes,kthreesconfigs,kthreescontrolplanetemplates,machines,secrets", fleet},
		metrics: []endpoint{{m.Cluster, "k3s-controlplane", "http", 8080}},
		use: func(j journey) {
			j.example("fleet", "cluster-class.yaml")
			j.example(j.spare(), "cluster.yaml", "    spec: {}", "    spec: {poweredOff: true}")
			j.awaitHealth(progressing, "kthreescontrolplane/edge", "--namespace="+j.spare())
			j.await("true", "{.items[*].status.initialized}", "kthreescontrolplanes", fleet)
			j.await("^Running Running$", "{.items[*].status.phase}", "machines", fleet)
			plane = strings.TrimSpace(j.do("get", "kthreescontrolplanes", fleet, "--output=name"))
		},
		works: func(j journey) {
			testbed.Eventually(j.T, func(c *assert.CollectT) { j.kubectl(c, "annotate", plane, fleet, initialized+"-") }) // Its webhook may be restarting.
			j.await(initialized, "{.metadata.annotations}", plane, fleet)
			j.await("kthrees", finalizers, plane, fleet)
			j.await(hook, "{.items[*].metadata.annotations}", "machines", fleet)
			j.awaitHealth(healthy, plane, fleet)
			j.await("^True$", `{.status.conditions[?(@.type=="TopologyReconciled")].status}`, "cluster/edge", fleet)
		},
		age: func(j journey) {
			template := j.do("get", plane, fleet, "--output=jsonpath={.spec.machineTemplate.spec.infrastructureRef.name}")
			j.do("annotate", "machines", "--all", fleet, hook+"-")
			j.do("patch", plane, fleet, "--type=merge", `--patch={"spec":{"machineTemplate":{"spec":null,"infrastructureRef":`+
				`{"apiVersion":"infrastructure.cluster.x-k8s.io/v1alpha1","kind":"StandInMachineTemplate","name":"`+template+`"}}}}`)
			j.do("patch", plane, fleet, "--subresource=status", "--type=merge", `--patch={"status":{"initialization":null,"versions":null,`+
				`"conditions":[{"type":"Ready","status":"True","lastTransitionTime":"2026-01-01T00:00:00Z"}]}}`)
			j.do("label", templates, "cluster.x-k8s.io/v1beta1=v1beta1_v1beta2")
			j.do("label", "crd/kthreescontrolplanes.controlplane.cluster.x-k8s.io", "--overwrite", "cluster.x-k8s.io/v1beta1=v1beta1_v1beta2", "cluster.x-k8s.io/v1beta2-")
		},
		takenOver: func(j journey, _ takeover.Report) {
			assert.NotContains(j, j.do("get", "crds", "--output=jsonpath={.items[*].metadata.labels}"), "v1beta1_v1beta2")
			j.do("get", "kthreescontrolplanes.v1beta1.controlplane.cluster.x-k8s.io", fleet)
		},
		leave: func(j journey) {
			spare := "--namespace=" + j.spare()
			j.do("delete", "machines", "--all", spare, "--wait=false")
			_, complaint, code := j.command("uninstall")
			assert.Equal(j, 1, code)
			assert.Contains(j, complaint, "could strand its etcd member")
			j.await(hook, "{.items[*].metadata.annotations}", "machines", fleet)
			j.do("delete", "cluster/edge", spare, "--wait=false")
		},
	}
}
