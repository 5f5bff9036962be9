package test

import (
	"maps"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/test/local"
	"github.com/quintet-operators/quintet/shared/testbed"
)

func TestAnUpgradeHandsObjectsToTheNextRevisionAndRemovesTheRest(t *testing.T) {
	s := parallelScenario(t, "upgrade")
	s.publish()
	ext, before, after := s.install("1.0.0"), s.deployment(), s.deployment()
	s.get(t, before)
	require.True(t, s.exists(s.languageMap()))

	s.ask(ext, "1.x")

	s.awaitInstalled(ext, "1.1.0")
	s.await(s.revision(1), ocv1.TypeAvailable, "Unknown/Archived")
	assert.False(t, s.exists(s.languageMap()))
	s.get(t, after)
	assert.Equal(t, before.UID, after.UID)
	assert.Equal(t, map[string]string{ocv1.OwnerKindLabel: "ClusterExtension", ocv1.OwnerNameLabel: s.name}, after.Labels)
	assert.Equal(t, "2", after.Annotations[ocv1.RevisionAnnotation])
	require.Len(t, after.OwnerReferences, 1)
	assert.Equal(t, "upgrade-2", metav1.GetControllerOf(after).Name)
}

func TestADowngradeIsRefusedUnlessSelfCertified(t *testing.T) {
	s := parallelScenario(t, "downgrade")
	s.publish(replacing("language: {type: string}", ""))
	ext := s.install("1.1.0")

	s.ask(ext, "1.0.0")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying",
		`error upgrading from currently installed version "1.1.0": no bundles found for package "downgrade" matching version "1.0.0"`)
	s.await(ext, ocv1.TypeInstalled, "True/Succeeded", "downgrade:1.1.0")

	s.patch(ext, `{"spec":{"source":{"catalog":{"upgradeConstraintPolicy":"SelfCertified"}}}}`)
	s.awaitInstalled(ext, "1.0.0")
}

func TestAChangedRequestSupersedesAStuckUpgrade(t *testing.T) {
	s := parallelScenario(t, "stuck")
	s.publish(neverReady)
	ext := s.install("1.0.0")

	s.ask(ext, "1.1.0")
	s.await(ext, ocv1.TypeProgressing, "True/RolloutInProgress", "Object Deployment.apps/v1 stuck/stuck: 1 of 2 replicas are updated")
	assert.Equal(t, "1.0.0", ext.Status.Install.Bundle.Version)
	assert.True(t, s.exists(s.languageMap()), "the old revision must stay until the new one is ready")

	s.ask(ext, "1.0.0")
	s.await(s.revision(3), ocv1.TypeSucceeded, "True/RolloutSuccess")
	s.awaitInstalled(ext, "1.0.0")
	stuck := s.revision(2)
	s.await(stuck, ocv1.TypeAvailable, "Unknown/Archived")
	assert.Len(t, stuck.Status.Conditions, 1, "it never succeeded")
}

func TestDriftIsRepairedWithoutTheCatalogAndUsersAdditionsStay(t *testing.T) {
	s := parallelScenario(t, "drift")
	catalog := s.publish()
	ext, deployment, language := s.install("1.0.0"), s.deployment(), s.languageMap()
	s.delete(catalog)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "no bundles found")

	s.delete(language)
	s.patch(deployment, `{"metadata":{"labels":{"team":"blue"}},"spec":{"replicas":3,"template":{"metadata":{"annotations":{"restarted":"now"}}}}}`)

	testbed.Eventually(t, func(c *assert.CollectT) {
		s.get(c, language)
		s.get(c, deployment)
		assert.EqualValues(c, 1, *deployment.Spec.Replicas)
	})
	assert.Equal(t, "blue", deployment.Labels["team"])
	assert.Equal(t, "now", deployment.Spec.Template.Annotations["restarted"])

	s.patch(language, `{"data":null}`)
	testbed.Eventually(t, func(c *assert.CollectT) {
		s.get(c, language)
		assert.Equal(c, "en", language.Data["language"])
	})
	s.await(ext, ocv1.TypeInstalled, "True/Succeeded")
	assert.False(t, s.exists(s.revision(2)))

	s.delete(ext)
	s.awaitGone(ext, deployment, language)
}

