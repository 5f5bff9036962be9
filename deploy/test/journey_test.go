package test

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/deploy/internal/workspace"
	"github.com/quintet-operators/quintet/shared/takeover"
	"github.com/quintet-operators/quintet/shared/testbed"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

// subject is a component, and what its users do with it.
type subject struct {
	component, namespace string
	// values are for every installation but that of the takeover, which gets ownValues beside those that it finds.
	values, ownValues string
	// objects are the arguments with which kubectl gets all that is the users'.
	objects []string
	metrics []endpoint
	// use brings users' objects to mid-life, and works gives the operator something to do for them and sees it done.
	use, works func(journey)
	// reaches, if set, waits for what the operator installs in turn to be of a version.
	reaches func(j journey, version string)
	// age makes the objects look as the replaced system leaves them, and takenOver checks them afterwards.
	age       func(journey)
	takenOver func(journey, takeover.Report)
	// leave, if set, runs between helm uninstall and the component's own command.
	leave func(journey)
}

var subjects = map[string]func(*testing.T, management) subject{
	"authproxy": authproxySubject, "aaq-operator": aaqSubject, "statussync": statussyncSubject, "extensions": extensionsSubject, "k3s-controlplane": k3sSubject,
}

// journey takes a subject through an installation's whole life.
type journey struct {
	*testing.T
	management
	subject
	program string
	// rendered is a file with the chart's manifests.
	rendered string
}

func TestInstallingByGitOpsTakingOverAndLeaving(t *testing.T) {
	m := newManagement(t)
	for _, component := range slices.Backward(workspace.Components) { // The slowest go first.
		j := journey{management: m, subject: subjects[component](t, m)}
		program, err := programs.Component(m.ctx, j.component)
		require.NoError(t, errors.Join(err, m.bed.Load(j.component, program)))
		j.program, j.rendered = program, filepath.Join(t.TempDir(), "rendered.yaml")
		t.Run(j.component, func(t *testing.T) {
			t.Parallel()
			stage := func(name string, run func(journey)) {
				require.True(t, t.Run(name, func(t *testing.T) { j.T = t; run(j) }))
			}
			stage("applying the rendered chart again changes nothing", journey.applyRepeatedly)
			stage("the metrics of its alerts and panels are exported", journey.exportsWhatItsChartWatches)
			stage("the printed commands take over", journey.takeOver)
			stage("leaving and returning loses nothing", journey.leaveAndReturn)
			stage("every example is accepted", journey.acceptsItsExamples)
			stage("the manual's way back loses nothing", journey.goBack)
		})
	}
}

func (j journey) do(args ...string) string {
	j.Helper()
	return j.kubectl(j, args...)
}

func (j journey) apply(manifests string, args ...string) {
	j.Helper()
	testbed.Eventually(j.T, func(c *assert.CollectT) { assert.NoError(c, j.Apply(j.ctx, []byte(manifests), args...)) })
}

// examplePath is in the checkout that was installed first, since its users wrote their manifests against that one.
func (j journey) examplePath(name string) string {
	return filepath.Join(cmp.Or(j.checkout, programs.Root()), j.component, "examples", name)
}

// example applies a file of the component's examples, after replacing pairs of old and new text.
func (j journey) example(namespace, name string, replacements ...string) {
	j.Helper()
	text, err := os.ReadFile(j.examplePath(name))
	require.NoError(j, err)
	j.apply("{apiVersion: v1, kind: Namespace, metadata: {name: "+namespace+"}}", "--field-manager=namespaces")
	j.apply(strings.NewReplacer(replacements...).Replace(string(text)), "--namespace="+namespace)
}

// await waits until a JSONPath over what kubectl gets matches.
func (j journey) await(pattern, path string, what ...string) {
	j.Helper()
	testbed.Eventually(j.T, func(c *assert.CollectT) {
		assert.Regexp(c, pattern, j.kubectl(c, append([]string{"get", "--output=jsonpath=" + path}, what...)...))
	})
}

func (j journey) file(text string) string {
	name := filepath.Join(j.TempDir(), "file.yaml")
	require.NoError(j, os.WriteFile(name, []byte(text), 0o600))
	return name
}

func (j journey) command(args ...string) (output, complaint string, code int) {
	var stderr strings.Builder
	cmd := exec.CommandContext(j.ctx, j.program, args...)
	cmd.Dir, cmd.Env, cmd.Stderr = programs.Root(), []string{"KUBECONFIG=" + j.Kubeconfig}, &stderr
	stdout, _ := cmd.Output() // The code tells.
	return string(stdout), stderr.String(), cmd.ProcessState.ExitCode()
}

