package hostfunc

import (
	"bytes"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/transform"
)

const (
	// maxTranscodedBytes bounds input that is not valid UTF-8. Its decoding needs up to maxExpansion times as much of the host's memory.
	maxTranscodedBytes = 32 << 20
	maxExpansion       = 3
	maxLabelBytes      = 64
	nameUTF8           = "utf-8"
)

func init() {
	Register("encodeUTF8", func(args Args) (any, error) { return []byte(args.String(0)), nil })
	Register("decodeUTF8", func(args Args) (any, error) { return decodeUTF8(args.Bytes(0)) })
	Register("findEncoding", func(args Args) (any, error) {
		if _, name := findEncoding(args.String(0)); name != "" {
			return name, nil
		}
		return nil, nil
	})
	Register("decodeText", func(args Args) (any, error) {
		text, consumedCount, err := decodeText(args.String(0), args.Bytes(1), args.Bool(2), args.Bool(3))
		return []any{text, consumedCount}, err
	})
}

// findEncoding returns the WHATWG encoding that has label, and its name. The name is "" if TextDecoder does not support label.
func findEncoding(label string) (codec encoding.Encoding, name string) {
	if len(label) > maxLabelBytes {
		return nil, ""
	}
	codec, err := htmlindex.Get(label)
	if err != nil || codec == encoding.Replacement {
		return nil, ""
	}
	name, _ = htmlindex.Name(codec) // Each encoding of the index has a name.
	return codec, name
}

func decodeUTF8(input []byte) (string, error) {
	text, _, err := decodeText(nameUTF8, input, false, true)
	return text, err
}

// decodeText decodes input. Unless isFinal, it does not consume an incomplete sequence at the end. If isFatal, an invalid
// sequence is an error, and otherwise it becomes U+FFFD.
func decodeText(label string, input []byte, isFatal, isFinal bool) (text string, consumedCount int, err error) {
	if label == nameUTF8 && utf8.Valid(input) {
		return string(input), len(input), nil
	}
	codec, name := findEncoding(label)
	switch {
	case name == "":
		return "", 0, fmt.Errorf("the encoding %.64q is not supported", label)
	case len(input) > maxTranscodedBytes:
		return "", 0, fmt.Errorf("the input has %d bytes: decode at most %d at a time, with TextDecoder's stream option", len(input), maxTranscodedBytes)
	case name == "iso-2022-jp" && !isFinal:
		// The decoder has a shift state, which cannot be kept between calls.
		return "", 0, nil
	}
	if table, isSingleByte := codec.(*charmap.Charmap); isSingleByte {
		text, consumedCount = decodeSingleBytes(table, input), len(input)
	} else {
		output := make([]byte, maxExpansion*len(input)+utf8.UTFMax)
		var length int
		length, consumedCount, err = codec.NewDecoder().Transform(output, input, isFinal)
		if err != nil && !errors.Is(err, transform.ErrShortSrc) {
			return "", 0, fmt.Errorf("decode %s: %w", name, err)
		}
		text = string(output[:length])
	}
	if isFatal && strings.ContainsRune(text, utf8.RuneError) {
		// The decoders report an error only as U+FFFD. If the input really contains that character, the text encodes back to it.
		if encoded, err := codec.NewEncoder().Bytes([]byte(text)); err != nil || !bytes.Equal(encoded, input[:consumedCount]) {
			return "", 0, fmt.Errorf("the input is not valid %s", name)
		}
	}
	return text, consumedCount, nil
}

// decodeSingleBytes maps an unassigned byte below 0xA0 to the control character of the same value, as WHATWG does and charmap does not.
func decodeSingleBytes(table *charmap.Charmap, input []byte) string {
	var text strings.Builder
	text.Grow(len(input))
	for _, value := range input {
		character := table.DecodeByte(value)
		if character == utf8.RuneError && value < 0xA0 {
			character = rune(value)
		}
		text.WriteRune(character)
	}
	return text.String()
}
