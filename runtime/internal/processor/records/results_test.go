package records

import (
	_ "embed"
	"strings"
	"testing"
)

var (
	//go:embed testdata/edge-cases.csv
	edgeCaseFile string
	// The results file of edge-cases.csv, which LibreOffice Calc 7.4 opened with "detect special numbers" on,
	// and saved as CSV after B2 was changed to 10.
	//go:embed testdata/results-saved-by-calc.csv
	savedByCalc string
)

func TestResultsFileSavedByCalcKeepsValues(t *testing.T) {
	strict := newFileReader(t, `{"fields": [{"name": "text"}, {"name": "qty", "type": "integer"}]}`)
	plain := newFileReader(t, "{}")
	assertEqual(t, "values", plain.readFile(t, savedByCalc).accepted, strings.Replace(plain.readFile(t, edgeCaseFile).accepted, "ten", "10", 1))

	first, second := strict.readFile(t, edgeCaseFile), strict.readFile(t, savedByCalc)
	assertEqual(t, "with its header in capitals", strict.readFile(t, strings.Replace(savedByCalc, "_line,_errors", "_LINE,_Errors", 1)), second)
	assertEqual(t, "the corrected record", second.accepted, `{"text":"007","qty":10}`+"\n")
	lines := strings.SplitAfter(first.results, "\r\n")
	assertEqual(t, "the other rows", second.results, lines[0]+strings.Join(lines[2:], ""))
	for _, row := range parseRejectedRows(t, first.results) {
		if strings.IndexAny(row[0], "=+-@") == 0 {
			t.Errorf("got the cell %q, expected one that does not start a formula", row[0])
		}
	}
}

func TestFixedLengthResultsFileCanBeResent(t *testing.T) {
	r := newFileReader(t, paymentSettings)
	results := r.readFile(t, "001Al    000100\n007=Zoë  01x345rent\n").results
	assertContains(t, results, byteOrderMark+"id,name,sum,note,_line,_errors\r\n'007,'=Zoë,'01x345,rent,2,")
	for _, sum := range []string{"'012345", "123.45"} {
		assertEqual(t, sum, r.readFile(t, strings.Replace(results, "'01x345", sum, 1)).accepted, `{"id":"007","name":"=Zoë","sum":123.45,"note":"rent"}`+"\n")
	}
	assertContains(t, r.readFile(t, strings.Replace(results, "'01x345", "123", 1)).results, "implied decimals")
}

func TestResultsFileKeepsCarriageReturns(t *testing.T) {
	r := newFileReader(t, orderSettings)
	results := r.readFile(t, "sku,qty\r\n\"a\r\r\r\r\r\rb\",x\r\n").results
	assertContains(t, r.readFile(t, results).results, "a\r\r\r\r\r\rb")
}

func TestResultsAddWritesGuestRecords(t *testing.T) {
	var results Results
	for line, record := range []string{`{"sku": "007", "qty": 1.50, "_line": 9}`, `{"qty": 2, "colour": "red"}`} {
		assertEqual(t, "error", results.Add(int64(line+1), []byte(record), "=why"), nil)
	}
	assertEqual(t, "file", string(results.Bytes()), byteOrderMark+"sku,qty,_line,_errors\r\n'007,'1.50,1,'=why\r\n,2,2,'=why,colour: red\r\n")
	if err := results.Add(3, make([]byte, maxRecordBytes+1), ""); err == nil {
		t.Errorf("got no error for a record of %d bytes, expected a size error", maxRecordBytes+1)
	}
	assertEqual(t, "count", results.Count(), 2)
}

func TestRecordContentCannotPassAsResultsHeader(t *testing.T) {
	for _, c := range []struct{ settings, file string }{
		{orderSettings, "sku,qty\na,1\nx;sku;qty;_line;_errors;,2\nx;b;9;;;,3\n"},
		{paymentSettings, "001Al    000100\nid,sum,_line,_errors\n9,9.99\n"},
		{paymentSettings, "001,sum,_line,_errors\n002,9.99\n"},
	} {
		assertContains(t, newFileReader(t, c.settings).readFile(t, c.file).errorText, "does not start the file")
	}
	assertEqual(t, "below a title", newFileReader(t, orderSettings).readFile(t, "Corrected,,\n\nsku,_line,_errors\n'007,2,\n").records, 1)
	assertEqual(t, "below sep=", newFileReader(t, paymentSettings).readFile(t, "sep=;\nid;_line;_errors\n'007;2;\n").records, 1)
}
