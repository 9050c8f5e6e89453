package records

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

const (
	bankSettings = `{"recordLength": 12, "recordTypes": [
		{"name": "start", "code": "H", "role": "header"},
		{"name": "batch", "code": "B", "role": "header", "fields": [{"name": "currency", "start": 2, "length": 3, "required": true}]},
		{"name": "pay", "code": "P", "inherit": ["batch"], "fields": [{"name": "side", "start": 2, "length": 1}, {"name": "account", "start": 3, "length": 3},
			{"name": "amount", "type": "decimal", "start": 6, "length": 7, "decimals": 2, "max": 5000}]},
		{"name": "note", "code": "N", "fields": [{"name": "text", "start": 2, "length": 11, "pattern": "[a-z]+"}]},
		{"name": "batchEnd", "code": "E", "role": "trailer", "header": "batch",
			"fields": [{"name": "count", "type": "integer", "start": 2, "length": 1}, {"name": "hash", "type": "integer", "start": 3, "length": 3},
				{"name": "credit", "type": "decimal", "start": 6, "length": 7, "decimals": 2}],
			"checks": [{"field": "count", "count": ["pay", "note"]}, {"field": "hash", "sum": ["pay.account"], "truncate": true},
				{"field": "credit", "sum": ["pay.amount"], "where": {"side": ["C"]}}]},
		{"name": "end", "code": 9, "role": "trailer", "header": "start",
			"fields": [{"name": "batches", "type": "integer", "start": 2, "length": 2}, {"name": "total", "type": "decimal", "start": 4, "length": 9, "decimals": 2}],
			"checks": [{"field": "batches", "count": ["batch"]}, {"field": "total", "sum": ["pay.amount"]}]},
		{"name": "padding", "code": "999999", "role": "filler"}]}`

	bankFile = "H           \n" +
		"BEUR        \nPC9000125000\nNrent       \nPD2000000700\nE31000125000\n" +
		"BUSD        \nPC0070000001\nE10070000001\n" +
		"902000125701\n999999999999\n"

	bankJSON = `{"recordType":"pay","side":"C","account":"900","amount":1250.00,"currency":"EUR"}
{"recordType":"note","text":"rent"}
{"recordType":"pay","side":"D","account":"200","amount":7.00,"currency":"EUR"}
{"recordType":"pay","side":"C","account":"007","amount":0.01,"currency":"USD"}
`
)

func TestRecordTypesDeliverOnlyData(t *testing.T) {
	r := newFileReader(t, bankSettings)
	for name, file := range map[string]string{
		"line feeds":              bankFile,
		"no line breaks":          strings.ReplaceAll(bankFile, "\n", ""),
		"trimmed control records": strings.NewReplacer("H           ", "H", "R        ", "R", "\n", "\r\n\r\n").Replace(bankFile),
	} {
		for batchBytes := 1; batchBytes < 60; batchBytes += 7 {
			assertEqual(t, name, checkInvariants(t, r, file, batchBytes), fileResult{accepted: bankJSON, records: 4})
		}
	}
	assertEqual(t, "no batches", r.readFile(t, "H\n900000000000\n"), fileResult{})
}

// assertNothingDelivered asserts that file fails before any batch has output, and returns the error.
func assertNothingDelivered(t *testing.T, r fileReader, file string) string {
	t.Helper()
	r = r.withBatchSize(20)
	for position := []byte{}; position != nil; {
		task := &processor.Task{Host: r, Body: processor.Document{Bytes: []byte(file)}, Position: position, Limits: testLimits}
		result := r.Run(abi.StepProcess, task)
		if result.Err != nil {
			return result.Err.Error()
		}
		assertEqual(t, fmt.Sprintf("output for %q", file), string(task.Body.Bytes), "")
		position = result.RecordBatch.NextPosition
	}
	t.Fatalf("%q succeeded", file)
	return ""
}

func TestTruncatedOrAlteredFileDeliversNothing(t *testing.T) {
	r := newFileReader(t, bankSettings)
	withoutFiller := strings.TrimSuffix(bankFile, "\n999999999999\n")
	for _, file := range []string{withoutFiller, strings.ReplaceAll(withoutFiller, "\n", "")} {
		for length := range len(file) {
			assertNothingDelivered(t, r, file[:length])
		}
	}
	lines := strings.SplitAfter(withoutFiller+"\n", "\n")
	for i := range len(lines) - 1 {
		before, after := strings.Join(lines[:i], ""), strings.Join(lines[i+1:], "")
		assertNothingDelivered(t, r, before+after)
		assertNothingDelivered(t, r, before+lines[i]+lines[i]+after)
	}
	for _, c := range []struct{ original, altered, expected string }{
		{"PC9000125000", "PC9000125001", "line 6: batchEnd.credit is 1250.00, but the sum of its records is 1250.01; no record was delivered"},
		{"PD2000000700", "PD2000000800", "line 10: end.total is 1257.01, but the sum of its records is 1258.01"},
		{"PD200", "PC200", "batchEnd.credit is 1250.00, but the sum of its records is 1257.00"},
		{"PD200", "PD201", "batchEnd.hash is 100, but the sum of its records is 101"},
		{"PD2000000700", "PD20000007OO", `line 5: amount: "00007OO" is not a number`},
		{"Nrent       \n", "", "batchEnd.count is 3, but the count of its records is 2"},
		{"Nrent", "Xrent", "line 4: the record, which starts with \"Xrent     \", has none of the codes"},
		{"BUSD", "B   ", "line 7: batch.currency: is required"},
		{"902000125701\n", "", "the file ends without the end for the records from line 1"},
		{"999999999999", "PC0070000001", "line 11: the pay record has no batch before it"},
	} {
		assertContains(t, assertNothingDelivered(t, r, strings.Replace(bankFile, c.original, c.altered, 1)), c.expected)
	}
}

