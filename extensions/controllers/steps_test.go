package controllers

import (
	"context"
	"errors"
	"io/fs"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"k8s.io/apimachinery/pkg/api/meta"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

func TestAResultOrAnErrorEndsThePass(t *testing.T) {
	var ran int
	step := func(result *ctrl.Result, err error) ReconcileStepFunc {
		return func(context.Context, *reconcileState, *ocv1.ClusterExtension) (*ctrl.Result, error) {
			ran++
			return result, err
		}
	}
	later := &ctrl.Result{RequeueAfter: time.Second}

	result, err := (&ReconcileSteps{step(nil, nil), step(later, nil), step(nil, nil)}).Reconcile(t.Context(), nil)
	require.NoError(t, err)
	assert.Equal(t, *later, result)

	result, err = (&ReconcileSteps{step(later, assert.AnError), step(nil, nil)}).Reconcile(t.Context(), nil)
	require.ErrorIs(t, err, assert.AnError)
	assert.Zero(t, result)
	assert.Equal(t, 3, ran)
}

type answer struct {
	rolledOut bool
	err       error
}

func (a answer) Apply(context.Context, fs.FS, *ocv1.ClusterExtension, map[string]string, map[string]string) (bool, string, error) {
	return a.rolledOut, "halfway", a.err
}

func TestStatusFollowsTheAppliersAnswer(t *testing.T) {
	old := &RevisionMetadata{Image: "old"}
	next := &RevisionMetadata{Image: "next", BundleMetadata: ocv1.BundleMetadata{Name: "b", Version: "2.0.0"}}
	failure := errors.New("no")
	const failed = `error for resolved bundle "b" with version "2.0.0": no`

	for _, c := range []struct {
		before                 *RevisionMetadata
		answer                 answer
		installed, progressing string
	}{
		{nil, answer{}, "False Absent No bundle installed", "True RolloutInProgress halfway"},
		{nil, answer{err: failure}, "False Failed No bundle installed", "True Retrying " + failed},
		{old, answer{}, "True Succeeded Installed bundle old successfully", "True RolloutInProgress halfway"},
		{old, answer{err: reconcile.TerminalError(failure)}, "True Succeeded Installed bundle old successfully", "False Blocked " + failed},
		{old, answer{rolledOut: true}, "True Succeeded Installed bundle next successfully", "True Succeeded Desired state reached"},
		{old, answer{rolledOut: true, err: failure}, "True Succeeded Installed bundle next successfully", "True Retrying " + failed},
	} {
		ext := &ocv1.ClusterExtension{}
		_, err := ApplyBundle(c.answer)(t.Context(), &reconcileState{revisions: RevisionStates{Installed: c.before}, resolved: next}, ext)

		assert.ErrorIs(t, err, c.answer.err)
		for kind, want := range map[string]string{ocv1.TypeInstalled: c.installed, ocv1.TypeProgressing: c.progressing} {
			got := meta.FindStatusCondition(ext.Status.Conditions, kind)
			assert.Equal(t, want, string(got.Status)+" "+got.Reason+" "+got.Message)
		}
	}
}

func TestARolloutIsKeptWhileItAnswersTheRequest(t *testing.T) {
	unrecorded, stuck, newest := &RevisionMetadata{}, &RevisionMetadata{SourceDigest: "then"}, &RevisionMetadata{SourceDigest: "now"}

	assert.Same(t, newest, RevisionStates{RollingOut: []*RevisionMetadata{stuck, newest}}.underWay("now"))
	assert.Same(t, unrecorded, RevisionStates{RollingOut: []*RevisionMetadata{unrecorded, {}}}.underWay("now"))
	assert.Nil(t, RevisionStates{RollingOut: []*RevisionMetadata{stuck}}.underWay("now"))
}

type unreadableStates struct{}

func (unreadableStates) GetRevisionStates(context.Context, *ocv1.ClusterExtension) (*RevisionStates, error) {
	return nil, assert.AnError
}

func TestUnreadableStatesDoNotEraseAnApprovedVersion(t *testing.T) {
	for _, manual := range []bool{false, true} {
		ext := &ocv1.ClusterExtension{Status: ocv1.ClusterExtensionStatus{Install: &ocv1.ClusterExtensionInstallStatus{}}}
		if manual {
			ext.Spec.Upgrade.Approval = ocv1.UpgradeApprovalManual
		}
		_, err := RetrieveRevisionStates(unreadableStates{})(t.Context(), &reconcileState{}, ext)

		require.ErrorIs(t, err, assert.AnError)
		assert.Equal(t, manual, ext.Status.Install != nil)
	}
}
