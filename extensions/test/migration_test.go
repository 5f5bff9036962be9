package test

import (
	"encoding/base64"
	"fmt"
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/controllers"
	"github.com/quintet-operators/quintet/extensions/internal/helmrelease"
	"github.com/quintet-operators/quintet/extensions/test/local"
)

func (s scenario) storeRelease(number int, status, version, manifest string) {
	s.t.Helper()
	require.NoError(s.t, local.HelmRelease{Name: s.name, Number: number, Status: status, Version: version, Manifest: manifest}.Store(s.t.Context(), s.client))
}

func TestTheLastDeployedHelmReleaseIsAdoptedWithoutACatalogAndThenUpgrades(t *testing.T) {
	s := parallelScenario(t, "helm")
	s.createInstaller()
	labels := map[string]string{ocv1.OwnerKindLabel: ocv1.ClusterExtensionKind, ocv1.OwnerNameLabel: s.name}
	kept := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "kept", Labels: labels}}
	owned := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.name, Name: "owned", Labels: labels}}
	s.create(kept)
	// It stands in for the extension, which cannot exist before the release without being reconciled.
	owned.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(kept, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	s.create(owned)
	s.storeRelease(1, "deployed", "1.0.0", configMap(s.name, "kept")+"\n"+configMap(s.name, "owned")+"\n")
	s.storeRelease(2, "failed", "1.1.0", configMap(s.name, "failed"))

	ext := s.extension("")
	s.create(ext)

	s.await(ext, ocv1.TypeInstalled, "True/Succeeded", "helm:1.0.0")
	s.await(s.revision(1), ocv1.TypeAvailable, "True/Available")
	for _, obj := range []*corev1.ConfigMap{kept, owned} {
		uid := obj.UID
		s.get(t, obj)
		assert.Equal(t, uid, obj.UID)
		assert.Equal(t, "helm-1", metav1.GetControllerOf(obj).Name)
	}
	getter := controllers.HelmRevisionStatesGetter{ActionClientGetter: helmrelease.Storage{Reader: s.client, Namespace: local.Namespace}}
	states, err := getter.GetRevisionStates(t.Context(), ext)
	require.NoError(t, err)
	assert.Equal(t, "1.0.0", states.Installed.Version, "the release must be left in place")

	catalog := s.publish()
	s.awaitInstalled(ext, "1.1.0")
	s.awaitGone(kept, owned)

	// Without its catalog the extension makes no next revision, and so is left with none.
	s.delete(catalog)
	s.awaitGone(catalog)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "no bundles found")
	s.delete(s.revision(1))
	s.delete(s.revision(2))
	s.awaitGone(s.revision(1), s.revision(2))
	s.await(ext, ocv1.TypeInstalled, "False/Failed")
	s.publish()
	s.awaitInstalled(ext, "1.1.0")
	again := s.revision(1)
	s.get(t, again)
	assert.Equal(t, "1.1.0", again.Annotations[ocv1.BundleVersionAnnotation], "the release must not be migrated again")
}

func TestRemovalWithoutTheAccountAlsoLeavesWhatHelmInstalled(t *testing.T) {
	s := parallelScenario(t, "helm-orphans")
	ext, language := s.extension("1.0.0"), s.languageMap()
	s.create(ext)
	language.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ext, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionKind))}
	s.create(language)
	s.storeRelease(1, "deployed", "1.0.0", configMap(s.name, language.Name))
	s.createInstaller()
	s.await(s.revision(1), ocv1.TypeAvailable, "True/Available")
	s.publish()
	s.await(s.revision(1), ocv1.TypeAvailable, "Unknown/Archived")

	s.delete(s.installer())
	s.delete(ext)

	s.awaitGone(ext)
	left := s.languageMap()
	s.get(t, left)
	assert.Empty(t, left.OwnerReferences)
}

func TestWhatOLMRunsIsNeverTakenForAFreshInstall(t *testing.T) {
	s := parallelScenario(t, "unrecorded")
	s.publish()
	ext, running := s.extension(""), s.deployment()
	s.create(ext)
	labels := map[string]string{ocv1.OwnerNameLabel: s.name}
	running.Labels, running.Spec.Template.Labels, running.Spec.Selector = labels, labels, &metav1.LabelSelector{MatchLabels: labels}
	running.Spec.Template.Spec.Containers = []corev1.Container{{Name: "a", Image: "example.com/a"}}
	running.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ext, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionKind))}
	s.create(running)
	s.createInstaller()

	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "the namespace olmv1-system has no deployed Helm release for it")
	s.patch(running, `{"metadata":{"ownerReferences":[{"apiVersion":"olm.operatorframework.io/v1","kind":"ClusterObjectSet","name":"set-1","uid":"1","controller":true}]}}`)
	s.ask(ext, "1.x")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "OLM's ClusterObjectSet runtime is not taken over")
	assert.False(t, s.exists(s.revision(1)))
}

func TestAFirstInstallThatOLMNeverFinishedIsCarriedOn(t *testing.T) {
	s := parallelScenario(t, "unfinished")
	s.publish()
	ext := s.extension("1.0.0")
	s.storeRelease(1, "pending-install", "1.0.0", "")
	s.create(ext)
	language := s.languageMap()
	language.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ext, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionKind))}
	s.create(language)

	s.createInstaller()

	s.awaitInstalled(ext, "1.0.0")
}

func TestARemovalPolicyAlsoKeepsWhatWasNeverMigrated(t *testing.T) {
	s := parallelScenario(t, "unmigrated")
	ext, crd := s.extension("1.0.0"), s.crd()
	ext.Spec.RemovalPolicy = ocv1.RemovalPolicyKeepCRDsInUse
	s.storeRelease(1, "deployed", "1.0.0", "not: [a manifest")
	s.create(ext)
	require.NoError(t, yaml.Unmarshal(s.example("bundles/greeter-1.0.0")["manifests/crd.yaml"].Data, crd))
	crd.Labels = map[string]string{ocv1.OwnerNameLabel: s.name}
	crd.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(ext, ocv1.GroupVersion.WithKind(ocv1.ClusterExtensionKind))}
	s.create(crd)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "the manifest of release")

	s.delete(ext)

	s.awaitGone(ext)
	left := s.crd()
	s.get(t, left)
	assert.Empty(t, left.OwnerReferences)
	assert.Nil(t, left.DeletionTimestamp)
}

func TestAReleaseOfSeveralMegabytesIsMigratedAndUpgraded(t *testing.T) {
	s := parallelScenario(t, "huge")
	s.createInstaller()
	var manifest string
	var edits []edit
	for i := range 5 {
		noise := make([]byte, 525_000)
		_, _ = rand.NewChaCha8([32]byte{byte(i)}).Read(noise) // It never fails.
		object := fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"namespace":%q,"name":"part-%d"},"data":{"a":%q}}`,
			s.name, i, base64.StdEncoding.EncodeToString(noise))
		manifest, edits = manifest+object+"\n", append(edits, adding(fmt.Sprintf("manifests/part-%d.json", i), object))
	}
	s.storeRelease(1, "deployed", "1.0.0", manifest)
	ext := s.extension("")
	s.create(ext)
	s.await(s.revision(1), ocv1.TypeAvailable, "True/Available")

	s.publish(edits...)

	s.awaitInstalled(ext, "1.1.0")
	last := &corev1.ConfigMap{ObjectMeta: s.inNamespace("part-4")}
	s.get(t, last)
	assert.Len(t, last.Data["a"], 700_000)
	assert.Equal(t, "huge-2", metav1.GetControllerOf(last).Name)
}
