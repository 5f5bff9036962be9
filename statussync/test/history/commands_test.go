package history

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/shared/certs"
	"github.com/quintet-operators/quintet/shared/complianceevents"
)

func decode[T any](u user, text string) (value T) {
	require.NoError(u, json.Unmarshal([]byte(text), &value))
	return value
}

func (u user) write(name string, content []byte) string {
	path := u.file(name)
	require.NoError(u, os.WriteFile(path, content, 0o600))
	return path
}

func TestQueryAndReportReadWithTheCallersKubeconfig(t *testing.T) {
	u := parallel(t)
	database, ca := u.file("history.db"), u.newCA()
	require.NoError(u, fleet.Fill(u.Context(), database, 0, 240))
	serving, err := certs.Issue(ca, certs.Subject{Hosts: []string{"127.0.0.1"}}, time.Hour, time.Now())
	require.NoError(u, err)
	server := u.newServer("--database="+database, "--compliance-history-api-cert="+u.write("tls.crt", serving.Cert), "--compliance-history-api-key="+u.write("tls.key", serving.Key))
	require.NoError(u, server.Start(u.Context()))
	connection := []string{"--url=https://" + server.Address, "--ca-file=" + u.write("ca.crt", ca.Cert), "--kubeconfig=" + u.hub.Kubeconfig}
	args := func(line string) []string { return slices.Insert(strings.Fields(line), 1, connection...) }
	rows := func(line string) [][]string {
		rows, err := csv.NewReader(strings.NewReader(u.output(args(line)...))).ReadAll()
		require.NoError(u, err)
		return rows
	}

	table, notice, err := u.run(nil, args("query")...)
	require.NoError(u, err)
	assert.Regexp(u, `^TIME +CLUSTER +POLICY +TEMPLATE +STATE +ID +MESSAGE\n2025-03-10T23:00:00Z +edge-0001 +platform/rbac +rbac-operator +\w+ +240 `, table)
	assert.Equal(u, 51, strings.Count(table, "\n"))
	assert.Contains(u, notice, "There are more than these 50 events")
	assert.Len(u, rows("query -o csv"), 241)
	assert.Len(u, rows("query -o csv --limit=120"), 121)
	assert.Len(u, rows("query -o csv --since=2025-03-02 --until=2025-03-03T01:00:00+01:00"), 25)
	assert.Len(u, rows("query -o csv --since=1d"), 1)
	events := decode[[]complianceevents.Event](u, u.output(args("query -o json --include-spec --cluster=edge-0000 --policy=platform/backup --filter=policy.severity=high --filter=direction=asc")...))
	require.Len(u, events, 6)
	assert.Equal(u, fleet.Event(4).Event.Message, events[0].Event.Message)
	assert.JSONEq(u, string(fleet.Event(4).Policy.Spec), string(events[0].Policy.Spec))

	state := decode[complianceevents.FleetState](u, u.output(args("report -o json --at=2025-03-01T09:00:00Z")...))
	assert.Len(u, state.Data, 10)
	assert.Len(u, rows("report -o csv --template=backup-config,rbac-config"), 5)
	assert.Regexp(u, `of 2 clusters had violations. Templates: [1-9]\d* Compliant, 0 NonCompliant`, u.output(args("report --state=compliant")...))
	assert.Contains(u, u.output(args("report --html")...), "<!DOCTYPE html>")
	for _, command := range []string{"query", "report"} {
		_, notice, err := u.run(nil, args(command+" --policy=platform.backup")...)
		require.NoError(u, err)
		assert.Regexp(u, `^Nothing in the history matches.*\n.*use --policy=platform/backup`, notice)
	}

	for line, want := range map[string]string{
		"query --state=Violated":                   "--state must be",
		"query --since=03/01/2025":                 "a date such as 2025-03-01",
		"query --since=1d --until=2d":              "--since must be before --until",
		"query --filter=colour=red":                "400: an invalid query argument",
		"query --cluster=a --filter=cluster.name=": "given twice",
		"query --ca-file=":                         "Pass the server's CA with --ca-file",
		"query --ca-file=/dev/null":                "/dev/null is empty",
		"query --url=":                             "pass --url",
		"query --url=http://history.invalid":       "must use https",
		"query --kubeconfig=":                      "no credentials for the hub",
		"query --context=other":                    `"other" does not exist`,
		"report page.html":                         "only --html takes a file",
		"report --html -o csv":                     "none of the others",
		"report --since=1d":                        "use --at",
	} {
		stdout, stderr, err := u.run(nil, args(line)...)
		assert.Error(u, err, line)
		assert.Contains(u, stderr, want, line)
		assert.Empty(u, stdout, line)
	}
}