func (j journey) check(t require.TestingT, args ...string) (report takeover.Report) {
	output, complaint, code := j.command(append([]string{"takeover", "check", "--output=json"}, args...)...)
	require.NoError(t, json.Unmarshal([]byte(output), &report), complaint)
	assert.Equal(t, report.State == takeover.Blocked || report.State == takeover.Unfinished, code == 2)
	return report
}

// identities lists users' objects with their UIDs.
func (j journey) identities() string {
	j.Helper()
	list := j.do(append([]string{"get", `--output=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.uid} {.metadata.deletionTimestamp}{"\n"}{end}`}, j.objects...)...)
	require.NotEmpty(j, list)
	return list
}

// spare is a namespace with further objects, which is deleted while no operator is there.
func (j journey) spare() string { return j.component + "-spare" }

func (j journey) applyRepeatedly() {
	manifests, err := j.Helm(j.ctx, "template", j.component, j.component+"/chart", "--namespace="+j.namespace, "--values="+j.file(j.values))
	require.NoError(j, errors.Join(err, os.WriteFile(j.rendered, []byte(manifests), 0o600)))
	j.apply("{apiVersion: v1, kind: Namespace, metadata: {name: " + j.namespace + "}}")
	sync := []string{"apply", "--server-side", "--field-manager=gitops", "--filename=" + j.rendered}
	j.do(sync...)
	require.NoError(j, j.AwaitDeployment(j.ctx, j.namespace, j.component))
	j.use(j)
	if strings.Contains(manifests, "\nkind: Job\n") { // A hook is applied too, and must do nothing.
		j.do("wait", "jobs", "--all", "--namespace="+j.namespace, "--for=condition=Complete")
	}

	versions := []string{"get", "--filename=" + j.rendered, `--output=jsonpath={range .items[*]}{.kind}/{.metadata.name} {.metadata.resourceVersion}{"\n"}{end}`}
	before := j.do(versions...)
	j.do(sync...) // It is not forced, so a field that the operator also writes would be a conflict.
	j.works(j)
	assert.Equal(j, before, j.do(versions...))
}

func (j journey) renderedParts() (definitions, rest []string) {
	text, err := os.ReadFile(j.rendered)
	require.NoError(j, err)
	for document := range strings.SplitSeq(string(text), "\n---\n") {
		if strings.Contains(document, "\nkind: CustomResourceDefinition\n") {
			definitions = append(definitions, document)
		} else {
			rest = append(rest, document)
		}
	}
	return definitions, rest
}

func (j journey) oldManifests() (controllers, webhooks string) {
	old, err := os.ReadFile(filepath.Join("testdata", j.component+".yaml"))
	require.NoError(j, err)
	controllers, webhooks, _ = strings.Cut(strings.ReplaceAll(string(old), "NOW", time.Now().UTC().Format(metav1.RFC3339Micro)), "\n# Webhooks\n")
	return controllers, webhooks
}

// becomeTheOldSystem leaves of ours only the CRDs and users' objects, and those as another's.
func (j journey) becomeTheOldSystem() {
	definitions, rest := j.renderedParts()
	j.do("delete", "deployment", j.component, "--namespace="+j.namespace, "--cascade=foreground")
	j.do("delete", "--ignore-not-found", "--filename="+j.file(strings.Join(rest, "\n---\n")))
	admin, err := j.Client()
	require.NoError(j, err)
	for _, crd := range decode[apiextensionsv1.CustomResourceDefinition](j.T, definitions) {
		require.NoError(j, admin.Get(j.ctx, client.ObjectKeyFromObject(&crd), &crd))
		maps.DeleteFunc(crd.Labels, func(key, _ string) bool { return strings.HasPrefix(key, "app.kubernetes.io/") })
		crd.Annotations, crd.ManagedFields[0].Manager = nil, "old-manifest"
		require.NoError(j, admin.Update(j.ctx, &crd))
	}
	// The webhooks come last, since with no server behind them they refuse every edit.
	controllers, webhooks := j.oldManifests()
	j.apply(controllers, "--field-manager=old-manifest")
	j.age(j)
	if webhooks != "" {
		j.apply(webhooks, "--field-manager=old-manifest")
	}
}

