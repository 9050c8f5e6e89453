// Package variadic implements the rule for variadic option structs, which the guest SDK also follows.
package variadic

import "reflect"

// Merge combines option structs in order: a non-zero field overrides earlier values, and slices are concatenated.
// Embedded structs are merged field by field. All fields of T must be exported. It allocates only for two or more structs.
func Merge[T any](options []T) T {
	switch len(options) {
	case 0:
		return *new(T)
	case 1:
		return options[0]
	}
	var merged T
	for _, option := range options {
		mergeFields(reflect.ValueOf(&merged).Elem(), reflect.ValueOf(option))
	}
	return merged
}

func mergeFields(target, source reflect.Value) {
	for field, value := range source.Fields() {
		switch targetField := target.FieldByIndex(field.Index); {
		case value.IsZero():
		case field.Anonymous && value.Kind() == reflect.Struct:
			mergeFields(targetField, value)
		case value.Kind() == reflect.Slice:
			targetField.Set(reflect.AppendSlice(targetField, value))
		default:
			targetField.Set(value)
		}
	}
}
