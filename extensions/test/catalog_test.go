package test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/test/images"
	"github.com/quintet-operators/quintet/extensions/test/local"
	"github.com/quintet-operators/quintet/shared/testbed"
)

func (s scenario) awaitServed(status, blobs int) {
	s.t.Helper()
	testbed.Eventually(s.t, func(c *assert.CollectT) {
		got, body, err := local.Get(s.t.Context(), s.cluster, "https://catalogd-service.olmv1-system.svc/catalogs/"+s.name+"/api/v1/all")
		require.NoError(c, err)
		assert.Equal(c, status, got)
		assert.Equal(c, blobs, strings.Count(body, "}\n"))
	})
}

func (s scenario) moveCatalog(catalog *ocv1.ClusterCatalog, ref string) {
	s.t.Helper()
	s.patch(catalog, fmt.Sprintf(`{"spec":{"source":{"image":{"ref":%q}}}}`, ref))
}

func TestACatalogIsServedUntilItIsSwitchedOffOrDeleted(t *testing.T) {
	s := parallelScenario(t, "served")
	ref, digest := s.pushCatalog("latest", s.example("catalog"))
	catalog := s.createCatalog(s.name, ref)

	s.await(catalog, ocv1.TypeServing, "True/Available")
	assert.Equal(t, s.name, catalog.Labels[ocv1.MetadataNameLabel])
	assert.Equal(t, s.registry+"/catalogs/served@"+digest, catalog.ResolvedRef())
	assert.Equal(t, "https://catalogd-service.olmv1-system.svc/catalogs/served", catalog.Status.URLs.Base)
	s.awaitServed(http.StatusOK, 4)

	s.patch(catalog, `{"spec":{"availabilityMode":"Unavailable"}}`)
	s.await(catalog, ocv1.TypeServing, "False/UserSpecifiedUnavailable")
	s.awaitServed(http.StatusNotFound, 0)

	s.patch(catalog, `{"spec":{"availabilityMode":"Available"}}`)
	s.awaitServed(http.StatusOK, 4)

	s.delete(catalog)
	s.awaitGone(catalog)
	s.awaitServed(http.StatusNotFound, 0)
}

func TestABrokenRefreshNamesTheFileAndKeepsTheOldContent(t *testing.T) {
	s := parallelScenario(t, "refresh")
	catalog := s.publish()
	s.await(catalog, ocv1.TypeServing, "True/Available")

	broken, _ := s.pushCatalog("broken", s.example("catalog", adding("extra/bad.yaml", "schema: [unclosed")))
	s.moveCatalog(catalog, broken)

	s.await(catalog, ocv1.TypeProgressing, "True/Retrying", "error storing fbc: extra/bad.yaml")
	s.await(catalog, ocv1.TypeServing, "True/Available")
	s.awaitServed(http.StatusOK, 4)
}

func TestADigestThatIsNoCatalogIsBlocked(t *testing.T) {
	s := parallelScenario(t, "unlabelled")
	digest, err := images.PushBundle(t.Context(), s.registry+"/unlabelled:latest", s.example("catalog"))
	require.NoError(t, err)

	catalog := s.createCatalog(s.name, s.registry+"/unlabelled@"+digest)

	s.await(catalog, ocv1.TypeProgressing, "False/Blocked", "source catalog content: ", "index.configs.v1\" is missing")
}

func TestATieBetweenCatalogsIsReportedUntilAPriorityBreaksIt(t *testing.T) {
	s := parallelScenario(t, "tie")
	s.publish()
	notice := "{schema: olm.deprecations, package: greeter, entries: [{reference: {schema: olm.package}, message: Use another.}]}"
	ref, _ := s.pushCatalog("other", s.example("catalog", adding("deprecations.yaml", notice)))
	other := s.createCatalog("tie-other", ref)
	s.createInstaller()
	ext := s.extension("")
	s.create(ext)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "in multiple catalogs with the same priority [tie tie-other]")
	s.await(ext, ocv1.TypeInstalled, "False/Failed", "No bundle installed")

	s.patch(other, `{"spec":{"priority":1}}`)
	s.awaitInstalled(ext, "1.1.0")
	s.await(ext, ocv1.TypePackageDeprecated, "True/Deprecated", "Use another.")

	s.patch(other, `{"spec":{"priority":-1}}`)
	s.await(ext, ocv1.TypeDeprecated, "False/Deprecated")
}

