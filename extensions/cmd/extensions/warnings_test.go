package main

import (
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestCommandsWarnOfWhatTheyPassOver(t *testing.T) {
	const catalog, csv = "catalog/greeter/catalog.yaml", "bundles/greeter-1.0.0/manifests/clusterserviceversion.yaml"
	search, render := []string{"--catalog=catalog"}, []string{"bundles/greeter-1.0.0", "--namespace=greeter"}
	for name, tc := range map[string]struct {
		command        func() *cobra.Command
		args           []string
		file, old, new string
		want           string
	}{
		"a sound catalog": {searchCommand, search, catalog, "", "", ""},
		"a short version": {searchCommand, search, catalog, "version: 1.1.0", "version: 1.1",
			`Warning: catalog: greeter: bundle "greeter.v1.1.0" needs a version such as 1.2.0 in its property olm.package`},
		"a mistyped entry": {searchCommand, search, catalog, "- name: greeter.v1.0.0", "- name: greeter.1.0.0",
			`Warning: catalog: greeter: channel "stable" names the bundle "greeter.1.0.0", which is missing`},
		"a broken range": {searchCommand, search, catalog, "replaces: greeter.v1.0.0", "skipRange: below 1.1",
			`Warning: catalog: greeter: channel "stable" gives "greeter.v1.1.0" the skipRange "below 1.1", which is no range`},
		"a sound bundle":       {renderCommand, render, csv, "", "", ""},
		"a key for displaying": {renderCommand, render, csv, "\nspec:\n", "\nspec:\n  colour: red\n", ""},
		"a mistyped key": {renderCommand, render, csv, "serviceAccountName: greeter\n              containers", "serviceAcountName: greeter\n              containers",
			`Warning: bundles/greeter-1.0.0: the ClusterServiceVersion has the unknown field "spec.install.spec.deployments[0].spec.template.spec.serviceAcountName"`},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, os.CopyFS(dir, os.DirFS(filepath.Join("..", "..", "examples"))))
			t.Chdir(dir)
			text, err := os.ReadFile(tc.file)
			require.NoError(t, err)
			require.NoError(t, os.WriteFile(tc.file, []byte(strings.Replace(string(text), tc.old, tc.new, 1)), 0o600))
			var warnings strings.Builder
			command := tc.command()
			command.SetArgs(tc.args)
			command.SetOut(io.Discard)
			command.SetErr(&warnings)

			require.NoError(t, command.ExecuteContext(t.Context()))

			assert.Equal(t, tc.want, strings.TrimSpace(warnings.String()))
		})
	}
}