func TestConfigurationReachesTheDeploymentThroughANewRevision(t *testing.T) {
	s := parallelScenario(t, "config")
	s.publish()
	ext, deployment := s.install("1.0.0"), s.deployment()

	s.patch(ext, `{"spec":{"config":{"configType":"Inline","inline":{"watchNamespace":"elsewhere"}}}}`)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "invalid ClusterExtension configuration", "must equal spec.namespace")

	s.patch(ext, `{"spec":{"config":{"inline":{"watchNamespace":"config","deploymentConfig":{"env":[{"name":"A","value":"b"}]}}}}}`)
	s.await(s.revision(2), ocv1.TypeAvailable, "True/Available")
	s.get(t, deployment)
	assert.Equal(t, "config", deployment.Spec.Template.Annotations["olm.targetNamespaces"])
	assert.Equal(t, []corev1.EnvVar{{Name: "A", Value: "b"}}, deployment.Spec.Template.Spec.Containers[0].Env)
}

func TestABundleTooLargeForOneObjectIsStoredInSecrets(t *testing.T) {
	s := parallelScenario(t, "large")
	filler := "language: {type: string, description: " + strings.Repeat("words ", 170_000) + "}"
	data := "{apiVersion: v1, kind: ConfigMap, metadata: {name: data}, data: {a: " + strings.Repeat("x", 800_000) + "}}"
	s.publish(replacing("language: {type: string}", filler), adding("manifests/data.yaml", data))

	s.install("1.1.0")

	var secrets corev1.SecretList
	require.NoError(t, s.client.List(t.Context(), &secrets, client.InNamespace(local.Namespace), client.MatchingLabels{ocv1.RevisionNameLabel: "large-1"}))
	require.NotEmpty(t, secrets.Items)
	assert.Equal(t, "large-1", metav1.GetControllerOf(&secrets.Items[0]).Name)

	s.delete(&secrets.Items[0])
	s.delete(s.deployment())
	testbed.Eventually(t, func(c *assert.CollectT) { s.get(c, s.deployment()) })
	assert.False(t, s.exists(s.revision(2)), "the Secret is restored for the revision that has lost it")
}

const refuseRevisions = `
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: rejected}, spec: {
  matchConstraints: {resourceRules: [{apiGroups: [olm.operatorframework.io], apiVersions: [v1], operations: [CREATE],
    resources: [clusterextensionrevisions], resourceNames: [rejected-1]}]},
  validations: [{expression: "false", message: this revision is malformed}]}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: rejected},
  spec: {policyName: rejected, validationActions: [Deny]}}`

func TestARevisionThatIsRejectedAsInvalidIsReportedAndNotSkipped(t *testing.T) {
	s := parallelScenario(t, "rejected")
	require.NoError(t, s.cluster.Apply(t.Context(), []byte(refuseRevisions)))
	testbed.Eventually(t, func(c *assert.CollectT) {
		probe := s.revision(1)
		probe.Spec.Revision, probe.Spec.LifecycleState = 1, "Active"
		assert.ErrorContains(c, s.client.Create(t.Context(), probe, client.DryRunAll), "this revision is malformed")
	})
	s.publish()
	s.createInstaller()
	ext := s.extension("1.0.0")

	s.create(ext)

	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "this revision is malformed")
	s.delete(&admissionv1.ValidatingAdmissionPolicyBinding{ObjectMeta: named(s.name)})
	s.awaitInstalled(ext, "1.0.0")
	assert.False(t, s.exists(s.revision(2)))
}

func TestLaterPhasesWaitForAnUnreadyUpgrade(t *testing.T) {
	s := parallelScenario(t, "phases")
	s.publish(neverReady, withWebhook)
	ext := s.install("1.0.0")

	s.ask(ext, "1.1.0")

	s.await(s.revision(2), ocv1.TypeAvailable, "False/ProbeFailure", "Deployment")
	first := s.revision(1)
	s.get(t, first)
	assert.False(t, first.Archived())
	assert.False(t, s.exists(&admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("phases.quintet.example")}))
}

