//go:build e2e

package e2e

import (
	"bytes"
	"fmt"
	"io"
	"net"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/deploy/internal/node"
	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/postgres"
	"github.com/quintet-operators/quintet/shared/testbed/process"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

const (
	archiveName, archiveNamespace = "archive-statussync", "history-archive"
	archiveFile                   = "/var/lib/history/history.db"
	// restoredEvents are more than SQLite sorts in memory.
	restoredEvents = 10_000
)

var archiveFleet = historybed.Fleet{Clusters: 10, Start: time.Date(2025, 3, 1, 0, 0, 0, 0, time.UTC), Interval: time.Minute}

// TestHistory follows the manual of the history server, from a restore to PostgreSQL.
func TestHistory(t *testing.T) {
	t.Run("statussync", func(t *testing.T) {
		a := &archive{}
		for _, stage := range []struct {
			name string
			run  func(user)
		}{
			{"restores a backup into a running pod", a.restore},
			{"keeps its events and its CA through an uninstall", a.reinstall},
			{"streams a backup out of the pod", a.backUp},
			{"moves to PostgreSQL and two replicas", a.outgrow},
		} {
			if !t.Run(stage.name, func(t *testing.T) { stage.run(user{t, theSite(t)}) }) {
				component{namespace: archiveNamespace}.showPods(user{t, theSite(t)})
				return
			}
		}
	})
}

// archive is a release of the history role.
type archive struct {
	chart chart
	// ca is read once, as an addon's is.
	ca     string
	events int
}

func (a *archive) install(u user, values ...string) {
	u.install(archiveName, archiveNamespace, a.chart, append(values, "role=history", "history.hosts={127.0.0.1}")...)
}

func (a *archive) restore(u user) {
	a.chart = u.publish("statussync")
	in := "--namespace=" + u.namespace(archiveNamespace)
	u.apply("default", u.example("statussync", "auditor.yaml", "auditor", "archivist", "[edge-1]", "[]"))
	u.apply("", `{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: recorder},
  rules: [{apiGroups: [policy.open-cluster-management.io], resources: [policies/status], verbs: [patch]}]}`)
	u.kubectl("create", "clusterrolebinding", "recorder", "--clusterrole=recorder", "--serviceaccount=default:archivist")
	a.install(u)

	backup := filepath.Join(u.TempDir(), "backup.db")
	require.NoError(u, archiveFleet.Fill(u.Context(), backup, 0, restoredEvents))
	content, err := os.ReadFile(backup)
	require.NoError(u, err)
	u.awaitPods(archiveNamespace, archiveName)
	a.ca, a.events = u.kubectl("get", in, "configmap/"+archiveName+"-ca", `--output=jsonpath={.data.ca\.crt}`), restoredEvents
	assert.Equal(u, "Copied 10000 events, with their IDs.\n", string(a.exec(u, content, "copy", "--from=-", "--to="+archiveFile)))

	var sorted int
	for _, err := range a.check(u, "service/"+archiveName, "443").Export(u.Context(), url.Values{"sort": {"event.message"}, "include_spec": {""}}) {
		require.NoError(u, err, "the root file system is read-only")
		sorted++
	}
	assert.Equal(u, a.events, sorted)
}

func (a *archive) reinstall(u user) {
	u.uninstall(archiveName, archiveNamespace)
	a.install(u)
	u.awaitPods(archiveNamespace, archiveName)
	a.check(u, "service/"+archiveName, "443")
}

func (a *archive) backUp(u user) {
	backup := filepath.Join(u.TempDir(), "backup.db")
	require.NoError(u, os.WriteFile(backup, a.exec(u, nil, "backup", "--database="+archiveFile, "--to=-"), 0o600))
	db, err := historybed.Connect(backup)
	require.NoError(u, err)
	defer func() { assert.NoError(u, db.Close()) }()
	var events int
	const withTheirMessages = "SELECT count(m.message) FROM history_events e JOIN history_messages m ON m.id = e.message_id"
	require.NoError(u, db.QueryRowContext(u.Context(), withTheirMessages).Scan(&events))
	assert.Equal(u, a.events, events)
}

func (a *archive) outgrow(u user) {
	in := "--namespace=" + archiveNamespace
	u.kubectl("create", "secret", "generic", "history-database", in, "--from-literal=connectionURL="+postgresOnTheNode(u))
	image := u.kubectl("get", in, "deployment/"+archiveName, "--output=jsonpath={.spec.template.spec.containers[0].image}")
	a.install(u, "replicas=0")
	u.awaitPods(archiveNamespace, archiveName)
	u.apply(archiveNamespace, u.example("statussync", "copy-to-postgres.yaml", "IMAGE", image, "statussync-history", archiveName))
	u.expect(archiveNamespace, "job/copy-to-postgres", "{.status.succeeded}", "1")

	a.install(u, "replicas=2", "history.postgres.secret=history-database")
	for _, pod := range u.awaitPods(archiveNamespace, archiveName) {
		a.check(u, "pod/"+pod.Name, "8384")
	}
	u.expect(archiveNamespace, "persistentvolumeclaim/"+archiveName, "{.status.phase}{.metadata.deletionTimestamp}", "Bound")
	u.uninstall(archiveName, archiveNamespace)
}

// check finds every event so far through a forwarded port, and records one more.
func (a *archive) check(u user, target, targetPort string) *complianceevents.Client {
	archivist, err := u.cluster.ConfigFor(u.Context(), "default", "archivist")
	require.NoError(u, err)
	name := fmt.Sprint("forward-", a.events)
	address, err := u.bed.Ports.Address(name, 443)
	require.NoError(u, err)
	_, port, _ := net.SplitHostPort(address)
	require.NoError(u, u.bed.Processes.Start(process.Spec{Name: name, Path: u.kubectlPath(), Env: os.Environ(), Args: []string{
		"port-forward", "--kubeconfig=" + *kubeconfig, "--namespace=" + archiveNamespace, target, port + ":" + targetPort,
	}}))
	u.Cleanup(func() { assert.NoError(u, u.bed.Processes.Kill(name)) })
	history, err := complianceevents.NewClient(complianceevents.Options{URL: "https://" + address, CA: []byte(a.ca), Hub: archivist})
	require.NoError(u, err)
	u.eventually(func(c *assert.CollectT) {
		page, err := history.List(u.Context(), nil)
		require.NoError(c, err)
		require.EqualValues(c, a.events, page.Metadata.Total)
		assert.EqualValues(c, a.events, page.Data[0].ID)
	})
	require.NoError(u, history.Record(u.Context(), archiveFleet.Event(a.events)))
	a.events++
	return history
}

// exec runs `statussync history` in the pod, which has no shell.
func (a *archive) exec(u user, input []byte, args ...string) []byte {
	var stderr bytes.Buffer
	command := exec.CommandContext(u.Context(), u.kubectlPath(), append([]string{
		"exec", "--stdin", "--kubeconfig=" + *kubeconfig, "--namespace=" + archiveNamespace, "deployment/" + archiveName, "--", "statussync", "history",
	}, args...)...)
	command.Stdin, command.Stderr = bytes.NewReader(input), &stderr
	output, err := command.Output()
	require.NoError(u, err, stderr.String())
	return output
}

func (u user) kubectlPath() string {
	path, err := programs.Kubectl.Path(u.Context())
	require.NoError(u, err)
	return path
}

// postgresOnTheNode starts a server on loopback, and returns the URL under which a relay offers it to pods.
func postgresOnTheNode(u user) string {
	if *registryForPods != node.RegistryForPods {
		u.Skip("PostgreSQL runs on this machine, which only the pods of our own node can reach")
	}
	_, err := postgres.Find()
	testbed.Optional(u, err)
	server, err := postgres.Start(u.Context(), "fsync=off")
	require.NoError(u, err)
	host, _, _ := net.SplitHostPort(node.RegistryForPods)
	relay, err := net.Listen("tcp", host+":0")
	require.NoError(u, err)
	u.Cleanup(func() { _, _ = relay.Close(), server.Close() })
	pass := func(to, from net.Conn) {
		_, _ = io.Copy(to, from)
		_ = to.Close()
	}
	go func() {
		for pod, err := relay.Accept(); err == nil; pod, err = relay.Accept() {
			if database, err := net.Dial("tcp", server.Address); err == nil {
				go pass(database, pod)
				go pass(pod, database)
			}
		}
	}()
	return strings.Replace(server.URL("postgres"), server.Address, relay.Addr().String(), 1)
}