func (j journey) takeOver() {
	j.becomeTheOldSystem()
	before := j.identities()
	audit, err := os.ReadFile(j.AuditLog())
	require.NoError(j, err)

	own := "--values=" + j.file(j.ownValues)
	report := j.check(j, own)
	require.Equal(j, takeover.Ready, report.State, "%+v", report)
	text, _, _ := j.command("takeover", "check", own)
	j.Log(text)
	for _, command := range report.Commands {
		assert.Contains(j, text, "\n  "+command.String()+"\n")
		_, err := map[string]func(context.Context, ...string) (string, error){"kubectl": j.Kubectl, "helm": j.Helm}[command[0]](j.ctx, command[1:]...)
		require.NoError(j, err)
	}

	// The old Leases outlast their pods here, as if one of those had not stopped.
	testbed.Eventually(j.T, func(c *assert.CollectT) {
		log, err := os.ReadFile(j.bed.Processes.Log(j.component))
		require.NoError(c, err)
		assert.Regexp(c, `wait until the replaced system is stopped: \S+-old-pod holds the Lease`, string(log))
	})
	waiting := j.check(j)
	assert.Equal(j, takeover.Unfinished, waiting.State)
	assert.Empty(j, waiting.Commands)
	assert.Empty(j, j.writesSince(len(audit)))
	j.do("delete", "leases", "--all-namespaces", "--selector=held-for="+j.component)

	testbed.Eventually(j.T, func(c *assert.CollectT) {
		after := j.check(c)
		assert.Equal(c, takeover.Complete, after.State, "%+v", after)
	})
	j.takenOver(j, report)
	j.works(j)
	assert.Equal(j, before, j.identities())
}

// writesSince returns the operator's writes past a point of the audit log, but for those of its certificate.
func (j journey) writesSince(offset int) []string {
	audit, err := os.ReadFile(j.AuditLog())
	require.NoError(j, err)
	own := regexp.MustCompile(fmt.Sprintf(`"username":"system:serviceaccount:[^:]+:%s"`, j.component))
	write := regexp.MustCompile(`"verb":"(create|update|patch|delete)"`)
	certificate := regexp.MustCompile(`"resource":"(\w+webhookconfigurations|customresourcedefinitions)"|"name":"` + j.component + `-(certificate|ca)"`)
	lines := strings.Split(string(audit[offset:]), "\n")
	require.True(j, slices.ContainsFunc(lines, own.MatchString), "the audit log does not show the operator")
	return slices.DeleteFunc(lines, func(line string) bool {
		return !own.MatchString(line) || !write.MatchString(line) || certificate.MatchString(line)
	})
}

func (j journey) leaveAndReturn() {
	before, namespace := j.identities(), j.check(j).Namespace
	_, err := j.Helm(j.ctx, "uninstall", j.component, "--namespace="+namespace, "--no-hooks", "--wait")
	require.NoError(j, err)
	if j.leave != nil {
		j.leave(j)
	}

	_, complaint, code := j.command("uninstall")
	require.Zero(j, code, complaint)

	assert.NotRegexp(j, `cloudsql|kthrees|olm\.|policy\.|aaq|k3s|Healthy|Gate`, j.do(append([]string{"get",
		`--output=jsonpath={.items[*].metadata.finalizers} {.items[*].spec['readinessGates','schedulingGates']} {.items[*].metadata.annotations.pre-terminate\.delete\.hook\.machine\.cluster\.x-k8s\.io}`}, j.objects...)...))
	j.do("delete", "namespace", j.spare(), "--timeout=2m")
	assert.Equal(j, before, j.identities())

	require.NoError(j, j.Install(j.ctx, testbed.Release{Component: j.component, Namespace: namespace, Values: j.values}))
	j.works(j)
	assert.Equal(j, before, j.identities())
}

// acceptsItsExamples leaves out the kinds of the Docker infrastructure provider, which is not installed.
func (j journey) acceptsItsExamples() {
	files, err := filepath.Glob(j.examplePath("*.yaml"))
	require.NoError(j, err)
	require.NotEmpty(j, files)
	for _, name := range files {
		text, err := os.ReadFile(name)
		require.NoError(j, err)
		documents := slices.DeleteFunc(strings.Split(string(text), "\n---\n"), func(d string) bool { return strings.Contains(d, "\nkind: Docker") })
		assert.NoError(j, j.Apply(j.ctx, []byte(strings.Join(documents, "\n---\n")), "--dry-run=server", "--validate=strict"), name)
	}
}
