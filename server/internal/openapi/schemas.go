package openapi

import (
	"cmp"
	"encoding"
	"encoding/json/jsontext"
	"reflect"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/strictjson"
)

// Schemas are schemas by name.
type Schemas map[string]*Schema

// Direction distinguishes request bodies from response bodies.
type Direction string

// A struct has a schema for each direction, since a request may omit fields that a response always has.
const (
	Input  Direction = "Input"
	Output Direction = ""
)

// AddType returns the schema of t's JSON encoding, and adds the schemas of the structs that it references to s.
func (s Schemas) AddType(t reflect.Type, direction Direction) *Schema {
	switch {
	case t.Kind() == reflect.Pointer:
		return s.AddType(t.Elem(), direction)
	case t == reflect.TypeFor[jsontext.Value]():
		return &Schema{}
	case t == reflect.TypeFor[[]byte]():
		return &Schema{Type: "string", ContentEncoding: "base64"}
	case t == reflect.TypeFor[time.Time]():
		return &Schema{Type: "string", Format: "date-time"}
	case t.Implements(reflect.TypeFor[encoding.TextMarshaler]()):
		text := &Schema{Type: "string"}
		if explainer, ok := reflect.TypeAssert[strictjson.Explainer](reflect.New(t)); ok {
			text.Description = explainer.Explain()
		}
		return text
	}
	switch t.Kind() {
	case reflect.String:
		return &Schema{Type: "string"}
	case reflect.Bool:
		return &Schema{Type: "boolean"}
	case reflect.Int, reflect.Int64, reflect.Uint64:
		return &Schema{Type: "integer", Format: "int64"}
	case reflect.Float64:
		return &Schema{Type: "number"}
	case reflect.Slice:
		return &Schema{Type: "array", Items: s.AddType(t.Elem(), direction)}
	case reflect.Map:
		return &Schema{Type: "object", AdditionalProperties: s.AddType(t.Elem(), direction)}
	case reflect.Struct:
		name := formatTypeName(t) + string(direction)
		if s[name] == nil {
			s[name] = &Schema{Type: "object", Properties: Schemas{}}
			s.addFields(s[name], t, direction, direction == Output)
		}
		return &Schema{Ref: "#/components/schemas/" + name}
	default:
		panic("openapi: no schema for " + t.String())
	}
}

// formatTypeName returns the component name of t. For List[path/to/api.Item], it is ItemList.
func formatTypeName(t reflect.Type) string {
	name, argument, _ := strings.Cut(strings.TrimSuffix(t.Name(), "]"), "[")
	return argument[strings.LastIndex(argument, ".")+1:] + name
}

// addFields adds t's fields to object, flattening embedded structs. If isAlwaysPresent is true, fields without an omit option are required.
func (s Schemas) addFields(object *Schema, t reflect.Type, direction Direction, isAlwaysPresent bool) {
	for field := range t.Fields() {
		name, options, _ := strings.Cut(field.Tag.Get("json"), ",")
		switch {
		case name == "-" || !field.IsExported():
		case field.Anonymous && name == "" && field.Type.Kind() == reflect.Pointer:
			s.addFields(object, field.Type.Elem(), direction, false)
		case field.Anonymous && name == "":
			s.addFields(object, field.Type, direction, isAlwaysPresent)
		default:
			name = cmp.Or(name, field.Name)
			object.Properties[name] = s.AddType(field.Type, direction)
			if _, rejectsZero := field.Tag.Lookup("range"); rejectsZero && object.Properties[name].Type == "integer" {
				object.Properties[name].Minimum = 1
			}
			if isAlwaysPresent && !strings.Contains(options, "omit") {
				object.Required = append(object.Required, name)
			}
		}
	}
}
