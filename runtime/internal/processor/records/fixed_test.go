package records

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/japanese"
	"golang.org/x/text/encoding/unicode"
)

const (
	nameAndAmount = `{"name": "name", "start": 1, "length": 10}, {"name": "amount", "type": "decimal", "start": 11, "length": 8, "decimals": 2}`
	amountFields  = `"fields": [` + nameAndAmount + `]`
	branchFields  = `"fields": [` + nameAndAmount + `, {"name": "branch", "start": 19, "length": 4}]`

	annRecord, bobRecord = "Ann Lee   00125000", "Bob Ray   00000700"
	annJSON, bobJSON     = `{"name":"Ann Lee","amount":1250.00}` + "\n", `{"name":"Bob Ray","amount":7.00}` + "\n"
)

func encodeText(t *testing.T, e encoding.Encoding, text string) string {
	t.Helper()
	encoded, err := e.NewEncoder().String(text)
	assertEqual(t, "encoding error", err, nil)
	return encoded
}

// assertRejected asserts that file has exactly one record error, which contains cause and which a redrive repeats.
func assertRejected(t *testing.T, r fileReader, file, cause string) fileResult {
	t.Helper()
	result := r.readFile(t, file)
	assertEqual(t, fmt.Sprintf("rejected records of %q (%+v)", file, result), result.rejected, 1)
	assertContains(t, result.results, cause)
	r.contentType = "text/csv; charset=utf-8"
	assertEqual(t, "resent unchanged", r.readFile(t, result.results), fileResult{results: result.results, records: 1, rejected: 1})
	return result
}

func TestRecordLengthSplitsRecords(t *testing.T) {
	for _, terminator := range []string{"", "\n", "\r\n", "\r", "\u0085", "\x15"} {
		for _, suffix := range []string{"", terminator, "\r\n", endOfFileMark} {
			if suffix == "\r\n" && terminator != "" {
				continue
			}
			file := annRecord + terminator + bobRecord + suffix
			result := checkInvariants(t, newFileReader(t, `{"recordLength": 18, `+amountFields+"}"), file, 5)
			assertEqual(t, fmt.Sprintf("%q", file), result, fileResult{accepted: annJSON + bobJSON, records: 2})
		}
	}
	ebcdicFile := encodeText(t, charmap.CodePage037, annRecord) + "\x15" + encodeText(t, charmap.CodePage037, bobRecord) + "\x15"
	result := checkInvariants(t, newFileReader(t, `{"recordLength": 18, "encoding": "IBM037", `+amountFields+"}"), ebcdicFile, 5)
	assertEqual(t, "EBCDIC", result, fileResult{accepted: annJSON + bobJSON, records: 2})
	assertRejected(t, newFileReader(t, `{"encoding": "IBM037", `+amountFields+"}"), ebcdicFile, "records.recordLength")
}

func TestDataAfterLastFieldIsRejected(t *testing.T) {
	r := newFileReader(t, "{"+amountFields+"}")
	result := assertRejected(t, r, annRecord+bobRecord, "records.recordLength")
	assertContains(t, result.results, bobRecord)
	assertEqual(t, "trailing padding", r.readFile(t, annRecord+"  \x00\n").accepted, annJSON)

	result = assertRejected(t, r, annRecord+"XY\n", "records.recordLength")
	assertEqual(t, "redriven with recordLength", newFileReader(t, `{"recordLength": 20, `+amountFields+"}").readFile(t, result.results).accepted, annJSON)
}

func TestLineOfWrongLengthIsRejected(t *testing.T) {
	r := newFileReader(t, `{"recordLength": 22, `+branchFields+"}")
	for _, line := range []string{"Bob Ray  001250000042", "Bob Ray    001250000042"} {
		assertRejected(t, r, annRecord+"0042\n"+line+"\n", "records.recordLength is 22")
	}
}

func TestFileWithoutLineBreaksMustHaveWholeRecords(t *testing.T) {
	r := newFileReader(t, `{"recordLength": 18, `+amountFields+"}")
	for _, file := range []string{annRecord + bobRecord[:16], annRecord[1:] + bobRecord + "\n", annRecord + bobRecord[:17] + "\n"} {
		assertContains(t, r.withBatchSize(5).readFile(t, file).errorText, "multiple of records.recordLength", "no record was delivered")
	}
}

func TestTruncatedLineIsRejected(t *testing.T) {
	r := newFileReader(t, "{"+amountFields+"}")
	for length := 1; length < len(bobRecord); length++ {
		assertEqual(t, "accepted", assertRejected(t, r, annRecord+"\n"+bobRecord[:length], "truncated").accepted, annJSON)
	}
	assertRejected(t, r, "Bob Ray   001250\x00\x00", "amount")
	results := assertRejected(t, r, "Bob Ray   001250\n", "ends inside the field amount").results
	assertContains(t, r.readFile(t, clearErrors(t, results)).results, "implied decimals")
	corrected := strings.Replace(clearErrors(t, results), "'001250", "1250.00", 1)
	assertEqual(t, "corrected", r.readFile(t, corrected).accepted, `{"name":"Bob Ray","amount":1250.00}`+"\n")

	integers := newFileReader(t, `{"fields": [{"name": "qty", "type": "integer", "start": 1, "length": 6}]}`)
	assertRejected(t, integers, "0012\n", "ends inside")
	assertRejected(t, integers, "  12\n", "ends inside")
	assertEqual(t, "left-aligned", integers.readFile(t, "12\n").accepted, `{"qty":12}`+"\n")
}

