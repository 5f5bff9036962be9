// Package text makes others' words fit for a status, an event or a terminal.
//
// It is for this workspace only.
package text

import (
	"strings"
	"unicode"
)

// Cut keeps at most limit bytes of a text, in whole characters, and adds the mark if that is not all of it.
func Cut(text string, limit int, mark string) string {
	if len(text) <= limit {
		return text
	}
	return strings.ToValidUTF8(text[:limit], "") + mark
}

// Printable replaces whatever could steer a terminal, forge a row or turn a line around.
func Printable(text string, replacement rune) string {
	return strings.Map(func(r rune) rune {
		if !unicode.IsPrint(r) {
			return replacement
		}
		return r
	}, text)
}
