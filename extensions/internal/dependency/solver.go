package dependency

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/internal/resolution"
	"github.com/quintet-operators/quintet/extensions/resolve"
)

// The bounds of one search, far above what any public catalog needs.
const (
	maxSteps        = 20_000
	maxDependencies = 500
)

// Catalogs are those that the requester sees.
type Catalogs interface {
	Offers(pkg string) ([]resolution.Offer, error)
	// Mentioning returns, sorted, at least the packages that provide an API.
	Mentioning(api ocv1.API) ([]string, error)
}

// Planned is a bundle that is to be installed as a dependency.
type Planned struct {
	Package string
	resolution.Choice
	// Direct is true if the requester's own bundle needs it. Others are installed by the dependency that needs them.
	Direct bool
	// Absent is true if the package has no extension yet.
	Absent bool
}

// Metadata names the bundle.
func (p Planned) Metadata() ocv1.BundleMetadata {
	return ocv1.BundleMetadata{Name: p.Bundle.Name, Version: p.Bundle.Version}
}

// conflict is a reason why no choice of bundles works.
type conflict string

func (c conflict) Error() string { return string(c) }

func cycleOf(chain []string) conflict {
	return conflict("the dependencies form a cycle: " + strings.Join(chain, ", and "))
}

var errTooHard = conflict(fmt.Sprintf("gave up on the dependencies at the limit of %d tries or %d requirements: install some of them first, at fixed versions",
	maxSteps, maxDependencies))

// task is a requirement that has yet to be met.
type task struct {
	ocv1.Requirement
	bundle string
	// via is the chain of tasks that led here from the requester, with the package that was chosen for each.
	via []link
}

type link struct{ need, pkg string }

// solution is a search's state. Its slices only grow, so an earlier value is a way back.
type solution struct {
	plan         []Planned
	dependencies []ocv1.Dependency
}

type solver struct {
	root     *ocv1.ClusterExtension
	wanted   resolve.Dependent
	world    World
	catalogs Catalogs
	ranked   map[string][]resolution.Choice
	steps    int
}

// solve finds one version of each missing package that suits all who need it, trying the preferred ones first.
func solve(root *ocv1.ClusterExtension, wanted resolve.Dependent, world World, catalogs Catalogs) (solution, error) {
	s := &solver{root: root, wanted: wanted, world: world, catalogs: catalogs, ranked: map[string][]resolution.Choice{}}
	found, err := s.search(solution{}, tasksOf(wanted.Name, wanted.Requires, nil))
	if err != nil {
		return solution{}, err
	}
	found.plan = inOrder(found, wanted.Name, nil)
	for i, planned := range found.plan {
		found.plan[i].Absent = world.installing(planned.Package) == nil
		found.plan[i].Direct = slices.ContainsFunc(found.dependencies, func(d ocv1.Dependency) bool {
			return d.Bundle == wanted.Name && d.Extension == s.extensionFor(planned.Package)
		})
	}
	return found, nil
}

// inOrder appends to done what a bundle needs, each after its own needs.
func inOrder(found solution, bundle string, done []Planned) []Planned {
	for _, d := range found.dependencies {
		provides := func(p Planned) bool { return d.PlannedVersion == p.Bundle.Version && meets(p, d.Requirement) }
		if i := slices.IndexFunc(found.plan, provides); d.Bundle == bundle && i >= 0 && !slices.ContainsFunc(done, provides) {
			done = append(inOrder(found, found.plan[i].Bundle.Name, done), found.plan[i])
		}
	}
	return done
}

func tasksOf(bundle string, requires []ocv1.Requirement, via []link) []task {
	tasks := make([]task, len(requires))
	for i, r := range requires {
		tasks[i] = task{Requirement: r, bundle: bundle, via: via}
	}
	return tasks
}

func meets(p Planned, r ocv1.Requirement) bool {
	return (r.Package == "" || p.Package == r.Package) && resolution.Meets(p.Bundle, r)
}

