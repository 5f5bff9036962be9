package history

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"

	"github.com/quintet-operators/quintet/deploy/internal/bench"
	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
	"github.com/quintet-operators/quintet/statussync/test/history/historybed"
)

const (
	smallHistory, largeHistory = 100_000, 1_000_000
	pageRounds, slowRounds     = 31, 5
	pageMilliseconds           = 50
)

// filter gives the arguments of a page in one round, for a history that ends at a time.
type filter struct {
	name      string
	arguments func(round int, end time.Time) string
}

func cluster(round int) string { return "cluster.name=" + historybed.Cluster(round*31) }

func manyClusters(round int) string {
	names := make([]string, 100)
	for i := range names {
		names[i] = historybed.Cluster(10*i + round%10)
	}
	return "cluster.name=" + strings.Join(names, ",")
}

func lastDays(days int, end time.Time) string {
	return "event.timestamp_after=" + end.AddDate(0, 0, -days).Format(time.RFC3339)
}

var filters = []filter{
	{"cluster", func(round int, _ time.Time) string { return cluster(round) }},
	{"cluster and template", func(round int, _ time.Time) string {
		return cluster(round) + "&policy.name=" + historybed.Template(round%historybed.Templates)
	}},
	{"cluster in the last 30 days", func(round int, end time.Time) string { return cluster(round) + "&" + lastDays(30, end) }},
	// It is also what a page costs a caller who may read only these.
	{"100 clusters", func(round int, _ time.Time) string { return manyClusters(round) }},
	{"template", func(round int, _ time.Time) string {
		return "policy.name=" + historybed.Template(round%historybed.Templates)
	}},
	{"policy and state", func(round int, _ time.Time) string {
		return "event.compliance=NonCompliant&parent_policy.name=" + historybed.Parent(round%historybed.Templates)
	}},
	{"state", func(int, time.Time) string { return "event.compliance=Pending" }},
	{"severity", func(int, time.Time) string { return "policy.severity=high" }},
	{"standard", func(int, time.Time) string { return "parent_policy.standards=NIST+SP+800-53" }},
	{"state in the last 30 days", func(_ int, end time.Time) string { return "event.compliance=NonCompliant&" + lastDays(30, end) }},
	{"the last year", func(_ int, end time.Time) string { return lastDays(365, end) }},
	{"100 clusters in the last year", func(round int, end time.Time) string { return manyClusters(round) + "&" + lastDays(365, end) }},
}

const rareText = "event.message_includes=platform.backup-config-49"

// searches go by the text of messages.
var searches = []filter{
	{"cluster and message text", func(round int, _ time.Time) string { return cluster(round) + "&event.message_includes=found" }},
	{"message text alone", func(int, time.Time) string { return "event.message_includes=violation" }},
	{"rare message text", func(int, time.Time) string { return rareText }},
	{"rare message text in the last 180 days", func(_ int, end time.Time) string { return rareText + "&" + lastDays(180, end) }},
	{"message text in the last 30 days", func(_ int, end time.Time) string { return "event.message_includes=violation&" + lastDays(30, end) }},
}

// sorted has an order that no index has. It is no filter, so it has no target.
var sorted = filter{"nothing, sorted by cluster", func(int, time.Time) string { return "sort=cluster.name" }}

// time returns the medians of both servers. They take turns, so that other work on the machine slows both alike.
func (f filter) time(ctx context.Context, rounds int, small, large server) ([]float64, error) {
	return timeInTurns(ctx, rounds, []server{small, large}, func(i, round int) string {
		return complianceevents.EventsPath + "?" + f.arguments(round, fleet.Time([]int{smallHistory, largeHistory}[i]))
	})
}

func queries(ctx context.Context, rig *bench.Rig, report *bench.Report) error {
	s, err := newSite(ctx, rig)
	if err != nil {
		return err
	}
	report.Load = fmt.Sprintf("%d and %d events of %d clusters with %d templates each; medians of pages of 20 with their totals",
		smallHistory, largeHistory, fleet.Clusters, historybed.Templates)
	small, large := s.path("small.db"), s.path("large.db")
	if err := fleet.Fill(ctx, small, 0, smallHistory); err != nil {
		return err
	}
	if _, err := s.command(ctx, "backup", "--database="+small, "--to="+large); err != nil {
		return err
	}
	if err := fleet.Fill(ctx, large, smallHistory, largeHistory); err != nil {
		return err
	}
	figures{report, sqlite}.noteSize("size on disk", large)
	if err := s.searchUnlikeMessages(ctx, figures{report, sqlite}); err != nil {
		return err
	}
	database, err := s.postgres(ctx)
	if err != nil { // SQLite can be measured without it.
		return cmp.Or(s.backedBy(ctx, figures{report, sqlite}, small, large), err)
	}
	var took time.Duration
	for name, file := range []string{small, large} {
		url, err := database.CreateDatabase(ctx, fmt.Sprint("history", name))
		if err == nil {
			took, err = s.command(ctx, "copy", "--from="+file, "--to="+url)
		}
		if err != nil {
			return err
		}
	}
	if err := s.backedBy(ctx, figures{report, sqlite}, small, large); err != nil {
		return err
	}
	figures{report, postgreSQL}.note("copy from SQLite", took.Seconds(), "s")
	return s.backedBy(ctx, figures{report, postgreSQL}, database.URL("history0"), database.URL("history1"))
}

