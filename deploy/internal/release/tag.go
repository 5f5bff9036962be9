package release

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/util/version"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

var (
	chartVersions  = regexp.MustCompile(`(?m)^(version|appVersion): .*$`)
	sharedRequired = regexp.MustCompile(`(quintet/shared) v(\S+)`)
	plainVersion   = regexp.MustCompile(`^[01]\.(0|[1-9]\d*)\.(0|[1-9]\d*)$`)
)

// Checkout is the folder of a clone of the workspace.
type Checkout string

func (c Checkout) git(ctx context.Context, args ...string) (string, error) {
	return workspace.Git(ctx, append([]string{"-C", string(c)}, args...)...)
}

// lastTag returns a module's highest release, or "".
func (c Checkout) lastTag(ctx context.Context, module string) (string, error) {
	tags, err := c.git(ctx, "tag", "--list", "--sort=-version:refname", module+"/v*")
	last, _, _ := strings.Cut(tags, "\n")
	return last, err
}

// Tag gives a component its next version and calls build. Only if that succeeds does it commit and tag the version, and
// before it shared, if that has changed since its own last tag. It returns the tags in the order in which to push them.
func (c Checkout) Tag(ctx context.Context, component, next string, build func() error) ([]string, error) {
	if err := c.check(ctx, component, next); err != nil {
		return nil, err
	}
	tags, err := c.commit(ctx, component, next, build)
	if err != nil {
		_, undoErr := c.git(context.WithoutCancel(ctx), "checkout", "HEAD", "--", "*/go.mod", component+"/chart/Chart.yaml")
		return nil, errors.Join(err, undoErr)
	}
	for _, tag := range tags {
		if _, err := c.git(ctx, "tag", "--annotate", "--message="+tag, tag); err != nil {
			return nil, err
		}
	}
	return tags, nil
}

func (c Checkout) check(ctx context.Context, component, next string) error {
	if !plainVersion.MatchString(next) {
		return fmt.Errorf("VERSION must be 0.Y.Z or 1.Y.Z, not %q: a later major version needs another module path", next)
	}
	changes, statusErr := c.git(ctx, "status", "--porcelain")
	last, lastErr := c.lastTag(ctx, component)
	current, versionErr := programs.VersionAt(string(c), component)
	switch err := errors.Join(statusErr, lastErr, versionErr); {
	case err != nil:
		return err
	case changes != "":
		return fmt.Errorf("commit or remove these changes first:\n%s", changes)
	case version.MustParseSemantic(next).LessThan(version.MustParseSemantic(current)) || last == component+"/v"+next:
		return fmt.Errorf("%s is at %s, so VERSION cannot be %s", component, current, next)
	}
	return nil
}

// commit returns the tags that the new commit is to get.
func (c Checkout) commit(ctx context.Context, component, next string, build func() error) ([]string, error) {
	tags, err := c.requireTaggedShared(ctx)
	if err := errors.Join(err, c.rewrite(component+"/chart/Chart.yaml", chartVersions, "$1: "+next)); err != nil {
		return nil, err
	}
	if err := build(); err != nil {
		return nil, err
	}
	_, err = c.git(ctx, "commit", "--all", "--allow-empty", "--message=Release "+component+" "+next)
	return append(tags, component+"/v"+next), err
}

// requireTaggedShared makes every module name a version of shared that is today's, and returns its tag if that is yet to be made.
func (c Checkout) requireTaggedShared(ctx context.Context) ([]string, error) {
	last, err := c.lastTag(ctx, "shared")
	if err != nil {
		return nil, err
	}
	next := version.MustParseSemantic("0.1.0")
	if last != "" {
		if changed, err := c.git(ctx, "diff", "--name-only", last, "--", "shared"); err != nil || changed == "" {
			return nil, err
		}
		next = version.MustParseSemantic(strings.TrimPrefix(last, "shared/"))
		next = next.WithMinor(next.Minor() + 1).WithPatch(0)
	}
	for _, module := range append([]string{"deploy"}, workspace.Components...) {
		err = errors.Join(err, c.rewrite(module+"/go.mod", sharedRequired, "$1 v"+next.String()))
	}
	return []string{"shared/v" + next.String()}, err
}

func (c Checkout) rewrite(name string, pattern *regexp.Regexp, replacement string) error {
	path := filepath.Join(string(c), name)
	text, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	return os.WriteFile(path, pattern.ReplaceAll(text, []byte(replacement)), 0o644)
}
