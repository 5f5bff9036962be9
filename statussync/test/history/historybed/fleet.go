package historybed

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/url"
	"time"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
)

// Fleet makes up the history of a fleet. The same settings give the same events.
type Fleet struct {
	Clusters int
	// Start is the time of event 0, and Interval the time between two events.
	Start    time.Time
	Interval time.Duration
	// Verbose numbers the messages, so that no two are alike.
	Verbose bool
}

// Templates is how many each cluster has. Each two share a root policy.
const Templates = 20

// Cluster returns the name of a cluster.
func Cluster(n int) string { return fmt.Sprintf("edge-%04d", n) }

// Template returns the name of a template.
func Template(n int) string { return Parent(n) + []string{"-config", "-operator"}[n%2] }

// Parent returns the name of a template's root policy.
func Parent(template int) string {
	return []string{"audit-log", "backup", "certificates", "etcd-encryption", "image-sources", "limits", "monitoring", "network", "pod-security", "rbac"}[template/2]
}

// Time returns the time of event i.
func (f Fleet) Time(i int) time.Time { return f.Start.Add(time.Duration(i) * f.Interval) }

// Event returns event i. Each template of each cluster reports in turn, and every fifth round its spec is edited.
func (f Fleet) Event(i int) complianceevents.Event {
	cluster, template, round := i%f.Clusters, i/f.Clusters%Templates, i/f.Clusters/Templates
	dice := rand.New(rand.NewPCG(1, uint64(i))).IntN(1000)
	state, finding := complianceevents.Compliant, "notification - %s [baseline] found as specified in namespace platform-%d"
	if odds := 20 + 300*(template%7/6) + 500*(cluster%23/22); dice < odds { // Some templates and clusters are worse.
		state, finding = complianceevents.NonCompliant, "violation - %s [baseline] found but not as specified in namespace platform-%d"
	} else if dice >= 990 {
		state, finding = complianceevents.Pending, "Dependencies were not satisfied: 1 is still pending (Policy platform.%s-%d)"
	}
	name := Template(template)
	message := fmt.Sprintf(finding, name, dice%50)
	if f.Verbose {
		message += fmt.Sprintf(" (check %d)", i)
	}
	return complianceevents.Event{
		Key:     fmt.Sprintf("platform.%s/%s/%x", Parent(template), name, f.Time(i).UnixNano()),
		Cluster: complianceevents.Cluster{Name: Cluster(cluster), ClusterID: fmt.Sprintf("6f1c0d2e-7b1a-4c55-9e40-%012d", cluster)},
		Event: complianceevents.Details{
			Compliance: state, Message: message, Timestamp: f.Time(i), ReportedBy: new("governance-policy-framework"),
		},
		ParentPolicy: &complianceevents.ParentPolicy{
			Name: Parent(template), Namespace: "platform",
			Categories: []string{"CM Configuration Management"}, Controls: []string{"CM-2 Baseline Configuration"}, Standards: []string{"NIST SP 800-53"},
		},
		Policy: complianceevents.Policy{
			APIGroup: "policy.open-cluster-management.io", Kind: "ConfigurationPolicy", Name: name, Severity: new([]string{"low", "medium", "high"}[template%3]),
			Spec: json.RawMessage(fmt.Sprintf(`{"remediationAction":"inform","object-templates":[{"complianceType":"musthave",`+
				`"objectDefinition":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":%q},"data":{"revision":"%d"}}}]}`, name, round/5)),
		},
	}
}

// Fill stores the events from first up to end by the server's own code, but in large transactions.
func (f Fleet) Fill(ctx context.Context, location string, first, end int) (err error) {
	s, err := store.Open(ctx, store.Source{Location: location})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	for first < end {
		var events []complianceevents.Event
		for ; first < end && len(events) < 20_000; first++ {
			events = append(events, f.Event(first))
		}
		if err := s.InsertAll(ctx, events); err != nil {
			return err
		}
	}
	return nil
}

// Connect opens a database with plain SQL, and with the durability that the server has.
func Connect(location string) (*sql.DB, error) {
	if !(store.Source{Location: location}).IsFile() {
		return sql.Open("pgx", location)
	}
	file := url.URL{Scheme: "file", Path: location, RawQuery: "_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)"}
	return sql.Open("sqlite", file.String())
}
