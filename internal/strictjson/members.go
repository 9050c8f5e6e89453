package strictjson

import (
	"encoding/json/jsontext"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
)

// CheckZero rejects an explicit zero for a field with a range tag, such as `range:"1 to 1000"`.
// The tag marks a field whose zero value selects a default, which is not what a user who writes 0 means.
func CheckZero(name string, tag reflect.StructTag, value reflect.Value) error {
	if allowed, isTagged := tag.Lookup("range"); isTagged && value.IsZero() {
		return fmt.Errorf("%s is %v: use a value from %s, or leave it out for the default", name, value, allowed)
	}
	return nil
}

// checkMembers rereads the JSON value that was unmarshaled into decoded, and rejects what unmarshaling discards:
// a duplicate member name, or an explicit zero. Documents and schemas are opaque, and are skipped.
func checkMembers(decoder *jsontext.Decoder, decoded reflect.Value) error {
	decoded = reflect.Indirect(decoded)
	switch kind := decoded.Kind(); {
	case decoder.PeekKind() == jsontext.KindBeginObject && (kind == reflect.Struct || kind == reflect.Map):
		return checkObject(decoder, decoded)
	case decoder.PeekKind() == jsontext.KindBeginArray && kind == reflect.Slice && decoded.Type().Elem().Kind() == reflect.Struct:
		return checkArray(decoder, decoded)
	}
	return decoder.SkipValue()
}

func checkArray(decoder *jsontext.Decoder, slice reflect.Value) error {
	_, err := decoder.ReadToken()
	for index := 0; err == nil && decoder.PeekKind() != jsontext.KindEndArray; index++ {
		// The slice is shorter if a repeated member replaced it, which the caller then reports.
		if index < slice.Len() {
			err = checkMembers(decoder, slice.Index(index))
		} else {
			err = decoder.SkipValue()
		}
	}
	if err == nil {
		_, err = decoder.ReadToken()
	}
	return err
}

// checkObject reads one JSON object that was decoded into object. It rejects duplicate members and values that CheckZero rejects.
func checkObject(decoder *jsontext.Decoder, object reflect.Value) error {
	if _, err := decoder.ReadToken(); err != nil {
		return err
	}
	seen := map[string]bool{}
	for {
		token, err := decoder.ReadToken()
		if err != nil || token.Kind() == jsontext.KindEndObject {
			return err
		}
		member, value := findMember(object, token.String())
		if seen[member.name] {
			return fmt.Errorf("the field %.80q is given twice: give it once", formatPath(decoder.StackPointer()))
		}
		seen[member.name] = true
		if value.IsValid() && decoder.PeekKind() != jsontext.KindNull && CheckZero("", member.tag, value) != nil {
			return CheckZero(formatPath(decoder.StackPointer()), member.tag, value)
		}
		if err := checkMembers(decoder, value); err != nil {
			return err
		}
	}
}

// member is a struct field or a map key, under its JSON name.
type member struct {
	name  string
	tag   reflect.StructTag
	index []int
}

// findMember matches a struct's fields in any letter case, as the decoder does. The value is invalid for a map key.
func findMember(object reflect.Value, name string) (member, reflect.Value) {
	if object.Kind() == reflect.Struct {
		for _, field := range listMembers(object.Type()) {
			if strings.EqualFold(field.name, name) {
				value, _ := object.FieldByIndexErr(field.index) // A nil embedded pointer has no field to check.
				return field, value
			}
		}
	}
	return member{name: name}, reflect.Value{}
}

// membersByType caches listMembers.
var membersByType sync.Map

func listMembers(structType reflect.Type) []member {
	if cached, ok := membersByType.Load(structType); ok {
		return cached.([]member)
	}
	var members []member
	for _, field := range reflect.VisibleFields(structType) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			members = append(members, member{name, field.Tag, field.Index})
		}
	}
	membersByType.Store(structType, members)
	return members
}

func formatPath(pointer jsontext.Pointer) string {
	return strings.Join(slices.Collect(pointer.Tokens()), ".")
}
