// Command release is `make dist`, `make push` and `make release`.
package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/quintet-operators/quintet/deploy/internal/release"
	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/startup"
	"github.com/quintet-operators/quintet/shared/testbed/progress"
)

func main() {
	var architectures []string
	var registry, version string
	cmd := &cobra.Command{
		Use:   "release [COMPONENT...]",
		Short: "Builds images and charts into dist/, and publishes them if a registry is given",
		Args:  cobra.ArbitraryArgs,
		RunE: func(cmd *cobra.Command, args []string) error {
			var target *release.Registry
			if cmd.Flags().Changed("registry") {
				parsed, err := release.ParseRegistry(registry)
				if err != nil {
					return err
				}
				target = &parsed
			}
			components, err := workspace.Select(args)
			if err != nil {
				return err
			}
			build := func() error { return run(cmd.Context(), components, architectures, target) }
			if cmd.Flags().Changed("tag") {
				return tag(cmd.Context(), components, version, build)
			}
			return build()
		},
	}
	cmd.Flags().StringSliceVar(&architectures, "arch", []string{"amd64"}, "Architectures of the images: amd64, arm64 or both.")
	cmd.Flags().StringVar(&registry, "registry", "", "Host, and optionally path, to publish to.")
	cmd.Flags().StringVar(&version, "tag", "", "Version to build, commit and tag, for one component.")
	cmd.MarkFlagsMutuallyExclusive("tag", "registry") // The build comes before the tag, which may yet fail.
	startup.Main(cmd)
}

func tag(ctx context.Context, components []string, version string, build func() error) error {
	if len(components) != 1 {
		return errors.New("name one component, as in: make release COMPONENTS=authproxy VERSION=0.2.0")
	}
	tags, err := release.Checkout(workspace.Path()).Tag(ctx, components[0], version, build)
	if err == nil {
		fmt.Println("Tagged. To publish, which cannot be undone: git push --atomic origin HEAD", strings.Join(tags, " "))
	}
	return err
}

func run(ctx context.Context, components, architectures []string, registry *release.Registry) error {
	slices.Sort(architectures)
	architectures = slices.Compact(architectures)
	if list := strings.Join(architectures, ","); !slices.Contains([]string{"amd64", "arm64", "amd64,arm64"}, list) {
		return fmt.Errorf("ARCH must be amd64, arm64 or amd64,arm64, not %q", list)
	}
	for _, component := range components {
		artifacts, err := release.In(workspace.Path("dist"), component)
		if err != nil {
			return err
		}
		if err := progress.Step(os.Stdout, "Building dist/"+component, func() error { return artifacts.Build(ctx, architectures) }); err != nil {
			return err
		}
		if registry == nil {
			continue
		}
		if err := artifacts.SpareRelease(ctx, release.Checkout(workspace.Path()), *registry); err != nil {
			return err
		}
		published, err := artifacts.Push(ctx, *registry)
		if err != nil {
			return err
		}
		fmt.Printf("    image: %s\n    chart: %s --version %s\n", published.Image, published.Chart, artifacts.Version)
	}
	return nil
}
