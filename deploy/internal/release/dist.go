// Package release builds and publishes the components' images and charts, without a container engine.
package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

const refName = "org.opencontainers.image.ref.name"

// A policy hub starts its addon under this name.
var aliases = map[string][]string{"statussync": {"governance-policy-framework-addon"}}

// Artifacts are a component's release files in a folder: the packaged chart, and an OCI layout in image/.
type Artifacts struct {
	Component, Version, Dir string
}

// In returns where a component's artifacts are, or will be, below root.
func In(root, component string) (Artifacts, error) {
	version, err := programs.Version(component)
	return Artifacts{Component: component, Version: version, Dir: filepath.Join(root, component)}, err
}

// Chart returns the path of the packaged chart.
func (a Artifacts) Chart() string { return filepath.Join(a.Dir, a.Component+"-"+a.Version+".tgz") }

// index returns the image, for all the architectures that were built.
func (a Artifacts) index() (v1.ImageIndex, v1.Hash, error) {
	top, err := layout.ImageIndexFromPath(filepath.Join(a.Dir, "image"))
	if err != nil {
		return nil, v1.Hash{}, err
	}
	manifest, err := top.IndexManifest()
	if err != nil {
		return nil, v1.Hash{}, err
	}
	if len(manifest.Manifests) != 1 {
		return nil, v1.Hash{}, fmt.Errorf("%s/image holds %d images instead of one", a.Dir, len(manifest.Manifests))
	}
	digest := manifest.Manifests[0].Digest
	index, err := top.ImageIndex(digest)
	return index, digest, err
}

// Build replaces the artifacts with new ones for Linux on the given architectures.
func (a Artifacts) Build(ctx context.Context, architectures []string) error {
	var binaries []Program
	for _, arch := range architectures {
		binary, err := Compile(ctx, workspace.Path(a.Component), "./cmd/"+a.Component, arch, programs.VersionFlag(a.Version))
		if err != nil {
			return err
		}
		binaries = append(binaries, Program{Name: a.Component, Aliases: aliases[a.Component], Arch: arch, Binary: binary})
	}
	if err := a.write(ctx, binaries); err != nil {
		return err
	}
	return errors.Join(a.writeSBOM(binaries[0].Binary), a.writeImageList(ctx), a.writeChecksums())
}

// Compile returns a static Linux binary whose bytes depend only on the source, the module's go.mod and Go's version.
func Compile(ctx context.Context, module, pkg, arch, linkerFlags string) ([]byte, error) {
	dir, err := os.MkdirTemp("", "quintet-build-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	target := filepath.Join(dir, "program")
	cmd := exec.CommandContext(ctx, "go", "build", "-trimpath", "-buildvcs=false", programs.TagsFlag(pkg),
		"-ldflags", "-s -w -buildid= "+linkerFlags, "-o", target, pkg)
	cmd.Dir = module
	cmd.Env = append(cmd.Environ(), "GOWORK=off", "CGO_ENABLED=0", "GOOS=linux", "GOARCH="+arch, "GOAMD64=v1", "GOARM64=v8.0")
	if _, err := programs.Output(cmd); err != nil {
		return nil, err
	}
	return os.ReadFile(target)
}

func (a Artifacts) write(ctx context.Context, binaries []Program) error {
	var index v1.ImageIndex = empty.Index
	for _, program := range binaries {
		program.Labels = map[string]string{
			"org.opencontainers.image.title":   a.Component,
			"org.opencontainers.image.version": a.Version,
			"org.opencontainers.image.vendor":  "Quintet",
			"org.opencontainers.image.source":  "https://github.com/quintet-operators/quintet",
		}
		image, err := Image(program)
		if err != nil {
			return err
		}
		index = mutate.AppendManifests(index, mutate.IndexAddendum{Add: image, Descriptor: v1.Descriptor{Platform: &v1.Platform{OS: "linux", Architecture: program.Arch}}})
	}
	if err := os.RemoveAll(a.Dir); err != nil {
		return err
	}
	path, err := layout.Write(filepath.Join(a.Dir, "image"), empty.Index)
	if err != nil {
		return err
	}
	_, err = helm(ctx, "package", workspace.Path(a.Component, "chart"), "--destination", a.Dir)
	return errors.Join(err, path.AppendIndex(index, layout.WithAnnotations(map[string]string{refName: a.Version})), a.WriteProviderFiles(ctx))
}

// helm runs with the user's own settings, which hold the logins to registries.
func helm(ctx context.Context, args ...string) (string, error) {
	path, err := programs.Helm.Path(ctx)
	if err != nil {
		return "", err
	}
	return programs.Output(exec.CommandContext(ctx, path, args...))
}
