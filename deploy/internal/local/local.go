// Package local brings up the cluster of `make up` and runs the demo on it.
package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/quintet-operators/quintet/deploy/internal/demo"
	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/process"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

// Up starts whatever is not running, installs the components' charts, and writes the file env.
func Up(ctx context.Context, bed *testbed.Bed, components []string) error {
	if err := workspace.InstallPrograms(ctx, components); err != nil {
		return err
	}
	// Compiling comes first and alone, so that it starves no process that is starting.
	for _, component := range components {
		err := bed.Step("Building bin/"+component, func() error {
			_, err := programs.Component(ctx, component)
			return err
		})
		if err != nil {
			return err
		}
	}
	if _, err := os.Stat(bed.StatePath()); errors.Is(err, fs.ErrNotExist) {
		if err := errors.Join(bed.Processes.KillAll(), os.RemoveAll(bed.Processes.Dir)); err != nil { // The last cluster's logs.
			return err
		}
	}
	if _, err := bed.Registry(ctx); err != nil {
		return err
	}
	group, groupCtx := errgroup.WithContext(ctx)
	for _, component := range components {
		group.Go(func() error { return demo.Components[component].Install(groupCtx, bed) })
	}
	// The file is written after a failure too, since that is when someone wants to look around.
	return errors.Join(group.Wait(), writeEnv(ctx, bed))
}

func writeEnv(ctx context.Context, bed *testbed.Bed) error {
	bin := bed.StatePath("bin")
	if err := errors.Join(os.RemoveAll(bin), os.MkdirAll(bin, 0o750)); err != nil {
		return err
	}
	for _, program := range []programs.Program{programs.Kubectl, programs.Helm} {
		path, err := program.Path(ctx)
		if err != nil {
			return err
		}
		if err := os.Symlink(path, filepath.Join(bin, program.Name)); err != nil {
			return err
		}
	}
	return process.WriteFile(filepath.Join(bed.Dir, "env"), []byte(script(bed.Environ(), bin+":"+filepath.Join(programs.Root(), "bin"))))
}

// script returns shell commands that export the variables and put folders first on PATH.
func script(environ []string, folders string) string {
	quote := func(text string) string { return "'" + strings.ReplaceAll(text, "'", `'\''`) + "'" }
	var script strings.Builder
	for _, variable := range environ {
		name, value, _ := strings.Cut(variable, "=")
		fmt.Fprintf(&script, "export %s=%s\n", name, quote(value))
	}
	fmt.Fprintf(&script, "export PATH=%s:\"$PATH\"\n", quote(folders))
	return script.String()
}

// Demo runs the components' walk-throughs on a bed that is up, and stops at the first that fails.
func Demo(ctx context.Context, bed *testbed.Bed, components []string) error {
	for _, component := range components {
		if prepare := demo.Components[component].Prepare; prepare != nil {
			if err := demo.Run(ctx, bed, bed.Progress, prepare); err != nil {
				return fmt.Errorf("preparing the walk-through of %s: %w", component, err)
			}
		}
	}
	for i, component := range components {
		title := fmt.Sprintf("%d of %d: %s", i+1, len(components), component)
		fmt.Fprintf(bed.Progress, "\n%s\n%s\n", title, strings.Repeat("=", len(title)))
		started := time.Now()
		if err := demo.Run(ctx, bed, bed.Progress, demo.Components[component].Walk); err != nil {
			return fmt.Errorf("the walk-through of %s failed: %w\nThe logs are in %s", component, err, bed.Processes.Dir)
		}
		fmt.Fprintf(bed.Progress, "\n%s passed in %s.\n", component, time.Since(started).Round(time.Second))
	}
	return nil
}
