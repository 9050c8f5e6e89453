package value

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// Trim is strings.TrimSpace with a fast path for a cell that has no surrounding space.
func Trim(cell string) string {
	if IsTrimmed(cell) {
		return cell
	}
	return strings.TrimSpace(cell)
}

// IsTrimmed reports whether a cell starts and ends in visible ASCII. Unlike Trim, it is inlined.
func IsTrimmed(cell string) bool {
	return cell != "" && cell[0]-'!' < 94 && cell[len(cell)-1]-'!' < 94
}

var needsEscape = func() (set [256]bool) {
	for c := range set {
		set[c] = c < ' ' || c == '"' || c == '\\'
	}
	return set
}()

// skipUnescaped returns the size of a prefix of s in which no byte needs a JSON escape. It tests eight bytes at a time.
func skipUnescaped(s string) (size int) {
	const ones = 0x0101010101010101
	for size < len(s) && len(s) >= 8 {
		// The last word overlaps the previous one.
		start := min(size, len(s)-8)
		word := binary.LittleEndian.Uint64([]byte(s[start : start+8]))
		if ((word-ones*' ')|((word^(ones*'"'))-ones)|((word^(ones*'\\'))-ones))&^word&(ones<<7) != 0 {
			break
		}
		size = start + 8
	}
	return size
}

// AppendString appends valid UTF-8 as a JSON string.
func AppendString(dst []byte, s string) []byte {
	const hex = "0123456789abcdef"
	dst = append(dst, '"')
	start := 0
	for i := skipUnescaped(s); i < len(s); i++ {
		c := s[i]
		if !needsEscape[c] {
			continue
		}
		dst, start = append(dst, s[start:i]...), i+1
		switch {
		case c >= ' ':
			dst = append(dst, '\\', c)
		case c == '\n':
			dst = append(dst, '\\', 'n')
		default:
			dst = append(dst, '\\', 'u', '0', '0', hex[c>>4], hex[c&15])
		}
	}
	return append(append(dst, s[start:]...), '"')
}

var errBoolean = errors.New("is not a boolean: write true or false, yes or no, 1 or 0, or set the field's format")

func (f *Field) appendBoolean(dst []byte, cell string) ([]byte, error) {
	if f.Format != "" {
		isTrue := strings.EqualFold(cell, f.trueWord)
		if !isTrue && !strings.EqualFold(cell, f.falseWord) {
			return dst, fmt.Errorf("is neither %s nor %s", f.trueWord, f.falseWord)
		}
		return strconv.AppendBool(dst, isTrue), nil
	}
	var lower [5]byte
	switch string(toLowerASCII(lower[:], cell)) {
	case "true", "t", "yes", "y", "1":
		return append(dst, "true"...), nil
	case "false", "f", "no", "n", "0":
		return append(dst, "false"...), nil
	}
	return dst, errBoolean
}

// toLowerASCII writes the word into buffer in lower case, or returns nil if it does not fit.
func toLowerASCII(buffer []byte, word string) []byte {
	if len(word) > len(buffer) {
		return nil
	}
	for i := range len(word) {
		buffer[i] = word[i]
		if isLetter(word[i]) {
			buffer[i] |= 0x20
		}
	}
	return buffer[:len(word)]
}

func isLetter(c byte) bool { return (c|0x20)-'a' < 26 }

func isDigit(c byte) bool { return c-'0' < 10 }

// cutDigits splits s after its leading digits.
func cutDigits(s string) (digits, rest string) {
	i := 0
	for i < len(s) && isDigit(s[i]) {
		i++
	}
	return s[:i], s[i:]
}
