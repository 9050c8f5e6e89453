package records

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// prefixBytes is how much of a file is searched for its header and its kind of line break.
const prefixBytes = 128 << 10

// window is a range of a file, decoded to UTF-8.
type window struct {
	file     *io.SectionReader
	encoding encoding.Encoding
	// contentStart is the size of the file's byte-order mark.
	contentStart int64
	// hasCRLineBreaks is set for a file whose lines end in a carriage return alone. In text they are line feeds.
	hasCRLineBreaks bool

	// raw is the file's bytes from the offset start, and text is the complete characters among them.
	start int64
	raw   []byte
	text  string
	// isAtEnd is set if raw reaches the end of the file, and hasInvalidBytes if text stops at invalid bytes.
	isAtEnd, hasInvalidBytes bool
	decodeBuffer             []byte
}

// openWindow returns a window on the first prefixBytes of file. A byte-order mark overrides defaultEncoding.
func openWindow(file *io.SectionReader, defaultEncoding encoding.Encoding) (*window, error) {
	w := &window{file: file, encoding: defaultEncoding}
	if err := w.readMore(prefixBytes); err != nil {
		return nil, err
	}
	if err := checkSignature(w.raw); err != nil {
		return nil, fmt.Errorf("line 1: %w", err)
	}
	// A results file whose byte-order mark was removed is still UTF-8, unless it was saved in defaultEncoding.
	if bytes.Contains(w.raw, []byte(errorsColumn)) && bytes.Contains(w.raw, []byte(lineColumn)) {
		w.encoding = unicode.UTF8
		w.decode()
		if w.hasInvalidBytes {
			w.encoding = defaultEncoding
		}
	}
	for mark, markedEncoding := range encodingsByByteOrderMark {
		if rest, found := bytes.CutPrefix(w.raw, []byte(mark)); found {
			w.encoding, w.start, w.contentStart, w.raw = markedEncoding, int64(len(mark)), int64(len(mark)), rest
			break
		}
	}
	w.decode()
	if w.detectCRLineBreaks() {
		w.hasCRLineBreaks = true
		w.decode()
	}
	return w, nil
}

func (w *window) detectCRLineBreaks() bool {
	if _, rest, _ := strings.Cut(w.text, "\r"); strings.HasPrefix(rest, "\n") {
		return false
	}
	lineFeedCount := strings.Count(w.text, "\n")
	return strings.Count(w.text, "\r") > 2*lineFeedCount+1 || w.isAtEnd && lineFeedCount == 0
}

// readMore appends up to size bytes of the file to w.raw.
func (w *window) readMore(size int) error {
	buffered := len(w.raw)
	end := w.start + int64(buffered)
	size = int(min(int64(size), w.file.Size()-end))
	w.raw, w.isAtEnd = slices.Grow(w.raw, size)[:buffered+size], end+int64(size) == w.file.Size()
	if n, err := w.file.ReadAt(w.raw[buffered:], end); n < size {
		return transientError{fmt.Errorf("reading the stored file: %w", err)}
	}
	return nil
}

// decode sets w.text and w.hasInvalidBytes from w.raw.
func (w *window) decode() {
	if w.encoding == unicode.UTF8 {
		w.text = string(w.raw[:w.validateUTF8()])
	} else {
		// No character grows more than threefold. The only error is an incomplete last character, which the next window has.
		w.decodeBuffer = slices.Grow(w.decodeBuffer[:0], 3*len(w.raw)+utf8.UTFMax)
		n, _, _ := w.encoding.NewDecoder().Transform(w.decodeBuffer[:cap(w.decodeBuffer)], w.raw, w.isAtEnd)
		w.text, _, w.hasInvalidBytes = strings.Cut(string(w.decodeBuffer[:n]), string(utf8.RuneError))
	}
	if w.hasCRLineBreaks {
		w.text = strings.ReplaceAll(w.text, "\r", "\n")
	}
}

// validateUTF8 returns the size of the valid prefix of w.raw, and sets w.hasInvalidBytes.
func (w *window) validateUTF8() int {
	// UTF8Validator is slower than utf8.Valid, so it gets only the last line unless an earlier one is invalid.
	validSize := bytes.LastIndexByte(w.raw, '\n') + 1
	if !utf8.Valid(w.raw[:validSize]) {
		validSize = 0
	}
	// It copies valid bytes unchanged, so the source can be the destination.
	n, _, err := encoding.UTF8Validator.Transform(w.raw[validSize:], w.raw[validSize:], w.isAtEnd)
	w.hasInvalidBytes = err != nil && !errors.Is(err, transform.ErrShortSrc)
	return validSize + n
}

// getFileOffset returns the offset in the file of the character at textIndex in w.text.
func (w *window) getFileOffset(textIndex int) int64 {
	if w.encoding == unicode.UTF8 {
		return w.start + int64(textIndex)
	}
	// With a destination of exactly textIndex bytes, the decoder consumes exactly their source.
	_, rawIndex, _ := w.encoding.NewDecoder().Transform(w.decodeBuffer[:textIndex], w.raw, w.isAtEnd)
	return w.start + int64(rawIndex)
}

// moveTo makes the window cover size bytes from offset, and reuses those that it has read already.
func (w *window) moveTo(offset int64, size int) error {
	discarded := offset - w.start
	if discarded < 0 || discarded > int64(len(w.raw)) {
		discarded = int64(len(w.raw))
	}
	w.start, w.raw = offset, w.raw[:min(size, copy(w.raw, w.raw[discarded:]))]
	err := w.readMore(size - len(w.raw))
	w.decode()
	return err
}

// checkEncoding returns an error that names the line of any invalid bytes. firstLine is the line at w.start.
func (w *window) checkEncoding(firstLine int64) error {
	if !w.hasInvalidBytes {
		return nil
	}
	return fmt.Errorf(`line %d: its bytes are not valid %s: save the file as UTF-8, or name its encoding, such as "windows-1252", `+
		`in the content type's charset or, if that has none, in records.encoding`,
		firstLine+int64(strings.Count(w.text, "\n")), getEncodingName(w.encoding))
}
