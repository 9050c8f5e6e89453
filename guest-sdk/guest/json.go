package guest

import (
	"bytes"
	"fmt"
	"reflect"
)

// JSON returns a Handler that decodes the document, calls handle, and encodes its result:
//
//	guest.Handle(guest.JSON(json.Unmarshal, json.Marshal, price))
//
// It fills the codec's caches for both types, which every message would
// otherwise build again. The codec is an argument so that guests without JSON
// do not link one. A byte-order mark before the document is ignored.
func JSON[In, Out any](
	unmarshal func([]byte, any) error,
	marshal func(any) ([]byte, error),
	handle func(*Context, In) (Out, error),
) Handler {
	Warm(func() {
		for valueType := range collectTypes(reflect.TypeFor[In](), reflect.TypeFor[Out]()) {
			roundTrip(valueType, unmarshal, marshal)
		}
	})
	return func(c *Context) error {
		var in In
		if err := unmarshal(bytes.TrimPrefix(c.Document(), []byte("\ufeff")), &in); err != nil {
			return fmt.Errorf("read the document: %w", err)
		}
		out, err := handle(c, in)
		if err != nil {
			return err
		}
		document, err := marshal(&out)
		if err != nil {
			return fmt.Errorf("write the result: %w", err)
		}
		c.SetDocument(document)
		c.SetContentType("application/json")
		return nil
	}
}

// collectTypes returns the types in pending and all their field and element types.
// A codec caches a type only when it processes a value of that type.
func collectTypes(pending ...reflect.Type) map[reflect.Type]bool {
	types := map[reflect.Type]bool{}
	for i := 0; i < len(pending); i++ {
		valueType := pending[i]
		if types[valueType] {
			continue
		}
		types[valueType] = true
		switch valueType.Kind() {
		case reflect.Struct:
			for field := range valueType.Fields() {
				if field.IsExported() || field.Anonymous {
					pending = append(pending, field.Type)
				}
			}
		case reflect.Pointer, reflect.Slice, reflect.Array, reflect.Map:
			pending = append(pending, valueType.Elem())
		}
	}
	return types
}

// roundTrip encodes and decodes a zero value, to fill the codec's caches.
// It ignores errors and panics, since a zero value need not be valid.
func roundTrip(valueType reflect.Type, unmarshal func([]byte, any) error, marshal func(any) ([]byte, error)) {
	defer func() { _ = recover() }()
	if document, err := marshal(reflect.New(valueType).Interface()); err == nil {
		_ = unmarshal(document, reflect.New(valueType).Interface())
	}
}
