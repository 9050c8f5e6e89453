package jsoncodec_test

import (
	"bytes"
	jsonv1 "encoding/json"
	"encoding/json/jsontext"
	"reflect"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
)

type record struct {
	Text     string            `json:"text"`
	Bytes    []byte            `json:"bytes"`
	ID       [2]byte           `json:"id"`
	Raw      jsontext.Value    `json:"raw,omitzero"`
	Map      map[string]string `json:"map"`
	NilMap   map[string]string `json:"nilMap"`
	NilSlice []string          `json:"nilSlice"`
	NilBytes []byte            `json:"nilBytes"`
	Omitted  []string          `json:"omitted,omitempty"`
	Empty    []string          `json:"empty,omitzero"`
	Time     time.Time         `json:"time"`
}

func FuzzCodecMatchesVersion1(f *testing.F) {
	for _, seed := range []string{"", "{}", `""`, "null", "<a>&\u2028", "\xff\x00", `{"a": 1, "a": "\ud83d\u0041<"}`, "\"\xff\"", "1.0e2", "{} {}"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		isValid := jsonv1.Valid([]byte(text))
		if actual := jsoncodec.IsValid([]byte(text)); actual != isValid {
			t.Fatalf("IsValid(%q) = %v, expected %v", text, actual, isValid)
		}
		value := record{
			Text: text, Bytes: []byte(text), Map: map[string]string{"z": "", text: text, "a": ""},
			ID: [2]byte{1, 2}, Omitted: []string{}, Empty: []string{}, Time: time.Unix(1, 2).UTC(),
		}
		if isValid {
			value.Raw = jsontext.Value(text)
		}
		expected, expectedErr := jsonv1.Marshal(value)
		actual, err := jsoncodec.Marshal(value)
		if (err == nil) != (expectedErr == nil) || err == nil && !bytes.Equal(actual, expected) {
			t.Fatalf("Marshal returned %s and %v, expected %s and %v", actual, err, expected, expectedErr)
		}
		var decoded, expectedDecoded record
		err, expectedErr = jsoncodec.Unmarshal(expected, &decoded), jsonv1.Unmarshal(expected, &expectedDecoded)
		if (err == nil) != (expectedErr == nil) || !reflect.DeepEqual(decoded, expectedDecoded) {
			t.Fatalf("Unmarshal returned %+v and %v, expected %+v and %v", decoded, err, expectedDecoded, expectedErr)
		}
	})
}
