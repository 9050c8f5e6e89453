package records

import (
	"encoding/csv"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

const (
	orderFields = `"fields": [{"name": "sku", "required": true}, {"name": "qty", "type": "integer"},
		{"name": "price", "type": "decimal"}, {"name": "due", "type": "date"}]`
	orderSettings   = "{" + orderFields + "}"
	paymentSettings = `{"fields": [{"name": "id", "start": 1, "length": 3}, {"name": "name", "start": 4, "length": 6},
		{"name": "sum", "type": "decimal", "start": 10, "length": 6, "decimals": 2}, {"name": "note", "start": 16, "length": 4}]}`
)

var testLimits = processor.Limits{DocumentBytes: 16 << 20, RegisterBytes: 1 << 20}

func assertEqual[T comparable](t testing.TB, label string, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Fatalf("%s:\n  actual %+v\nexpected %+v", label, actual, expected)
	}
}

func assertContains(t testing.TB, actual string, substrings ...string) {
	t.Helper()
	for _, expected := range substrings {
		if !strings.Contains(actual, expected) {
			t.Errorf("%q lacks %q", actual, expected)
		}
	}
}

func compileSettings(settings string) (processor.Processor, error) {
	var records model.Records
	if err := json.Unmarshal([]byte(settings), &records); err != nil {
		return nil, err
	}
	if strings.Contains(settings, `"start"`) {
		return New("fixed-length", records)
	}
	return New("csv", records)
}

// fileReader runs a processor batch by batch, as the runtime does.
type fileReader struct {
	processor.Host
	fileProcessor
	contentType     string
	initialPosition []byte
}

func (fileReader) CheckInterrupt() error { return nil }

func newFileReader(t testing.TB, settings string) fileReader {
	t.Helper()
	p, err := compileSettings(settings)
	assertEqual(t, "the settings' error", err, nil)
	return fileReader{fileProcessor: *p.(*fileProcessor)}
}

func (r fileReader) withBatchSize(size int) fileReader {
	r.windowBytes, r.batchBytes = size, size
	return r
}

type fileResult struct {
	accepted, results, errorText string
	records, rejected            int
}

// readFile processes file, and asserts that each record is either a line of JSON or a row of the results file.
func (r fileReader) readFile(t testing.TB, file string) (o fileResult) {
	t.Helper()
	var accepted, results []byte
	position := r.initialPosition
	for {
		task := &processor.Task{Host: r, Body: processor.Document{Bytes: []byte(file)}, MediaType: r.contentType, Position: position, Limits: testLimits}
		result := r.Run(abi.StepProcess, task)
		if result.Err != nil {
			return fileResult{errorText: result.Err.Error()}
		}
		accepted, results = append(accepted, task.Body.Bytes...), append(results, result.RecordBatch.ResultRows...)
		position = result.RecordBatch.NextPosition
		if position != nil {
			continue
		}
		o = fileResult{accepted: string(accepted), results: string(results), records: int(result.RecordBatch.RecordCount), rejected: len(parseRejectedRows(t, string(results)))}
		acceptedCount, returned := 0, task.Registers
		for line := range strings.Lines(o.accepted) {
			if !json.Valid([]byte(line)) {
				t.Errorf("got the record %q, expected valid JSON", line)
			}
			acceptedCount++
		}
		assertEqual(t, "accepted + rejected", acceptedCount+o.rejected, o.records)
		assertEqual(t, "counts", returned["return.records"]+" "+returned["return.accepted"]+" "+returned["return.rejected"], fmt.Sprint(o.records, acceptedCount, o.rejected))
		assertEqual(t, "the edge is partial", returned[abi.EdgeRegister] == "partial", o.rejected > 0)
		return o
	}
}

// parseRejectedRows reads the rows of a results file with encoding/csv, as an independent parser.
func parseRejectedRows(t testing.TB, results string) [][]string {
	t.Helper()
	if results == "" {
		return nil
	}
	orderRows, hasByteOrderMark := strings.CutPrefix(results, byteOrderMark)
	if !hasByteOrderMark {
		t.Errorf("the results file starts with %.10q, expected %q", results, byteOrderMark)
	}
	parser := csv.NewReader(strings.NewReader(orderRows))
	parser.FieldsPerRecord = -1
	rows, err := parser.ReadAll()
	assertEqual(t, "the results file's error", err, nil)
	return rows[1:]
}

// clearErrors returns results with each row's _errors cell emptied.
func clearErrors(t testing.TB, results string) string {
	t.Helper()
	header, _, _ := strings.Cut(results, "\r\n")
	var file strings.Builder
	writer := csv.NewWriter(&file)
	for _, cells := range parseRejectedRows(t, results) {
		cells[strings.Count(header, ",")] = ""
		assertEqual(t, "write error", writer.Write(cells), nil)
	}
	writer.Flush()
	return header + "\r\n" + file.String()
}
