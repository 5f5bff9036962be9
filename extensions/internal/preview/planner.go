package preview

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/helmclient"
	"github.com/quintet-operators/quintet/extensions/image"
	"github.com/quintet-operators/quintet/extensions/internal/dependency"
	"github.com/quintet-operators/quintet/extensions/internal/engine"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/internal/manifest"
	"github.com/quintet-operators/quintet/extensions/internal/permissions"
	"github.com/quintet-operators/quintet/extensions/internal/provision"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/internal/rollout"
	"github.com/quintet-operators/quintet/extensions/resolve"
)

const maxPath = 200

// Planner is made of the parts that the operator runs on.
type Planner struct {
	Live         client.Reader
	Mapper       meta.RESTMapper
	Releases     helmclient.ActionClientGetter
	Resolver     resolve.Resolver
	Dependencies *provision.Provisioner
	Puller       image.Puller
	Images       image.Cache
	Applier      *rollout.Applier
	Engine       *engine.Engine
	Accounts     *identity.Accounts
}

// walk is the planning of one extension.
type walk struct {
	*Planner
	plan    *Plan
	ext     *ocv1.ClusterExtension
	history revision.History
	// present and objects are the manifests before the first step, and after the last so far.
	present, objects []*unstructured.Unstructured
	// dependencies are those that the steps so far would install, and brought are their manifests.
	dependencies []dependency.Planned
	brought      []*unstructured.Unstructured
	// crds reads CRDs as the steps so far would leave them.
	crds overlay
}

// Plan follows ext, as the API server would store it, until it would come to rest. What would stop the operator is
// a finding, and an error is only what stops the planning.
func (p *Planner) Plan(ctx context.Context, ext *ocv1.ClusterExtension) (*Plan, error) {
	w, err := p.start(ctx, ext, &Plan{Extension: ext.Name, Path: []ocv1.BundleMetadata{}})
	if err != nil {
		return nil, err
	}
	if ext.Spec.Suspend {
		w.obstacle("the extension is suspended")
	}
	if ext.DeletionTimestamp != nil {
		w.obstacle("the extension is being deleted")
	}
	if err := w.follow(ctx); err != nil {
		return nil, err
	}
	w.objects = slices.Concat(w.brought, w.objects)
	if w.plan.Changes, err = changes(w.present, w.objects); err != nil {
		return nil, err
	}
	before, err := w.granted(ctx, w.present)
	after, afterErr := w.granted(ctx, w.objects)
	for _, rule := range permissions.Beyond(after, before) {
		w.plan.GainedPermissions = append(w.plan.GainedPermissions, rule.String())
	}
	w.plan.Proceeds = len(w.plan.CRDFindings)+len(w.plan.MissingRights)+len(w.plan.Obstacles) == 0
	return w.plan, errors.Join(err, afterErr)
}

// start reads what is installed: the extension's revisions or, before its migration, its Helm release.
func (p *Planner) start(ctx context.Context, ext *ocv1.ClusterExtension, plan *Plan) (*walk, error) {
	history, err := revision.List(ctx, p.Live, ext.Name)
	if err != nil {
		return nil, err
	}
	w := &walk{Planner: p, plan: plan, ext: ext, history: history, crds: overlay{Reader: p.Live}}
	change, err := p.Applier.Change(ctx, ext, history, rollout.Draft{})
	if err != nil {
		return nil, err
	}
	w.present = change.Replaced
	var annotations map[string]string
	if installed := history.Installed(); installed != nil {
		annotations = installed.Annotations
	} else if len(history) == 0 && ext.ResourceVersion != "" && !rollout.ReleaseSuperseded(ext) {
		release, err := helmclient.LastDeployed(ctx, p.Releases, ext)
		if err == nil && release != nil {
			annotations = release.Labels
			w.present, err = manifest.Objects(strings.NewReader(release.Manifest))
		}
		if err != nil {
			return nil, err
		}
	}
	if w.objects = w.present; annotations != nil && plan.Extension == ext.Name {
		plan.Installed = new(revision.BundleOf(annotations))
	} else if newest := history.Newest(); newest != nil && !newest.Archived() && plan.Extension == ext.Name {
		plan.Arriving = new(revision.BundleOf(newest.Annotations))
	}
	return w, nil
}

