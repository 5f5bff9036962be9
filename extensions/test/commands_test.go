package test

import (
	"encoding/json"
	"strings"
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/extensions/internal/manifest"
	"github.com/quintet-operators/quintet/extensions/internal/preview"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/test/local"
)

// command runs the program, which must end with that code.
func (s scenario) command(code int, stdin string, args ...string) string {
	s.t.Helper()
	output, got, err := local.Command(s.t.Context(), s.cluster, stdin, args...)
	require.NoError(s.t, err)
	require.Equal(s.t, code, got, output)
	return output
}

func (s scenario) plan(ext *ocv1.ClusterExtension, code int, args ...string) string {
	s.t.Helper()
	ext.APIVersion, ext.Kind = ocv1.GroupVersion.String(), ocv1.ClusterExtensionKind
	text, err := json.Marshal(ext)
	require.NoError(s.t, err)
	return s.command(code, string(text), append([]string{"plan", "-f", "-"}, args...)...)
}

func TestAPlanForetellsAnInstallAndAnUpgradeAndWritesNothing(t *testing.T) {
	s := parallelScenario(t, "plan")
	s.await(s.publish(replacing("verbs: [get, list, watch]", "verbs: [get, list, watch, delete]")), ocv1.TypeServing, "True/Available")

	assert.Contains(t, s.plan(s.extension("1.0.0"), 2), `service account "installer" not found`)
	s.create(s.installer())
	s.create(s.languageMap())
	refused := s.plan(s.extension("1.0.0"), 2)
	assert.Contains(t, refused, `Namespace:"plan" APIGroups:[apps] Resources:[deployments] Verbs:[create]`)
	assert.Contains(t, refused, "ConfigMap.v1 plan/plan-language already exists")
	assert.False(t, s.exists(s.extension("")))

	s.delete(s.languageMap())
	s.grantEverything()
	ext := s.extension("1.0.0")
	s.create(ext)
	s.awaitInstalled(ext, "1.0.0")
	assert.Contains(t, s.plan(s.extension("1.0.0"), 0), "Nothing would change.")

	var plans []preview.Plan
	require.NoError(t, json.Unmarshal([]byte(s.plan(s.extension("1.x"), 0, "-o", "json")), &plans))
	assert.Equal(t, []ocv1.BundleMetadata{{Name: "plan.v1.1.0", Version: "1.1.0"}}, plans[0].Path)
	assert.Equal(t, []string{`Namespace:"" APIGroups:[plan.quintet.example] Resources:[greetings] Verbs:[delete]`}, plans[0].GainedPermissions)
	assert.Contains(t, plans[0].Changes, preview.Change{Action: "delete", Object: "ConfigMap.v1 plan/plan-language"})

	held := s.extension("1.x")
	held.Spec.Upgrade.Approval = ocv1.UpgradeApprovalManual
	shown := s.plan(held, 2)
	assert.Contains(t, shown, "awaits approval")
	assert.Regexp(t, `\n +\+ +- image: registry.quintet.example/plan:1.1.0\n`, shown)

	moved := s.extension("1.0.0")
	moved.Spec.Namespace = "elsewhere"
	assert.Contains(t, s.plan(moved, 2), "namespace is immutable")
	assert.Contains(t, s.plan(s.extension("9"), 2), "no bundles found")
	s.pushBundle("1.1.0", replacing("text: {type: string}", ""))
	assert.Contains(t, s.plan(s.extension("1.x"), 2), "existingFieldRemoval")

	version := ext.ResourceVersion
	s.get(t, ext)
	assert.Equal(t, version, ext.ResourceVersion)
	assert.False(t, s.exists(s.revision(2)))
}

func TestAPlanNamesAFirstRolloutThatIsUnfinished(t *testing.T) {
	s := parallelScenario(t, "plan-early")
	s.publish(neverReady)
	s.createInstaller()
	ext := s.extension("1.1.0")
	s.create(ext)
	s.await(ext, ocv1.TypeProgressing, "True/RolloutInProgress", "Object Deployment.apps/v1 plan-early/plan-early")

	shown := s.plan(s.extension("1.0.0"), 2)

	assert.Contains(t, shown, "1.1.0 (not yet installed, and still rolling out) -> 1.0.0")
	assert.Contains(t, shown, "existingFieldRemoval", "its CRD is in the cluster already")
}

