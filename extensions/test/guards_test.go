package test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/test/local"
	"github.com/quintet-operators/quintet/shared/testbed"
)

const skipCRDCheck = `{"spec":{"install":{"preflight":{"crdUpgradeSafety":{"enforcement":"None"}}}}}`

func TestAnInstallWaitsForItsAccountAndThenForItsPermissions(t *testing.T) {
	s := parallelScenario(t, "rights")
	s.publish()
	ext := s.extension("1.0.0")
	ext.Spec.ServiceAccount.Name = ""
	s.create(ext)
	s.await(ext, ocv1.TypeInstalled, "Unknown/Failed", "set spec.serviceAccount.name")

	s.patch(ext, `{"spec":{"serviceAccount":{"name":"installer"}}}`)
	s.await(ext, ocv1.TypeInstalled, "Unknown/Failed", `service account "installer" not found in namespace "rights"`)

	s.create(s.installer())
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "pre-authorization failed",
		"\n"+`  Namespace:"rights" APIGroups:[apps] Resources:[deployments] ResourceNames:[rights] Verbs:[delete,get,patch,update]`,
		"\n"+`  Namespace:"" APIGroups:[rights.quintet.example] Resources:[greetings] Verbs:[get,list,watch]`)
	assert.False(t, s.exists(s.revision(1)))

	s.grantEverything()
	s.awaitInstalled(ext, "1.0.0")
}

func TestObjectsAreWrittenAsTheExtensionsAccount(t *testing.T) {
	s := parallelScenario(t, "identity")
	s.publish()
	ext := s.install("1.0.0")

	s.delete(&rbacv1.ClusterRoleBinding{ObjectMeta: named("identity-installer")})
	s.awaitForbidden()
	s.delete(s.languageMap())

	s.await(s.revision(1), ocv1.TypeAvailable, "False/ReconcileFailure", `User "system:serviceaccount:identity:installer" cannot patch`)
	s.await(s.revision(1), ocv1.TypeSucceeded, "True/RolloutSuccess")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "maintaining revision identity-1", "cannot patch")
	s.await(ext, ocv1.TypeInstalled, "True/Succeeded")

	s.grantEverything()
	s.awaitInstalled(ext, "1.0.0")
	assert.True(t, s.exists(s.languageMap()))
}

// awaitForbidden waits until the API server has learnt that the installer lost its rights.
func (s scenario) awaitForbidden() {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		_, err := s.cluster.Kubectl(s.t.Context(), "get", "configmaps", "--as=system:serviceaccount:"+s.name+":installer")
		assert.ErrorContains(c, err, "Forbidden")
	})
}

func TestAnExistingObjectIsLeftAloneUntilItIsRemoved(t *testing.T) {
	s := parallelScenario(t, "collision")
	s.publish()
	s.createInstaller()
	mine, ext := s.languageMap(), s.extension("1.0.0")
	s.create(mine)
	version := mine.ResourceVersion

	s.create(ext)
	s.await(s.revision(1), ocv1.TypeAvailable, "False/ObjectCollisions", "revision object collisions in phase 2", "collision/collision-language")
	s.await(ext, ocv1.TypeInstalled, "False/Absent")
	s.get(t, mine)
	assert.Equal(t, version, mine.ResourceVersion)

	s.delete(mine)
	s.awaitInstalled(ext, "1.0.0")
}

func TestASecondExtensionOfAPackageCollidesAndHarmsNothing(t *testing.T) {
	s := parallelScenario(t, "twice")
	s.publish()
	first := s.install("1.0.0")
	s.ask(first, "1.1.0")
	s.awaitInstalled(first, "1.1.0")

	second := s.extension("1.1.0")
	second.Name = "twice-again"
	s.create(second)
	s.await(second, ocv1.TypeProgressing, "True/RolloutInProgress", "is controlled by ClusterExtensionRevision twice-2")
	s.await(second, ocv1.TypeInstalled, "False/Absent")

	s.delete(second)
	s.awaitGone(second)
	crd := s.crd()
	s.get(t, crd)
	assert.Equal(t, "twice-2", metav1.GetControllerOf(crd).Name)
}

