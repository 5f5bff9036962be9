package rollout

import (
	"testing"
	"testing/fstest"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

func TestARenderingIsNotRememberedAcrossAChangedApproval(t *testing.T) {
	ext := &ocv1.ClusterExtension{}
	ext.Spec.Upgrade.ApprovedVersion = "1.1.0"
	automatic, err := digestOf(fstest.MapFS{}, ext, nil, nil)
	require.NoError(t, err)

	ext.Spec.Upgrade.Approval = ocv1.UpgradeApprovalManual
	manual, err := digestOf(fstest.MapFS{}, ext, nil, nil)

	require.NoError(t, err)
	assert.NotEqual(t, automatic, manual)
}
