package records

import (
	"fmt"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/text/encoding"

	"github.com/sluice/sluice/runtime/internal/processor/records/value"
)

const (
	errUnterminatedRecord unverifiableError = "the last line is shorter than a record and has no line break, so the file may be truncated"
	errAmbiguousUnit      unverifiableError = `the record has multi-byte characters, and its fields may be padded to a number of bytes: set records.unit to "bytes" or "characters"`
	errAmbiguousWidth     unverifiableError = `the record has wide or combining characters, and its fields may be padded to their display width: ` +
		`send the file in its original encoding with records.unit set to "bytes", or set records.unit to "characters"`
	errSplitCharacter unverifiableError = `a field or record boundary is inside a multi-byte character: check records.unit and records.encoding`
)

// fixedSplitter splits the text of one fixed-length file into records and fields.
type fixedSplitter struct {
	*fileProcessor
	// terminator is the line break between records, or "" if the file has none.
	terminator  string
	byteCounter *positionCounter

	// These buffers are reused for each record.
	positions      positionIndex
	alternativeRow row
}

// newFixedSplitter returns the splitter for the file that starts with prefix, and whose bytes are counted in byteEncoding.
func (p *fileProcessor) newFixedSplitter(prefix string, byteEncoding encoding.Encoding) *fixedSplitter {
	s := &fixedSplitter{fileProcessor: p, terminator: "\n", byteCounter: newByteCounter(byteEncoding)}
	if p.recordLength == 0 {
		return s
	}
	content := strings.TrimLeft(strings.TrimRightFunc(prefix, isTrailingPadding), "\r\n")
	for _, terminator := range recordTerminators {
		if strings.Contains(content, terminator) {
			s.terminator = terminator
			return s
		}
	}
	// The file is one line, which is either one record or several with nothing between them.
	s.positions.build(content, s.getUnitCounter())
	if s.positions.length > p.recordLength {
		s.terminator = ""
	} else if index := slices.IndexFunc(recordTerminators, func(t string) bool { return strings.Contains(prefix, t) }); index >= 0 {
		s.terminator = recordTerminators[index]
	}
	return s
}

// recordTerminators are a line feed, and EBCDIC's new line (0x15) both decoded and left as it was.
var recordTerminators = []string{"\n", "\u0085", "\x15"}

func isPadding(r rune) bool { return r == 0 || unicode.IsSpace(r) }

func isTrailingPadding(r rune) bool { return isPadding(r) || r == 0x15 || r == rune(endOfFileMark[0]) }

func isBlank(text string) bool { return strings.TrimLeftFunc(text, isPadding) == "" }

// getUnitCounter returns the counter of positions for records.unit. It is nil for characters.
func (s *fixedSplitter) getUnitCounter() *positionCounter {
	if s.unit == unitBytes {
		return s.byteCounter
	}
	return nil
}

// splitRow reads the first record of text into r. isAtEnd says that text reaches the end of the file.
func (s *fixedSplitter) splitRow(r *row, text string, isAtEnd bool) {
	if s.terminator == "" {
		s.splitUnterminated(r, text, isAtEnd)
		return
	}
	line, rest, isTerminated := strings.Cut(text, s.terminator)
	if !isTerminated && !isAtEnd {
		r.reset(0)
		return
	}
	if !isTerminated {
		line, isTerminated = strings.CutSuffix(line, endOfFileMark)
	}
	r.reset(len(text) - len(rest))
	s.parseRecord(r, strings.TrimSuffix(line, "\r"), isTerminated)
}

// splitUnterminated is splitRow for a file with no line breaks between its records.
func (s *fixedSplitter) splitUnterminated(r *row, text string, isAtEnd bool) {
	content := strings.TrimLeft(text, "\r\n")
	size, length := measurePrefix(content, s.recordLength, s.getUnitCounter())
	if length < s.recordLength && !isAtEnd {
		r.reset(0)
		return
	}
	record := content[:size]
	r.reset(len(text) - len(content) + size)
	r.recordType, r.rawRecord = nil, record
	switch {
	case strings.TrimRightFunc(record, isTrailingPadding) == "":
	case length > s.recordLength:
		r.err = errSplitCharacter
	case length < s.recordLength || strings.ContainsAny(record, "\r\n\u0085\x15\x1a"):
		r.err = fmt.Errorf("the file has no line breaks between records, and its length is not a multiple of records.recordLength (%d)", s.recordLength)
	default:
		s.parseRecord(r, record, true)
	}
}

// parseRecord fills r, which must be empty, from one record. isTerminated is false if the file ends in its line.
func (s *fixedSplitter) parseRecord(r *row, record string, isTerminated bool) {
	r.recordType, r.rawRecord = nil, record
	if isBlank(record) {
		return
	}
	s.positions.build(record, s.getUnitCounter())
	s.extractFields(r, isTerminated)
	// A record of exactly recordLength characters is padded to characters.
	length := s.positions.length
	if s.unit != "" || s.positions.offsets == nil || length == s.recordLength {
		return
	}
	anomalyCount := s.countAnomalies(r)
	byteCount, displayWidth := s.byteCounter.countPositions(record), displayWidthCounter.countPositions(record)
	switch {
	case displayWidth != length && displayWidth != byteCount && s.mayBePaddedTo(displayWidthCounter, r, anomalyCount, isTerminated):
		r.err = errAmbiguousWidth
	case byteCount != length && s.mayBePaddedTo(s.byteCounter, r, anomalyCount, isTerminated):
		r.err = errAmbiguousUnit
	}
}

