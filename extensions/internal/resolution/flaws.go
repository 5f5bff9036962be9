package resolution

import (
	"fmt"

	blang "github.com/blang/semver/v4"

	"github.com/quintet-operators/quintet/extensions/internal/fbc"
)

// Flaws describes the parts of a package that no install or upgrade can use.
func Flaws(pkg *fbc.Package) (flaws []string) {
	bundles := map[string]bool{}
	for _, b := range pkg.Bundles {
		bundles[b.Name] = true
		if !parseVersion(b.Version).valid {
			flaws = append(flaws, fmt.Sprintf("bundle %q needs a version such as 1.2.0 in its property olm.package", b.Name))
		}
	}
	for _, channel := range pkg.Channels {
		for _, entry := range channel.Entries {
			if !bundles[entry.Name] {
				flaws = append(flaws, fmt.Sprintf("channel %q names the bundle %q, which is missing", channel.Name, entry.Name))
			}
			if _, err := blang.ParseRange(entry.SkipRange); entry.SkipRange != "" && err != nil {
				flaws = append(flaws, fmt.Sprintf("channel %q gives %q the skipRange %q, which is no range", channel.Name, entry.Name, entry.SkipRange))
			}
		}
	}
	return flaws
}
