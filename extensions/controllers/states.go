package controllers

import (
	"context"
	"time"

	"github.com/quintet-operators/quintet/extensions/resolve"

	"sigs.k8s.io/controller-runtime/pkg/client"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/helmclient"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
)

// RevisionMetadata describes the bundle of one revision.
type RevisionMetadata struct {
	Package string
	Image   string
	ocv1.BundleMetadata
	// SourceDigest fingerprints the spec.source that the bundle was resolved from. It may be empty.
	SourceDigest string
	// Requires is what the bundle needs beside itself.
	Requires []ocv1.Requirement

	configDigest string
	started      time.Time
	// undoes is set for a rollback.
	undoes *revision.Attempt
}

func metadataFrom(annotations map[string]string) *RevisionMetadata {
	started, _ := time.Parse(time.RFC3339, annotations[ocv1.RolloutStartedAnnotation]) // Without one there is no deadline.
	return &RevisionMetadata{
		Package:        annotations[ocv1.PackageNameAnnotation],
		Image:          annotations[ocv1.BundleReferenceAnnotation],
		BundleMetadata: revision.BundleOf(annotations),
		SourceDigest:   annotations[ocv1.SourceDigestAnnotation],
		Requires:       revision.Decode[[]ocv1.Requirement](annotations[ocv1.RequiresAnnotation]),
		configDigest:   annotations[ocv1.ConfigDigestAnnotation],
		started:        started,
		undoes:         revision.Undone(annotations),
	}
}

func (m *RevisionMetadata) annotations() map[string]string {
	return revision.BundleAnnotations(resolve.Result{BundleMetadata: m.BundleMetadata, Package: m.Package, Image: m.Image, Requires: m.Requires})
}

// RevisionStates says what an extension runs and what it is moving to.
type RevisionStates struct {
	// Installed is nil until a revision has rolled out.
	Installed *RevisionMetadata
	// RollingOut is oldest first.
	RollingOut []*RevisionMetadata
}

// newest returns the last revision that is rolling out, or else the installed one, which may be nil.
func (s RevisionStates) newest() *RevisionMetadata {
	if len(s.RollingOut) > 0 {
		return s.RollingOut[len(s.RollingOut)-1]
	}
	return s.Installed
}

// underWay returns the rollout that still answers the request with that digest, or nil.
func (s RevisionStates) underWay(sourceDigest string) *RevisionMetadata {
	if len(s.RollingOut) == 0 {
		return nil
	}
	switch newest := s.RollingOut[len(s.RollingOut)-1]; newest.SourceDigest {
	case sourceDigest:
		return newest // It supersedes any before it.
	case "":
		return s.RollingOut[0] // What it was asked for is not recorded.
	}
	return nil
}

// RevisionStatesGetter reads the state of an extension from where it is stored.
type RevisionStatesGetter interface {
	GetRevisionStates(ctx context.Context, ext *ocv1.ClusterExtension) (*RevisionStates, error)
}

// BoxcutterRevisionStatesGetter reads states from ClusterExtensionRevisions.
type BoxcutterRevisionStatesGetter struct {
	Reader client.Reader
}

// GetRevisionStates takes the highest revision that has succeeded as installed, and those above it as rolling out.
func (d *BoxcutterRevisionStatesGetter) GetRevisionStates(ctx context.Context, ext *ocv1.ClusterExtension) (*RevisionStates, error) {
	history, err := revision.List(ctx, d.Reader, ext.Name)
	if err != nil {
		return nil, err
	}
	states := &RevisionStates{}
	for _, rev := range history {
		switch {
		case rev.Archived():
		case revision.Succeeded(rev):
			// An earlier revision that never finished is about to be archived, and must not be resumed.
			states = &RevisionStates{Installed: metadataFrom(rev.Annotations)}
		default:
			states.RollingOut = append(states.RollingOut, metadataFrom(rev.Annotations))
		}
	}
	return states, nil
}

// HelmRevisionStatesGetter reads states from Helm releases.
type HelmRevisionStatesGetter struct {
	helmclient.ActionClientGetter
}

// GetRevisionStates takes the highest deployed version as installed. Nothing is ever rolling out.
func (d *HelmRevisionStatesGetter) GetRevisionStates(ctx context.Context, ext *ocv1.ClusterExtension) (*RevisionStates, error) {
	release, err := helmclient.LastDeployed(ctx, d.ActionClientGetter, ext)
	if err != nil {
		return nil, err
	}
	if release == nil {
		return &RevisionStates{}, nil
	}
	return &RevisionStates{Installed: metadataFrom(release.Labels)}, nil
}
