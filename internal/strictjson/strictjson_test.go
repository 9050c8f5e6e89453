package strictjson

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
)

type colour struct{}

func (colour) Explain() string { return "a colour" }

func (*colour) UnmarshalText([]byte) error { return errors.New("no such colour") }

func TestErrorsNameTheCause(t *testing.T) {
	for text, expected := range map[string]string{
		"\ufeff{\"COUNT\": 1, \"raw\": {\"a\": 1, \"a\": 2}}\n": "<nil>",

		``:                           "the JSON is empty or truncated: send a complete value, such as {}",
		`{"count": 1`:                "the JSON is empty or truncated: send a complete value, such as {}",
		`{} {}`:                      "there is more text after the JSON value: send one value",
		"{\n\"count\" 1}":            `the JSON is malformed on line 2: invalid character '1' after object name (expecting ':')`,
		`[]`:                         "the JSON must be an object, not a list",
		`{"parts": [{"color": ""}]}`: `unknown field "parts.0.color": check its spelling`,
		`{"count": "1"}`:             `the field "count" must be a whole number, not a string`,
		`{"count": 1.5}`:             `the field "count" must be a whole number, not 1.5`,
		`{"parts": [{"colour": 1}]}`: `the field "parts.0.colour" must be a colour, not a number`,
		`{"parts":[{"colour":"x"}]}`: `the field "parts.0.colour": no such colour`,
	} {
		var target struct {
			Count int
			Raw   json.RawMessage
			Parts []struct{ Colour colour }
		}
		if got := fmt.Sprint(Decode([]byte(text), &target)); got != expected {
			t.Errorf("%q:\n     got %s\nexpected %s", text, got, expected)
		}
	}
}
