// Package value parses and validates the cells of a record file, and encodes them as JSON.
package value

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/model"
)

// Conventions resolve ambiguous dates and numbers. If a convention is empty, a value that needs it is an error.
type Conventions struct{ DateOrder, DecimalMark string }

// literalConventions are those of the values in enum, min and max.
var literalConventions = Conventions{DateOrder: "ymd", DecimalMark: "."}

type kind uint8

const (
	text kind = iota
	integer
	decimal
	boolean
	date
	datetime
)

var kindsByName = map[string]kind{"": text, "string": text, "integer": integer, "decimal": decimal, "boolean": boolean, "date": date, "datetime": datetime}

var errRequired = errors.New("is required: fill it in")

// Field is the compiled form of a model.Field.
type Field struct {
	model.Field
	kind        kind
	conventions Conventions
	// layout is Format in the notation of package time. For a boolean, Format is trueWord/falseWord.
	layout, trueWord, falseWord string
	rules                       []rule
}

// A rule validates a cell, whose JSON form is encoded.
type rule func(cell string, encoded []byte) error

// Compile validates a field's settings. The error names the setting and the remedy.
func Compile(settings model.Field, conventions Conventions) (*Field, error) {
	kind, ok := kindsByName[settings.Type]
	if !ok {
		return nil, fmt.Errorf("type is %.40q: use string, integer, decimal, boolean, date or datetime", settings.Type)
	}
	f := &Field{Field: settings, kind: kind, conventions: conventions}
	if f.Decimals != 0 && (kind != decimal || f.Decimals < 0 || f.Decimals > f.Length) {
		return nil, errors.New("decimals is for a fixed-length field of type decimal: use 1 up to its length")
	}
	if f.Sign != "" && (f.Sign != signOverpunch || !f.IsNumber()) {
		return nil, fmt.Errorf(`sign is %.40q: use "overpunch", on a field of type integer or decimal`, f.Sign)
	}
	return f, cmp.Or(f.compileFormat(), f.compilePattern(), f.compileLengths(), f.compileEnum(), f.compileBounds())
}

func (f *Field) compileFormat() (err error) {
	switch {
	case f.Format == "":
	case f.kind == date || f.kind == datetime:
		f.layout, err = compileTimeLayout(f.Format)
	case f.kind == boolean:
		f.trueWord, f.falseWord, _ = strings.Cut(f.Format, "/")
		if f.trueWord == "" || f.falseWord == "" || strings.EqualFold(f.trueWord, f.falseWord) {
			err = fmt.Errorf(`format is %.40q: give the words for true and false, as in "J/N"`, f.Format)
		}
	default:
		err = errors.New("format is for a date, datetime or boolean: use pattern")
	}
	return err
}

// IsNumber reports whether the field's type is integer or decimal.
func (f *Field) IsNumber() bool { return f.kind == integer || f.kind == decimal }

// AsNumber returns a decimal field that reads the same cells as f, without its constraints.
// It returns nil unless f is a number or a string.
func (f *Field) AsNumber() *Field {
	if !f.IsNumber() && f.kind != text {
		return nil
	}
	return &Field{Field: f.Field, kind: decimal, conventions: f.conventions}
}

// CanParse reports whether cell is a value of the field's type, whether or not it meets the constraints.
func (f *Field) CanParse(cell string) bool {
	unconstrained := *f
	unconstrained.Required, unconstrained.rules = false, nil
	_, err := unconstrained.Append(nil, cell)
	return err == nil
}

// Append appends cell to dst as JSON. After an error the caller must discard what was appended.
// The error's text is a predicate whose subject is the cell, such as "is not a date".
func (f *Field) Append(dst []byte, cell string) ([]byte, error) {
	trimmed := cell
	if !IsTrimmed(cell) {
		trimmed = strings.TrimSpace(cell)
	}
	switch {
	case trimmed == "" && f.Required:
		return dst, errRequired
	case f.kind == text && cell == "":
		return append(dst, `""`...), nil
	case f.kind == text:
		trimmed = cell
	case trimmed == "":
		return append(dst, "null"...), nil
	}
	start := len(dst)
	var err error
	switch {
	case f.kind == text:
		dst = AppendString(dst, cell)
	case f.IsNumber() && f.Decimals == 0 && isCanonicalNumber(trimmed, f.conventions.DecimalMark, f.kind == integer):
		dst = append(dst, trimmed...)
	case f.kind == date && f.layout == "" && isISODate(trimmed):
		dst = append(append(append(dst, '"'), trimmed...), '"')
	case f.IsNumber():
		dst, err = f.appendNumberCell(dst, cell, trimmed)
	case f.kind != boolean && isNullDate(trimmed):
		return append(dst, "null"...), errorUnless(!f.Required, errNullDate)
	default:
		dst, err = f.appendValue(dst, trimmed)
	}
	for i := 0; err == nil && i < len(f.rules); i++ {
		err = f.rules[i](trimmed, dst[start:])
	}
	return dst, err
}

// appendNumberCell appends a number that may have an overpunched sign or implied decimals. trimmed is cell without its spaces.
func (f *Field) appendNumberCell(dst []byte, cell, trimmed string) ([]byte, error) {
	if decoded, isOverpunched := decodeOverpunch(trimmed); isOverpunched {
		if f.Sign != signOverpunch {
			return dst, errOverpunch
		}
		trimmed = decoded
	}
	switch {
	case f.Decimals == 0 || strings.ContainsAny(cell, ".,"):
		return appendNumber(dst, trimmed, f.conventions.DecimalMark, f.kind == integer)
	case utf8.RuneCountInString(cell) == f.Length:
		return appendImpliedDecimal(dst, trimmed, f.Decimals)
	}
	// 100, encoded into a results file, must not become 1.00.
	return dst, fmt.Errorf("is ambiguous, as the field has %d implied decimals: write all %d characters, or the decimal mark, as in '100.00", f.Decimals, f.Length)
}

// appendValue appends cell as JSON of the field's type, and applies no constraint.
func (f *Field) appendValue(dst []byte, cell string) ([]byte, error) {
	switch f.kind {
	case integer, decimal:
		return appendNumber(dst, cell, f.conventions.DecimalMark, f.kind == integer)
	case boolean:
		return f.appendBoolean(dst, cell)
	case date, datetime:
		return f.appendTime(dst, cell)
	default:
		return AppendString(dst, cell), nil
	}
}
