package records

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/text/encoding"

	"github.com/sluice/sluice/runtime/internal/processor/records/value"
	"github.com/sluice/sluice/runtime/model"
)

// layout maps the cells of one file's rows to fields. Each batch derives it again, so a corrected setting applies immediately.
type layout struct {
	// Exactly one is set: header for a CSV, which a results file always is, and fixed for fixed-length records.
	header *headerCandidate
	fixed  *fixedSplitter
	// columns are the file's column names, without _line and _errors.
	columns []string
	// members is indexed by record type.
	members [][]member
	// In a results file, lineIndex and errorsIndex locate _line and _errors in a row, and typeIndex recordType in columns.
	lineIndex, errorsIndex, typeIndex int
}

// member is one member of a record's JSON object.
type member struct {
	field *value.Field
	// prefix is the JSON between the previous value and this one.
	prefix string
	// cellIndex is -1 if the file has no column for the field.
	cellIndex int
}

// unmarkedUTF16 matches the start of ASCII text in UTF-16 that was decoded as single bytes.
var unmarkedUTF16 = regexp.MustCompile(`^\x00?(?:[^\x00]\x00){3}`)

// readLayout derives the layout from w, which is at the start of the file. byteEncoding is the one that records.unit counts.
func (p *fileProcessor) readLayout(w *window, byteEncoding encoding.Encoding) (l *layout, err error) {
	l = &layout{header: findResultsHeader(w), members: make([][]member, len(p.types))}
	// A fixed-length record may be padded with NULs, but a CSV has none.
	firstLine, _ := cutLine(w.text, true)
	if l.header == nil && strings.Contains(firstLine, "\x00") && (!p.isFixedLength || unmarkedUTF16.MatchString(firstLine)) {
		return nil, errors.New(`line 1: the file has NUL bytes: for UTF-16 with no byte-order mark, set records.encoding to "utf-16le" or "utf-16be"`)
	}
	if err := w.checkEncoding(1); err != nil {
		return nil, err
	}
	if l.header == nil && p.isFixedLength {
		l.fixed, l.columns = p.newFixedSplitter(w.text, byteEncoding), p.columns
		for _, recordType := range p.types {
			for i, field := range recordType.outputFields {
				l.addMember(recordType, field, i)
			}
		}
		return l, nil
	}
	if l.header == nil {
		l.header, err = p.findHeader(w)
		if err != nil {
			return nil, err
		}
	}
	l.columns = l.header.names
	if l.header.isResultsFile {
		if err := p.checkResultsHeader(w, l.header); err != nil {
			return nil, err
		}
		l.lineIndex, l.errorsIndex = l.header.findColumn(lineColumn), l.header.findColumn(errorsColumn)
		l.columns = l.deleteAddedColumns(l.columns)
	}
	if err := l.bindColumns(p); err != nil {
		return nil, fmt.Errorf("line %d: %w", l.header.line, err)
	}
	return l, nil
}

// deleteAddedColumns removes _line and _errors from the cells of a results file's row, in place.
func (l *layout) deleteAddedColumns(cells []string) []string {
	for _, i := range []int{max(l.lineIndex, l.errorsIndex), min(l.lineIndex, l.errorsIndex)} {
		if i < len(cells) {
			cells = slices.Delete(cells, i, i+1)
		}
	}
	return cells
}

// isRepeatedHeader reports whether r has the names of several columns, as where two files were concatenated.
func (l *layout) isRepeatedHeader(r *row) bool {
	return len(l.columns) > 1 && len(r.cells) > 1 && r.cells[1] == l.columns[1] && l.hasColumnNames(r)
}

func (l *layout) hasColumnNames(r *row) bool {
	return r.countUsedCells() == len(l.columns) && slices.Equal(r.cells[1:len(l.columns)], l.columns[1:]) &&
		strings.Trim(r.cells[0], byteOrderMark+`"`) == l.columns[0]
}

