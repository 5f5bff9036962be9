package validation_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/selection"
	"github.com/quintet-operators/quintet/authproxy/internal/validation"
	"github.com/quintet-operators/quintet/authproxy/test/fixture"
)

type (
	instance = cloudsqlv1.InstanceSpec
	options  = cloudsqlv1.AuthProxyContainerSpec
)

func fields(errs field.ErrorList) string {
	var names []string
	for _, err := range errs {
		names = append(names, strings.TrimPrefix(err.Field, "spec."))
	}
	return strings.Join(names, " ")
}

func TestEachRuleNamesItsField(t *testing.T) {
	one := func(spec instance) fixture.ResourceOption {
		spec.ConnectionString = fixture.Orders
		return fixture.Instances(spec)
	}
	admin := func(port int32, apis ...string) fixture.ResourceOption {
		return fixture.Proxy(options{AdminServer: &cloudsqlv1.AdminServerSpec{Port: port, EnableAPIs: apis}})
	}
	many := func(count int) fixture.ResourceOption {
		return fixture.Instances(slices.Repeat([]instance{fixture.TCP(fixture.Orders, "P")}, count)...)
	}
	from := func(connection string, source *cloudsqlv1.ConnectionStringSource) fixture.ResourceOption {
		return fixture.Instances(instance{ConnectionString: connection, ConnectionStringFrom: source, PortEnvName: "P"})
	}
	env := func(variables ...corev1.EnvVar) fixture.ResourceOption { return fixture.Proxy(options{Env: variables}) }
	field := func(path string) *corev1.EnvVarSource {
		return &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: path}}
	}
	negative := new(int64(-1))
	for _, tc := range []struct {
		name   string
		option fixture.ResourceOption
		want   string
	}{
		{"qualified kind", fixture.ByName("Deployment.v1.apps", "web"), ""},
		{"empty selector", fixture.BySelector("Pod", metav1.LabelSelector{}), ""},
		{"variables without effect", one(instance{UnixSocketPath: "/db/a", HostEnvName: "HOST"}), ""},
		{"longest socket", one(instance{UnixSocketPath: "/db/" + strings.Repeat("a", 103)}), ""},
		{"psc without private IP", one(instance{PortEnvName: "P", PSC: new(true), PrivateIP: new(false)}), ""},
		{"admin server", admin(9400, "Debug", "QuitQuitQuit"), ""},
		{"most instances", many(1000), ""},
		{"connection string from a Secret", from("", fixture.FromSecret("db", "name")), ""},
		{"further variables", env(corev1.EnvVar{Name: "CSQL_PROXY_HTTP_ADDRESS", Value: "::"}, corev1.EnvVar{Name: "A", ValueFrom: field("metadata.labels['a/b']")}), ""},

		{"no connection string", from("", nil), "instances[0].connectionString"},
		{"two connection strings", from(fixture.Orders, fixture.FromSecret("db", "name")), "instances[0].connectionString"},
		{"empty source", from("", &cloudsqlv1.ConnectionStringSource{}), "instances[0].connectionStringFrom"},
		{"bad Secret name", from("", fixture.FromSecret("DB", "name")), "instances[0].connectionStringFrom.secretKeyRef.name"},
		{
			"bad credentials key", fixture.Proxy(options{Authentication: fixture.Credentials("db", "a/b")}),
			"authProxyContainer.authentication.credentialsFileFrom.secretKeyRef.key",
		},
		{
			"reserved and repeated variables",
			env(corev1.EnvVar{Name: "CSQL_PROXY_HTTP_PORT"}, corev1.EnvVar{Name: "CSQL_INSTANCE_0"}, corev1.EnvVar{Name: "A"}, corev1.EnvVar{Name: "A"}),
			"authProxyContainer.env[0].name authProxyContainer.env[1].name authProxyContainer.env[3].name",
		},
		{"health checks on loopback", env(corev1.EnvVar{Name: "CSQL_PROXY_HTTP_ADDRESS", Value: "127.0.0.1"}), "authProxyContainer.env[0].value"},
		{"padded image", fixture.Proxy(options{Image: "proxy:1 "}), "authProxyContainer.image"},
		{"container without an image", fixture.Proxy(options{Image: "ignored ", Container: &corev1.Container{}}), "authProxyContainer.container.image"},
		{"value and source", env(corev1.EnvVar{Name: "A", Value: "a", ValueFrom: field("metadata.name")}), "authProxyContainer.env[0].valueFrom"},
		{"no source", env(corev1.EnvVar{Name: "A", ValueFrom: &corev1.EnvVarSource{}}), "authProxyContainer.env[0].valueFrom"},
		{"unknown pod field", env(corev1.EnvVar{Name: "A", ValueFrom: field("spec.hostname")}), "authProxyContainer.env[0].valueFrom.fieldRef.fieldPath"},
		{"empty envFrom", fixture.Proxy(options{EnvFrom: []corev1.EnvFromSource{{}}}), "authProxyContainer.envFrom[0]"},
		{"unknown strategies", fixture.Proxy(options{RolloutStrategy: "none", RefreshStrategy: "Lazy"}), "authProxyContainer.rolloutStrategy authProxyContainer.refreshStrategy"},
		{"long name", func(r *cloudsqlv1.AuthProxyWorkload) { r.Name = strings.Repeat("a", 64) }, "metadata.name"},
		{"kind in lower case", fixture.ByName("deployment", "web"), "workloadSelector.kind"},
		{"neither name nor selector", fixture.ByName("Pod", ""), "workloadSelector"},
		{"name and selector", func(r *cloudsqlv1.AuthProxyWorkload) { r.Spec.Workload.Selector = &metav1.LabelSelector{} }, "workloadSelector"},
		{"malformed selector", fixture.ByLabel("Pod", "app", "no spaces"), "workloadSelector.selector.matchLabels"},
		{"no instances", fixture.Instances(), "instances"},
		{"too many instances", many(1001), "instances"},
		{"no address", one(instance{HostEnvName: "HOST"}), "instances[0]"},
		{"port zero", one(instance{Port: new(int32(0))}), "instances[0].port"},
		{"port too high", one(instance{Port: new(int32(65536))}), "instances[0].port"},
		{"socket and port", one(instance{UnixSocketPath: "/db/a", PortEnvName: "P"}), "instances[0].unixSocketPath"},
		{"relative socket", one(instance{UnixSocketPath: "db/a"}), "instances[0].unixSocketPath"},
		{"socket in the root", one(instance{UnixSocketPath: "/db"}), "instances[0].unixSocketPath"},
		{"socket in the root, disguised", one(instance{UnixSocketPath: "/tmp/../db"}), "instances[0].unixSocketPath"},
		{"long socket", one(instance{UnixSocketPath: "/db/" + strings.Repeat("a", 104)}), "instances[0].unixSocketPath"},
		{"psc and private IP", one(instance{PortEnvName: "P", PSC: new(true), PrivateIP: new(true)}), "instances[0].psc"},
		{
			"bad variable names", one(instance{PortEnvName: "1P", HostEnvName: ".", UnixSocketPathEnvName: "..a"}),
			"instances[0].portEnvName instances[0].hostEnvName instances[0].unixSocketPathEnvName",
		},
		{"empty admin server", admin(0), "authProxyContainer.adminServer.port authProxyContainer.adminServer.enableAPIs"},
		{"unknown admin API", admin(9400, "Debug", "debug"), "authProxyContainer.adminServer.enableAPIs[1]"},
		{
			"health port zero", fixture.Proxy(options{Telemetry: &cloudsqlv1.TelemetrySpec{HTTPPort: new(int32(0))}}),
			"authProxyContainer.telemetry.httpPort",
		},
		{
			"negative amounts", fixture.Proxy(options{MaxConnections: negative, MaxSigtermDelay: negative, MinSigtermDelay: negative}),
			"authProxyContainer.maxConnections authProxyContainer.maxSigtermDelay authProxyContainer.minSigtermDelay",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			assert.Equal(t, tc.want, fields(validation.Resource(fixture.Resource("db", tc.option))))
		})
	}
}

