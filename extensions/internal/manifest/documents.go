// Package manifest reads streams of JSON or YAML documents as authors save them.
package manifest

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"regexp"

	"go.yaml.in/yaml/v2"
)

// maxDocumentBytes bounds one document, and with it the memory that reading a stream takes.
const maxDocumentBytes = 32 << 20

var (
	errTooLarge   = fmt.Errorf("over the limit of %d MiB for one document", maxDocumentBytes>>20)
	byteOrderMark = []byte("\xef\xbb\xbf")
	// A bare brace could also open a YAML flow mapping.
	startsAsJSON = regexp.MustCompile(`^\s*\{\s*["}]`)
)

// Documents yields each non-empty document of r as JSON, holding only one in memory. An error ends the sequence.
func Documents(r io.Reader) iter.Seq2[[]byte, error] {
	return func(yield func([]byte, error) bool) {
		source := &budget{Reader: r}
		next := splitter(bufio.NewReader(source))
		for n := 1; ; n++ {
			source.spent = 0
			document, err := next()
			switch {
			case errors.Is(err, io.EOF):
				return
			case err != nil:
				yield(nil, fmt.Errorf("document %d: %w", n, err))
				return
			case string(document) != "null" && !yield(document, nil):
				return
			}
		}
	}
}

// splitter sniffs the format and returns a function that reads the next document.
func splitter(r *bufio.Reader) func() ([]byte, error) {
	// A read error here recurs, and is reported, on the first real read.
	if head, _ := r.Peek(len(byteOrderMark)); bytes.Equal(head, byteOrderMark) {
		_, _ = r.Discard(len(byteOrderMark))
	}
	if head, _ := r.Peek(r.Size()); startsAsJSON.Match(head) {
		return jsonSplitter(r)
	}
	return yamlSplitter(r)
}

func jsonSplitter(r io.Reader) func() ([]byte, error) {
	decoder := json.NewDecoder(r)
	var rest func() ([]byte, error)
	return func() ([]byte, error) {
		// JSON documents may also be joined by YAML's separators and comments.
		if rest == nil && decoder.More() && nextByteIsOneOf(decoder.Buffered(), "-#") {
			rest = yamlSplitter(io.MultiReader(decoder.Buffered(), r))
		}
		if rest != nil {
			return rest()
		}
		var document json.RawMessage
		err := decoder.Decode(&document)
		return document, err
	}
}

func nextByteIsOneOf(r io.Reader, set string) bool {
	var next [1]byte
	n, _ := r.Read(next[:])
	return bytes.ContainsAny(next[:n], set)
}

// yamlSplitter leaves it to the parser to find where documents end. Kubernetes' own reader looks for
// lines of dashes, and so silently loses documents in files with other line ends or encodings.
func yamlSplitter(r io.Reader) func() ([]byte, error) {
	decoder := yaml.NewDecoder(r)
	return func() ([]byte, error) {
		var document any
		if err := decoder.Decode(&document); err != nil {
			return nil, err
		}
		return json.Marshal(withStringKeys(document))
	}
}

func withStringKeys(value any) any {
	switch value := value.(type) {
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[fmt.Sprint(key)] = withStringKeys(field)
		}
		return fields
	case []any:
		for i, item := range value {
			value[i] = withStringKeys(item)
		}
	}
	return value
}

// budget fails once more than one document's worth has been read since spent was reset.
type budget struct {
	io.Reader
	spent int
}

func (b *budget) Read(p []byte) (int, error) {
	if b.spent > maxDocumentBytes {
		return 0, errTooLarge
	}
	n, err := b.Reader.Read(p)
	b.spent += n
	return n, err
}