func TestTypedRecordErrorsCanBeCorrectedAndResent(t *testing.T) {
	r := newFileReader(t, strings.Replace(bankSettings, `"max": 5000`, `"max": 1000`, 1))
	result := checkInvariants(t, r, strings.Replace(bankFile, "rent", "r3nt", 1), 9)
	assertEqual(t, "counts", fmt.Sprint(result.records, result.rejected), "4 2")
	assertContains(t, result.results, "recordType,side,account,amount,currency,text,_line,_errors\r\npay,C,900,'0125000,EUR,,3,", "note,,,,,'r3nt,4,")
	assertEqual(t, "resent unchanged", r.readFile(t, result.results), fileResult{results: result.results, records: 2, rejected: 2})

	corrected := strings.NewReplacer("'0125000", "999.50", ",'r3nt,", ",rent,").Replace(result.results)
	expected := `{"recordType":"pay","side":"C","account":"900","amount":999.50,"currency":"EUR"}` + "\n" + `{"recordType":"note","text":"rent"}` + "\n"
	assertEqual(t, "corrected", r.readFile(t, corrected), fileResult{accepted: expected, records: 2})
	assertContains(t, r.readFile(t, strings.Replace(corrected, "note,", "end,", 1)).results, "name a data type")
}

func TestUnknownCodeIsRecordErrorWithoutTrailers(t *testing.T) {
	r := newFileReader(t, `{"recordTypes": [{"name": "title", "code": "T", "start": 4, "role": "header"},
		{"name": "item", "code": "I", "start": 4, "fields": [{"name": "id", "start": 1, "length": 3}]}]}`)
	result := assertRejected(t, r, "   TStock list\n001I\n002X\n", "records.recordTypes")
	assertEqual(t, "accepted", result.accepted, `{"recordType":"item","id":"001"}`+"\n")
	assertEqual(t, "corrected", r.readFile(t, strings.Replace(result.results, "'002X", "'002I", 1)).accepted, `{"recordType":"item","id":"002"}`+"\n")
}

func TestChangedSettingsRestartVerification(t *testing.T) {
	r := newFileReader(t, bankSettings).withBatchSize(40)
	result := r.Run(abi.StepProcess, &processor.Task{Host: r, Body: processor.Document{Bytes: []byte(bankFile)}, Limits: testLimits})
	assertContains(t, string(result.RecordBatch.NextPosition), `"totals"`)
	changed := newFileReader(t, strings.Replace(bankSettings, `{"field": "count", "count": ["pay", "note"]}, `, "", 1))
	changed.initialPosition = result.RecordBatch.NextPosition
	assertEqual(t, "result", changed.readFile(t, bankFile), fileResult{accepted: bankJSON, records: 4})
}

func TestInvalidRecordTypesAreRejected(t *testing.T) {
	for _, c := range []struct{ original, replacement, expected string }{
		{`"recordLength": 12`, `"recordLength": 11`, "recordLength is 11"},
		{`"recordLength": 12`, `"recordLength": 40000`, "records.recordLength"},
		{`"recordLength": 12`, `"unit": "words"`, "records.unit"},
		{`"recordLength": 12`, `"unit": "bytes", "encoding": "utf-16le"`, "UTF-16"},
		{`"recordLength": 12`, amountFields, "both set"},
		{`"code": "N"`, `"code": "P"`, `the code "P"`},
		{`"name": "note"`, `"name": "pay"`, "has this name"},
		{`"role": "filler"`, `"role": "footer"`, "role is"},
		{`"name": "text"`, `"name": "record_type"`, "reserved"},
		{`"name": "currency"`, `"name": "side"`, "second field"},
		{`"inherit": ["batch"]`, `"inherit": ["note"]`, "inherit is"},
		{`"header": "batch"`, `"header": "none"`, "header is"},
		{`"count": ["batch"]`, `"count": ["none"]`, "count has"},
		{`, "count": ["batch"]`, ``, "either count"},
		{`"pay.account"`, `"pay"`, "sum has"},
		{`"pay.account"`, `"pay.none"`, `no field "none"`},
		{`"field": "hash"`, `"field": "none"`, `no field "none"`},
		{`{"side": ["C"]}`, `{"none": ["C"]}`, "where has"},
		{`"max": 5000`, `"sign": "leading"`, "sign is"},
	} {
		_, err := compileSettings(strings.Replace(bankSettings, c.original, c.replacement, 1))
		assertContains(t, fmt.Sprint(err), c.expected)
	}
	_, err := compileSettings(`{"recordLength": 10}`)
	assertContains(t, fmt.Sprint(err), "fixed-length processor")
}
