package surface

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/yaml"
)

const released = `
commands: [{path: op, flags: [{name: level, type: int, default: "3", shorthand: l}, {name: proxy-image, default: "p:1"}]}, {path: op render}]
metrics: [{name: op_total, labels: [kind]}]
Values: {type: object, properties: {replicas: {type: integer, minimum: 0}}}
Defaults: {budget: {enabled: true}, selector: {}, resources: {memory: 64Mi}}
Definitions:
- metadata: {name: things.example}
  spec:
    names: {kind: Thing, shortNames: [th]}
    versions:
    - name: v1
      served: true
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec: {type: array, maxItems: 5, items: {type: string, enum: [a, b]}}
`

func TestWhatBreaksARelease(t *testing.T) {
	read := func(text string) *Surface {
		s := &Surface{}
		require.NoError(t, yaml.UnmarshalStrict([]byte(text), s))
		return s
	}
	for _, c := range [][3]string{
		{"shorthand: l}", "shorthand: l}, {name: more}", ""},
		{"[a, b]", "[a, b, c]", ""},
		{"maxItems: 5", "maxItems: 6", ""},
		{"[kind]", "[kind, more]", ""},
		{"required: [spec]", "", ""},
		{"{type: integer", "{type: integer or string", ""},
		{"p:1", "p:2", ""},
		{"64Mi", "80Mi", ""},
		{"enabled: true", "enabled: true, more: 1", ""},
		{`"3"`, `"4"`, "op: the flag --level has another default"},
		{"enabled: true", "enabled: false", "values.budget.enabled has another default"},
		{"{enabled: true}", "{}", "values.budget.enabled has another default"},
		{"selector: {}", "selector: {os: linux}", "values.selector has another default"},
		{"name: level", "name: other", "op: the flag --level is gone"},
		{"type: int,", "type: bool,", "op: the flag --level has another type or letter"},
		{"op render", "op print", `the command "op render" is gone`},
		{"op_total", "op_count", "the metric op_total is gone"},
		{"[kind]", "[]", "the metric op_total has lost a label"},
		{"replicas", "count", "values.replicas is gone"},
		{"minimum: 0", "minimum: 1", "values.replicas has a tighter bound"},
		{"things.example", "others.example", "the CRD things.example is gone"},
		{"[th]", "[]", "Thing has another scope or name"},
		{"served: true", "served: false", "Thing is no longer served as v1"},
		{"[spec]", "[spec, more]", "Thing/v1 requires more"},
		{"maxItems: 5", "maxItems: 4", "Thing/v1.spec has a tighter bound"},
		{"maxItems: 5", "maxItems: 5, x-kubernetes-list-type: set", "Thing/v1.spec is another type of list"},
		{"[a, b]", "[a]", "Thing/v1.spec[] allows fewer values"},
		{"type: string", "type: string, default: a", "Thing/v1.spec[] has another default"},
		{"type: string", "type: string, x-kubernetes-validations: [{rule: r}]", "Thing/v1.spec[] has the new rule r"},
	} {
		require.Contains(t, released, c[0])
		assert.Equal(t, c[2], strings.Join(Breaks(read(released), read(strings.Replace(released, c[0], c[1], 1))), "; "), c[1])
	}
}

func TestOnlyPromisedGoPackagesCanBreak(t *testing.T) {
	checkout := func(public, private string) string {
		root := t.TempDir()
		require.NoError(t, os.MkdirAll(filepath.Join(root, "op", "internal"), 0o750))
		for name, text := range map[string]string{"go.mod": "module example.com/op", "a.go": "package op\n" + public, "internal/b.go": "package b\n" + private} {
			require.NoError(t, os.WriteFile(filepath.Join(root, "op", name), []byte(text), 0o600))
		}
		return root
	}
	old := checkout("func Run(int) {}", "func Help() {}")

	harmless, err := GoBreaks(t.Context(), old, checkout("func Run(int) {}\nfunc More() {}", ""), "op")
	require.NoError(t, err)
	assert.Empty(t, harmless)

	breaks, err := GoBreaks(t.Context(), old, checkout("func Run(string) {}", ""), "op")
	require.NoError(t, err)
	assert.Equal(t, []string{"Go: Run: changed from func(int) to func(string)"}, breaks)
}