func TestAPlanListsDependencies(t *testing.T) {
	s := parallelScenario(t, "plan-deps")
	db := s.sibling("db")
	s.serve(db.listed(s.listed(fstest.MapFS{}, db.neededBy("1.1.0", "<1.1.0"))))
	s.await(s.catalog(s.name, ""), ocv1.TypeServing, "True/Available")
	ext := s.extension("")

	ext.Spec.DependencyPolicy = ocv1.DependencyPolicyRequire
	assert.Contains(t, s.plan(ext, 2), "needs package plan-deps-db <1.1.0, which is not installed")
	ext.Spec.DependencyPolicy = ocv1.DependencyPolicyInstall
	shown := s.plan(ext, 0)
	assert.Contains(t, shown, "would install plan-deps-db 1.0.0")
	assert.Contains(t, shown, "create ConfigMap.v1 plan-deps/plan-deps-db-language")
	assert.Contains(t, shown, "APIGroups:[plan-deps-db.quintet.example]")
	s.create(db.languageMap())
	assert.Contains(t, s.plan(ext, 2), "plan-deps-db-language already exists")
}

func TestRightsForADependencyIgnoreTheRequestersWatchNamespace(t *testing.T) {
	s := parallelScenario(t, "watcher")
	db := s.sibling("db")
	s.pushBundle("1.0.0")
	db.pushBundle("1.0.0")
	bundles := s.registry + "/" + local.ExampleHost + "/bundles/"

	table := s.command(0, "", "rbac", bundles+"watcher:1.0.0", bundles+"watcher-db:1.0.0", "-n", s.name, "--watch-namespace", s.name, "-o", "table")

	assert.Regexp(t, `\n<all> +\S*watcher-db.quintet.example`, table)
	assert.NotRegexp(t, `\n<all> +\S*watcher.quintet.example`, table)
}

func TestAPlanNamesWhatIsWrongWithItsFile(t *testing.T) {
	s := parallelScenario(t, "plan-input")
	assert.Contains(t, s.command(1, "", "plan", "-f", "absent.yaml"), "absent.yaml: no such file")
	assert.Contains(t, s.command(1, "a: [", "plan", "-f", "-"), "standard input: document 1: yaml: line 1")
	assert.Contains(t, s.command(1, "", "plan", "-f", local.Examples("installer.yaml")), "there is no ClusterExtension in")
	assert.Contains(t, s.command(2, "{apiVersion: olm.operatorframework.io/v1, kind: ClusterExtension, metadata: {name: x}, spec: {suspended: true}}", "plan", "-f", "-"),
		`unknown field "spec.suspended"`)
}

func TestSearchReadsADirectoryAnImageAndTheCluster(t *testing.T) {
	s := parallelScenario(t, "findable")
	cat := s.publish()
	s.await(cat, ocv1.TypeServing, "True/Available")

	assert.Regexp(t, `\ngreeter +stable +\S+ +1.1.0 1.0.0\n`, s.command(0, "", "search", "GREET", "--catalog", local.Examples("catalog")))
	assert.Contains(t, s.command(0, "", "search", "absent", "--catalog", local.Examples("catalog")), "No package found")
	assert.Regexp(t, `\nfindable +stable +findable +1.1.0 1.0.0\n`, s.command(0, "", "search", "findable"))

	var listings []catalog.Listing
	ref := cat.Spec.Source.Image.Ref
	require.NoError(t, json.Unmarshal([]byte(s.command(0, "", "search", "--catalog", ref, "-o", "json")), &listings))
	assert.Equal(t, []catalog.Listing{{Catalog: ref, Package: "findable", Channel: "stable", Versions: []string{"1.1.0", "1.0.0"}}}, listings)
}

func TestRenderPrintsWhatTheRevisionHolds(t *testing.T) {
	s := parallelScenario(t, "rendered")
	s.publish(withWebhook)
	s.install("1.1.0")
	rev := s.revision(1)
	s.get(t, rev)

	printed, err := manifest.Objects(strings.NewReader(s.command(0, "", "render", s.registry+"/"+local.ExampleHost+"/bundles/rendered:1.1.0", "--namespace", s.name)))

	require.NoError(t, err)
	stored, err := revision.Store{Client: s.client, Namespace: local.Namespace}.Load(t.Context(), rev)
	require.NoError(t, err)
	assert.Equal(t, revision.Objects(stored), printed)
}
