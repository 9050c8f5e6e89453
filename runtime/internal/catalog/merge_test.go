package catalog

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"reflect"
	"runtime"
	"strings"
	"testing"

	jsonpatch "github.com/evanphx/json-patch/v5"

	"github.com/sluice/sluice/runtime/model"
)

func generateObject(random *rand.Rand, depth int) map[string]any {
	object := map[string]any{}
	for range random.IntN(4) {
		values := []any{nil, "text", 1.0, []any{"item"}}
		if depth > 0 {
			values = append(values, generateObject(random, depth-1), generateObject(random, depth-1))
		}
		object[string(rune('a'+random.IntN(3)))] = values[random.IntN(len(values))]
	}
	return object
}

func TestMergeMembersAgreesWithJSONPatchLibrary(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		target, _ := json.Marshal(generateObject(random, 3))
		patch, _ := json.Marshal(generateObject(random, 3))
		expected, err := jsonpatch.MergePatch(target, patch)
		if err != nil {
			t.Fatal(err)
		}
		changes, _ := decodeMembers(patch)
		actual, err := mergeMembers(target, changes)
		var actualValue, expectedValue any
		if err != nil || json.Unmarshal(actual, &actualValue) != nil || json.Unmarshal(expected, &expectedValue) != nil || !reflect.DeepEqual(actualValue, expectedValue) {
			t.Fatalf("%s patched with %s: got %s and %v, expected %s", target, patch, actual, err, expected)
		}
	}
}

func TestApplyPatchReplacesKeepsOrRemovesSchema(t *testing.T) {
	const oldSchema = `{"type":"object"}`
	for patch, expected := range map[string]string{
		`{"schema": {"const":null}}`: `{"const":null}`,
		`{"maxDepth": 1}`:            oldSchema,
		`{"schema": null }`:          "",
	} {
		settings, err := applyPatch(model.Settings{Schema: json.RawMessage(oldSchema)}, []byte(patch))
		if err != nil || string(settings.Schema) != expected {
			t.Errorf("%s: got the schema %q and %v, expected %q", patch, settings.Schema, err, expected)
		}
	}
}

func TestApplyPatchAllocatesLinearly(t *testing.T) {
	const depth, maxBytesPerPatchByte = 9000, 200
	var keys strings.Builder
	for i := range 40_000 {
		fmt.Fprintf(&keys, `"key%d":"",`, i)
	}
	for name, patch := range map[string]string{
		"deep": `{"schema":` + strings.Repeat(`{"not":`, depth) + "{}" + strings.Repeat("}", depth) + "}",
		"wide": `{"config":{` + keys.String() + `"last":""}}`,
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, err := applyPatch(model.Settings{}, []byte(patch))
		runtime.ReadMemStats(&after)
		if actual, limit := after.TotalAlloc-before.TotalAlloc, uint64(maxBytesPerPatchByte*len(patch)); err != nil || actual > limit {
			t.Errorf("%s: allocated %d bytes and returned %v, expected at most %d and nil", name, actual, err, limit)
		}
	}
}
