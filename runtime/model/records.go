package model

import "encoding/json"

// Records are the settings of the csv and fixed-length processors.
type Records struct {
	// Fields describe a record. With none, a CSV's header names them and every value is a string.
	Fields []Field `json:"fields,omitempty"`
	// To is the channel that is called with each good record. Without it, the result is the good records as JSON Lines.
	To string `json:"to,omitzero"`
	// Encoding is the IANA name of the encoding of a file with no byte-order mark and no charset in its content type. Default UTF-8.
	Encoding string `json:"encoding,omitzero"`
	// Separator is the character between a CSV's values. Default: the comma, semicolon, tab or bar of its header.
	Separator string `json:"separator,omitzero"`
	// DateOrder is "dmy", "mdy" or "ymd". Without it, a date such as 03/04/2027 is a record error.
	DateOrder string `json:"dateOrder,omitzero"`
	// DecimalMark is "." or ",". Without it, a number such as 1,234 is a record error.
	DecimalMark string `json:"decimalMark,omitzero"`

	// RecordLength is the exact length of each fixed-length record. With it, a file needs no line breaks.
	RecordLength int `json:"recordLength,omitzero" range:"1 to 32760"`
	// Unit is what RecordLength and each Start and Length count: "characters" or "bytes". Without it they count
	// characters, and a record that reads as well in bytes, with other values, is a record error.
	Unit string `json:"unit,omitzero"`
	// RecordTypes replaces Fields for a fixed-length file that has several types of record.
	RecordTypes []RecordType `json:"recordTypes,omitempty"`
}

// RecordType describes the fixed-length records that have one type code.
type RecordType struct {
	// Name identifies the type in other settings, and is the member recordType of each of its data records.
	Name string `json:"name"`
	// Code is the text that such a record has at Start, which defaults to 1. If several codes match, the longest applies.
	Code  Literal `json:"code"`
	Start int     `json:"start,omitzero" range:"1 to 1048575"`
	// Role is "data", the default, "header", "trailer" or "filler". Only data records are counted and delivered.
	Role   string  `json:"role,omitzero"`
	Fields []Field `json:"fields,omitempty"`
	// Inherit, for a data type, names header types. Each record also gets the fields of the latest header of each.
	Inherit []string `json:"inherit,omitempty"`
	// Header, for a trailer type, names the header type that opens the group of records which the trailer closes.
	Header string `json:"header,omitzero"`
	// Checks, for a trailer type, are verified for the whole file before any record is delivered.
	Checks []TrailerCheck `json:"checks,omitempty"`
}

// TrailerCheck compares a field of a trailer with the records since the previous trailer of that type.
type TrailerCheck struct {
	// Field names the trailer's field that holds the expected value.
	Field string `json:"field"`
	// Count lists the record types to count. Set either Count or Sum.
	Count []string `json:"count,omitempty"`
	// Sum lists the fields to add up, each as "type.field".
	Sum []string `json:"sum,omitempty"`
	// Where selects the records in which each named field has one of the listed values, as the file spells them.
	Where map[string][]Literal `json:"where,omitempty"`
	// Truncate compares only as many low-order digits as Field has, as a hash total requires.
	Truncate bool `json:"truncate,omitzero"`
}

// Field is one value of a record.
type Field struct {
	Name string `json:"name"`
	// Type is "string", the default, "integer", "decimal", "boolean", "date" or "datetime".
	Type     string `json:"type,omitzero"`
	Required bool   `json:"required,omitzero"`

	// Start, from 1, and Length locate the field in a fixed-length record, in Records.Unit.
	Start  int `json:"start,omitzero" range:"1 to 1048575"`
	Length int `json:"length,omitzero" range:"1 to 1048575"`
	// Decimals is how many digits of a fixed-length decimal follow an implied mark.
	Decimals int `json:"decimals,omitzero"`
	// Sign is "overpunch" for a number whose last character holds both a digit and the sign, as in COBOL's zoned decimals.
	Sign string `json:"sign,omitzero"`

	// Format is the one spelling of a date or datetime, such as "DDMMYY", or of a boolean, such as "J/N".
	Format string `json:"format,omitzero"`
	// Pattern is a regular expression that the whole value, as the file has it, must match.
	Pattern string    `json:"pattern,omitzero"`
	Enum    []Literal `json:"enum,omitempty"`
	// Min and Max bound a number, date or datetime, inclusively.
	Min Literal `json:"min,omitzero"`
	Max Literal `json:"max,omitzero"`
	// MinLength and MaxLength bound a string, in characters.
	MinLength int `json:"minLength,omitzero"`
	MaxLength int `json:"maxLength,omitzero" range:"1 to 1048576"`
}

// Literal is a field's value in a setting. JSON may give it as a string or as a number, whose digits are all kept.
type Literal string

// UnmarshalJSON implements json.Unmarshaler.
func (l *Literal) UnmarshalJSON(data []byte) error {
	var number json.Number
	if json.Unmarshal(data, &number) == nil {
		*l = Literal(number)
		return nil
	}
	return json.Unmarshal(data, (*string)(l))
}

// TypeJSONLines is the content type of a record file's accepted records.
const TypeJSONLines = "application/jsonl"

// The registers in which a record file returns its total and accepted record counts.
const (
	RecordsRegister  = "return.records"
	AcceptedRegister = "return.accepted"
)