// extractFields sets the type, the cells and any structural error of r from s.positions.
func (s *fixedSplitter) extractFields(r *row, isTerminated bool) {
	r.recordType = s.selectType()
	if r.recordType == nil {
		r.err = unverifiableError(fmt.Sprintf("the record, which starts with %.10q, has none of the codes in records.recordTypes", s.positions.record))
		return
	}
	r.err = s.checkLength(r.recordType, isTerminated)
	for _, field := range r.recordType.fields {
		cell, isAligned := s.positions.slice(field.Start-1, field.Length)
		if r.err == nil && !isAligned {
			r.err = errSplitCharacter
		}
		if r.err == nil && isTruncatedNumber(field, cell, s.positions.length) {
			r.err = unverifiableError("the line ends inside the field " + field.Name + ", so digits may be missing")
		}
		if r.err == nil && hasBlankedDigits(field, cell) {
			r.err = unverifiableError("the field " + field.Name + " has leading zeros and trailing spaces, so digits may be missing")
		}
		r.cells = append(r.cells, trimPadding(field, cell))
	}
}

// selectType returns the type with the longest code that the record in s.positions has, or nil.
func (s *fixedSplitter) selectType() (selected *recordType) {
	for _, candidate := range s.types {
		code, _ := s.positions.slice(candidate.codeStart, len(candidate.code))
		if code == candidate.code && (selected == nil || len(code) > len(selected.code)) {
			selected = candidate
		}
	}
	return selected
}

// checkLength validates the length of the record in s.positions. Only a data record must have exactly recordLength,
// since editors remove trailing spaces, and the other types are not delivered.
func (s *fixedSplitter) checkLength(recordType *recordType, isTerminated bool) error {
	length, isData := s.positions.length, recordType.role == roleData
	switch {
	case s.recordLength > 0 && (s.positions.hasDataFrom(s.recordLength) || isData && length < s.recordLength):
		return unverifiableError(fmt.Sprintf("the record's length is %d, but records.recordLength is %d", length, s.recordLength))
	case s.recordLength > 0 || !isData:
		return nil
	case s.positions.hasDataFrom(s.maxFieldEnd):
		return unverifiableError(fmt.Sprintf("the line has data after the last field, which ends at position %d: "+
			"set records.recordLength if records are longer, or have no line feed between them", s.maxFieldEnd))
	case !isTerminated && length < recordType.end:
		return errUnterminatedRecord
	}
	return nil
}

// isTruncatedNumber reports whether a record of recordLength positions ends inside a number that should fill its field.
// Only a left-aligned number, with no implied decimals or overpunch, is complete without its trailing spaces.
func isTruncatedNumber(field *value.Field, cell string, recordLength int) bool {
	if recordLength >= field.Start-1+field.Length || !field.IsNumber() || isBlank(cell) {
		return false
	}
	return field.Decimals > 0 || field.Sign != "" || cell[0] == ' ' || isZeroPadded(cell)
}

// hasBlankedDigits reports whether a zero-padded number with implied decimals ends in spaces, as it does when a truncated
// line is padded to its length again. One space may be a positive trailing sign, unless the sign is overpunched.
func hasBlankedDigits(field *value.Field, cell string) bool {
	if field.Decimals == 0 && field.Sign == "" || !strings.HasSuffix(cell, " ") {
		return false
	}
	return (field.Sign != "" || strings.HasSuffix(cell, "  ")) && isZeroPadded(cell) && !strings.ContainsAny(cell, ".,")
}

// isZeroPadded reports whether number has a leading zero that is not the whole integer part.
func isZeroPadded(number string) bool {
	digits := strings.Trim(number, " +-")
	return len(digits) > 1 && digits[0] == '0' && digits[1] != '.' && digits[1] != ','
}

// trimPadding removes the spaces around cell, and for a string the NULs too. A NUL in part of a number is left to be
// rejected, since it may have replaced a digit.
func trimPadding(field *value.Field, cell string) string {
	if value.IsTrimmed(cell) {
		return cell
	}
	trimmed := strings.TrimFunc(cell, isPadding)
	switch {
	case trimmed == "" || !field.IsNumber():
		return trimmed
	case field.Decimals > 0:
		// Implied decimals apply only to a cell of the field's full length, also in a results file.
		return cell
	}
	return strings.TrimSpace(cell)
}

// mayBePaddedTo reports whether the record in r, which has anomalyCount anomalies when split by characters, has other
// values and no more anomalies when counter measures it.
func (s *fixedSplitter) mayBePaddedTo(counter *positionCounter, r *row, anomalyCount int, isTerminated bool) bool {
	s.alternativeRow.reset(0)
	s.positions.build(r.rawRecord, counter)
	s.extractFields(&s.alternativeRow, isTerminated)
	switch {
	case s.alternativeRow.err != nil:
		return false
	case r.err != nil:
		return true
	}
	return !slices.Equal(r.cells, s.alternativeRow.cells) && s.countAnomalies(&s.alternativeRow) <= anomalyCount
}

// countAnomalies counts the fields of r, as s.positions locates them, that look shifted: those that do not parse as
// their type, and those that are padded on the unusual side.
func (s *fixedSplitter) countAnomalies(r *row) (count int) {
	if r.recordType == nil {
		return 0
	}
	for i, field := range r.recordType.fields {
		if r.cells[i] == "" {
			continue
		}
		cell, _ := s.positions.slice(field.Start-1, field.Length)
		if !field.CanParse(r.cells[i]) || cell[0] == ' ' && (!field.IsNumber() || isZeroPadded(cell)) {
			count++
		}
	}
	return count
}
