package records

import (
	"bytes"
	"encoding/json/jsontext"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
)

const (
	byteOrderMark = "\uFEFF"
	lineColumn    = "_line"
	errorsColumn  = "_errors"
	recordColumn  = "record"
)

// Results builds a results file from a guest's record errors. The zero value is empty and ready.
type Results struct {
	columns     []string
	columnIndex map[string]int
	file        []byte
	count       int64
}

// Add appends a rejected record. If the first record is a JSON object, its keys become the columns; otherwise there
// is one column, "record". A member of a later record that has no column is written after _errors.
func (r *Results) Add(line int64, record []byte, reason string) error {
	if len(record) > maxRecordBytes {
		return fmt.Errorf("the rejected record of line %d has %d bytes, which exceeds the limit of %d: report less of it", line, len(record), maxRecordBytes)
	}
	keys, values := listMembers(record)
	if len(keys) > maxColumns {
		return fmt.Errorf("the rejected record of line %d has %d keys, which exceeds the limit of %d: report less of it", line, len(keys), maxColumns)
	}
	if r.count == 0 {
		r.writeHeader(keys)
	} else if len(r.columns) == 1 && r.columns[0] == recordColumn && !slices.Contains(keys, recordColumn) {
		keys, values = []string{recordColumn}, []string{string(record)}
	}
	cells := make([]string, len(r.columns))
	for i, key := range keys {
		if index, ok := r.columnIndex[key]; ok && cells[index] == "" {
			cells[index] = values[i]
		} else {
			cells = append(cells, key+": "+values[i])
		}
	}
	r.file = appendResultsRow(r.file, len(r.columns), cells, line, truncateText(reason, maxReasonBytes))
	r.count++
	return nil
}

func (r *Results) writeHeader(keys []string) {
	r.columnIndex = make(map[string]int, len(keys))
	for _, key := range keys {
		if _, exists := r.columnIndex[key]; !exists {
			r.columnIndex[key] = len(r.columns)
			r.columns = append(r.columns, key)
		}
	}
	r.file = appendResultsHeader(nil, r.columns)
}

// Bytes returns the file, or nil if no record has been added.
func (r *Results) Bytes() []byte { return r.file }

// Count returns the number of records added.
func (r *Results) Count() int64 { return r.count }

// listMembers returns the keys and values of the JSON object in record, in order, without _line and _errors.
// Any other record is one value under recordColumn.
func listMembers(record []byte) (keys, values []string) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(record), jsoncodec.Options)
	if first, _ := decoder.ReadToken(); first.Kind() == jsontext.KindBeginObject && jsoncodec.IsValid(record) {
		// Valid JSON cannot fail to decode.
		for decoder.PeekKind() == jsontext.KindString {
			name, _ := decoder.ReadToken()
			key := name.String()
			raw, _ := decoder.ReadValue()
			var text string
			if jsoncodec.Unmarshal(raw, &text) != nil {
				text = string(raw)
			}
			if key != lineColumn && key != errorsColumn {
				keys, values = append(keys, key), append(values, text)
			}
		}
	}
	if keys == nil {
		return []string{recordColumn}, []string{string(record)}
	}
	return keys, values
}

func appendResultsHeader(file []byte, columns []string) []byte {
	file = append(file, byteOrderMark...)
	for _, column := range columns {
		file = append(appendCell(file, column), ',')
	}
	return append(file, lineColumn+","+errorsColumn+"\r\n"...)
}

// appendResultsRow appends one row to file. Cells beyond width, the number of columns, follow reason, so that none is lost.
func appendResultsRow(file []byte, width int, cells []string, line int64, reason string) []byte {
	for i := range width {
		if i < len(cells) {
			file = appendCell(file, cells[i])
		}
		file = append(file, ',')
	}
	file = append(strconv.AppendInt(file, line, 10), ',')
	file = appendCell(file, reason)
	for _, cell := range cells[min(width, len(cells)):] {
		file = appendCell(append(file, ','), cell)
	}
	return append(file, "\r\n"...)
}

// appendCell appends cell to file. It quotes a cell that contains any common separator, since a spreadsheet may split at each.
func appendCell(file []byte, cell string) []byte {
	cell = strings.ToValidUTF8(cell, "\uFFFD")
	needsQuotes := strings.ContainsAny(cell, commonSeparators+"\"\r\n")
	if needsQuotes {
		file = append(file, '"')
	}
	if needsTextPrefix(cell) {
		file = append(file, textPrefix...)
	}
	if !needsQuotes {
		return append(file, cell...)
	}
	return append(append(file, strings.ReplaceAll(cell, `"`, `""`)...), '"')
}

// truncateText limits text, which is for display only, to size bytes and an ellipsis.
func truncateText(text string, size int) string {
	if len(text) <= size {
		return text
	}
	return strings.ToValidUTF8(text[:size], "") + "…"
}