func TestANewerBundleIsInstalledWhenTheCatalogChanges(t *testing.T) {
	s := parallelScenario(t, "follow")
	s.pushBundle("1.0.0")
	s.pushBundle("1.1.0")
	withoutEdge, _ := s.pushCatalog("old", s.example("catalog", replacing("replaces: greeter.v1.0.0", "")))
	catalog := s.createCatalog(s.name, withoutEdge)
	ext := s.install("1.0.0")
	s.ask(ext, "")
	s.awaitInstalled(ext, "1.0.0")

	withEdge, _ := s.pushCatalog("new", s.example("catalog"))
	s.moveCatalog(catalog, withEdge)

	s.awaitInstalled(ext, "1.1.0")
}

func TestANewerBundleIsInstalledWhenAPolledTagMoves(t *testing.T) {
	s := parallelScenario(t, "polled")
	s.pushBundle("1.0.0")
	s.pushBundle("1.1.0")
	ref, _ := s.pushCatalog("latest", s.example("catalog", replacing("replaces: greeter.v1.0.0", "")))
	catalog := s.catalog(s.name, ref)
	catalog.Spec.Source.Image.PollIntervalMinutes = new(1)
	s.create(catalog)
	ext := s.install("1.0.0")
	s.ask(ext, "")

	_, digest := s.pushCatalog("latest", s.example("catalog"))

	require.EventuallyWithT(t, func(c *assert.CollectT) {
		s.get(c, catalog)
		assert.Contains(c, catalog.ResolvedRef(), digest)
	}, 3*time.Minute, time.Second)
	s.awaitInstalled(ext, "1.1.0")
}

func TestACatalogThatIsSwitchedOffTakesNoPartInResolution(t *testing.T) {
	s := parallelScenario(t, "switched")
	catalog := s.publish()
	ext := s.install("1.0.0")

	s.patch(catalog, `{"spec":{"availabilityMode":"Unavailable"}}`)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "no bundles found")

	s.patch(catalog, `{"spec":{"availabilityMode":"Available"}}`)
	s.awaitInstalled(ext, "1.0.0")

	s.patch(catalog, `{"metadata":{"labels":{"scenario":null}}}`)
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", "no bundles found")

	s.createCatalog("switched-absent", s.registry+"/absent:latest")
	s.await(ext, ocv1.TypeProgressing, "True/Retrying", `catalog "switched-absent" is not being served`)
}

func TestDeprecationsAreReportedBlockNothingAndClearOnUpgrade(t *testing.T) {
	s := parallelScenario(t, "notices")
	s.pushBundle("1.0.0")
	s.pushBundle("1.1.0")
	ref, _ := s.pushCatalog("latest", s.example("catalog", adding("notices.yaml", `{schema: olm.deprecations, package: greeter, entries: [
		{reference: {schema: olm.channel, name: stable}, message: Closed.}, {reference: {schema: olm.bundle, name: greeter.v1.0.0}, message: Old.}]}`)))
	s.createCatalog(s.name, ref)
	ext := s.install("1.0.0")
	s.await(ext, ocv1.TypeChannelDeprecated, "False/Deprecated")

	s.patch(ext, `{"spec":{"source":{"catalog":{"channels":["stable"]}}}}`)
	s.await(ext, ocv1.TypeChannelDeprecated, "True/Deprecated", "Closed.")
	s.await(ext, ocv1.TypeBundleDeprecated, "True/Deprecated", "Old.")
	s.await(ext, ocv1.TypeDeprecated, "True/Deprecated", "Closed.;Old.")

	s.patch(ext, `{"spec":{"source":{"catalog":{"channels":null,"version":null}}}}`)
	s.awaitInstalled(ext, "1.1.0")
	s.await(ext, ocv1.TypeDeprecated, "False/Deprecated")
}
