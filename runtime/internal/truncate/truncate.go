// Package truncate shortens text that comes from users before it is stored or logged.
package truncate

import "strings"

// Text returns text as valid UTF-8, cut to about limit bytes.
func Text(text string, limit int) string {
	if len(text) > limit {
		text = strings.ToValidUTF8(text[:limit], "") + "…"
	}
	return strings.ToValidUTF8(text, "\uFFFD")
}

// MaxErrorBytes keeps a processor's error text from bloating what is stored and logged.
const MaxErrorBytes = 16 << 10
