package records

import (
	"fmt"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"
)

const (
	orderHeader = "sku,qty,price,due\n"
	orderRows   = "007,1200,1234.50,2027-03-31\nZoë,-2,0.5,2027-04-13\n"
	cleanJSON   = `{"sku":"007","qty":1200,"price":1234.50,"due":"2027-03-31"}` + "\n" + `{"sku":"Zoë","qty":-2,"price":0.5,"due":"2027-04-13"}` + "\n"
)

func encodeUTF16(order unicode.Endianness, mark unicode.BOMPolicy, text string) string {
	encoded, _ := unicode.UTF16(order, mark).NewEncoder().String(text)
	return encoded
}

func TestCSVVariantsGiveTheSameRecords(t *testing.T) {
	clean := orderHeader + orderRows
	with := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	typed, plain := newFileReader(t, orderSettings), newFileReader(t, "{}")
	for name, file := range map[string]string{
		"clean":                 clean,
		"semicolons":            with(",", ";"),
		"tabs":                  with(",", "\t"),
		"bars":                  with(",", "|"),
		"byte-order mark":       byteOrderMark + clean,
		"CRLF":                  with("\n", "\r\n"),
		"CR":                    with("\n", "\r"),
		"no last line break":    strings.TrimSpace(clean),
		"concatenated":          with("Zoë", byteOrderMark+orderHeader+"Zoë"),
		"Ctrl-Z":                clean + "\x1a",
		"UTF-16LE":              encodeUTF16(unicode.LittleEndian, unicode.UseBOM, with(",", "\t", "\n", "\r\n")),
		"UTF-16BE":              encodeUTF16(unicode.BigEndian, unicode.UseBOM, clean),
		"all quoted":            `"` + strings.TrimSuffix(with(",", `","`, "\n", "\"\n\""), `"`),
		"blank rows":            "\n" + with("\n", "\n\n,,,\n \n"),
		"spaces":                with(",", " , "),
		"trailing separators":   with("\n", ",\n"),
		"title":                 "Orders\n" + clean,
		"padded title":          "Orders,,,\n,,,\n" + clean,
		"title with commas":     "Orders, Acme, January\n" + clean,
		"sep=":                  "sep=;\n" + with(",", ";"),
		"unusual sep=":          byteOrderMark + "sep=^\r\n" + with(",", "^"),
		"comments":              "# exported, in full\n#\n" + clean,
		"comment lists columns": "# columns, sku, qty, price, due\n" + clean,
	} {
		t.Run(name, func(t *testing.T) {
			assertEqual(t, "with fields", typed.readFile(t, file), fileResult{accepted: cleanJSON, records: 2})
			assertEqual(t, "without fields", plain.readFile(t, file), plain.readFile(t, clean))
		})
	}
	for name, file := range map[string]string{
		"case and spaces": " SKU ,Qty,\u00a0PRICE,D u e\n" + orderRows,
		"order":           "due,price,sku,qty\n2027-03-31,1234.50,007,1200\n2027-04-13,0.5,Zoë,-2\n",
		"extra columns":   "note,sku,qty,price,due,note\nx,007,1200,1234.50,2027-03-31,y\n,Zoë,-2,0.5,2027-04-13\n",
		"German":          "sku;qty;price;due\n007;1200;1.234,50;31.03.2027\nZoë;-2;0,5;13.4.2027\n",
		"American":        orderHeader + "007,1200,\"1,234.50\",3/31/2027\nZoë,(2),.5,\"April 13, 2027\"\n",
	} {
		t.Run(name, func(t *testing.T) {
			assertEqual(t, "result", typed.readFile(t, file), fileResult{accepted: cleanJSON, records: 2})
		})
	}
}

func TestCSVQuoting(t *testing.T) {
	for _, c := range []struct{ name, rows, accepted, reason string }{
		{"bare", `1,12" pipe,x`, `{"a":"1","b":"12\" pipe","c":"x"}`, ""},
		{"doubled", `1,"12"" pipe, bent",x`, `{"a":"1","b":"12\" pipe, bent","c":"x"}`, ""},
		{"spaces inside are kept", `1, " y " ,x`, `{"a":"1","b":" y ","c":"x"}`, ""},
		{"line break", "1,\"up\r\n\r\ndown\",x", `{"a":"1","b":"up\n\ndown","c":"x"}`, ""},
		{"lines that look like rows", "1,\"Smith, J\nBonn, DE\",x", `{"a":"1","b":"Smith, J\nBonn, DE","c":"x"}`, ""},
		{"unclosed", "1,\"open,x\n2,y,z", `{"a":"2","b":"y","c":"z"}`, "not closed"},
		{"unclosed before a quoted value", "1,\"open,x\n2,\"y\",z", `{"a":"2","b":"y","c":"z"}`, "not closed"},
		{"closed by an unrelated quote", "1,\"open,x\n2,y,z\n3,12\",z", `{"a":"2","b":"y","c":"z"}` + "\n" + `{"a":"3","b":"12\"","c":"z"}`, "not closed"},
		{"multi-line and short", "\"1,x\n2\",y", "", "several lines"},
		{"missing", "1,Smith, J,x", "", "more values"},
	} {
		t.Run(c.name, func(t *testing.T) {
			r := newFileReader(t, `{"fields": [{"name": "a"}, {"name": "b"}, {"name": "c"}]}`)
			actual := r.readFile(t, "a,b,c\n"+c.rows+"\n")
			assertEqual(t, "accepted records", strings.TrimSpace(actual.accepted), c.accepted)
			assertEqual(t, "rejected", actual.rejected > 0, c.reason != "")
			if c.reason != "" {
				assertContains(t, actual.results, c.reason)
				assertEqual(t, "uncorrected", r.readFile(t, actual.results), fileResult{results: actual.results, records: 1, rejected: 1})
			}
		})
	}
}

