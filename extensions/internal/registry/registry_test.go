package registry

import (
	"encoding/pem"
	"fmt"
	"io"
	"io/fs"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"testing/fstest"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	server "github.com/google/go-containerregistry/pkg/registry"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"github.com/quintet-operators/quintet/extensions/internal/imagecache"
	"github.com/quintet-operators/quintet/extensions/test/images"
	"github.com/quintet-operators/quintet/extensions/test/local"
)

func write(t *testing.T, content string) string {
	t.Helper()
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, []byte(content), 0o600))
	return file
}

func newRegistry() http.Handler { return server.New(server.Logger(log.New(io.Discard, "", 0))) }

func push(t *testing.T, registry *httptest.Server, repository, content string) (ref, digest string) {
	t.Helper()
	ref = registry.Listener.Addr().String() + "/" + repository
	digest, err := images.PushBundle(t.Context(), ref, fstest.MapFS{"manifests/a": {Data: []byte(content)}}, remote.WithTransport(registry.Client().Transport))
	require.NoError(t, err)
	return ref, digest
}

func TestEndpointsFollowTheLongestPrefix(t *testing.T) {
	config, err := loadMirrors(write(t, `
[[registry]]
location = "a.example"
mirror = [{location = "m.example/a"}, {location = "d.example", pull-from-mirror = "digest-only"}]
[[registry]]
prefix = "a.example/moved"
location = "b.example/here"
[[registry]]
prefix = "*.closed.example"
blocked = true
mirror = [{location = "m.example/closed"}]`))
	require.NoError(t, err)

	for ref, want := range map[string]string{
		"a.example/x:1":          "m.example/a/x:1 a.example/x:1",
		"a.example/x@sha256:0":   "m.example/a/x@sha256:0 d.example/x@sha256:0 a.example/x@sha256:0",
		"a.example/moved/x:1":    "b.example/here/x:1",
		"a.example/moved-not:1":  "m.example/a/moved-not:1 a.example/moved-not:1",
		"a.example:5000/x:1":     "a.example:5000/x:1",
		"eu.closed.example/x:1":  "m.example/closed/x:1",
		"unmentioned.example/x1": "unmentioned.example/x1",
	} {
		endpoints, err := config.endpoints(ref)
		require.NoError(t, err)
		var got []string
		for _, e := range endpoints {
			got = append(got, e.ref)
		}
		assert.Equal(t, want, strings.Join(got, " "))
	}
}

func TestTheLocalClusterPullsFromLoopbackOnly(t *testing.T) {
	config, err := loadMirrors(write(t, local.RegistriesConf("127.0.0.1:5000")))
	require.NoError(t, err)

	for ref, want := range map[string][]endpoint{
		"quay.io/a/b:1":      {{ref: "127.0.0.1:5000/quay.io/a/b:1"}},
		"127.0.0.1:6000/a:1": {{ref: "127.0.0.1:6000/a:1"}},
		"quay.io:443/a/b:1":  nil,
		"ghcr.io/a/b:1":      nil,
		"docker.io/a/b:1":    nil,
	} {
		got, err := config.endpoints(ref)
		assert.Equal(t, want, got, ref)
		assert.Equal(t, want == nil, err != nil, ref)
	}
}

func TestAMirroredImageKeepsItsNameAndACachedDigestNeedsNoRegistry(t *testing.T) {
	registry := httptest.NewServer(newRegistry())
	defer registry.Close()
	host, dir := registry.Listener.Addr().String(), t.TempDir()
	cache := imagecache.ForBundles(dir)
	puller := &Puller{RegistriesConf: write(t, fmt.Sprintf(
		`registry = [{prefix = "origin.example", location = "%[1]s/empty", mirror = [{location = "%[1]s/absent"}, {location = "%[1]s/mirror"}]}]`, host))}

	push(t, registry, "mirror/app:1", "old")
	_, err := puller.Pull(t.Context(), "owner", "origin.example/app:1", cache)
	require.NoError(t, err)
	_, digest := push(t, registry, "mirror/app:1", "new")
	pulled, err := puller.Pull(t.Context(), "owner", "origin.example/app:1", cache)
	require.NoError(t, err)
	assert.Equal(t, "origin.example/app@"+digest, pulled.Ref)
	kept, err := os.ReadDir(filepath.Join(dir, "owner"))
	require.NoError(t, err)
	assert.Len(t, kept, 1, "the tag's earlier image must go")

	registry.Close()
	pulled, err = puller.Pull(t.Context(), "owner", pulled.Ref, cache)
	require.NoError(t, err)
	content, err := fs.ReadFile(pulled.FS, "manifests/a")
	require.NoError(t, err)
	assert.Equal(t, "new", string(content))
}

func TestWhatAKilledUnpackLeavesIsNeitherUsedNorKept(t *testing.T) {
	registry := httptest.NewServer(newRegistry())
	defer registry.Close()
	dir := t.TempDir()
	require.NoError(t, os.CopyFS(filepath.Join(dir, "owner", ".unpacking"), fstest.MapFS{"manifests/half": {}}))
	push(t, registry, "app:1", "whole")

	pulled, err := (&Puller{}).Pull(t.Context(), "owner", registry.Listener.Addr().String()+"/app:1", imagecache.ForBundles(dir))

	require.NoError(t, err)
	files, _ := fs.Glob(pulled.FS, "manifests/*")
	assert.Equal(t, []string{"manifests/a"}, files)
	assert.NoDirExists(t, filepath.Join(dir, "owner", ".unpacking"))
}