func (w *walk) obstacle(text string) { note(&w.plan.Obstacles, text) }

// note adds each line that the list lacks.
func note(list *[]string, lines ...string) {
	for _, line := range lines {
		if !slices.Contains(*list, line) {
			*list = append(*list, line)
		}
	}
}

// follow takes one edge after another. An upgrade that is held at once is shown, since someone has to judge it.
func (w *walk) follow(ctx context.Context) error {
	for at := w.plan.Installed; len(w.plan.Path) < maxPath; {
		first := len(w.plan.Path) == 0
		next, err := w.Resolver.Resolve(ctx, w.ext, at)
		if err != nil && !first {
			w.plan.Pending = err.Error()
			return nil // The steps before it would be taken.
		} else if err != nil {
			w.obstacle(err.Error())
			return nil // It is a finding.
		}
		stays := at != nil && *at == next.BundleMetadata
		switch {
		case stays && !first:
			return nil
		case next.Hold != nil && !first:
			w.plan.Pending = next.Hold.Message
			return nil
		case next.Hold != nil:
			w.obstacle(next.Hold.Message)
		case first && w.behind(next) != "":
			w.obstacle(w.behind(next) + " is still rolling out, and only a change to spec.source or an approval supersedes it")
		case first && w.undone(next):
			w.obstacle(next.Name + " was rolled back, and is not tried again until the spec or the catalog's offer changes")
		}
		if !stays {
			w.plan.Path = append(w.plan.Path, next.BundleMetadata)
		}
		if err := w.provide(ctx, next, stays); err != nil {
			return err
		}
		if rendered, err := w.step(ctx, next); err != nil || !rendered || stays || next.Hold != nil {
			return err
		}
		at = &next.BundleMetadata
	}
	return fmt.Errorf("the upgrade path is over the limit of %d steps", maxPath)
}

// behind names the revision of another bundle that the operator would finish first, if there is one.
func (w *walk) behind(next *resolve.Result) string {
	newest := w.history.Newest()
	if newest == nil || newest == w.history.Installed() || newest.Archived() ||
		newest.Annotations[ocv1.SourceDigestAnnotation] != revision.SourceDigest(w.ext) || newest.Annotations[ocv1.BundleNameAnnotation] == next.Name {
		return ""
	}
	return "revision " + newest.Name
}

func (w *walk) undone(next *resolve.Result) bool {
	newest := w.history.Newest()
	return newest != nil && revision.Undone(newest.Annotations).Repeats(w.ext, next.Name, next.Image)
}

// provide reviews a bundle's dependencies, and checks each that would be installed as if it were asked for itself.
func (w *walk) provide(ctx context.Context, next *resolve.Result, stays bool) error {
	review, err := w.Dependencies.Review(ctx, w.ext, []resolve.Dependent{{BundleMetadata: next.BundleMetadata, Requires: next.Requires}}, w.dependencies...)
	if err != nil {
		return err
	}
	w.plan.Dependencies = append(w.plan.Dependencies, review.Dependencies...)
	coming := w.ext.Spec.DependencyPolicy == ocv1.DependencyPolicyInstall && review.Unsatisfiable == nil &&
		!slices.ContainsFunc(review.Dependencies, func(d ocv1.Dependency) bool { return !d.Met && d.PlannedVersion == "" })
	if !review.Ready && !coming && !stays {
		w.obstacle(review.Summary())
	}
	for _, planned := range review.Plan {
		other, err := w.start(ctx, dependency.Extension(planned.Package, w.ext), w.plan)
		if err != nil {
			return err
		}
		other.brought = w.brought
		if _, err = other.step(ctx, &resolve.Result{BundleMetadata: planned.Metadata(), Package: planned.Package, Image: planned.Bundle.Image}); err != nil {
			return err
		}
		w.dependencies, w.brought = append(w.dependencies, planned), append(w.brought, other.objects...)
	}
	return nil
}

func (w *walk) granted(ctx context.Context, manifests []*unstructured.Unstructured) ([]permissions.Rule, error) {
	objects, err := permissions.Describe(manifests, w.Mapper, rollout.RulesIn(ctx, w.Live))
	return permissions.Granted(objects), err
}
