package value

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime/model"
)

func TestAppendParsesAndValidatesCells(t *testing.T) {
	// cells maps a cell to its expected JSON, or to "!" and a substring of its expected error.
	type cells map[string]string
	for _, c := range []struct {
		field string
		Conventions
		cells
	}{
		{field: `"required": true`, cells: cells{"007": `"007"`, "a\"\\\x01": `"a\"\\\u0001"`, " ": "!required"}},
		{field: `"pattern": "[A-Z]+|x", "minLength": 2, "maxLength": 3`, cells: cells{"AB": `"AB"`, "": `""`, "ABx": "!pattern", "A": "!shorter", "ABCD": "!longer"}},
		{field: `"enum": ["EUR", "01"]`, cells: cells{"01": `"01"`, "1": "!one of EUR, 01"}},
		{field: `"type": "integer"`, cells: cells{
			"": "null", "007": "7", "+7": "7", "7-": "-7", "(7)": "-7", "−7": "-7", "-0": "0", "7.0": "7", "1,234,567": "1234567", "1 234": "1234",
			"-9223372036854775808": "-9223372036854775808", "9223372036854775808": "!64-bit",
			"1,234": "!records.decimalMark", "7.5": "!whole", "1.2E+11": "!exponent", "-": "!not a number", "7 kg": "!not a number",
		}},
		{field: `"type": "decimal"`, cells: cells{
			"0.10000000000000000000001": "0.10000000000000000000001", "1,5": "1.5", "0,125": "0.125", "1234,567": "1234.567", ".5": "0.5",
			"1,234.50": "1234.50", "1.234,50": "1234.50", "1'234.50": "1234.50", "1\u202f234,50": "1234.50", "12,34,567.8": "1234567.8",
			"1,234": "!records.decimalMark", "1.234": "!records.decimalMark", "1,23,4": "!not a number", "NaN": "!not a number",
		}},
		{`"type": "decimal"`, Conventions{DecimalMark: "."}, cells{"1,234": "1234", "1.234": "1.234", "1,5": "!decimalMark", "1.234,5": "!decimalMark"}},
		{`"type": "decimal"`, Conventions{DecimalMark: ","}, cells{"1,234": "1.234", "1.234": "1234", "1.5": "!decimalMark"}},
		{field: `"type": "decimal", "length": 5, "decimals": 2`, cells: cells{"01234": "12.34", "    5": "0.05", "0123-": "-1.23", "12.5": "12.5", "100": "!ambiguous"}},
		{field: `"type": "decimal", "min": -1.5, "max": 10`, cells: cells{"-1.50": "-1.50", "10.0": "10.0", "9.99": "9.99", "-1.51": "!below", "10.01": "!above"}},
		{field: `"type": "decimal", "length": 8, "decimals": 2, "sign": "overpunch"`, cells: cells{
			"0001234{": "123.40", "0001234J": "-123.41", "0001234I": "123.49", "0001234}": "-123.40", "0001234R": "-123.49", "0000000}": "0.00",
			"00012345": "123.45", "   1234A": "123.41", "-123.41": "-123.41", "1234J": "!ambiguous", "-001234J": "!not a number", "0001234S": "!not a number",
		}},
		{field: `"type": "integer", "sign": "overpunch", "min": -20`, cells: cells{"01K": "-12", "J": "-1", "12": "12", "02J": "!below"}},
		{field: `"type": "decimal", "length": 8, "decimals": 2`, cells: cells{"0001234J": `!sign to "overpunch"`}},
		{field: `"type": "date", "format": "YYYYMMDD", "min": "2027-01-01"`, cells: cells{"00000000": "null", "00000001": "!YYYYMMDD"}},
		{field: `"type": "datetime"`, cells: cells{"0000-00-00 00:00:00": "null", "00/00/0000": "null"}},
		{field: `"type": "date", "required": true`, cells: cells{"00000000": "!null date"}},
		{field: `"type": "boolean"`, cells: cells{"TRUE": "true", "y": "true", "0": "false", "No": "false", "maybe": "!not a boolean"}},
		{field: `"type": "boolean", "format": "J/N"`, cells: cells{"j": "true", "N": "false", "yes": "!neither"}},
		{field: `"type": "date"`, cells: cells{
			"2027/3/4": `"2027-03-04"`, "20270304": `"2027-03-04"`, "4 Mar 2027": `"2027-03-04"`, "04-MAR-2027": `"2027-03-04"`,
			"Thursday, March 4th, 2027": `"2027-03-04"`, "2027-03-04 00:00:00": `"2027-03-04"`, "2028-02-29": `"2028-02-29"`,
			"31.03.2027": `"2027-03-31"`, "3/31/2027": `"2027-03-31"`, "31032027": `"2027-03-31"`, "04/04/2027": `"2027-04-04"`,
			"03/04/2027": "!records.dateOrder", "31/03/27": "!records.dateOrder",
			"2027-02-29": "!calendar", "20111305": "!calendar", "46450": "!count of days", "soon": "!not a date", "2027-03-04 10:00": "!datetime",
		}},
		{`"type": "date"`, Conventions{DateOrder: "dmy"}, cells{"03/04/2027": `"2027-04-03"`, "3-Apr-27": `"2027-04-03"`, "2027-03-04": `"2027-03-04"`, "3/31/2027": "!dateOrder"}},
		{`"type": "date"`, Conventions{DateOrder: "mdy"}, cells{"03/04/2027": `"2027-03-04"`, "3/4/99": `"1999-03-04"`}},
		{field: `"type": "date", "format": "DDMMYY", "min": "2027-01-01"`, cells: cells{"030427": `"2027-04-03"`, "311226": "!below", "2027-04-03": "!DDMMYY"}},
		{field: `"type": "datetime", "max": "2028-01-01T00:00:00Z"`, cells: cells{
			"2027-03-31 14:30": `"2027-03-31T14:30:00"`, "3/31/2027 12:05 AM": `"2027-03-31T00:05:00"`, "20270331143000": `"2027-03-31T14:30:00"`,
			"2027-03-31T14:30:00.250+0100": `"2027-03-31T14:30:00.25+01:00"`, "2027-03-31 2:30:00 pm UTC": `"2027-03-31T14:30:00Z"`,
			"2027-03-31 25:00": "!time of day", "2027-12-31T23:30:00-01:00": "!above",
		}},
	} {
		var settings model.Field
		if err := json.Unmarshal([]byte("{"+c.field+"}"), &settings); err != nil {
			t.Fatal(err)
		}
		field, err := Compile(settings, c.Conventions)
		if err != nil {
			t.Fatal(err)
		}
		for cell, expected := range c.cells {
			actual, err := field.Append(nil, cell)
			reason, expectsError := strings.CutPrefix(expected, "!")
			if expectsError != (err != nil) || expectsError && !strings.Contains(err.Error(), reason) || !expectsError && string(actual) != expected {
				t.Errorf("%s %v: %q gave %s and the error %v, expected %s", c.field, c.Conventions, cell, actual, err, expected)
			}
		}
	}
}

func TestAppendStringEscapesEveryPosition(t *testing.T) {
	for length := range 26 {
		for index := range length {
			for _, character := range []string{`"`, `\`, "\n", "\x00", "\x1f", " ", "\x7f", "é"} {
				expected := strings.Repeat("a", index) + character + strings.Repeat("b", length-index-1)
				var actual string
				if encoded := AppendString(nil, expected); json.Unmarshal(encoded, &actual) != nil || actual != expected {
					t.Errorf("%q was encoded as %s", expected, encoded)
				}
			}
		}
	}
}