// search takes the first task, and puts the needs of what it chooses before the rest. So a chosen bundle is either
// on the way to the present task, which makes a cycle, or has had all its needs met.
func (s *solver) search(so solution, tasks []task) (solution, error) {
	if len(tasks) == 0 {
		return so, nil
	}
	if s.steps++; s.steps > maxSteps || len(so.dependencies) >= maxDependencies {
		return so, errTooHard
	}
	t, rest := tasks[0], tasks[1:]
	d, err := s.world.assess(t.Requirement, t.bundle)
	if err != nil {
		return so, err
	}
	provider := s.world.named(d.Extension)
	if t.Package == PackageOf(s.root) || d.Extension == s.root.Name {
		if !d.Met {
			return so, cycleOf(t.chain())
		}
		if t.Package != "" && !resolution.InRange(s.wanted.Version, t.VersionRange) {
			return so, conflict(strings.Join(t.chain(), ", and ") + ", which is not " + s.wanted.Version)
		}
	}
	if !d.Met && running(provider) {
		if err := s.mayUpgrade(provider, t); err != nil {
			return so, err
		}
	}
	if d.Met || (provider != nil && !open(provider)) {
		return s.search(so.with(d), rest)
	}

	if i := slices.IndexFunc(so.plan, func(p Planned) bool { return p.Package == t.Package || meets(p, t.Requirement) }); i >= 0 {
		switch chosen := so.plan[i]; {
		case slices.ContainsFunc(t.via, func(l link) bool { return l.pkg == chosen.Package }):
			return so, cycleOf(t.chain())
		case !meets(chosen, t.Requirement):
			return so, s.noVersion(so, t)
		default:
			return s.search(so.with(s.planned(d, chosen)), rest)
		}
	}
	return s.choose(so, d, t, rest)
}

// open reports whether the version of an existing extension is still ours to choose.
func open(ext *ocv1.ClusterExtension) bool {
	return Ours(ext) && ext.Status.Install == nil && ext.DeletionTimestamp == nil
}

// mayUpgrade says why an installed extension will not come to meet the task by itself, if so.
func (s *solver) mayUpgrade(ext *ocv1.ClusterExtension, t task) error {
	installed := ext.Status.Install.Bundle.Version
	choices, err := s.rank(PackageOf(ext))
	if err != nil {
		return err
	}
	why := ""
	for _, c := range choices {
		later := Planned{Package: PackageOf(ext), Choice: c}
		if !meets(later, t.Requirement) || !resolution.InRange(c.Bundle.Version, ">"+installed) {
			continue
		}
		demands := Demands(s.world.Extensions, ext)
		broken := slices.IndexFunc(demands, func(d resolution.Demand) bool { return d.Met && !meets(later, d.Requirement) })
		switch {
		case !resolution.Allows(ext.Spec.Source.Catalog, c.Bundle.Version):
			why = " and asks for " + ext.Spec.Source.Catalog.Version
		case broken >= 0 && !ext.Spec.Upgrade.IgnoreDependents:
			why = fmt.Sprintf(", which only its spec.upgrade.ignoreDependents lets it leave, as %s", demands[broken])
		default:
			return nil
		}
	}
	return conflict(fmt.Sprintf("%s, but %s%s", strings.Join(t.chain(), ", and "), s.world.standing(ext), why))
}

// choose tries each bundle that would meet the task. If none works, the best one's conflict stands for all.
func (s *solver) choose(so solution, d ocv1.Dependency, t task, rest []task) (solution, error) {
	candidates, err := s.candidates(so, t)
	if err != nil {
		return so, err
	}
	if len(candidates) > 0 {
		// An extension that picks its own version can only be waited for.
		if ext := s.world.installing(candidates[0].Package); ext != nil && !open(ext) {
			if d.Extension = ext.Name; running(ext) {
				if err := s.mayUpgrade(ext, t); err != nil {
					return so, err
				}
			}
			return s.search(so.with(d), rest)
		}
	}
	var first error
	for _, candidate := range candidates {
		requires, err := candidate.Bundle.Requirements()
		if s.steps++; err != nil {
			first = cmp.Or(first, error(conflict(need(t.bundle, t.Requirement)+", but "+err.Error())))
			continue
		}
		next := so.with(s.planned(d, candidate))
		next.plan = append(slices.Clip(next.plan), candidate)
		via := append(slices.Clip(t.via), link{need(t.bundle, t.Requirement), candidate.Package})
		found, err := s.search(next, append(tasksOf(candidate.Bundle.Name, requires, via), rest...))
		if _, isConflict := errors.AsType[conflict](err); !isConflict || errors.Is(err, errTooHard) {
			return found, err
		}
		first = cmp.Or(first, err)
	}
	if first == nil {
		first = s.noVersion(so, t)
	}
	return so, first
}

func (s *solver) extensionFor(pkg string) string {
	if ext := s.world.installing(pkg); ext != nil {
		return ext.Name
	}
	return nameFor(pkg)
}

func (s *solver) planned(d ocv1.Dependency, p Planned) ocv1.Dependency {
	d.Extension, d.PlannedVersion = s.extensionFor(p.Package), p.Bundle.Version
	return d
}

func (so solution) with(d ocv1.Dependency) solution {
	so.dependencies = append(slices.Clip(so.dependencies), d)
	return so
}

func (t task) chain() []string {
	var needs []string
	for _, l := range t.via {
		needs = append(needs, l.need)
	}
	return append(needs, need(t.bundle, t.Requirement))
}
