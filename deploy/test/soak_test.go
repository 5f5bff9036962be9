//go:build long

package test

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
	statussync "github.com/quintet-operators/quintet/statussync/test/local"
)

// changes are what each component's users do in the n-th round of a soak. Each waits until it has been carried out.
var changes = map[string]func(j journey, n int){
	"authproxy": func(j journey, n int) {
		j.do("patch", "authproxyworkload/orders-db", "--namespace=shop", "--type=merge", fmt.Sprintf(`--patch={"spec":{"authProxyContainer":{"maxConnections":%d}}}`, n+1))
	},
	"aaq-operator": func(j journey, n int) {
		namespace := fmt.Sprint("burst-", n)
		j.example(namespace, "quota.yaml", "render-farm", namespace)
		j.example(namespace, "pods.yaml", "render-farm", namespace)
		j.await("^1 1$", `{.status.used.requests\.cpu} {.status.waiting}`, "arq/compute", "--namespace="+namespace)
		j.do("delete", "namespace", namespace, "--wait=false")
	},
	"statussync": func(journey, int) {}, // Seeing that it works sends a report.
	"extensions": func(j journey, n int) {
		j.do("patch", greeter, "--type=merge", fmt.Sprintf(
			`--patch={"spec":{"config":{"configType":"Inline","inline":{"deploymentConfig":{"env":[{"name":"ROUND","value":"%d"}]}}}}}`, n))
	},
	"k3s-controlplane": func(j journey, n int) {
		replicas := 2 - n%2
		j.do("patch", "cluster/edge", "--namespace=fleet", "--type=merge", fmt.Sprintf(`--patch={"spec":{"topology":{"controlPlane":{"replicas":%d}}}}`, replicas))
		j.await(fmt.Sprintf("^%d %[1]d$", replicas), "{.items[*].status.replicas} {.items[*].status.readyReplicas}", "kthreescontrolplanes", "--namespace=fleet")
	},
}

// use is what a process takes: bytes of memory, goroutines, and bytes in its volumes.
type use [3]float64

func (j journey) measure(e endpoint) (u use) {
	testbed.Eventually(j.T, func(c *assert.CollectT) {
		scraped := e.get(c, "/metrics")
		for i, name := range []string{"process_resident_memory_bytes", "go_goroutines"} {
			match := regexp.MustCompile(`(?m)^` + name + ` (.+)$`).FindStringSubmatch(scraped)
			require.NotNil(c, match, name)
			u[i], _ = strconv.ParseFloat(match[1], 64)
		}
	})
	volumes := []string{j.bed.StatePath(e.cluster.Name, "volumes", e.process)}
	if e.process == statussync.History {
		volumes, _ = filepath.Glob(j.bed.StatePath(e.cluster.Name, "volumes", "claim-*"))
		require.NotEmpty(j, volumes)
	}
	for _, volume := range volumes {
		_ = filepath.WalkDir(volume, func(_ string, entry fs.DirEntry, err error) error {
			if err == nil && !entry.IsDir() { // Files come and go meanwhile.
				if info, err := entry.Info(); err == nil {
					u[2] += float64(info.Size())
				}
			}
			return nil
		})
	}
	return u
}

func median(samples []use, i int) float64 {
	return slices.SortedFunc(slices.Values(samples), func(a, b use) int { return int(a[i] - b[i]) })[len(samples)/2][i]
}

// Operators are killed in the first third only, since a restart would hide a leak. The other two thirds are compared.
func TestSoak(t *testing.T) {
	minutes, err := strconv.Atoi(os.Getenv("QUINTET_MINUTES"))
	require.NoError(t, err, "MINUTES must be a number")
	m := newManagement(t)
	var all []journey
	for _, component := range slices.Backward(workspace.Components) {
		j := journey{T: t, management: m, subject: subjects[component](t, m)}
		j.install(programs.Root())
		j.use(j)
		all = append(all, j)
	}

	samples, pids := map[string]*[3][]use{}, map[string]int{}
	start, third, rounds := time.Now(), time.Duration(minutes)*time.Minute/3, 0
	defer func() { // Also after a round that failed.
		t.Logf("%d rounds, and %d restarts of the API server", rounds, rounds/8)
		assertFlat(t, samples)
	}()
	for ; time.Since(start) < 3*third; rounds++ {
		part := time.Since(start) / third
		for _, j := range all {
			changes[j.component](j, rounds)
		}
		if victims := all[rounds%len(all)].metrics; part == 0 {
			require.NoError(t, m.Kill(victims[rounds/len(all)%len(victims)].process))
		}
		if rounds%8 == 7 {
			require.NoError(t, m.RestartControlPlane(m.ctx))
		}
		for _, j := range all {
			j.works(j)
			for _, e := range j.metrics {
				if samples[e.process] == nil {
					samples[e.process] = &[3][]use{}
				}
				samples[e.process][part] = append(samples[e.process][part], j.measure(e))
				if pid := m.bed.Processes.PID(e.process); part > 0 && pids[e.process] != pid {
					assert.Zero(t, pids[e.process], "%s restarted by itself in round %d", e.process, rounds)
					pids[e.process] = pid
				}
			}
		}
	}
}

func assertFlat(t *testing.T, samples map[string]*[3][]use) {
	for process, parts := range samples {
		require.NotEmpty(t, parts[1], "it was too short")
		require.NotEmpty(t, parts[2], "it was too short")
		diskSlack := 1 << 20
		if process == statussync.History { // It is meant to grow. Each round's event adds its index pages to SQLite's log.
			diskSlack += (len(parts[1]) + len(parts[2])) / 2 * (128 << 10)
		}
		var line []string
		for i, what := range []struct {
			name  string
			slack float64
		}{{"bytes of memory", 4 << 20}, {"goroutines", 10}, {"bytes on disk", float64(diskSlack)}} {
			before, after := median(parts[1], i), median(parts[2], i)
			line = append(line, fmt.Sprintf("%.0f to %.0f %s", before, after, what.name))
			assert.LessOrEqual(t, after, before*1.05+what.slack, "%s of %s", what.name, process)
		}
		t.Log(process+":", strings.Join(line, ", "))
	}
}
