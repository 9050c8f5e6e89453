package manifest

import (
	"bytes"
	"encoding"
	"encoding/json/jsontext"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/strictjson"
)

// decode fills target from v by JSON field names. Unlike a YAML library's decoder, it continues after an error, records the line of
// each path, and preserves the spelling of scalars such as 007.
func (m *Manifest) decode(path string, line int, v *value, target reflect.Value) {
	m.lines[path] = line
	expected := ""
	switch pointer := target.Addr().Interface().(type) {
	case *jsontext.Value:
		*pointer = m.decodeSchema(path, v)
		return
	case *Secret:
		if v.kind != kindMapping || len(v.members) != 1 || !slices.Contains([]string{"env", "file"}, v.members[0].key) || v.members[0].kind != kindString {
			m.addFieldError(path, "a secret is not written in the manifest: use {env: VARIABLE} or {file: PATH}")
			return
		}
	case encoding.TextUnmarshaler:
		if explainer, ok := pointer.(strictjson.Explainer); ok && v.kind != kindNull && pointer.UnmarshalText([]byte(v.text)) != nil {
			m.addTypeError(path, v, explainer.Explain())
		}
		return
	}
	switch kind := target.Kind(); {
	case v.kind == kindNull && kind == reflect.String:
		expected = `text, such as ""`
	case v.kind == kindNull:
	case kind == reflect.Pointer:
		target.Set(reflect.New(target.Type().Elem()))
		m.decode(path, line, v, target.Elem())
	case kind == reflect.String && (v.kind == kindString || v.kind == kindLiteral):
		target.SetString(v.text)
	case kind == reflect.String:
		expected = "text, in quotes if it starts with { or ["
	case kind == reflect.Bool:
		boolean, ok := v.parseBool()
		target.SetBool(boolean)
		if !ok {
			expected = "true or false"
		}
	case target.CanInt():
		number, err := strconv.ParseInt(v.text, 10, target.Type().Bits())
		target.SetInt(number)
		if err != nil {
			expected = "a whole number"
		}
	case kind == reflect.Slice && v.kind == kindList:
		target.Set(reflect.MakeSlice(target.Type(), len(v.members), len(v.members)))
		for i, item := range v.members {
			m.decode(fmt.Sprintf("%s[%d]", path, i), item.line, item.value, target.Index(i))
		}
	case kind == reflect.Slice:
		expected = "a list, such as [a, b]"
	case v.kind != kindMapping:
		expected = "a mapping of keys to values"
	case kind == reflect.Map:
		target.Set(reflect.MakeMap(target.Type()))
		for _, entry := range v.members {
			element := reflect.New(target.Type().Elem()).Elem()
			m.decode(joinPath(path, entry.key), entry.line, entry.value, element)
			target.SetMapIndex(reflect.ValueOf(entry.key), element)
		}
	default:
		m.decodeFields(path, v, target)
	}
	if expected != "" {
		m.addTypeError(path, v, expected)
	}
}

func (m *Manifest) decodeFields(path string, v *value, target reflect.Value) {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(target.Type()) {
		if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "" {
			fields[name] = field
		}
	}
	for _, entry := range v.members {
		child := joinPath(path, entry.key)
		m.lines[child] = entry.line
		if field, known := fields[entry.key]; known {
			decoded := target.FieldByIndex(field.Index)
			m.decode(child, entry.line, entry.value, decoded)
			if err := strictjson.CheckZero("the value", field.Tag, decoded); err != nil && entry.kind != kindNull {
				m.addFieldError(child, "%v", err)
			}
		} else if path != "" || !strings.HasPrefix(entry.key, "x-") {
			m.addFieldError(child, "unknown key: use one of %s", strings.Join(slices.Sorted(maps.Keys(fields)), ", "))
		}
	}
}

// decodeSchema accepts an inline JSON Schema, or the path of a JSON file that contains one.
func (m *Manifest) decodeSchema(path string, v *value) (schema jsontext.Value) {
	switch v.kind {
	case kindNull:
	case kindString:
		data, err := m.readFile(v.text)
		if err == nil {
			err = strictjson.Decode(data, &schema)
		}
		if err != nil {
			m.addFieldError(path, "read the schema's file: %v", err)
		}
	default:
		var out bytes.Buffer
		if invalid := v.writeJSON(&out); invalid != nil {
			m.addError(invalid.Line, path, invalid.Text)
			return nil
		}
		schema = out.Bytes()
	}
	return schema
}

// addTypeError reports that v is not of the expected type. It never quotes a value given for secrets, or a URL, which may have a password.
func (m *Manifest) addTypeError(path string, v *value, expected string) {
	got, isNonScalar := map[valueKind]string{kindNull: "nothing", kindList: "a list", kindMapping: "a mapping"}[v.kind]
	if !isNonScalar {
		got = fmt.Sprintf("%.64q", v.text)
	}
	if (strings.HasSuffix(path, ".secrets") || strings.Contains(v.text, "://")) && !isNonScalar {
		got = "text"
	}
	m.addFieldError(path, "must be %s, not %s", expected, got)
}

func joinPath(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
