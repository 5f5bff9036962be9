package manifest

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func read(text string) (string, error) {
	var documents []string
	for document, err := range Documents(strings.NewReader(text)) {
		if err != nil {
			return "", err
		}
		documents = append(documents, string(document))
	}
	return strings.Join(documents, " "), nil
}

func TestFilesAreReadAsAuthorsSaveThem(t *testing.T) {
	for name, text := range map[string]string{
		"YAML with empty documents": "---\n# note\n---\na: 1\n---\n\n---\nb: 2\n---\n",
		"CRLF and a mark":           "\ufeffa: 1\r\n---\r\nb: 2\r\n",
		"bare CR":                   "a: 1\r---\rb: 2\r",
		"an end marker":             "a: 1\n...\n--- {b: 2}",
		"a JSON stream":             "\ufeff {\"a\":1}\n{\"b\":2}",
		"JSON joined as YAML":       "{\"a\":1}\n---\n{\"b\":2}\n",
		"YAML in flow style":        "{a: 1}\n--- # next\n{b: 2}",
	} {
		got, err := read(text)
		require.NoError(t, err, name)
		assert.Equal(t, `{"a":1} {"b":2}`, got, name)
	}
}

func TestABrokenDocumentIsNamed(t *testing.T) {
	for text, want := range map[string]string{
		"a: 1\n---\nb: [": "document 2: yaml",
		`{"a":1} {"b":`:   "document 2: unexpected EOF",
		"a: " + strings.Repeat("x", maxDocumentBytes+1e5): "over the limit of 32 MiB",
	} {
		_, err := read(text)
		assert.ErrorContains(t, err, want)
	}
}

func TestListsAreFlattenedAndNamelessObjectsRefused(t *testing.T) {
	const item = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
	objects, err := Objects(strings.NewReader("{apiVersion: v1, kind: List, items: [" + item + ", " + item + "]}\n---\n" + item))
	require.NoError(t, err)
	assert.Len(t, objects, 3)

	_, err = Objects(strings.NewReader(item + "\n---\nkind: ConfigMap"))
	assert.EqualError(t, err, "object 2 needs apiVersion, kind and metadata.name")
}

func FuzzEveryDocumentIsJSON(f *testing.F) {
	f.Add("a: 1\n---\n[b]")
	f.Add("{\"a\":1}\n# c\n---\nb: &x [*x]")
	f.Fuzz(func(t *testing.T, text string) {
		for document, err := range Documents(strings.NewReader(text)) {
			assert.True(t, err != nil || json.Valid(document))
		}
	})
}