func TestTheSameProblemsReadTheSameEveryTime(t *testing.T) {
	r := fixture.Resource("db", fixture.BySelector("Pod", metav1.LabelSelector{MatchLabels: map[string]string{"a": "1 1", "b": "2 2", "c": "3 3"}}))

	for range 50 {
		require.Regexp(t, `"1 1".*"2 2".*"3 3"`, validation.Resource(r).ToAggregate())
	}
}

func TestConnectionStrings(t *testing.T) {
	check := func(text string) string {
		return fields(validation.Resource(fixture.Resource("db", fixture.Instances(fixture.TCP(text, "P")))))
	}
	for _, good := range []string{"p:r:i", "example.com:p:r:i", "db.example.com", "db.example.com.", "_db.my_zone.internal", "1.a"} {
		assert.Empty(t, check(good), good)
	}
	for _, bad := range []string{"", "p:i", "p::i", "a:b:c:d:e", "db", "db.", "DB.example.com", "10.0.0.1", "a..b", "<NAME>"} {
		assert.Equal(t, "instances[0].connectionString", check(bad), bad)
	}
}

func TestTheSelectorAndTheRolloutStrategyAreImmutable(t *testing.T) {
	for want, change := range map[string]fixture.ResourceOption{
		"":                      fixture.Proxy(options{RolloutStrategy: "Workload", Quiet: true}),
		"workloadSelector.kind": fixture.ByName("StatefulSet", "web"),
		"workloadSelector.name workloadSelector.selector": fixture.ByLabel("Deployment", "app", "web"),
		"authProxyContainer.rolloutStrategy":              fixture.NoRollout,
	} {
		assert.Equal(t, want, fields(validation.Update(fixture.Resource("db"), fixture.Resource("db", change))))
	}
}