func TestAPrivateCAIsTrustedOnlyWhenGiven(t *testing.T) {
	registry := httptest.NewTLSServer(newRegistry())
	defer registry.Close()
	ref, _ := push(t, registry, "app:1", "content")
	cache := imagecache.ForBundles(t.TempDir())

	_, err := (&Puller{}).Pull(t.Context(), "owner", ref, cache)
	require.ErrorContains(t, err, "unknown authority")

	ca := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: registry.Certificate().Raw})))
	_, err = (&Puller{CADir: filepath.Dir(ca)}).Pull(t.Context(), "owner", ref, cache)
	require.NoError(t, err)
}

func TestAReferenceThatCannotBePulledIsTerminal(t *testing.T) {
	for _, ref := range []string{"", "app:1", "library/app:1", "127.0.0.1:1/UPPER:1", "127.0.0.1:1/app@sha256:short"} {
		_, err := parseReference(ref)
		require.Error(t, err, ref)
		_, err = (&Puller{}).Pull(t.Context(), "owner", ref, nil)
		assert.ErrorIs(t, err, reconcile.TerminalError(nil), ref)
	}
}

func TestARefusalReadsTheSameOnEveryAttempt(t *testing.T) {
	for body, want := range map[string]string{
		`<Error><RequestId>%d</RequestId></Error>`:                  "403 Forbidden",
		`{"errors": [{"code": "DENIED", "message": "request %d"}]}`: "403 Forbidden, DENIED",
	} {
		var requests atomic.Int32
		registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/v2/" {
				http.Error(w, fmt.Sprintf(body, requests.Add(1)), http.StatusForbidden)
			}
		}))
		t.Cleanup(registry.Close)
		ref := registry.Listener.Addr().String() + "/app:1"
		for range 2 {
			_, err := (&Puller{}).Pull(t.Context(), "owner", ref, nil)
			assert.EqualError(t, err, fmt.Sprintf("pulling %[1]s: the registry of %[1]s answered %[2]s", ref, want))
		}
	}
}

func TestALocationWithoutAHostIsRefused(t *testing.T) {
	_, err := open(t.Context(), endpoint{ref: "mirror/app:1"}, nil, Credentials{})
	assert.ErrorContains(t, err, `"mirror/app:1" does not name its registry host`)
}

func TestAPolicyThatCannotBeEnforcedFailsThePull(t *testing.T) {
	registry := httptest.NewServer(newRegistry())
	defer registry.Close()
	puller := &Puller{SignaturePolicy: write(t, fmt.Sprintf(`{"default": [{"type": "reject"}], "transports": {"docker": {
		"%[1]s/open": [{"type": "insecureAcceptAnything"}], "%[1]s/open/signed": [{"type": "signedBy"}],
		"%[1]s/keyless": [{"type": "sigstoreSigned", "fulcio": {}}]}}}`, registry.Listener.Addr()))}
	pull := func(repository string) error {
		ref, _ := push(t, registry, repository, "content")
		_, err := puller.Pull(t.Context(), "owner", ref, imagecache.ForBundles(t.TempDir()))
		return err
	}

	assert.NoError(t, pull("open/app:1"))
	assert.ErrorContains(t, pull("other/app:1"), "rejects this image")
	assert.ErrorContains(t, pull("open/signed/app:1"), `requires "signedBy", which this operator cannot verify`)
	assert.ErrorContains(t, pull("keyless/app:1"), `cannot verify: json: unknown field "fulcio"`)
	puller.SignaturePolicy = write(t, `{"default": [{"type": "insecureAcceptAnything"}], "transport": {}}`)
	assert.ErrorContains(t, pull("open/app:1"), `unknown field "transport"`)
	puller.SignaturePolicy = write(t, "{broken")
	assert.ErrorContains(t, pull("open/app:1"), "reading the signature policy")
}

func TestTheLastSecretAndTheLongestKeyGiveTheLogin(t *testing.T) {
	credentials := Credentials{}
	for _, data := range []map[string][]byte{
		{corev1.DockerConfigJsonKey: []byte(`{"auths": {"a.example": {"username": "first"}, "a.example/team": {"username": "team"}}}`)},
		{corev1.DockerConfigKey: []byte(`{"https://a.example/v1/": {"username": "last"}, "docker.io": {"username": "hub"}}`)},
	} {
		require.NoError(t, credentials.merge(&corev1.Secret{Data: data}))
	}
	for repository, want := range map[string]string{"a.example/app": "last", "a.example/team/app": "team", "docker.io/x/y": "hub", "b.example/app": ""} {
		target, err := name.NewRepository(repository)
		require.NoError(t, err)
		authenticator, err := credentials.Resolve(target)
		require.NoError(t, err)
		login, err := authn.Authorization(t.Context(), authenticator)
		require.NoError(t, err)
		assert.Equal(t, want, login.Username, repository)
	}
}
