package records

import (
	"strings"

	"github.com/sluice/sluice/runtime/internal/processor/records/value"
)

// endOfFileMark is Ctrl-Z, with which DOS programs end a file.
const endOfFileMark = "\x1a"

// row is one record as text. A splitter reuses cells for the next row.
type row struct {
	cells []string
	// size is the number of bytes of decoded text that the row occupies, or 0 if the text ends before the row does.
	size      int
	lineCount int64
	// err is set if the row's structure is invalid, whatever its values.
	err error

	// recordType is nil for a blank fixed-length record, and for one whose type code is unknown.
	recordType *recordType
	// rawRecord is a fixed-length record without its line break.
	rawRecord string
}

// reset empties r for a row of one line that occupies size bytes.
func (r *row) reset(size int) {
	r.cells, r.size, r.lineCount, r.err = r.cells[:0], size, 1, nil
}

// countUsedCells returns the number of cells up to the last that is not blank.
func (r *row) countUsedCells() int {
	count := len(r.cells)
	for count > 0 && value.Trim(r.cells[count-1]) == "" {
		count--
	}
	return count
}

// isBlankRow reports whether every cell of a CSV row is blank.
func (r *row) isBlankRow() bool {
	return (len(r.cells) == 0 || !value.IsTrimmed(r.cells[0])) && r.countUsedCells() == 0
}

// isBlankRecord reports whether a fixed-length row has only padding.
func (r *row) isBlankRecord() bool { return r.recordType == nil && r.err == nil }

// cutLine returns the first line of text, and its size including the line feed. If text has no line feed, size is 0
// unless isAtEnd says that text reaches the end of the file.
func cutLine(text string, isAtEnd bool) (line string, size int) {
	if end := strings.IndexByte(text, '\n'); end >= 0 {
		return text[:end], end + 1
	}
	if isAtEnd {
		return strings.TrimSuffix(text, endOfFileMark), len(text)
	}
	return "", 0
}

// unverifiableError is a record error that the record's values cannot reveal once they are in a results file.
// Such a row stays rejected there until its _errors cell is cleared, so a redrive cannot accept it by accident.
type unverifiableError string

func (e unverifiableError) Error() string { return string(e) }

// confirmationHint ends the reason for an unverifiableError, and identifies that reason in a results file.
const confirmationHint = "; to resend this row, check its values and clear its " + errorsColumn
