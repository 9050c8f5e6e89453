package api

import (
	"net/http"
	"regexp"
	"strings"

	"github.com/sluice/sluice/runtime/model"
)

var (
	// quotedKey matches a string of RFC 9651 that is not empty, but allows any text in it.
	quotedKey    = regexp.MustCompile(`^"(?:[^"\\]|\\["\\])+"$`)
	keyEscaper   = strings.NewReplacer(`\`, `\\`, `"`, `\"`)
	keyUnescaper = strings.NewReplacer(`\\`, `\`, `\"`, `"`)
)

// ParseIdempotencyKey returns the request's key, or "". The header's specification quotes
// a key and most clients do not, so "abc" and abc are the same key.
func ParseIdempotencyKey(header http.Header) (string, error) {
	lines := header[HeaderIdempotencyKey]
	switch {
	case len(lines) == 0:
		return "", nil
	case len(lines) > 1:
		return "", model.ErrInvalid.Errorf("%s is given %d times: give it once", HeaderIdempotencyKey, len(lines))
	case !strings.HasPrefix(lines[0], `"`):
		return lines[0], nil
	case !quotedKey.MatchString(lines[0]):
		return "", model.ErrInvalid.Errorf(`%s is %.64q: a quoted key must not be empty, must end with its quote, and escapes only \" and \\`, HeaderIdempotencyKey, lines[0])
	}
	return keyUnescaper.Replace(lines[0][1 : len(lines[0])-1]), nil
}

// FormatIdempotencyKey returns the header value that ParseIdempotencyKey reads as key.
func FormatIdempotencyKey(key string) string {
	if !strings.HasPrefix(key, `"`) {
		return key
	}
	return `"` + keyEscaper.Replace(key) + `"`
}
