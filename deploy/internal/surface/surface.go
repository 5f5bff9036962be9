// Package surface reads what a component promises its users, prints that as a reference, and compares two releases of it.
package surface

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"unicode"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"

	"github.com/quintet-operators/quintet/shared/startup"
	"github.com/quintet-operators/quintet/shared/testbed/programs"
)

type schema = apiextensionsv1.JSONSchemaProps

// Surface is a component's interface, less its Go API.
type Surface struct {
	Component string
	startup.Description
	Definitions []apiextensionsv1.CustomResourceDefinition
	// Values is the schema of the chart's values, and ValuesText their Defaults with the comments.
	Values     schema
	Defaults   map[string]any
	ValuesText []byte
}

// Read builds a component of the checkout at root, and asks it.
func Read(ctx context.Context, root, component string) (*Surface, error) {
	s, dir := &Surface{Component: component}, filepath.Join(root, component)
	if err := s.describe(ctx, root); err != nil {
		return nil, err
	}
	err := filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Base(filepath.Dir(path)) != "definitions" || strings.HasPrefix(path, filepath.Join(dir, "test")) {
			return err
		}
		var crd apiextensionsv1.CustomResourceDefinition
		text, err := os.ReadFile(path)
		err = errors.Join(err, yaml.Unmarshal(text, &crd))
		s.Definitions = append(s.Definitions, crd)
		return err
	})
	values, valuesErr := os.ReadFile(filepath.Join(dir, "chart", "values.yaml"))
	rules, rulesErr := os.ReadFile(filepath.Join(dir, "chart", "values.schema.json"))
	if err := errors.Join(err, valuesErr, rulesErr); err != nil {
		return nil, err
	}
	s.ValuesText = values
	return s, errors.Join(yaml.Unmarshal(values, &s.Defaults), json.Unmarshal(typeList.ReplaceAllFunc(rules, joinTypes), &s.Values))
}

func (s *Surface) describe(ctx context.Context, root string) error {
	program, err := programs.ComponentAt(ctx, root, s.Component)
	if err != nil {
		return err
	}
	cmd := exec.CommandContext(ctx, program, "describe")
	cmd.Env = []string{} // Some defaults come from it.
	text, err := programs.Output(cmd)
	if err != nil {
		return fmt.Errorf("asking for the flags and metrics: %w", err)
	}
	version, err := programs.VersionAt(root, s.Component)
	return errors.Join(err, json.Unmarshal([]byte(strings.ReplaceAll(text, "/"+version+`"`, `/VERSION"`)), &s.Description))
}

var typeList = regexp.MustCompile(`"type": \[[^\]]*\]`)

// joinTypes writes a choice of types as one word, since a CRD's schema has room for one only.
func joinTypes(list []byte) []byte {
	return fmt.Appendf(nil, `"type": %q`, strings.Join(strings.FieldsFunc(string(list), func(r rune) bool { return !unicode.IsLetter(r) })[1:], " or "))
}
