package release

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/google/go-containerregistry/pkg/v1/remote/transport"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed/process"
)

const organisation = "quintet-operators"

var imageValues = regexp.MustCompile(`(?m)^(image:\n(?:  #.*\n)*)  registry: .*\n((?:  .*\n)*?)  digest: .*\n`)

// Registry is a host with an optional path, below which releases are published.
type Registry struct{ prefix, host string }

// ParseRegistry refuses a name without a host, which container tools would send to Docker Hub.
func ParseRegistry(text string) (Registry, error) {
	prefix := strings.TrimSuffix(strings.TrimPrefix(text, "oci://"), "/")
	host, _, _ := strings.Cut(prefix, "/")
	_, err := name.NewRepository(prefix+"/"+organisation+"/image", name.StrictValidation)
	if err != nil || strings.Contains(prefix, "://") || !strings.ContainsAny(host, ".:") {
		return Registry{}, fmt.Errorf("REGISTRY must be a host and an optional path, such as registry.example/team or localhost:5000, not %q", text)
	}
	return Registry{prefix: prefix, host: host}, nil
}

// PlainHTTP reports whether the registry is on loopback, where it needs no TLS.
func (r Registry) PlainHTTP() bool {
	host := r.host
	if withoutPort, _, err := net.SplitHostPort(host); err == nil {
		host = withoutPort
	}
	return host == "localhost" || net.ParseIP(host).IsLoopback()
}

// Published names what [Artifacts.Push] has published.
type Published struct {
	// Image has a tag and a digest.
	Image string
	// Chart is an oci:// reference without the version.
	Chart string
}

func (a Artifacts) imageIn(registry Registry) (name.Tag, error) {
	return name.NewTag(fmt.Sprintf("%s/%s/%s:%s", registry.prefix, organisation, a.Component, a.Version))
}

// SpareRelease fails if a push would replace a tagged version in the registry with anything else.
func (a Artifacts) SpareRelease(ctx context.Context, checkout Checkout, registry Registry) error {
	released := a.Component + "/v" + a.Version
	if tagged, _ := checkout.git(ctx, "tag", "--list", released); tagged == "" { // Outside a repository there is no tag.
		return nil
	}
	changed, diffErr := checkout.git(ctx, "diff", "--name-only", released, "--", a.Component, "shared")
	image, imageErr := a.imageIn(registry)
	_, built, digestErr := a.index()
	if err := errors.Join(diffErr, imageErr, digestErr); err != nil {
		return err
	}
	published, err := remote.Head(image, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain))
	switch refusal, refused := errors.AsType[*transport.Error](err); {
	case refused && refusal.StatusCode == http.StatusNotFound:
		return nil
	case err != nil:
		return err
	case changed != "":
		return fmt.Errorf("%s is published, and this checkout differs from %s: check that tag out, or release a new version", image, released)
	case published.Digest != built:
		return fmt.Errorf("%s is published, and this build differs from it: use the ARCH and the version of Go that it was built with", image)
	}
	return nil
}

// Push publishes the image, and then a chart whose default values name that very image. So do the provider files and the list of images afterwards.
func (a Artifacts) Push(ctx context.Context, registry Registry) (Published, error) {
	index, digest, err := a.index()
	if err != nil {
		return Published{}, err
	}
	tag, err := a.imageIn(registry)
	if err != nil {
		return Published{}, err
	}
	if err := remote.WriteIndex(tag, index, remote.WithContext(ctx), remote.WithAuthFromKeychain(authn.DefaultKeychain)); err != nil {
		return Published{}, fmt.Errorf("pushing %s: %w", tag, err)
	}
	charts := "oci://" + registry.prefix + "/" + organisation + "/charts"
	published := Published{Image: tag.String() + "@" + digest.String(), Chart: charts + "/" + a.Component}
	values := []string{"image.registry=" + registry.prefix, "image.digest=" + digest.String()}
	return published, errors.Join(
		a.pushChart(ctx, registry, digest.String(), charts), a.WriteProviderFiles(ctx, values...), a.writeImageList(ctx, values...), a.writeChecksums())
}

func (a Artifacts) pushChart(ctx context.Context, registry Registry, digest, destination string) error {
	dir, err := os.MkdirTemp("", "quintet-chart-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	chart := filepath.Join(dir, "chart")
	if err := os.CopyFS(chart, os.DirFS(workspace.Path(a.Component, "chart"))); err != nil {
		return err
	}
	// The text is edited, not the parsed values, because its comments are the chart's reference.
	values, err := os.ReadFile(filepath.Join(chart, "values.yaml"))
	if err != nil {
		return err
	}
	if !imageValues.Match(values) {
		return errors.New("the chart's values.yaml has no image.registry and image.digest to set")
	}
	values = imageValues.ReplaceAll(values, fmt.Appendf(nil, "${1}  registry: %q\n${2}  digest: %q\n", registry.prefix, digest))
	if err := process.WriteFile(filepath.Join(chart, "values.yaml"), values); err != nil {
		return err
	}
	if _, err := helm(ctx, "package", chart, "--destination", dir); err != nil {
		return err
	}
	_, err = helm(ctx, "push", filepath.Join(dir, filepath.Base(a.Chart())), destination, fmt.Sprintf("--plain-http=%t", registry.PlainHTTP()))
	return err
}
