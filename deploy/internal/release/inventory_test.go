package release

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	cyclonedx "github.com/CycloneDX/cyclonedx-go"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

func TestTheListForAMirrorHasEachImageOnce(t *testing.T) {
	others := map[string]string{"authproxy": `\S+/cloud-sql-proxy:[\d.]+\n`, "k3s-controlplane": `alpine/socat:[\d.]+\n`}
	for _, component := range workspace.Components {
		artifacts, err := In(t.TempDir(), component)
		require.NoError(t, err)
		require.NoError(t, artifacts.writeImageList(t.Context(), "image.registry=registry.example"))
		list, err := os.ReadFile(filepath.Join(artifacts.Dir, "images.txt"))
		require.NoError(t, err)
		assert.Regexp(t, `^registry.example/quintet-operators/`+component+":"+artifacts.Version+`\n`+others[component]+"$", string(list))
	}
}

func TestABuildListsItsOwnModulesAndEveryFilesChecksum(t *testing.T) {
	artifacts, err := In(t.TempDir(), "authproxy")
	require.NoError(t, err)
	require.NoError(t, artifacts.Build(t.Context(), []string{runtime.GOARCH}))

	file, err := os.Open(filepath.Join(artifacts.Dir, "sbom.cdx.json"))
	require.NoError(t, err)
	defer file.Close()
	var bom cyclonedx.BOM
	require.NoError(t, cyclonedx.NewBOMDecoder(file, cyclonedx.BOMFileFormatJSON).Decode(&bom))
	assert.Equal(t, "pkg:golang/github.com/quintet-operators/quintet/authproxy@v"+artifacts.Version, bom.Metadata.Component.PackageURL)
	versions := map[string]string{}
	for _, module := range *bom.Components {
		versions[module.Name] = module.Version
	}
	assert.Regexp(t, `^v0\.\d+\.\d+$`, versions["k8s.io/client-go"])
	assert.Regexp(t, `^1\.\d+`, versions["stdlib"])
	assert.NotContains(t, versions, "sigs.k8s.io/cluster-api")

	check := exec.CommandContext(t.Context(), "sha256sum", "--check", checksums)
	check.Dir = artifacts.Dir
	checked, err := programs.Output(check)
	require.NoError(t, err)
	assert.Subset(t, strings.Split(checked, "\n"), []string{"sbom.cdx.json: OK", "images.txt: OK", "image/index.json: OK", filepath.Base(artifacts.Chart()) + ": OK"})
}
