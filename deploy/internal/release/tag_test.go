package release

import (
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed/process"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

// repository has only the files that a release edits.
type repository struct {
	Checkout

	t *testing.T
}

func newRepository(t *testing.T) repository {
	t.Setenv("GIT_CONFIG_GLOBAL", "/dev/null")
	r := repository{Checkout(t.TempDir()), t}
	r.do("init")
	r.do("config", "user.name", "Test")
	r.do("config", "user.email", "test@quintet.example")
	for _, module := range append([]string{"deploy"}, workspace.Components...) {
		r.write(module+"/go.mod", "require example.com/quintet/shared v0.0.0\n")
		r.write(module+"/chart/Chart.yaml", "version: 0.1.0\nappVersion: 0.1.0\n")
	}
	r.changeShared("first")
	return r
}

func (r repository) do(args ...string) string {
	out, err := r.git(r.t.Context(), args...)
	require.NoError(r.t, err)
	return out
}

func (r repository) write(name, text string) {
	require.NoError(r.t, process.WriteFile(filepath.Join(string(r.Checkout), name), []byte(text)))
}

func (r repository) changeShared(text string) {
	r.write("shared/file", text)
	r.do("add", ".")
	r.do("commit", "--message="+text)
}

func (r repository) release(component, version string) []string {
	tags, err := r.Tag(r.t.Context(), component, version, func() error {
		built, err := programs.VersionAt(string(r.Checkout), component)
		assert.Equal(r.t, version, built)
		return err
	})
	require.NoError(r.t, err)
	return tags
}

func TestSharedIsTaggedFirstAndOnlyIfItHasChanged(t *testing.T) {
	r := newRepository(t)
	assert.Equal(t, []string{"shared/v0.1.0", "authproxy/v0.2.0"}, r.release("authproxy", "0.2.0"))
	assert.Equal(t, []string{"extensions/v0.1.0"}, r.release("extensions", "0.1.0"))
	r.changeShared("second")
	assert.Equal(t, []string{"shared/v0.2.0", "authproxy/v0.10.0"}, r.release("authproxy", "0.10.0"))

	assert.Equal(t, "version: 0.10.0\nappVersion: 0.10.0", r.do("show", "authproxy/v0.10.0:authproxy/chart/Chart.yaml"))
	assert.Contains(t, r.do("show", "authproxy/v0.10.0:authproxy/go.mod"), "shared v0.2.0")
	assert.Contains(t, r.do("show", "shared/v0.2.0:extensions/chart/Chart.yaml"), "version: 0.1.0")
}

func TestARefusedOrFailedReleaseLeavesNoTrace(t *testing.T) {
	r := newRepository(t)
	r.release("authproxy", "0.2.0")
	r.changeShared("second")
	state := func() string { return r.do("log", "--oneline", "--decorate") + r.do("status", "--porcelain") }
	refused := func(version, cause string) {
		before := state()
		_, err := r.Tag(t.Context(), "authproxy", version, func() error { return assert.AnError })
		assert.ErrorContains(t, err, cause)
		assert.Equal(t, before, state(), version)
	}

	refused("v0.3", "VERSION must be")
	refused("0.1.9", "is at 0.2.0")
	refused("0.2.0", "is at 0.2.0")
	refused("0.3.0", assert.AnError.Error())
	r.write("authproxy/go.mod", "unsaved")
	refused("0.3.0", "commit or remove these changes")
}
