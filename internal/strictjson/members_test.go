package strictjson_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/strictjson"
)

type limit struct {
	Count int `json:"count" range:"1 to 9"`
	Delay int `json:"delay"`
}

type nestedLimits struct {
	limit
	Pointer  *limit            `json:"pointer"`
	List     []limit           `json:"list"`
	Names    map[string]string `json:"names"`
	Document json.RawMessage   `json:"document"`
}

var memberErrors = map[string]string{
	`{"count": 1, "delay": 0}`:                     "",
	`{"count": null, "pointer": null}`:             "",
	`{"names": {"a": "", "A": ""}}`:                "",
	`{"document": {"count": 0, "count": 0}}`:       "",
	`{"count": 0}`:                                 "count is 0: use a value from 1 to 9",
	`{"COUNT": -0}`:                                "COUNT is 0",
	`{"pointer": {"count": 0}}`:                    "pointer.count is 0",
	`{"list": [{}, {"count": 0}]}`:                 "list.1.count is 0",
	`{"delay": 1, "Delay": 2}`:                     `"Delay" is given twice`,
	`{"names": {"a": "1", "a": "2"}}`:              `"names.a" is given twice`,
	`{"list": [{}, {}], "list": []}`:               `"list" is given twice`,
	`{"pointer": {"count": 1}, "pointer": null}`:   `"pointer" is given twice`,
	"\ufeff" + `{"list": [null, {"count": 0}], }`:  "malformed",
	"\ufeff" + `{"list": [null, {"count": 0}]   }`: "list.1.count is 0",
}

func TestDecodeRejectsExplicitZerosAndRepeatedNames(t *testing.T) {
	for input, expected := range memberErrors {
		err := strictjson.Decode([]byte(input), new(nestedLimits))
		if (err == nil) != (expected == "") || (err != nil && !strings.Contains(err.Error(), expected)) {
			t.Errorf("%s: got the error %v, expected %q", input, err, expected)
		}
	}
}

func FuzzDecodeMembers(f *testing.F) {
	for input := range memberErrors {
		f.Add([]byte(input))
	}
	f.Fuzz(func(t *testing.T, input []byte) {
		if err := strictjson.Decode(input, new(nestedLimits)); err != nil && strings.Contains(err.Error(), "jsontext: invalid") {
			t.Errorf("%q: got the raw error %v, expected an explanation", input, err)
		}
	})
}
