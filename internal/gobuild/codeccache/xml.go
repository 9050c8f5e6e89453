//go:build go1.27

package codeccache

import (
	"encoding"
	"encoding/xml"
	"reflect"
)

// XML is encoding/xml.
var XML = Codec{fillCache: fillXMLCache}

// fillXMLCache decodes an element that is not closed. A closed one would pass its empty text to a field's UnmarshalText.
func fillXMLCache(valueType reflect.Type) {
	if valueType.Kind() != reflect.Struct || hasCycle(valueType, 0) {
		return
	}
	if findDecodedType(valueType, reflect.TypeFor[xml.Unmarshaler](), reflect.TypeFor[encoding.TextUnmarshaler]()) != nil {
		_ = xml.Unmarshal([]byte("<a>"), reflect.New(valueType).Interface())
	}
}

// hasCycle reports whether structType may embed itself or have a field of a recursive pointer type. encoding/xml does not
// terminate on either. depth is the number of structs in which structType is embedded.
func hasCycle(structType reflect.Type, depth int) bool {
	const maxEmbeddingDepth = 8
	if depth > maxEmbeddingDepth {
		return true
	}
	for field := range structType.Fields() {
		target := findDecodedType(field.Type)
		if target == nil || field.Anonymous && target.Kind() == reflect.Struct && hasCycle(target, depth+1) {
			return true
		}
	}
	return false
}
