package surface

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// unpromised matches what is internal or test support. All else in shared counts, since a program that embeds two
// components builds the older one against the newer one's shared.
var unpromised = regexp.MustCompile(`/(internal|test|testbed|cmd|examples)(/|$)`)

// GoBreaks lists the incompatible changes to a module's promised packages between two checkouts.
func GoBreaks(ctx context.Context, oldRoot, nextRoot, module string) ([]string, error) {
	old, err := promised(ctx, filepath.Join(oldRoot, module))
	if err != nil {
		return nil, err
	}
	next, err := promised(ctx, filepath.Join(nextRoot, module))
	if err != nil {
		return nil, err
	}
	var f findings
	for _, change := range apidiff.ModuleChanges(old, next).Changes {
		f.unless(change.Compatible, "Go: %s", change.Message)
	}
	return f, nil
}

func promised(ctx context.Context, dir string) (*apidiff.Module, error) {
	config := &packages.Config{Context: ctx, Dir: dir, Env: append(os.Environ(), "GOWORK=off"), Mode: packages.NeedName | packages.NeedTypes | packages.NeedModule}
	loaded, err := packages.Load(config, "./...")
	if err != nil {
		return nil, err
	}
	module := &apidiff.Module{}
	for _, p := range loaded {
		if len(p.Errors) > 0 {
			return nil, fmt.Errorf("%s: %w", dir, p.Errors[0])
		}
		if !unpromised.MatchString(p.PkgPath) {
			module.Path, module.Packages = p.Module.Path, append(module.Packages, p.Types)
		}
	}
	return module, nil
}