// bindColumns fills l.members by matching field names with l.columns. If p has no fields, each column is a string field.
func (l *layout) bindColumns(p *fileProcessor) error {
	if len(l.columns) > maxColumns {
		return fmt.Errorf("the header has %d columns, which exceeds the limit of %d: send fewer", len(l.columns), maxColumns)
	}
	if len(l.columns) == 0 {
		return errors.New("the header has no columns other than _line and _errors: add them")
	}
	hasFields, cellIndexes := len(p.columns) > 0, map[string]int{}
	for i, name := range l.columns {
		name = strings.Join(strings.Fields(name), " ")
		if name == "" {
			name = "column" + strconv.Itoa(i+1)
		}
		if hasFields {
			name = normalizeName(name)
		} else {
			field, _ := value.Compile(model.Field{Name: name}, value.Conventions{}) // A plain string field is always valid.
			l.addMember(p.types[0], field, i)
		}
		_, isField := p.columnIndex[name]
		if _, isDuplicate := cellIndexes[name]; isDuplicate && (isField || !hasFields) || name == lineColumn || name == errorsColumn {
			return fmt.Errorf("the column %.64q is named twice, or has a name that the results file uses: rename it", l.columns[i])
		}
		cellIndexes[name] = i
	}
	var missing []string
	findCell := func(name string, isRequired bool) int {
		if index, exists := cellIndexes[normalizeName(name)]; exists {
			return index
		}
		if isRequired {
			missing = append(missing, name)
		}
		return -1
	}
	l.typeIndex = findCell(typeColumn, p.hasRecordTypes())
	for _, recordType := range p.types {
		for _, field := range recordType.outputFields {
			l.addMember(recordType, field, findCell(field.Name, field.Required && recordType.role == roleData))
		}
	}
	if missing != nil {
		return fmt.Errorf("the header lacks the required column %.300s: add it, or correct records.fields (it has %.300s)", strings.Join(missing, ", "), strings.Join(l.columns, ", "))
	}
	return nil
}

// addMember adds field, read from the cell at cellIndex, to the JSON object of recordType. It precomputes the text before the
// value: a comma (or, for the first member, the opening brace and the type's name, if any) and the quoted field name.
func (l *layout) addMember(recordType *recordType, field *value.Field, cellIndex int) {
	members, prefix := l.members[recordType.index], ","
	switch {
	case members != nil:
	case recordType.name == "":
		prefix = "{"
	default:
		prefix = `{"` + typeColumn + `":"` + recordType.name + `",`
	}
	prefix = string(value.AppendString([]byte(prefix), field.Name)) + ":"
	l.members[recordType.index] = append(members, member{field, prefix, cellIndex})
}

// appendRecord appends r to dst as a JSON object if it is valid, and otherwise appends all its errors to reasons.
func (l *layout) appendRecord(dst, reasons []byte, r *row) (newDst, newReasons []byte) {
	if r.err == nil && len(r.cells) > len(l.columns) && r.countUsedCells() > len(l.columns) {
		r.err = errExtraValues
	}
	if r.err != nil {
		return dst, append(reasons, r.err.Error()...)
	}
	start, members := len(dst), l.members[0]
	if r.recordType != nil {
		members = l.members[r.recordType.index]
	}
	for i := range members {
		member := &members[i]
		cell := getCell(r.cells, member.cellIndex)
		var err error
		dst, err = member.field.Append(append(dst, member.prefix...), cell)
		if err != nil && len(reasons) < maxReasonBytes {
			reasons = appendReason(reasons, member.field.Name, value.Trim(cell), err)
		}
	}
	if len(reasons) > 0 {
		return dst[:start], reasons
	}
	return append(dst, '}'), reasons
}

// appendReason appends err, which value.Field.Append returned for cell, to the list in reasons.
func appendReason(reasons []byte, fieldName, cell string, err error) []byte {
	if len(reasons) > 0 {
		reasons = append(reasons, "; "...)
	}
	reasons = append(append(reasons, fieldName...), ": "...)
	if cell != "" {
		reasons = append(value.AppendString(reasons, truncateText(cell, 40)), ' ')
	}
	return append(reasons, err.Error()...)
}