func TestTruncatedAndPaddedLineIsRejected(t *testing.T) {
	for _, settings := range []string{"{", `{"recordLength": 18, `} {
		r := newFileReader(t, settings+amountFields+"}")
		assertRejected(t, r, "Bob Ray   001250  \n", "digits may be missing")
		for _, amount := range []string{"0001250 ", "1250    ", "012.50  "} {
			assertEqual(t, amount, r.readFile(t, "Bob Ray   "+amount+"\n").accepted, `{"name":"Bob Ray","amount":12.50}`+"\n")
		}
	}
}

func TestUnitSelectsBytesOrCharacters(t *testing.T) {
	for _, c := range []struct{ encodingName, name, bytePadded string }{
		{"utf-8", "José Lim", "José Lim "},
		{"Shift_JIS", "山田", encodeText(t, japanese.ShiftJIS, "山田      ")},
	} {
		expected := fileResult{accepted: `{"name":"` + c.name + `","amount":1250.00,"branch":"0042"}` + "\n", records: 1}
		byDefault, byBytes := newFileReader(t, "{"+branchFields+"}"), newFileReader(t, `{"unit": "bytes", `+branchFields+"}")
		byDefault.contentType = "text/plain; charset=" + c.encodingName
		for _, terminator := range []string{"", "\n"} {
			file := c.bytePadded + "001250000042" + terminator
			configured := newFileReader(t, `{"unit": "bytes", "encoding": "`+c.encodingName+`", `+branchFields+"}")
			assertEqual(t, c.name, configured.readFile(t, file), expected)
			results := assertRejected(t, byDefault, file, "records.unit").results
			assertEqual(t, "redriven with unit", byBytes.readFile(t, results), expected)
		}
		characterPadded := byteOrderMark + fmt.Sprintf("%-10s001250000042\n", c.name)
		assertEqual(t, "padded to characters", byDefault.readFile(t, characterPadded), expected)
	}
	assertRejected(t, newFileReader(t, `{"recordLength": 22, `+branchFields+"}"), "José Lim 001250000042\n", "records.unit")
	assertRejected(t, newFileReader(t, `{"unit": "bytes", `+branchFields+"}"), "Ann Leeeeé01250000042\n", "inside a multi-byte character")
	for _, line := range []string{"山田      001250000042\n", "Jose\u0301 Lim  001250007\n"} {
		assertRejected(t, newFileReader(t, "{"+branchFields+"}"), line, "display width")
	}
	// With 22 records, the file's length in characters is a multiple of recordLength too.
	for _, recordCount := range []int{2, 22} {
		file := strings.Repeat("José Lim 001250000042", recordCount)
		assertContains(t, newFileReader(t, `{"recordLength": 22, `+branchFields+"}").readFile(t, file).errorText, "records.unit")
	}
}

func TestRandomPaddingNeverGivesWrongValues(t *testing.T) {
	random := rand.New(rand.NewPCG(2, 0))
	byDefault := newFileReader(t, "{"+branchFields+"}")
	for range 2000 {
		name, cents := pickRandom(random, "José", "Zoë Müll", "山田", "Al", "😀 Bo", "ééééé"), 1+random.IntN(pickRandom(random, 999, 99_999_999))
		branch, unit := pickRandom(random, "0042", "7", "AB", ""), pickRandom(random, unitBytes, unitCharacters)
		line := fmt.Sprintf("%-10s", name)
		if unit == unitBytes {
			line = name + strings.Repeat(" ", 10-len(name))
		}
		line += fmt.Sprintf(pickRandom(random, "%08d", "%8d"), cents) + fmt.Sprintf(pickRandom(random, "%-4s", "%s"), branch) + "\n"
		expected := fmt.Sprintf(`{"name":"%s","amount":%d.%02d,"branch":"%s"}`+"\n", name, cents/100, cents%100, branch)
		assertEqual(t, unit+": "+line, newFileReader(t, `{"unit": "`+unit+`", `+branchFields+"}").readFile(t, line).accepted, expected)
		if result := byDefault.readFile(t, line); result.rejected > 0 {
			assertContains(t, result.results, "records.unit")
		} else {
			assertEqual(t, "no unit: "+line, result.accepted, expected)
		}
	}
}

func TestOverpunchNullDateAndNULPadding(t *testing.T) {
	r := newFileReader(t, `{"fields": [{"name": "name", "start": 1, "length": 10},
		{"name": "amount", "type": "decimal", "start": 11, "length": 8, "decimals": 2, "sign": "overpunch"},
		{"name": "due", "type": "date", "format": "YYYYMMDD", "start": 19, "length": 8}]}`)
	result := r.readFile(t, "Ann Lee\x00\x00\x000001234{00000000\nB\x00\x00\x00\x00\x00\x00\x00\x00\x000001234J20270331\n")
	expected := `{"name":"Ann Lee","amount":123.40,"due":null}` + "\n" + `{"name":"B","amount":-123.41,"due":"2027-03-31"}` + "\n"
	assertEqual(t, "result", result, fileResult{accepted: expected, records: 2})
}

func TestFixedLengthVariantsGiveTheSameRecords(t *testing.T) {
	const clean = "007Zoë   012345rent\n008Al    00005-    \n009                \n"
	expected := fileResult{records: 3, accepted: `{"id":"007","name":"Zoë","sum":123.45,"note":"rent"}
{"id":"008","name":"Al","sum":-0.05,"note":""}
{"id":"009","name":"","sum":null,"note":""}
`}
	for name, file := range map[string]string{
		"clean":            clean,
		"trimmed":          "007Zoë   012345rent\n008Al    00005-\n009\n",
		"CRLF, blank rows": byteOrderMark + strings.ReplaceAll(clean, "\n", "\r\n\r\n"),
		"UTF-16":           encodeUTF16(unicode.LittleEndian, unicode.UseBOM, clean),
	} {
		assertEqual(t, name, newFileReader(t, paymentSettings).readFile(t, file), expected)
	}
}
