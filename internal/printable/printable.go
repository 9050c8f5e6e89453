// Package printable makes untrusted text safe to show on one line of a terminal.
package printable

import (
	"strconv"
	"strings"
	"unicode/utf8"
)

// Escape replaces each invalid byte and each character that is not graphic, such as a line break, with its Go escape sequence. It is idempotent.
func Escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		character := text[:size]
		if r == utf8.RuneError || !strconv.IsGraphic(r) {
			character = strings.Trim(strconv.Quote(character), `"`)
		}
		out.WriteString(character)
		text = text[size:]
	}
	return out.String()
}

// EscapeExcept is Escape, but keeps each occurrence of separator.
func EscapeExcept(text, separator string) string {
	parts := strings.Split(text, separator)
	for index, part := range parts {
		parts[index] = Escape(part)
	}
	return strings.Join(parts, separator)
}
