package jsonpointer

import (
	"encoding/json/jsontext"
	"testing"
)

const document = `{"skip": {"id": "inner"}, "id": "a\u00e9", "a/b": {"~": 12345678901234567890}, "": true, "list": [[0], {"x": 1.50}], "none": null}`

func TestFindText(t *testing.T) {
	for pointer, expected := range map[string]string{
		"/id": "aé", "/a~1b/~0": "12345678901234567890", "/": "true", "/list/1/x": "1.50", "/list/0/0": "0",
		"": "", "/none": "", "/list": "", "/list/2": "", "/list/3": "", "/list/01/x": "", "/list/-": "", "/list/-1": "", "/id/0": "", "/absent": "",
	} {
		if text, found := FindText([]byte(document), pointer); text != expected || found != (expected != "") {
			t.Errorf("%q: got %q, %v, expected %q", pointer, text, found, expected)
		}
	}
}

func TestCheck(t *testing.T) {
	for pointer, isValid := range map[string]bool{"": true, "/a~0/1": true, "id": false, "/a~2": false} {
		if err := Check(pointer); (err == nil) != isValid {
			t.Errorf("%q: got the error %v, expected valid: %v", pointer, err, isValid)
		}
	}
}

func FuzzFind(f *testing.F) {
	f.Add([]byte(document), "/list/1")
	f.Add([]byte(`{"id": [1,`), "/id/1")
	f.Fuzz(func(t *testing.T, document []byte, pointer string) {
		if value, found := Find(document, pointer); found && !value.IsValid(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true)) {
			t.Errorf("got %q, expected valid JSON", value)
		}
	})
}
