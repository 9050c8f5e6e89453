//go:build go1.27

package codeccache

import (
	"encoding"
	"encoding/json/v2"
	"reflect"
	"strings"
)

// JSON is encoding/json and encoding/json/v2, which share their caches.
var JSON = Codec{fillJSONCache, fillJSONPools}

// fillJSONCache decodes an empty object or array. That builds the functions for both directions, and visits no field or element.
func fillJSONCache(valueType reflect.Type) {
	decoded := findDecodedType(valueType,
		reflect.TypeFor[json.Unmarshaler](), reflect.TypeFor[json.UnmarshalerFrom](), reflect.TypeFor[encoding.TextUnmarshaler]())
	if decoded == nil {
		return
	}
	document := "{}"
	switch decoded.Kind() {
	case reflect.Slice, reflect.Array:
		document = "[]"
	case reflect.String:
		document = `""`
	case reflect.Int, reflect.Int64, reflect.Float64:
		document = "0"
	}
	_ = json.Unmarshal([]byte(document), reflect.New(valueType).Interface()) // A mismatch fills the cache too.
}

// fillJSONPools leaves a decoder and an encoder whose buffers suit a small document.
func fillJSONPools() {
	const bufferBytes = 2 << 10
	var value any
	_ = json.Unmarshal([]byte(`{"a":[{"b":[{"c":"`+strings.Repeat("d", bufferBytes)+`","e":1,"f":true}]}]}`), &value)
	_, _ = json.Marshal(&value, json.Deterministic(true))
}
