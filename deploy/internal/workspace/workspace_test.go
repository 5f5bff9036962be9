package workspace

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/mod/modfile"

	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

func TestSelect(t *testing.T) {
	all, err := Select(nil)
	require.NoError(t, err)
	assert.Equal(t, Components, all)

	some, err := Select([]string{"extensions,authproxy", "authproxy"})
	require.NoError(t, err)
	assert.Equal(t, []string{"authproxy", "extensions"}, some)

	_, err = Select([]string{"auth-proxy"})
	require.ErrorContains(t, err, `there is no component "auth-proxy": choose from authproxy, `)
}

// The image's tag is the appVersion, since GitOps tools append to the chart's version.
func TestEachChartHasOneVersion(t *testing.T) {
	for _, component := range Components {
		version, err := programs.Version(component)
		require.NoError(t, err)
		text, err := os.ReadFile(Path(component, "chart", "Chart.yaml"))
		require.NoError(t, err)
		assert.Contains(t, string(text), "\nappVersion: "+version+"\n", component)
	}
}

// Otherwise a module would be tested, in the workspace, against other code than it is released with.
func TestModulesAgreeOnEveryVersion(t *testing.T) {
	type use struct{ module, version string }
	first := map[string]use{}
	for _, module := range append([]string{"shared", "deploy"}, Components...) {
		text, err := os.ReadFile(Path(module, "go.mod"))
		require.NoError(t, err)
		file, err := modfile.Parse("go.mod", text, nil)
		require.NoError(t, err)
		for _, needed := range file.Require {
			if other, seen := first[needed.Mod.Path]; seen {
				assert.Equal(t, other.version, needed.Mod.Version, "%s in %s and %s: run 'make tidy'", needed.Mod.Path, other.module, module)
			} else {
				first[needed.Mod.Path] = use{module, needed.Mod.Version}
			}
		}
	}
}
