package release

import (
	"archive/tar"
	"context"
	"crypto/x509"
	"errors"
	"io"
	"os/exec"
	"testing"

	"github.com/google/go-containerregistry/pkg/name"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/validate"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

func TestMain(m *testing.M) { testbed.RunTests(m) }

var localRegistry = testbed.Fixture(func(ctx context.Context, bed *testbed.Bed) (string, error) { return bed.Registry(ctx) })

// sample has the artifacts of authproxy, with a few bytes in place of each binary.
func sample(t *testing.T) Artifacts {
	artifacts, err := In(t.TempDir(), "authproxy")
	require.NoError(t, err)
	require.NoError(t, artifacts.write(t.Context(), []Program{
		{Name: "authproxy", Arch: "amd64", Binary: []byte("for amd64")},
		{Name: "authproxy", Arch: "arm64", Binary: []byte("for arm64"), Aliases: []string{"other"}},
	}))
	return artifacts
}

// contents maps each path of an image to its content, or to the target of a link.
func contents(t *testing.T, image v1.Image) map[string]string {
	stream := mutate.Extract(image)
	defer stream.Close()
	files := map[string]string{}
	for archive := tar.NewReader(stream); ; {
		header, err := archive.Next()
		if errors.Is(err, io.EOF) {
			return files
		}
		require.NoError(t, err)
		content, err := io.ReadAll(archive)
		require.NoError(t, err)
		files[header.Name] = string(content) + header.Linkname
	}
}

func TestAPushedChartNamesThePushedImage(t *testing.T) {
	artifacts := sample(t)
	assert.FileExists(t, artifacts.Chart())
	registry, err := ParseRegistry(localRegistry(t) + "/team")
	require.NoError(t, err)

	published, err := artifacts.Push(t.Context(), registry)
	require.NoError(t, err)

	helm, err := programs.Helm.Path(t.Context())
	require.NoError(t, err)
	manifests, err := programs.Output(exec.CommandContext(t.Context(), helm, "template", published.Chart, "--version", artifacts.Version, "--plain-http"))
	require.NoError(t, err)
	assert.Contains(t, manifests, `image: "`+published.Image+`"`)

	reference, err := name.ParseReference(published.Image)
	require.NoError(t, err)
	image, err := remote.Image(reference, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: "arm64"}))
	require.NoError(t, err)
	require.NoError(t, validate.Image(image))
	config, err := image.ConfigFile()
	require.NoError(t, err)
	assert.Equal(t, "65532:65532", config.Config.User)
	assert.Equal(t, artifacts.Version, config.Config.Labels["org.opencontainers.image.version"])
	files := contents(t, image)
	assert.Equal(t, "for arm64", files[config.Config.Entrypoint[0][1:]])
	assert.Equal(t, "authproxy", files["usr/local/bin/other"])
	assert.True(t, x509.NewCertPool().AppendCertsFromPEM([]byte(files["etc/ssl/certs/ca-certificates.crt"])))
}

func TestTheSameBinaryGivesTheSameImage(t *testing.T) {
	digest := func() v1.Hash {
		_, digest, err := sample(t).index()
		require.NoError(t, err)
		return digest
	}
	first := digest()
	assert.Equal(t, first, digest())
}

func TestOnlyTheSameBuildMayReplaceAPublishedRelease(t *testing.T) {
	both, one, r := sample(t), sample(t), newRepository(t)
	require.NoError(t, one.write(t.Context(), []Program{{Name: "authproxy", Arch: "amd64", Binary: []byte("for amd64")}}))
	registry, err := ParseRegistry(localRegistry(t) + "/releases")
	require.NoError(t, err)
	empty, err := ParseRegistry(localRegistry(t) + "/mirror")
	require.NoError(t, err)
	_, err = both.Push(t.Context(), registry)
	require.NoError(t, err)
	require.NoError(t, one.SpareRelease(t.Context(), r.Checkout, registry), "it is not tagged yet")

	r.do("tag", "authproxy/v"+both.Version)
	assert.NoError(t, both.SpareRelease(t.Context(), r.Checkout, registry))
	assert.NoError(t, one.SpareRelease(t.Context(), r.Checkout, empty))
	assert.ErrorContains(t, one.SpareRelease(t.Context(), r.Checkout, registry), "use the ARCH")
	r.changeShared("second")
	assert.ErrorContains(t, both.SpareRelease(t.Context(), r.Checkout, registry), "release a new version")
}

func TestARegistryNeedsAHost(t *testing.T) {
	for _, text := range []string{"", "team", "team/sub", "https://registry.example", "registry.example/Upper Case"} {
		_, err := ParseRegistry(text)
		assert.ErrorContains(t, err, "REGISTRY must be a host", text)
	}
	for text, loopback := range map[string]bool{"oci://registry.example/team/": false, "localhost:5000": true, "127.0.0.1:5000/a": true} {
		registry, err := ParseRegistry(text)
		require.NoError(t, err, text)
		assert.Equal(t, loopback, registry.PlainHTTP(), text)
	}
}
