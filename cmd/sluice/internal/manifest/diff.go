package manifest

import (
	"bytes"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"maps"
	"strconv"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// Difference is one value that changes. Old and New are JSON, or empty where there is no value.
type Difference struct {
	Path string `json:"path"`
	Old  string `json:"old,omitzero"`
	New  string `json:"new,omitzero"`
}

// findDifferences compares the JSON encodings of before and after, ignoring the order of keys.
func findDifferences[T any](before, after T) (found []Difference) {
	oldLeaves, newLeaves := flatten(before), flatten(after)
	all := maps.Clone(oldLeaves)
	maps.Copy(all, newLeaves)
	for _, path := range sortedKeys(all) {
		if oldLeaves[path] != newLeaves[path] {
			found = append(found, Difference{path, oldLeaves[path], newLeaves[path]})
		}
	}
	return found
}

// leafMap maps the path of each JSON value that contains no object to its encoding.
type leafMap map[string]string

func flatten[T any](value T) leafMap {
	found := leafMap{}
	var encoded bytes.Buffer
	encodeUnescaped(&encoded, value)
	found.add("", encoded.Bytes())
	return found
}

func (l leafMap) add(path string, value jsontext.Value) {
	var (
		object map[string]jsontext.Value
		list   []jsontext.Value
		text   string
	)
	switch {
	case jsoncodec.Unmarshal(value, &object) == nil && (len(object) > 0 || path == ""):
		for key, member := range object {
			if key == "" || strings.ContainsAny(key, `."[`) {
				key = strconv.Quote(key)
			}
			l.add(joinPath(path, key), member)
		}
	case jsoncodec.Unmarshal(value, &list) == nil && bytes.ContainsAny(value, `{\<>&`):
		for i, item := range list {
			l.add(fmt.Sprintf("%s[%d]", path, i), item)
		}
	case value[0] == '"' && jsoncodec.Unmarshal(value, &text) == nil:
		// An empty top-level string is treated as unset.
		if text != "" || strings.ContainsAny(path, ".[") {
			var plain bytes.Buffer
			encodeUnescaped(&plain, text)
			l[path] = plain.String()
		}
	default:
		l[path] = string(value)
	}
}

// encodeUnescaped appends value to out as JSON, without HTML escaping or a trailing newline.
func encodeUnescaped[T any](out *bytes.Buffer, value T) {
	_ = json.MarshalWrite(out, value, jsoncodec.Options) // It fails only for a malformed schema, and every schema has already been parsed.
}
