package script

import (
	"encoding/base64"
	"strings"
	"testing"
)

func appendSourceMap(code, document string) string {
	return code + "\n" + inlineMapPrefix + ";base64," + base64.StdEncoding.EncodeToString([]byte(document))
}

func TestSourceMapResolvesPositions(t *testing.T) {
	code, sourceMap, err := splitSourceMap(appendSourceMap("code", `{"sources":["a.ts","b.ts"],"mappings":"EAAA,ICgBEA,E;;ADDD"}`), "bundle.js")
	if err != nil || code != "code\n" {
		t.Fatalf("got %q and %v, expected the code without its last line", code, err)
	}
	for generated, expected := range map[[2]int]string{
		{1, 1}: "a.ts:1:1", {1, 6}: "a.ts:1:1", {1, 7}: "b.ts:17:3", {1, 9}: "bundle.js:1:9", {2, 1}: "bundle.js:2:1", {3, 50}: "a.ts:16:2", {4, 1}: "bundle.js:4:1",
	} {
		if got := sourceMap.Resolve(generated[0], generated[1]).String(); got != expected {
			t.Errorf("%v: got %s, expected %s", generated, got, expected)
		}
	}
	stack, position := sourceMap.MapStack("    at map (native)\n    at check (<script>:1:7)\n    at <script>:3:1\n")
	if expected := "    at check (b.ts:17:3)\n    at a.ts:16:2"; stack != expected || position.String() != "b.ts:17:3" {
		t.Errorf("got %q at %v, expected %q at its first frame", stack, position, expected)
	}
}

func TestMalformedSourceMapIsRefused(t *testing.T) {
	for document, expected := range map[string]string{
		`{"sources":["a"],"mappings":"ACAA"}`:                                         "source 1 of 1",
		`{"sources":["a"],"mappings":"AADA"}`:                                         "malformed",
		`{"sources":["a"],"mappings":"AA"}`:                                           "malformed",
		`{"sources":["a"],"mappings":"gggggggggggggggA"}`:                             "malformed",
		`{"sources":["a"],"mappings":"` + strings.Repeat("C,", maxMappings+1) + `"}`:  "more than 1048576 mappings",
		`{"sources":[` + strings.Repeat(`"",`, maxSourceFiles) + `""],"mappings":""}`: "more than 65536 files",
		`{"other":` + strings.Repeat("[", 1<<20):                                      "depth",
	} {
		if _, _, err := splitSourceMap(appendSourceMap("", document), "bundle.js"); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%.60s: got %v, expected an error with %q", document, err, expected)
		}
	}
}

func FuzzSourceMap(f *testing.F) {
	f.Add(`{"sources":["a.ts","b.ts"],"mappings":"EAAA,ICgBEA,E;;ADDD"}`, uint16(0), uint16(6))
	f.Fuzz(func(t *testing.T, document string, line, column uint16) {
		if _, sourceMap, err := splitSourceMap(appendSourceMap("", document), "bundle.js"); err == nil {
			if got := sourceMap.Resolve(int(line)+1, int(column)+1); got.Line < 1 || got.Column < 1 {
				t.Errorf("got %v, expected a positive line and column", got)
			}
		}
	})
}
