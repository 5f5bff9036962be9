package manifests

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxFileBytes is the most that is read of one file.
const maxFileBytes = 64 << 20

func readText(from io.Reader) ([]byte, error) {
	text, err := io.ReadAll(io.LimitReader(transform.NewReader(from, unicode.BOMOverride(transform.Nop)), maxFileBytes+1))
	switch {
	case err != nil:
		return nil, err
	case len(text) > maxFileBytes:
		return nil, fmt.Errorf("is larger than the limit of %d MiB", maxFileBytes>>20)
	case !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0:
		return nil, errors.New("is neither UTF-8 nor, with a byte-order mark, UTF-16")
	}
	// Files that were joined keep their marks.
	return bytes.ReplaceAll(text, []byte("\n\ufeff"), []byte("\n")), nil
}

// document is one value of a file, as JSON.
type document struct {
	json []byte
	line int
}

// split returns the documents of a text, up to the one that has an error.
func split(text []byte) ([]document, error) {
	if start := bytes.TrimSpace(text); !bytes.HasPrefix(start, []byte("{")) && !bytes.HasPrefix(start, []byte("[")) {
		return splitYAML(text)
	}
	documents, err := splitJSON(text)
	if err == nil {
		return documents, nil
	}
	// YAML may start with a brace too. If the text is neither, a document separator tells which was meant.
	if asYAML, yamlErr := splitYAML(text); yamlErr == nil || bytes.Contains(text, []byte("\n---")) {
		return asYAML, yamlErr
	}
	return documents, err
}

func splitJSON(text []byte) ([]document, error) {
	var documents []document
	line, counted := 1, 0
	lineAt := func(offset int) int {
		offset = min(max(offset, counted), len(text))
		line, counted = line+bytes.Count(text[counted:offset], []byte("\n")), offset
		return line
	}
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			// The decoder's own offset leaves out the space between documents.
			start := int(decoder.InputOffset())
			if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(text[start:], &raw)); ok {
				return documents, fmt.Errorf("line %d: %w", lineAt(start+int(syntax.Offset)-1), syntax)
			}
			return documents, err
		}
		documents = append(documents, document{raw, lineAt(int(decoder.InputOffset()) - len(raw))})
	}
}

func splitYAML(text []byte) ([]document, error) {
	var documents []document
	for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
		var node yaml.Node
		err := decoder.Decode(&node)
		if errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return documents, withInvisibleCause(err, text)
		}
		readAsKubectl(&node)
		var value any
		if err := node.Decode(&value); err != nil {
			return documents, err
		}
		raw, err := json.Marshal(value)
		if err != nil {
			return documents, err
		}
		documents = append(documents, document{raw, node.Content[0].Line})
	}
}

// withInvisibleCause adds to a syntax error what an editor does not show, on its line or beside it.
func withInvisibleCause(err error, text []byte) error {
	var reported int
	_, _ = fmt.Sscanf(err.Error(), "yaml: line %d:", &reported) // It names no line if that is the first.
	number := 0
	for line := range bytes.Lines(text) {
		switch number++; {
		case number < reported-1 || number > reported+1:
		case bytes.HasPrefix(bytes.TrimLeft(line, " "), []byte("\t")):
			return fmt.Errorf("%w (line %d is indented with a tab)", err, number)
		case bytes.ContainsRune(line, '\u00a0'):
			return fmt.Errorf("%w (line %d has a no-break space)", err, number)
		}
	}
	return err
}

var (
	oldTrue  = regexp.MustCompile(`^(y|Y|yes|Yes|YES|on|On|ON)$`)
	oldFalse = regexp.MustCompile(`^(n|N|no|No|NO|off|Off|OFF)$`)
)

// readAsKubectl gives scalars the types that kubectl, which reads YAML 1.1 into JSON, would send.
func readAsKubectl(node *yaml.Node) {
	for i, child := range node.Content {
		readAsKubectl(child)
		if node.Kind == yaml.MappingNode && i%2 == 0 && child.Kind == yaml.ScalarNode && child.Tag != "!!merge" {
			child.Tag = "!!str"
		}
	}
	switch plain := node.Kind == yaml.ScalarNode && node.Style == 0; {
	case plain && node.Tag == "!!timestamp":
		node.Tag = "!!str"
	case plain && oldTrue.MatchString(node.Value):
		node.Tag, node.Value = "!!bool", "true"
	case plain && oldFalse.MatchString(node.Value):
		node.Tag, node.Value = "!!bool", "false"
	}
}