func TestAnUpgradeThatRemovesACRDFieldIsRefusedUnlessTheCheckIsOff(t *testing.T) {
	s := parallelScenario(t, "field")
	s.publish(replacing("text: {type: string}", ""))
	ext := s.install("1.0.0")

	s.ask(ext, "1.1.0")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying",
		`error for resolved bundle "field.v1.1.0" with version "1.1.0": validating upgrade for CRD`, "existingFieldRemoval", "^.spec.text")
	assert.False(t, s.exists(s.revision(2)))

	s.patch(ext, skipCRDCheck)
	s.awaitInstalled(ext, "1.1.0")
}

func TestAnUpgradeNeverDeletesACRDThatHasResources(t *testing.T) {
	s := parallelScenario(t, "dropped")
	s.publish(withoutCRD)
	ext := s.install("1.0.0")
	s.create(s.greeting())

	s.ask(ext, "1.1.0")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "which still has resources")

	s.patch(ext, skipCRDCheck)
	s.await(s.revision(1), ocv1.TypeAvailable, "Unknown/Archived")
	assert.True(t, s.exists(s.greeting()))

	s.patch(ext, `{"spec":{"source":{"catalog":{"version":"1.0.0","upgradeConstraintPolicy":"SelfCertified"}}}}`)
	s.awaitInstalled(ext, "1.0.0")
	assert.True(t, s.exists(s.greeting()), "going back takes the CRD up again")
}

func TestDeletingARevisionOfAnExtensionThatStaysLosesNoCustomResource(t *testing.T) {
	s := parallelScenario(t, "redo")
	s.publish()
	ext, crd := s.install("1.0.0"), s.crd()
	s.create(s.greeting())
	first := s.revision(1)
	s.get(t, first)

	// Without its catalog the extension makes no next revision, which could take the CRD before teardown gets to it.
	s.delete(&ocv1.ClusterCatalog{ObjectMeta: named(s.name)})
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "no bundles found")
	s.delete(first)
	s.awaitGone(first, s.deployment())
	require.True(t, s.exists(s.greeting()))

	s.publish()
	s.awaitInstalled(ext, "1.0.0")
	s.get(t, crd)
	assert.NotNil(t, metav1.GetControllerOf(crd))
	assert.True(t, s.exists(s.greeting()))
}

func TestTheOperatorsOwnAccountCannotBeNamed(t *testing.T) {
	s := parallelScenario(t, "own-account")
	ext := s.extension("")
	ext.Spec.Namespace, ext.Spec.ServiceAccount.Name = local.Namespace, local.Name
	s.create(ext)
	s.await(ext, ocv1.TypeInstalled, "Unknown/Failed", "is the operator's own")
}

func TestTheAPIRefusesWhatCouldNeverWork(t *testing.T) {
	s := parallelScenario(t, "refusals")
	catalog, ext := s.createCatalog(s.name, s.registry+"/absent:latest"), s.extension("")
	s.create(ext)
	rev := s.handWritten("refusals-by-hand", phase("first", configMap(s.name, "a")))
	s.patch(rev, `{"spec":{"lifecycleState":"Archived"}}`)
	const digest = "127.0.0.1:1/c@sha256:0123456789abcdef0123456789abcdef"

	for _, c := range []struct {
		obj         client.Object
		patch, want string
	}{
		{catalog, `{"spec":{"source":{"image":{"ref":"127.0.0.1:1/c"}}}}`, "must end with a tag or a digest"},
		{catalog, `{"spec":{"source":{"image":{"ref":"` + digest + `","pollIntervalMinutes":1}}}}`, "cannot be set beside a digest"},
		{ext, `{"spec":{"namespace":"other"}}`, "namespace is immutable"},
		{ext, `{"spec":{"serviceAccount":null}}`, "serviceAccount cannot be removed"},
		{ext, `{"spec":{"source":{"catalog":{"packageName":"other"}}}}`, "packageName is immutable"},
		{rev, `{"spec":{"lifecycleState":"Active"}}`, "cannot be brought back"},
		{rev, `{"spec":{"phases":null}}`, "phases is immutable"},
		{rev, `{"spec":{"phases":[{"name":"first","objects":[{"object":` + configMap(s.name, "b") + `}]}]}}`, "phases is immutable"},
	} {
		require.ErrorContains(t, s.client.Patch(t.Context(), c.obj, client.RawPatch(types.MergePatchType, []byte(c.patch))), c.want, c.patch)
	}
}
