package records

import (
	"encoding/binary"
	"errors"
	"math/bits"
	"strings"

	"github.com/sluice/sluice/runtime/internal/processor/records/value"
)

// Stored results files are matched against the text of errUnclosedQuote, errMultilineValue and errTextPrefix, so it must not change.
var (
	errUnclosedQuote  = errors.New(`a quote opens a value and is not closed at its end: close it, double any quote inside it (""), or remove it`)
	errMultilineValue = errors.New("a quoted value runs over several lines and leaves the row short of values: put each value in its own column")
	errTextPrefix     = errors.New("a value starts with the apostrophe that marks text in a spreadsheet: remove it, or put the value in quotes to keep it")
	errExtraValues    = errors.New("the row has more values than the header has columns: quote a value that contains the separator, or remove the extra ones")
)

const errUnterminatedRow unverifiableError = "the last line has fewer values than the header and no line break, so the file may be truncated"

// dialect splits CSV. Unlike encoding/csv, it reads a bare quote as text and yet loses no rows to an unclosed one.
type dialect struct {
	separator byte
	// width is the header's number of cells, and namedWidth the number up to its last name. Both are 0 until it is known.
	width, namedWidth int
	// isResultsFile makes splitRow remove one textPrefix from each cell.
	isResultsFile bool
}

// splitRow reads the first row of text into r. isAtEnd says that text reaches the end of the file, and isAtLimit that
// the file continues but text is as long as a record may be.
func (d dialect) splitRow(r *row, text string, isAtEnd, isAtLimit bool) {
	firstLine, firstLineSize := cutLine(text, isAtEnd)
	r.reset(firstLineSize)
	// lineEnd advances when a quoted value contains a line break.
	for index, lineEnd := 0, len(firstLine); r.size > 0; index++ {
		start := index
		index = d.findSeparator(text, index, lineEnd)
		cell := text[start:index]
		if !value.IsTrimmed(cell) {
			cell = strings.TrimSpace(cell)
		}
		switch {
		case cell == "" || cell[0] > textPrefix[0]:
		case cell[0] == textPrefix[0] && d.isResultsFile:
			cell = strings.TrimSuffix(strings.TrimLeft(text[start:index], " "), "\r")
		case cell[0] == textPrefix[0] && hasTextPrefix(cell):
			r.err = errTextPrefix
		case cell[0] == '"':
			start += strings.IndexByte(text[start:index], '"') + 1
			cell, index = cutQuoted(text, start)
			if index > lineEnd {
				rest, restSize := cutLine(text[index:], isAtEnd)
				r.lineCount += int64(strings.Count(cell, "\n"))
				cell, lineEnd, r.size = strings.ReplaceAll(cell, "\r\n", "\n"), index+len(rest), index+restSize
				if restSize == 0 && !isAtEnd {
					index = -1
				}
			}
			if index < 0 && !isAtEnd && (!isAtLimit || !d.looksLikeRows(text[:strings.LastIndexByte(text, '\n')+1])) {
				r.size = 0
				return
			}
			for index >= 0 && index < lineEnd && text[index] != d.separator && (text[index] == ' ' || text[index] == '\r' || text[index] == '\t') {
				index++
			}
			if index < 0 || index < lineEnd && text[index] != d.separator || r.lineCount > 1 && len(r.cells) > 2*d.width+maxHeaderCandidates {
				d.splitUnclosedQuote(r, firstLine, firstLineSize)
				return
			}
		}
		if d.isResultsFile {
			cell = strings.TrimPrefix(cell, textPrefix)
		}
		r.cells = append(r.cells, cell)
		if index >= lineEnd {
			break
		}
	}
	switch {
	case d.isResultsFile || r.size == 0:
	case r.lineCount == 1:
		if len(r.cells) < d.namedWidth && r.size == len(firstLine) && r.countUsedCells() > 0 {
			r.err = errUnterminatedRow
		}
	case d.looksLikeRows(text[:r.size]):
		// An unrelated quote in a later row, as in pipe 12", closed the value.
		d.splitUnclosedQuote(r, firstLine, firstLineSize)
	case len(r.cells) < d.width:
		r.err = errMultilineValue
	}
}

// findSeparator returns the index of the first separator in text[index:end], or end. It tests eight bytes at a time,
// which is faster than strings.IndexByte for short cells.
func (d dialect) findSeparator(text string, index, end int) int {
	const ones = 0x0101010101010101
	for ; index < end && index+8 <= len(text); index += 8 {
		word := binary.LittleEndian.Uint64([]byte(text[index:index+8])) ^ ones*uint64(d.separator)
		if zeros := (word - ones) &^ word & (ones << 7); zeros != 0 {
			return min(index+bits.TrailingZeros64(zeros)/8, end)
		}
	}
	for index < end && text[index] != d.separator {
		index++
	}
	return min(index, end)
}

// cutQuoted reads the quoted value whose content begins at start. next is the index after its closing quote, or -1 if it has none.
func cutQuoted(text string, start int) (cell string, next int) {
	hasEscapes := false
	for index := start; ; index, hasEscapes = index+1, true {
		quote := strings.IndexByte(text[index:], '"')
		if quote < 0 {
			return "", -1
		}
		index += quote + 1
		if index < len(text) && text[index] == '"' {
			continue
		}
		cell = text[start : index-1]
		if hasEscapes {
			cell = strings.ReplaceAll(cell, `""`, `"`)
		}
		return cell, index
	}
}

// looksLikeRows reports whether each line of text has the separators of a whole row, so that text is unlikely to be
// one value. It requires several lines, because a short address with commas looks the same.
func (d dialect) looksLikeRows(text string) bool {
	rowCount := 0
	for line := range strings.Lines(text) {
		if value.Trim(line) == "" {
			continue
		}
		if strings.Count(line, string(rune(d.separator))) != d.width-1 {
			return false
		}
		rowCount++
		if rowCount == maxHeaderCandidates {
			break
		}
	}
	return rowCount >= 3 && rowCount*(d.width-1) >= 6
}

// splitUnclosedQuote makes r the single rejected line, of size bytes, with its quotes as text. The next line starts a new row.
func (d dialect) splitUnclosedQuote(r *row, line string, size int) {
	r.reset(size)
	r.err = errUnclosedQuote
	for cell := range strings.SplitSeq(line, string(rune(d.separator))) {
		r.cells = append(r.cells, value.Trim(cell))
	}
}
