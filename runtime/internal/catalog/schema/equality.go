package schema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strconv"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// setEntryBytes is about what one key of a map takes, besides its text.
const setEntryBytes = 64

// appendCanonical appends an encoding of value that is the same exactly for values that JSON Schema considers equal.
func appendCanonical(key []byte, value any) []byte {
	switch value := value.(type) {
	case string:
		key = append(append(strconv.AppendInt(append(key, '"'), int64(len(value)), 10), ':'), value...)
	case json.Number:
		text := string(value)
		if strings.ContainsAny(text, ".eE") || text == "-0" {
			exact, _ := new(big.Rat).SetString(text) // parseJSON has checked the syntax and the size.
			text = exact.RatString()
		}
		key = append(append(key, text...), ',')
	case bool:
		key = strconv.AppendBool(key, value)
	case []any:
		key = append(key, '[')
		for _, item := range value {
			key = appendCanonical(key, item)
		}
		key = append(key, ']')
	case map[string]any:
		key = append(key, '{')
		for _, name := range slices.Sorted(maps.Keys(value)) {
			key = appendCanonical(appendCanonical(key, name), value[name])
		}
		key = append(key, '}')
	default:
		key = append(key, "null"...)
	}
	return key
}

// enumSet holds the values of an enum keyword.
type enumSet struct {
	values []any
	keys   map[string]bool
}

// newEnumSet returns nil if enum is nil.
func newEnumSet(enum *jsonschema.Enum) *enumSet {
	if enum == nil {
		return nil
	}
	set := &enumSet{values: enum.Values, keys: map[string]bool{}}
	for _, value := range enum.Values {
		set.keys[string(appendCanonical(nil, value))] = true
	}
	return set
}

func (s *enumSet) contains(value any) bool {
	return s.keys[string(appendCanonical(make([]byte, 0, 64), value))]
}

// findDuplicate returns the indexes of the first two equal items.
func findDuplicate(items []any, limits *checkLimits) (indexes [2]int, found bool) {
	firstIndex, allocatedBytes := map[string]int{}, 0
	defer func() { limits.free(allocatedBytes) }()
	var key []byte
	for i, item := range items {
		key = appendCanonical(key[:0], item)
		if first, ok := firstIndex[string(key)]; ok {
			return [2]int{first, i}, true
		}
		firstIndex[string(key)] = i
		allocatedBytes += len(key) + setEntryBytes
		abortOnError(limits.allocate(len(key) + setEntryBytes))
		abortOnError(limits.checkDeadline())
	}
	return indexes, false
}
