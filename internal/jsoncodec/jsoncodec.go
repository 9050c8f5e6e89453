// Package jsoncodec configures encoding/json/v2 for the host's stored records and HTTP bodies,
// which contain users' documents and text, and whose format encoding/json defined.
//
// The options do not cover time.Duration, or omitempty on anything but a slice or a map,
// which the two packages encode differently. Encoded types must not use those.
package jsoncodec

import (
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"encoding/json/v2"
)

// Options keep the duplicate names and escapes of raw JSON, replace invalid UTF-8 in Go strings,
// sort map keys, encode nil slices and maps as null, and byte arrays such as IDs as arrays of numbers.
// They do not escape <, > and &.
var Options = json.JoinOptions(
	jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true), jsontext.PreserveRawStrings(true), jsontext.EscapeForJS(true),
	json.Deterministic(true), json.FormatNilSliceAsNull(true), json.FormatNilMapAsNull(true), jsonv1.FormatByteArrayAsArray(true),
)

var marshalOptions = json.JoinOptions(Options, jsontext.EscapeForHTML(true))

// Marshal returns the same bytes as encoding/json.Marshal. Revisions and checksums are hashes of them.
func Marshal(value any) ([]byte, error) { return json.Marshal(value, marshalOptions) }

// Unmarshal decodes data into target, which must be a pointer. Names are case-sensitive.
func Unmarshal(data []byte, target any) error { return json.Unmarshal(data, target, Options) }

// IsValid reports whether data is one JSON value. Like encoding/json.Valid, it allows duplicate names and invalid UTF-8.
func IsValid(data []byte) bool { return jsontext.Value(data).IsValid(Options) }
