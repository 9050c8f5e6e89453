package schema

import (
	"bytes"
	"encoding/json/jsontext"
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

func TestParseJSONMatchesLibraryParser(t *testing.T) {
	pieces := []string{"{", "}", "[", "]", "[", "]", ",", ",", `"a":`, `"b":`, `"\u00e9\n"`, "-1.5e3", "7", "true", "false", "null", " ", "\xff"}
	random, accepted := rand.New(rand.NewPCG(1, 0)), 0
	for range 50_000 {
		var text []byte
		for range random.IntN(8) {
			text = append(text, pieces[random.IntN(len(pieces))]...)
		}
		got, _, err := parseJSON(text, nil)
		if errors.Is(err, errHugeNumber) {
			continue
		}
		if valid := jsontext.Value(text).IsValid(); valid != (err == nil) {
			t.Fatalf("%q: got %v, though valid is %t", text, err, valid)
		}
		if err != nil {
			continue
		}
		accepted++
		if expected, _ := jsonschema.UnmarshalJSON(bytes.NewReader(text)); !reflect.DeepEqual(got, expected) {
			t.Fatalf("%q: got %#v, expected %#v", text, got, expected)
		}
	}
	if accepted < 500 {
		t.Errorf("got %d valid texts, expected at least 500", accepted)
	}
}

func TestDuplicateNameIsRefused(t *testing.T) {
	err := validate(t, `{"properties": {"cents": {"maximum": 5}}}`, `{"cents": 900, "cents": 1}`)
	if err == nil || !strings.Contains(err.Error(), `at "/cents": the name is given twice`) {
		t.Errorf("got the error %v, expected one about the duplicate name", err)
	}
}

func TestParseErrorLengthIsBounded(t *testing.T) {
	name := `"` + strings.Repeat("\x7f", 100_000) + `"`
	for _, text := range []string{"{" + name + ":1," + name + ":2}", "{" + name + ":x}"} {
		if _, _, err := parseJSON([]byte(text), nil); err == nil || len(err.Error()) > 2000 {
			t.Errorf("got the error %.3000v, expected one of at most 2000 bytes", err)
		}
	}
}

func TestUnpairedSurrogateIsAccepted(t *testing.T) {
	if got, _, err := parseJSON([]byte(`"\ud83d"`), nil); got != "\ufffd" || err != nil {
		t.Errorf("got %q and %v, expected U+FFFD and no error", got, err)
	}
}