func TestSettingsResolveAmbiguousValues(t *testing.T) {
	const file = orderHeader + "\na,\"1,234\",1,03/04/2027\n"
	row := parseRejectedRows(t, newFileReader(t, orderSettings).readFile(t, file).results)[0]
	assertEqual(t, "line", row[4], "3")
	assertContains(t, row[5], `qty: "1,234" is ambiguous`, "records.decimalMark", `due: "03/04/2027" is ambiguous`, "records.dateOrder")
	configured := newFileReader(t, `{"decimalMark": ".", "dateOrder": "dmy", `+orderFields+"}")
	assertEqual(t, "configured", configured.readFile(t, file).accepted, `{"sku":"a","qty":1234,"price":1,"due":"2027-04-03"}`+"\n")

	for settings, file := range map[string]string{
		`{"encoding": "windows-1252", `: strings.ReplaceAll(orderHeader+orderRows, "ë", "\xeb"),
		`{"encoding": "latin1", `:       byteOrderMark + orderHeader + orderRows,
		`{"encoding": "utf-16le", `:     encodeUTF16(unicode.LittleEndian, unicode.IgnoreBOM, orderHeader+orderRows),
		`{"separator": "~", `:           strings.ReplaceAll(orderHeader+orderRows, ",", "~"),
	} {
		assertEqual(t, settings, newFileReader(t, settings+orderFields+"}").readFile(t, file).accepted, cleanJSON)
	}
}

func TestUnreadableFileErrorNamesLineAndCause(t *testing.T) {
	for _, c := range []struct{ settings, file, line, cause string }{
		{orderSettings, orderHeader + "a\nZo\xeb\n", "line 3:", "records.encoding"},
		{orderSettings, orderHeader + strings.Repeat(orderRows, 5000) + "\xff", "line 10002:", "records.encoding"},
		{orderSettings, encodeUTF16(unicode.LittleEndian, unicode.UseBOM, orderHeader) + "\x00\xd8a\x00", "line 2:", "UTF-16"},
		{orderSettings, encodeUTF16(unicode.LittleEndian, unicode.IgnoreBOM, orderHeader), "line 1:", "utf-16le"},
		{orderSettings, "PK\x03\x04", "line 1:", "workbook"},
		{orderSettings, orderRows, "line 1:", "no header"},
		{orderSettings, "Title\nqty,due\n", "line 2:", "required column sku"},
		{orderSettings, "sku,SKU\n", "line 1:", "twice"},
		{orderSettings, orderHeader + strings.Repeat("x", maxRecordBytes+1), "line 2:", "1 MiB"},
		{orderSettings, "\r\n", "line 1:", "is empty"},
		{orderSettings, "\x1f\x8b\x08\x00", "line 1:", "compressed"},
		{`{"encoding": "windows-1252"}`, "\x1f\x8b\x08a,b\n", "line 1:", "Content-Encoding: gzip"},
		{paymentSettings, "\x28\xb5\x2f\xfd", "line 1:", "compressed"},
		{"{}", "--x1\r\nContent-Disposition: form-data; name=\"file\"\r\n\r\na,b\r\n", "line 1:", "multipart"},
		{paymentSettings, "", "line 1:", "is empty"},
		{paymentSettings, strings.Repeat(" \r\n", 100_000), "line 1:", "is empty"},
		{paymentSettings, encodeUTF16(unicode.BigEndian, unicode.IgnoreBOM, "007Al\n"), "line 1:", "utf-16be"},
		{paymentSettings, strings.Repeat("x", maxRecordBytes+1), "line 1:", "records.recordLength"},
		{"{}", "#sku,name\nbolt,Ann\nnut,Bob\n", "line 1:", "header or a comment"},
		{"{}", "# a note\n", "line 1:", "no header"},
		{"{}", "a,b;c\n1,2;3\n", "line 1:", "records.separator"},
	} {
		assertContains(t, newFileReader(t, c.settings).readFile(t, c.file).errorText, c.line, c.cause)
	}
}

