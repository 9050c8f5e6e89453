package records

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

// getRejectedCells returns the cells of b.row as a results file lists them: one for each column, then any others.
// A malformed fixed-length record is followed by its original text and the encoding in which its bytes were counted.
func (b *batch) getRejectedCells() []string {
	r, width := &b.row, len(b.layout.columns)
	if b.layout.fixed == nil {
		return r.cells[:max(min(width, len(r.cells)), r.countUsedCells())]
	}
	cells := make([]string, width, width+2)
	if r.recordType != nil {
		if b.hasRecordTypes() {
			cells[0] = r.recordType.name
		}
		for i, field := range r.recordType.outputFields {
			cells[b.columnIndex[normalizeName(field.Name)]] = r.cells[i]
		}
	}
	if r.err != nil {
		cells = append(cells, r.rawRecord)
		if !isASCII(r.rawRecord) {
			cells = append(cells, getEncodingName(b.layout.fixed.byteCounter.encoding))
		}
	}
	return cells
}

// restoreRow converts b.row, a row of a results file at the given line, back to a record. It returns the record's line
// in the original file, or line for a row that was added.
func (b *batch) restoreRow(line int64) int64 {
	r, l := &b.row, b.layout
	if originalLine, err := strconv.ParseInt(getCell(r.cells, l.lineIndex), 10, 64); err == nil {
		line = originalLine
	}
	reason := getCell(r.cells, l.errorsIndex)
	r.cells = l.deleteAddedColumns(r.cells)
	if cause, isUnverifiable := strings.CutSuffix(reason, confirmationHint); isUnverifiable && r.countUsedCells() > 0 {
		if !b.reparseRawRecord(cause != errUnterminatedRecord.Error()) {
			r.err = unverifiableError(cause)
		}
	} else if b.isFixedLength && reason == "" && r.err == nil {
		r.cells = r.cells[:min(len(r.cells), len(l.columns))]
	}
	// A results file quotes and prefixes a malformed cell correctly, which must not count as a correction.
	for _, cell := range r.cells {
		switch {
		case reason == errUnclosedQuote.Error() && strings.HasPrefix(cell, `"`):
			r.err = errUnclosedQuote
		case reason == errMultilineValue.Error() && strings.Contains(cell, "\n"):
			r.err = errMultilineValue
		case reason == errTextPrefix.Error() && hasTextPrefix(cell):
			r.err = errTextPrefix
		}
	}
	if b.hasRecordTypes() && r.err == nil && r.countUsedCells() > 0 {
		name := getCell(r.cells, l.typeIndex)
		r.recordType = b.findType(name)
		if r.recordType == nil || r.recordType.role != roleData {
			r.err = fmt.Errorf("%s is %.64q: name a data type of records.recordTypes", typeColumn, name)
		}
	}
	return line
}

// reparseRawRecord splits the original text in b.row again, since it or the settings may have been corrected.
// If it is now a well-formed data record, its fields replace the row's cells and the result is true.
func (b *batch) reparseRawRecord(isTerminated bool) bool {
	r, l := &b.row, b.layout
	width := len(l.columns)
	if !b.isFixedLength || r.err != nil || len(r.cells) <= width {
		return false
	}
	byteEncoding, err := lookupEncoding(getCell(r.cells, width+1))
	if err != nil {
		return false
	}
	var parsed row
	b.newFixedSplitter("", byteEncoding).parseRecord(&parsed, r.cells[width], isTerminated)
	if parsed.err != nil || parsed.recordType == nil || parsed.recordType.role != roleData {
		return false
	}
	members := l.members[parsed.recordType.index][:len(parsed.cells)]
	if slices.ContainsFunc(members, func(m member) bool { return m.cellIndex < 0 }) {
		return false
	}
	for i, cell := range parsed.cells {
		r.cells[members[i].cellIndex] = cell
	}
	if b.hasRecordTypes() {
		r.cells[l.typeIndex] = parsed.recordType.name
	}
	r.cells = r.cells[:width]
	return true
}

// getCell returns cells[index], or "" if index is out of range.
func getCell(cells []string, index int) string {
	if uint(index) < uint(len(cells)) {
		return cells[index]
	}
	return ""
}
