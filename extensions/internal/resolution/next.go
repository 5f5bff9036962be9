package resolution

import (
	"fmt"
	"slices"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/fbc"
	"github.com/quintet-operators/quintet/extensions/resolve"
)

// Demand is what another extension needs of the one that is being resolved.
type Demand struct {
	Dependent string
	ocv1.Dependency
}

// Meets reports whether a bundle has the API that r names or, being of r's package, a version in its range.
func Meets(b fbc.Bundle, r ocv1.Requirement) bool {
	if r.Package == "" {
		return slices.Contains(b.Provides, r.API)
	}
	return InRange(b.Version, r.VersionRange)
}

// Next chooses an extension's bundle as Resolve does, but with regard to its dependents and its approvals.
func Next(ext *ocv1.ClusterExtension, installed *ocv1.BundleMetadata, offers []Offer, demands []Demand) (*resolve.Result, error) {
	filter := ext.Spec.Source.Catalog
	n := next{ext: ext, offers: offers, demands: demands, request: Request{
		Package:          filter.PackageName,
		Version:          filter.Version,
		Channels:         filter.Channels,
		Installed:        installed,
		IgnoreEdges:      filter.UpgradeConstraintPolicy == ocv1.UpgradeConstraintPolicySelfCertified,
		WithDependencies: ext.Spec.DependencyPolicy.Allows(),
	}}
	if installed == nil {
		return n.first()
	}
	return n.upgrade()
}

type next struct {
	ext     *ocv1.ClusterExtension
	request Request
	offers  []Offer
	demands []Demand
}

func (n next) among(admit func(fbc.Bundle) bool) (*resolve.Result, error) {
	n.request.Admit = admit
	return Resolve(n.request, n.offers)
}

// unmet returns the first demand that b does not meet, or nil.
func (n next) unmet(b fbc.Bundle) *Demand {
	if i := slices.IndexFunc(n.demands, func(d Demand) bool { return !Meets(b, d.Requirement) && !n.leadsTo(b, d) }); i >= 0 {
		return &n.demands[i]
	}
	return nil
}

// leadsTo reports whether an upgrade to b is a step towards a demand that the installed version does not meet either.
func (n next) leadsTo(b fbc.Bundle, d Demand) bool {
	installed := n.request.Installed
	return installed != nil && d.Package != "" && !InRange(installed.Version, d.VersionRange) && n.reaches(b.Version, d)
}

// reaches reports whether a version, or a later one on offer, meets a demand for the package.
func (n next) reaches(from string, d Demand) bool {
	return InRange(from, d.VersionRange) || slices.ContainsFunc(n.offers, func(o Offer) bool {
		return slices.ContainsFunc(o.Package.Bundles, func(b fbc.Bundle) bool { return Meets(b, d.Requirement) && newer(b.Version, from) })
	})
}

// first prefers the version that a dependent has planned with, and then any that suits them all.
func (n next) first() (*resolve.Result, error) {
	if len(n.demands) == 0 {
		return n.among(nil)
	}
	if planned, err := n.among(func(b fbc.Bundle) bool {
		return n.unmet(b) == nil && slices.ContainsFunc(n.demands, func(d Demand) bool { return d.PlannedVersion == b.Version })
	}); err == nil {
		return planned, nil
	}
	suiting, err := n.among(func(b fbc.Bundle) bool { return n.unmet(b) == nil })
	switch {
	case err == nil:
		return suiting, nil
	case n.ext.Labels[ocv1.DependencyLabel] != "true":
		return n.among(nil) // What a user asked for is installed, whether or not it suits the others.
	}
	for _, d := range n.demands {
		err = fmt.Errorf("%w; %s", err, d)
	}
	return nil, err
}

func (d Demand) String() string {
	return fmt.Sprintf("extension %s needs %s for %s", d.Dependent, d.Requirement, d.Bundle)
}

func (n next) upgrade() (*resolve.Result, error) {
	policy, installed := n.ext.Spec.Upgrade, n.request.Installed
	if policy.IgnoreDependents {
		n.demands = nil
	}
	n.demands = slices.DeleteFunc(slices.Clone(n.demands), func(d Demand) bool {
		return (d.Package == "" && !d.Met) || (d.Package != "" && !n.reaches(installed.Version, d))
	})
	best, err := n.among(nil)
	if err != nil || best.Version == installed.Version {
		return best, err
	}

	if broken := n.unmet(n.bundleOf(best)); broken != nil {
		harmless, err := n.among(func(b fbc.Bundle) bool { return n.unmet(b) == nil })
		if err != nil || !newer(harmless.Version, installed.Version) {
			return n.hold(best, ocv1.ReasonHeldForDependent, fmt.Sprintf("The upgrade to %s is held: %s", best.Version, broken)), nil //nolint:nilerr // No harmless upgrade is on offer.
		}
		best = harmless
	}

	if policy.Approval != ocv1.UpgradeApprovalManual || policy.ApprovedVersion == best.Version {
		return best, nil
	}
	// The catalog may have moved on since the approval. One that was left in the spec must not bring a downgrade.
	approved, err := n.among(func(b fbc.Bundle) bool { return b.Version == policy.ApprovedVersion && n.unmet(b) == nil })
	if err == nil && newer(approved.Version, installed.Version) {
		return approved, nil
	}
	return n.hold(best, ocv1.ReasonAwaitingApproval,
		fmt.Sprintf("The upgrade to %[1]s awaits approval: set spec.upgrade.approvedVersion to %[1]q", best.Version)), nil
}

func newer(a, b string) bool { return parseVersion(a).compare(parseVersion(b)) > 0 }

func (n next) winner(result *resolve.Result) *fbc.Package {
	return n.offers[slices.IndexFunc(n.offers, func(o Offer) bool { return o.Catalog == result.Catalog })].Package
}

func (n next) bundleOf(result *resolve.Result) fbc.Bundle {
	bundles := n.winner(result).Bundles
	return bundles[slices.IndexFunc(bundles, func(b fbc.Bundle) bool { return b.Name == result.Name })]
}

func (n next) hold(result *resolve.Result, reason, message string) *resolve.Result {
	result.Hold = &resolve.Hold{Reason: reason, Message: message}
	result.Deprecations.Bundle = notices(n.winner(result), fbc.SchemaBundle, n.request.Installed.Name)
	return result
}