func TestABackupIsRestoredAndMovedToPostgreSQLWhileTheServersRun(t *testing.T) {
	u := parallel(t)
	database := u.file("history.db")
	client := u.start(u.newServer("--database=" + database))
	for i := range 5 {
		require.NoError(u, client.Record(u.Context(), fleet.Event(i)))
	}
	streamed, backup := u.output("backup", "--database="+database, "--to=-"), u.file("backup.db")
	u.output("backup", "--database="+database, "--to="+backup)
	_, stderr, _ := u.run(nil, "backup", "--database="+database, "--to="+backup)
	assert.Contains(u, stderr, "replaces no file")
	left, err := filepath.Glob(filepath.Join(filepath.Dir(database), "scratch*"))
	require.NoError(u, err)
	assert.Empty(u, left)

	// An addon reaches the new volume before the backup does.
	fresh := u.file("history.db")
	restored := u.start(u.newServer("--database=" + fresh))
	require.NoError(u, restored.Record(u.Context(), fleet.Event(4)))
	_, stderr, err = u.run([]byte(streamed[:len(streamed)/2]), "copy", "--from=-", "--to="+fresh)
	require.Error(u, err)
	assert.Contains(u, stderr, "malformed")
	stdout, stderr, err := u.run([]byte(streamed), "copy", "--from=-", "--to="+fresh)
	require.NoError(u, err, stderr)
	assert.Equal(u, "Added 4 events. The target had the other 1 already.\n", stdout)
	assert.Equal(u, 5, u.total(restored))

	url := u.postgres("fsync=off").URL("postgres")
	moved := u.start(u.newServer("--database=" + url))
	assert.Equal(u, "Copied 5 events, with their IDs.\n", u.output("copy", "--from="+backup, "--to="+url))
	want, err := client.List(u.Context(), nil)
	require.NoError(u, err)
	got, err := moved.List(u.Context(), nil)
	require.NoError(u, err)
	assert.Equal(u, want, got)
	assert.NoError(u, moved.Record(u.Context(), fleet.Event(5)))
}

func TestAnExportIsImportedOnceBesideWhatAnAddonHasReplayed(t *testing.T) {
	u := parallel(t)
	old, database := u.file("old.db"), u.file("history.db")
	require.NoError(u, fleet.Fill(u.Context(), old, 0, 600))
	exporter := u.newServer("--database=" + old)
	before := u.start(exporter)
	export := u.output("query", "--url=http://"+exporter.Address, "--kubeconfig="+u.hub.Kubeconfig, "--output=csv", "--include-spec")

	client := u.start(u.newServer("--database=" + database))
	replayed := fleet.Event(599)
	replayed.Policy.Spec = []byte(`{"edited": true}`)
	require.NoError(u, client.Record(u.Context(), replayed))
	_, stderr, err := u.run([]byte(export+"1,Violated"+strings.Repeat(",", 4)+"2025-03-01 10:00:00 +0000 UTC"+strings.Repeat(",", 15)+"\n"), "import", "--from=-", "--to="+database)
	require.Error(u, err)
	assert.Contains(u, stderr, fmt.Sprintf("after 599 new events: line %d: required field not provided: cluster.name", 1+strings.Count(export, "\n")))
	assert.Equal(u, "Added 0 events. The target had the other 600 already.\n", u.output("import", "--from="+u.write("reports.csv", []byte(export)), "--to="+database))
	assert.ErrorContains(u, client.Record(u.Context(), fleet.Event(598)), "409")

	standings := func(client *complianceevents.Client) []complianceevents.Standing {
		state, err := client.State(u.Context(), nil)
		require.NoError(u, err)
		for i := range state.Data {
			state.Data[i].EventID = 0
		}
		return state.Data
	}
	assert.Equal(u, standings(before), standings(client))
}
