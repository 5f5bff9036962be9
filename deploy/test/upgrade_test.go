//go:build long

package test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
	statussync "github.com/quintet-operators/quintet/statussync/test/local"
)

// install installs or upgrades the chart and the program of a checkout.
func (j journey) install(checkout string) {
	j.Helper()
	release := testbed.Release{Component: j.component, Namespace: j.namespace, Checkout: checkout, Values: j.values}
	for _, e := range j.metrics {
		if e.cluster == j.Cluster {
			release.Deployments = append(release.Deployments, e.process)
		}
	}
	require.NoError(j, j.Install(j.ctx, release))
}

// history returns every event that the history server has, oldest first.
func (j journey) history(t require.TestingT, hub *testbed.Cluster) string {
	address, err := hub.Address(statussync.History, 8384)
	require.NoError(t, err)
	ca, err := hub.Kubectl(j.ctx, "get", "configmap", statussync.History+"-ca", "--namespace="+j.namespace, `--output=jsonpath={.data.ca\.crt}`)
	require.NoError(t, err)
	events, complaint, code := j.command("history", "query", "--kubeconfig="+hub.Kubeconfig, "--url=https://"+address, "--ca-file="+j.file(ca), "--output=csv")
	require.Zero(t, code, complaint)
	return events
}

func TestUpgradingAndRollingBackLosesAndRollsNothing(t *testing.T) {
	components, err := workspace.Select([]string{os.Getenv("QUINTET_COMPONENTS")})
	require.NoError(t, err)
	m := newManagement(t)
	m.checkout = t.TempDir()
	require.NoError(t, workspace.Export(m.ctx, os.Getenv("QUINTET_BASE"), m.checkout), "BASE must name a commit")
	for _, component := range slices.Backward(components) {
		lowerVersion(t, m.checkout, component)
		j := journey{management: m, subject: subjects[component](t, m), program: workspace.Path("bin", "statussync")}
		t.Run(j.component, func(t *testing.T) {
			j.T = t
			j.install(m.checkout)
			j.use(j)
			j.works(j)
			before := j.stored()
			for _, checkout := range []string{programs.Root(), m.checkout} {
				if j.component == "statussync" {
					j.movesTheHistory(checkout)
				}
				j.install(checkout)
				if j.reaches != nil {
					version, err := programs.VersionAt(checkout, component)
					require.NoError(t, err)
					j.reaches(j, version)
				}
				j.works(j)
				assert.Equal(t, before, j.stored(), checkout)
				j.acceptsItsExamples()
			}
		})
	}
}

// lowerVersion sees to it that the version changes, which it does only with a release.
func lowerVersion(t *testing.T, checkout, component string) {
	current, versionErr := programs.Version(component)
	name := filepath.Join(checkout, component, "chart", "Chart.yaml")
	text, err := os.ReadFile(name)
	require.NoError(t, errors.Join(versionErr, err))
	require.NoError(t, os.WriteFile(name, []byte(strings.ReplaceAll(string(text), "ersion: "+current+"\n", "ersion: "+current+"-base\n")), 0o600))
}

// stored lists users' objects with what they hold.
func (j journey) stored() string {
	if j.component == "extensions" {
		j.objects = []string{j.objects[0] + ",clusterextensionrevisions", j.objects[1]}
	}
	return j.identities() + j.do(append([]string{"get", `--output=jsonpath={range .items[*]}{.metadata.name} {.spec} {.data}{"\n"}{end}`}, j.objects...)...)
}

func (j journey) movesTheHistory(checkout string) {
	_, err := programs.Component(j.ctx, j.component)
	require.NoError(j, err)
	hub := j.metrics[1].cluster
	var before string
	testbed.Eventually(j.T, func(c *assert.CollectT) {
		before = j.history(c, hub)
		assert.Contains(c, before, "no such namespace")
	})
	_, _, err = statussync.InstallHistory(j.ctx, hub, checkout)
	require.NoError(j, err)
	assert.Subset(j, strings.Split(j.history(j, hub), "\n"), strings.Split(before, "\n"))
}
