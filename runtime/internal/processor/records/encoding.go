package records

import (
	"cmp"
	"fmt"
	"strings"
	stdunicode "unicode"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/ianaindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/width"
)

// lookupEncoding returns the encoding with the given IANA name or WHATWG label, or UTF-8 for "".
// It rejects stateful encodings, because a batch starts decoding in the middle of a file.
func lookupEncoding(name string) (encoding.Encoding, error) {
	found, _ := ianaindex.IANA.Encoding(cmp.Or(name, "utf-8"))
	if found == nil {
		found, _ = htmlindex.Get(name)
	}
	// Files labelled ISO-8859-1 are often Windows-1252, which has characters such as € where the former has unused control codes.
	if found == charmap.ISO8859_1 {
		found = charmap.Windows1252
	}
	canonicalName := getEncodingName(found)
	if canonicalName == "" || strings.HasPrefix(canonicalName, "ISO-2022") || strings.HasPrefix(canonicalName, "HZ") {
		return nil, fmt.Errorf(`%.40q is not supported: use an IANA name such as "utf-8", "windows-1252" or "utf-16le", other than ISO-2022 and HZ`, name)
	}
	return found, nil
}

// getEncodingName returns a name that lookupEncoding accepts, or "" if e is nil or has none.
func getEncodingName(e encoding.Encoding) string {
	name, _ := ianaindex.MIME.Name(e)
	return name
}

func isUTF16(e encoding.Encoding) bool { return strings.HasPrefix(getEncodingName(e), "UTF-16") }

var encodingsByByteOrderMark = map[string]encoding.Encoding{
	byteOrderMark: unicode.UTF8,
	"\xff\xfe":    unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM),
	"\xfe\xff":    unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM),
}

// positionCounter measures decoded text, as the number of bytes that it has in one encoding or as displayWidthCounter does.
type positionCounter struct {
	encoding encoding.Encoding
	// widths caches the size of each non-ASCII character. It is nil for UTF-8.
	widths map[rune]int
}

// displayWidthCounter counts an East Asian wide character as 2 and a combining mark as 0. A file is aligned that way after
// conversion from a double-byte encoding or to decomposed Unicode.
var displayWidthCounter = new(positionCounter)

// newByteCounter returns a counter for e. It counts UTF-16 as UTF-8, from which an editor converts such a file.
func newByteCounter(e encoding.Encoding) *positionCounter {
	if e == unicode.UTF8 || isUTF16(e) {
		return &positionCounter{encoding: unicode.UTF8}
	}
	return &positionCounter{encoding: e, widths: map[rune]int{}}
}

// getWidth returns the number of positions of character, or 1 if c is nil.
func (c *positionCounter) getWidth(character rune) int {
	switch {
	case c == nil || character < utf8.RuneSelf:
		return 1
	case c == displayWidthCounter:
		return getDisplayWidth(character)
	case c.widths == nil:
		return utf8.RuneLen(character)
	}
	size, isCached := c.widths[character]
	if !isCached {
		// A character that the encoding lacks would be written as one replacement byte.
		encoded, _ := c.encoding.NewEncoder().String(string(character))
		size = max(len(encoded), 1)
		c.widths[character] = size
	}
	return size
}

func getDisplayWidth(character rune) int {
	if stdunicode.Is(stdunicode.Mn, character) {
		return 0
	}
	if kind := width.LookupRune(character).Kind(); kind == width.EastAsianWide || kind == width.EastAsianFullwidth {
		return 2
	}
	return 1
}

// countPositions returns the number of positions of text.
func (c *positionCounter) countPositions(text string) (count int) {
	for _, character := range text {
		count += c.getWidth(character)
	}
	return count
}