func TestAWebhookTrustsANewCAWhileAnUpgradeIsStuck(t *testing.T) {
	s := parallelScenario(t, "trust")
	s.publish(neverReady, withWebhook)
	s.pushBundle("1.0.0", withWebhook)
	ext := s.install("1.0.0")
	s.ask(ext, "1.1.0")
	s.await(s.revision(2), ocv1.TypeAvailable, "False/ProbeFailure", "1 of 2 replicas are updated")
	old := &corev1.Secret{ObjectMeta: s.inNamespace("trust-service-cert")}
	s.get(t, old)

	s.delete(old)

	testbed.Eventually(t, func(c *assert.CollectT) {
		secret, hooks := &corev1.Secret{ObjectMeta: s.inNamespace(old.Name)}, &admissionv1.ValidatingWebhookConfiguration{ObjectMeta: named("trust.quintet.example")}
		s.get(c, secret)
		s.get(c, hooks)
		assert.NotEqual(c, old.Data["ca.crt"], secret.Data["ca.crt"])
		assert.Equal(c, secret.Data["ca.crt"], hooks.Webhooks[0].ClientConfig.CABundle)
	})
}

func TestANewVersionWithTheSameObjectsMakesARevision(t *testing.T) {
	s := parallelScenario(t, "same")
	s.publish(func(files fstest.MapFS) {
		clear(files)
		maps.Copy(files, s.example("bundles/greeter-1.0.0"))
	})
	ext := s.install("1.0.0")

	s.ask(ext, "1.1.0")

	s.awaitInstalled(ext, "1.1.0")
	s.await(s.revision(1), ocv1.TypeAvailable, "Unknown/Archived")
	assert.True(t, s.exists(s.languageMap()))
}

func TestAWorkloadThatTurnsUnreadyIsReportedAndRecovers(t *testing.T) {
	s := parallelScenario(t, "unready")
	s.publish()
	ext := s.install("1.0.0")

	s.patch(s.deployment(), `{"spec":{"template":{"spec":{"nodeSelector":{"no-such":"node"}}}}}`)
	s.await(s.revision(1), ocv1.TypeAvailable, "False/ProbeFailure", "1 of 2 replicas are updated")
	s.await(s.revision(1), ocv1.TypeSucceeded, "True/RolloutSuccess")
	s.await(ext, ocv1.TypeInstalled, "True/Succeeded")

	s.patch(s.deployment(), `{"spec":{"template":{"spec":{"nodeSelector":null}}}}`)
	s.await(s.revision(1), ocv1.TypeAvailable, "True/Available")
}

func TestAnInstallWaitsForItsNamespace(t *testing.T) {
	t.Parallel()
	s := scenario{environment: sharedEnvironment(t), t: t, name: "homeless"}
	s.publish()
	ext := s.extension("1.0.0")
	s.create(ext)
	s.await(ext, ocv1.TypeInstalled, "Unknown/Failed", `not found in namespace "homeless"`)

	s.create(&corev1.Namespace{ObjectMeta: named(s.name)})
	s.createInstaller()

	s.awaitInstalled(ext, "1.0.0")
}

// It is not parallel, as it restarts the operator.
func TestARestartChangesNothing(t *testing.T) {
	s := newScenario(t, "restart")
	catalog := s.publish()
	ext := s.install("1.0.0")
	versions := func() (found []string) {
		for _, obj := range []client.Object{catalog, ext, s.revision(1), s.crd(), s.deployment()} {
			s.get(t, obj)
			found = append(found, obj.GetResourceVersion())
		}
		return found
	}
	before := versions()

	require.NoError(t, s.bed.Processes.Stop(local.Name))
	s.delete(s.languageMap())
	require.NoError(t, s.cluster.AwaitDeployment(t.Context(), local.Namespace, local.Name))
	testbed.Eventually(t, func(c *assert.CollectT) { s.get(c, s.languageMap()) })

	s.awaitServed(200, 4)
	assert.Equal(t, before, versions())
	assert.False(t, s.exists(s.revision(2)))
}