func TestInvalidSettingsAreRejected(t *testing.T) {
	for settings, expected := range map[string]string{
		`{"encoding": "klingon"}`:                                               "records.encoding",
		`{"dateOrder": "us"}`:                                                   "records.dateOrder",
		`{"separator": "::"}`:                                                   "records.separator",
		`{"to": "a b"}`:                                                         "records.to",
		`{"fields": [{"name": "_line"}]}`:                                       "results file",
		`{"fields": [{"name": "a b"}, {"name": "A_B"}]}`:                        "fields[1]",
		`{"fields": [{"name": "a", "type": "float"}]}`:                          "type is",
		`{"fields": [{"name": "a", "start": 1}]}`:                               "length",
		`{"fields": [{"name": "a", "pattern": "a)(b"}]}`:                        "pattern",
		`{"fields": [{"name": "a", "type": "date", "format": "DD/MM"}]}`:        "format is",
		`{"fields": [{"name": "a", "type": "integer", "min": 10, "max": "9"}]}`: "min is above max",
	} {
		_, err := compileSettings(settings)
		assertContains(t, fmt.Sprint(err), expected)
	}
}

func TestHeaderMayStartWithHash(t *testing.T) {
	r := newFileReader(t, "{}")
	for file, expected := range map[string]string{
		"# of items,name\n3,Ann\n":              `{"# of items":"3","name":"Ann"}`,
		"# export\n#id;name\n\n3;Ann\n":         `{"#id":"3","name":"Ann"}`,
		"# of items, name\n3, Ann\n":            `{"# of items":"3","name":"Ann"}`,
		"# of items\n3\n":                       `{"# of items":"3"}`,
		"# exported, in full\nid,name\nx,Ann\n": `{"id":"x","name":"Ann"}`,
		"# exported,today\nid,name\n3,Ann\n":    `{"id":"3","name":"Ann"}`,
		"# exported,\nid,name\nx,Ann\n":         `{"id":"x","name":"Ann"}`,
	} {
		assertEqual(t, file, r.readFile(t, file), fileResult{accepted: expected + "\n", records: 1})
	}
}

func TestContentTypeCharsetSelectsEncoding(t *testing.T) {
	utf8File := orderHeader + orderRows
	windowsFile := strings.ReplaceAll(utf8File, "ë", "\xeb")
	for _, c := range []struct{ setting, contentType, file string }{
		{"", "text/csv; charset=windows-1252", windowsFile},
		{"", `TEXT/CSV;CHARSET="cp1252"`, windowsFile},
		{"", "text/csv; charset=utf-16le", encodeUTF16(unicode.LittleEndian, unicode.IgnoreBOM, utf8File)},
		{"", "text/csv; charset=windows-1252", byteOrderMark + utf8File},
		{"windows-1252", "text/csv; charset=utf8", utf8File},
		{"windows-1252", "text/csv", windowsFile},
	} {
		r := newFileReader(t, `{"encoding": "`+c.setting+`", `+orderFields+"}").withBatchSize(16)
		r.contentType = c.contentType
		assertEqual(t, c.contentType, r.readFile(t, c.file), fileResult{accepted: cleanJSON, records: 2})
	}
	r := newFileReader(t, orderSettings)
	for contentType, cause := range map[string]string{"text/csv; charset=klingon": `charset "klingon"`, "multipart/form-data; boundary=x": "multipart"} {
		r.contentType = contentType
		assertContains(t, r.readFile(t, utf8File).errorText, cause)
	}
}

func TestTruncatedLastRowIsRejectedUntilConfirmed(t *testing.T) {
	r := newFileReader(t, orderSettings)
	result := r.readFile(t, orderHeader+"a,1\nb,2,12")
	assertEqual(t, "accepted", result.accepted, `{"sku":"a","qty":1,"price":null,"due":null}`+"\n")
	assertContains(t, result.results, "may be truncated")
	assertEqual(t, "resent unchanged", r.readFile(t, result.results), fileResult{results: result.results, records: 1, rejected: 1})
	assertEqual(t, "confirmed", r.readFile(t, clearErrors(t, result.results)).accepted, `{"sku":"b","qty":2,"price":12,"due":null}`+"\n")
}

func TestLeftoverTextPrefixIsRejected(t *testing.T) {
	r := newFileReader(t, "{}")
	result := r.readFile(t, "sku,qty\n'007,1\n\"'007\",2\n'tis,3\n")
	assertEqual(t, "accepted", result.accepted, `{"sku":"'007","qty":"2"}`+"\n"+`{"sku":"'tis","qty":"3"}`+"\n")
	assertContains(t, result.results, "apostrophe")
	assertEqual(t, "resent unchanged", r.readFile(t, result.results).accepted, "")
	assertEqual(t, "corrected", r.readFile(t, strings.Replace(result.results, "''007", "'007", 1)).accepted, `{"sku":"007","qty":"1"}`+"\n")
}