func (f figures) noteSize(name, file string) {
	if info, err := os.Stat(file); err == nil {
		f.note(name, float64(info.Size())/largeHistory, "bytes an event")
	}
}

// searchUnlikeMessages measures a history in which no message repeats.
func (s site) searchUnlikeMessages(ctx context.Context, f figures) error {
	verbose, file := fleet, s.path("verbose.db")
	verbose.Verbose = true
	if err := verbose.Fill(ctx, file, 0, largeHistory); err != nil {
		return err
	}
	f.noteSize("no two messages alike, size on disk", file)
	large, err := s.serve(ctx, "verbose", file)
	if err != nil {
		return err
	}
	for _, search := range searches {
		medians, err := timeInTurns(ctx, slowRounds, []server{large}, func(_, round int) string {
			return complianceevents.EventsPath + "?" + search.arguments(round, fleet.Time(largeHistory))
		})
		if err != nil {
			return err
		}
		f.atMost("no two messages alike, page by "+search.name, medians[0], pageMilliseconds, "ms")
	}
	return s.Processes.KillAll()
}

func (s site) command(ctx context.Context, args ...string) (time.Duration, error) {
	started := time.Now()
	_, err := programs.Output(exec.CommandContext(ctx, s.program, append([]string{"history"}, args...)...))
	return time.Since(started), err
}

// backedBy measures servers on the two databases.
func (s site) backedBy(ctx context.Context, f figures, smallDatabase, largeDatabase string) error {
	small, err := s.serve(ctx, f.engine+"-small", smallDatabase)
	if err != nil {
		return err
	}
	large, err := s.serve(ctx, f.engine, largeDatabase)
	if err != nil {
		return err
	}
	if err := pages(ctx, f, small, large); err != nil {
		return err
	}
	if err := slowAnswers(ctx, f, small, large); err != nil {
		return err
	}
	if err := s.export(ctx, f, large); err != nil {
		return err
	}
	rate, err := s.post(ctx, f, large, largeHistory)
	if err != nil {
		return err
	}
	f.note("durable events added to the large history", rate, "a second")
	return s.Processes.KillAll()
}

func slowAnswers(ctx context.Context, f figures, small, large server) error {
	medians, err := timeInTurns(ctx, slowRounds, []server{large}, func(_, round int) string {
		return complianceevents.StatePath + "?at=" + fleet.Time(largeHistory*(round+1)/(slowRounds+1)).Format(time.RFC3339)
	})
	if err != nil {
		return err
	}
	f.atMost("the fleet at a time", medians[0], 1000, "ms")
	if medians, err = sorted.time(ctx, slowRounds, small, large); err != nil {
		return err
	}
	f.note("page by "+sorted.name, medians[1], "ms")
	f.note("page by "+sorted.name+", large over small", medians[1]/medians[0], "times")
	return nil
}

func pages(ctx context.Context, f figures, small, large server) error {
	for _, filter := range slices.Concat(filters, searches) {
		medians, err := filter.time(ctx, pageRounds, small, large)
		if err != nil {
			return err
		}
		f.atMost("page by "+filter.name, medians[1], pageMilliseconds, "ms")
		f.atMost("page by "+filter.name+", large over small", medians[1]/medians[0], 2, "times")
	}
	return nil
}

func (s site) export(ctx context.Context, f figures, large server) error {
	var rows int
	costs, err := s.Measure(ctx, []bench.Subject{large.Subject}, func(ctx context.Context) error {
		return large.get(ctx, complianceevents.ReportPath, func(body io.Reader) error {
			lines := bufio.NewScanner(body)
			for lines.Scan() {
				rows++
			}
			return lines.Err()
		})
	})
	if err != nil {
		return err
	} else if rows-1 != largeHistory {
		return fmt.Errorf("the export has %d events", rows-1)
	}
	f.atMost("peak memory of a full CSV export", costs[0].PeakMiB(), 100, "MiB")
	f.note("time of a full CSV export", costs[0].Seconds, "s")
	return nil
}

// timeInTurns returns each server's median milliseconds until the last byte of an answer that is not empty.
func timeInTurns(ctx context.Context, rounds int, servers []server, path func(server, round int) string) ([]float64, error) {
	times := make([][]float64, len(servers))
	for round := range rounds {
		for i, server := range servers {
			started := time.Now()
			err := server.get(ctx, path(i, round), func(body io.Reader) error {
				text, err := io.ReadAll(body)
				if err == nil && bytes.HasPrefix(text, []byte(`{"data":[]`)) {
					err = fmt.Errorf("%s selects nothing", path(i, round))
				}
				return err
			})
			if err != nil {
				return nil, err
			}
			times[i] = append(times[i], time.Since(started).Seconds()*1000)
		}
	}
	medians := make([]float64, len(servers))
	for i := range times {
		medians[i] = bench.Median(times[i])
	}
	return medians, nil
}

func (s server) get(ctx context.Context, path string, read func(io.Reader) error) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+path, nil)
	if err != nil {
		return err
	}
	response, err := s.http.Do(request)
	if err != nil {
		return err
	}
	defer func() { _ = response.Body.Close() }()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("%s answers %s with %s", s.Name, path, response.Status)
	}
	return read(response.Body)
}
