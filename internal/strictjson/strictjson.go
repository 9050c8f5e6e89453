// Package strictjson decodes handwritten JSON strictly, with errors that name the field or the line.
package strictjson

import (
	"bytes"
	"cmp"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"io"
	"reflect"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Explainer is implemented by a type that describes its JSON format for error messages.
type Explainer interface{ Explain() string }

// Decode reads one value into target. An error names the unknown field, the
// field of the wrong type, or the line of the syntax error. A repeated name is
// an error too, and so is a zero that CheckZero rejects.
func Decode[T any](data []byte, target *T) error { return decode(data, target, options) }

// DecodeCaseSensitive is Decode, except that a name in another letter case is unknown.
func DecodeCaseSensitive[T any](data []byte, target *T) error {
	return decode(data, target, json.JoinOptions(options, json.MatchCaseInsensitiveNames(false)))
}

func decode[T any](data []byte, target *T, options json.Options) error {
	data, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	if err != nil {
		return err
	}
	if err := json.Unmarshal(data, target, options); err != nil {
		return describeError(data, err)
	}
	return checkMembers(jsontext.NewDecoder(bytes.NewBuffer(data), options), reflect.ValueOf(target))
}

// TrimBOM removes a UTF-8 byte-order mark, which some editors write and JSON parsers reject.
func TrimBOM(data []byte) []byte { return bytes.TrimPrefix(data, []byte("\ufeff")) }

// options match names case-insensitively, leave raw documents unchanged, and make errors include a JSON pointer.
var options = json.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false), json.RejectUnknownMembers(true))

// describeError converts err, from decoding data, to a message that names the JSON line or field instead of a Go type.
func describeError(data []byte, err error) error {
	if errors.Is(err, io.ErrUnexpectedEOF) {
		return errors.New("the JSON is empty or truncated: send a complete value, such as {}")
	}
	if syntaxErr, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		parsedPrefix := data[:syntaxErr.ByteOffset]
		if jsonv1.Valid(parsedPrefix) {
			return errors.New("there is more text after the JSON value: send one value")
		}
		return fmt.Errorf("the JSON is malformed on line %d: %w", 1+bytes.Count(parsedPrefix, []byte("\n")), syntaxErr.Err)
	}
	semanticErr, ok := errors.AsType[*json.SemanticError](err)
	if !ok {
		return err
	}
	path := formatPath(semanticErr.JSONPointer)
	if errors.Is(err, json.ErrUnknownName) {
		return fmt.Errorf("unknown field %.80q: check its spelling", path)
	}
	subject := "the JSON"
	if path != "" {
		subject = fmt.Sprintf("the field %.80q", path)
	}
	if semanticErr.JSONKind == jsontext.KindString && semanticErr.Err != nil {
		return fmt.Errorf("%s: %w", subject, semanticErr.Err)
	}
	return fmt.Errorf("%s must be %s, not %.64s", subject, describeType(semanticErr.GoType), cmp.Or(string(semanticErr.JSONValue), kindNames[semanticErr.JSONKind]))
}

var kindNames = map[jsontext.Kind]string{
	jsontext.KindTrue: "true", jsontext.KindFalse: "false", jsontext.KindString: "a string",
	jsontext.KindNumber: "a number", jsontext.KindBeginObject: "an object", jsontext.KindBeginArray: "a list",
}

func describeType(t reflect.Type) string {
	if explainer, ok := reflect.TypeAssert[Explainer](reflect.New(t)); ok {
		return explainer.Explain()
	}
	switch t.Kind() {
	case reflect.String:
		return "a string"
	case reflect.Bool:
		return "true or false"
	case reflect.Slice:
		return "a list"
	case reflect.Struct, reflect.Map:
		return "an object"
	default:
		return "a whole number"
	}
}
