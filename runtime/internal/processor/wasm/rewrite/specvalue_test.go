//go:build spectest

package rewrite

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
)

type specValue struct {
	Type     string
	LaneType string `json:"lane_type"`
	Value    specLanes
}

// specLanes is a scalar's one value, or a vector's several.
type specLanes []string

func (l *specLanes) UnmarshalJSON(text []byte) error {
	if text[0] != '[' {
		text = fmt.Appendf(nil, "[%s]", text)
	}
	return json.Unmarshal(text, (*[]string)(l))
}

// encodeWithMasks returns the value as wazero passes it, and masks of the bits to compare.
func (v specValue) encodeWithMasks() (words, masks []uint64) {
	width := 64
	if v.Type == "v128" {
		width = 128 / len(v.Value)
	} else if strings.HasSuffix(v.Type, "32") {
		width = 32
	}
	n := (width*len(v.Value) + 63) / 64
	words, masks = make([]uint64, n), make([]uint64, n)
	for i, lane := range v.Value {
		bits, mask := parseLane(lane, width)
		if v.Type == "externref" && lane != "null" {
			bits++ // zero is null
		}
		words[i*width/64] |= bits << (i * width % 64)
		masks[i*width/64] |= mask << (i * width % 64)
	}
	return words, masks
}

func parseLane(lane string, width int) (bits, mask uint64) {
	quietNaN := map[int]uint64{32: 0x7fc << 20, 64: 0x7ff8 << 48}[width]
	all := ^uint64(0) >> (64 - width)
	switch lane {
	case "null":
		return 0, all
	case "nan:canonical":
		return quietNaN, all >> 1
	case "nan:arithmetic":
		return quietNaN, quietNaN
	}
	bits, err := strconv.ParseUint(lane, 10, width)
	if err != nil {
		panic(err)
	}
	return bits, all
}

func (v specValue) encode() []uint64 {
	words, _ := v.encodeWithMasks()
	return words
}

func matchValues(expected []specValue, got []uint64) error {
	rest := got
	for _, value := range expected {
		words, masks := value.encodeWithMasks()
		for i, word := range words {
			if len(rest) == 0 || rest[0]&masks[i] != word {
				return fmt.Errorf("got %#x, expected %v", got, expected)
			}
			rest = rest[1:]
		}
	}
	if len(rest) > 0 {
		return fmt.Errorf("got %#x, expected %v", got, expected)
	}
	return nil
}