func TestWarnings(t *testing.T) {
	web := []selection.Workload{fixture.Workload(selection.Deployment, "web", fixture.Ports(8080))}
	for _, tc := range []struct {
		name      string
		resource  *cloudsqlv1.AuthProxyWorkload
		workloads []selection.Workload
		want      string
	}{
		{"an edit does not conflict with its old self", fixture.Resource("first"), web, "^$"},
		{"another workload", fixture.Resource("db", fixture.ByName("Deployment", "api")), web, "^$"},
		{"overlap", fixture.Resource("db"), web, `^Deployment "web": new pods will be denied: EnvVarConflict.*"db".*"first"`},
		{"overlap before the workload exists", fixture.Resource("db"), nil, "^selected pods: new pods will be denied: EnvVarConflict"},
		{"the application's port", fixture.Resource("db", fixture.Instances(fixture.FixedPort(fixture.Users, 8080))), web, "PortConflict"},
		{"settings beside a container", fixture.Resource("first", fixture.Proxy(options{Container: &corev1.Container{}, Env: []corev1.EnvVar{{Name: "A"}}})), web, "no effect"},
		{"long drain", fixture.Resource("first", fixture.Proxy(options{MaxSigtermDelay: new(int64(120))})), web, "may drain for 120s"},
		{
			"no room for PostgreSQL's socket",
			fixture.Resource("db", fixture.Instances(fixture.Socket(fixture.Users, "/db/"+strings.Repeat("a", 90)))), web, "too long for PostgreSQL",
		},
	} {
		t.Run(tc.name, func(t *testing.T) {
			namespace := fixture.Indexed([]*cloudsqlv1.AuthProxyWorkload{fixture.Resource("first")}, tc.workloads)
			assert.Regexp(t, tc.want, strings.Join(validation.Warnings(tc.resource, namespace), "\n"))
		})
	}
}
