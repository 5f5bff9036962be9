package controllers

import (
	"testing"

	"github.com/stretchr/testify/assert"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/machinery"
)

func TestOnlyAnOwnerCountsOnHearingThatAnObjectHasGone(t *testing.T) {
	for action, watched := range map[machinery.Action]bool{machinery.ActionMaintain: true, machinery.ActionTakeOver: false} {
		phase := machinery.PhaseResult{Objects: []machinery.ObjectResult{{Action: machinery.ActionTakeOver}, {Action: action, Problem: "is being deleted"}}}
		assert.Equal(t, watched, markRollout(&ocv1.ClusterExtensionRevision{}, machinery.RevisionResult{Phases: []machinery.PhaseResult{phase}}, nil), action)
	}
}
