package value

import (
	"bytes"
	"cmp"
	"errors"
	"strconv"
	"strings"
	"unicode/utf8"
)

const groupSeparators = ",. '\u2019\u00a0\u202f\u2009"

var (
	errNumber          = errors.New("is not a number: write it in the digits 0 to 9, with no unit or currency")
	errDecimalMark     = errors.New("is not a number with the decimal mark that records.decimalMark names")
	errExponent        = errors.New("has an exponent, so a spreadsheet may have dropped digits: write all of them")
	errAmbiguousNumber = errors.New(`is ambiguous, as its mark may separate thousands or decimals: set records.decimalMark to "." or ","`)
	errOverpunch       = errors.New(`is not a number: write it in the digits 0 to 9 or, if its last character is an overpunched sign, set the field's sign to "overpunch"`)
	errFraction        = errors.New("is not a whole number")
	errRange           = errors.New("does not fit a 64-bit integer: use the type decimal or string")
)

const signOverpunch = "overpunch"

// decodeOverpunch converts digits whose last character is overpunched, such as 123J, to a signed number, such as -1231.
// It reports false for any other cell, which must not be empty.
func decodeOverpunch(cell string) (string, bool) {
	const positive, negative = "{ABCDEFGHI", "}JKLMNOPQR"
	last := len(cell) - 1
	if isDigit(cell[last]) {
		return "", false
	}
	index := strings.IndexByte(positive+negative, cell[last])
	if _, rest := cutDigits(cell[:last]); index < 0 || rest != "" {
		return "", false
	}
	digits := cell[:last] + strconv.Itoa(index%10)
	if index >= len(positive) {
		return "-" + digits, true
	}
	return digits, true
}

// appendNumber appends cell as a JSON number with the same digits, so a decimal stays exact. mark is the decimal mark, or "".
func appendNumber(dst []byte, cell, mark string, isInteger bool) ([]byte, error) {
	negative, body := cutSign(cell)
	digits, rest := cutDigits(body)
	var fraction string
	if rest != "" {
		var err error
		digits, fraction, err = splitNumber(digits, rest, mark)
		if err != nil {
			return dst, err
		}
	}
	if digits == "" && fraction == "" {
		return dst, errNumber
	}
	if !isInteger {
		return appendDigits(dst, negative, digits, fraction), nil
	}
	if !isZero(fraction) {
		return dst, errFraction
	}
	start := len(dst)
	dst = appendDigits(dst, negative, digits, "")
	if len(dst)-start > 18 {
		if _, err := strconv.ParseInt(string(dst[start:]), 10, 64); err != nil {
			return dst, errRange
		}
	}
	return dst, nil
}

// isCanonicalNumber reports whether cell is a short, unambiguous, non-negative number that is already valid JSON.
func isCanonicalNumber(cell, mark string, isInteger bool) bool {
	digits, rest := cutDigits(cell)
	if digits == "" || len(digits) > 18 || len(digits) > 1 && digits[0] == '0' {
		return false
	}
	if rest == "" {
		return true
	}
	fraction, after := cutDigits(rest[1:])
	return !isInteger && rest[0] == '.' && fraction != "" && after == "" && (mark == "" && len(fraction) != 3 || mark == ".")
}

// cutSign removes a leading or trailing sign, or the parentheses of a negative amount, from cell.
func cutSign(cell string) (negative bool, body string) {
	if cell == "" {
		return false, ""
	}
	switch first, last := cell[0], cell[len(cell)-1]; {
	case first == '-' || first == '+':
		return first == '-', Trim(cell[1:])
	case last == '-' || last == '+':
		return last == '-', Trim(cell[:len(cell)-1])
	case first == '(' && last == ')':
		return true, Trim(cell[1 : len(cell)-1])
	}
	body, negative = strings.CutPrefix(cell, "\u2212")
	return negative, body
}

// splitNumber returns the integer and fraction digits of a number whose leading digits are first, and whose rest starts with a non-digit.
func splitNumber(first, rest, mark string) (digits, fraction string, err error) {
	canGroup := first != "" && len(first) <= 3 && first[0] != '0'
	if tail, after := cutDigits(rest[1:]); after == "" && (rest[0] == '.' || rest[0] == ',') {
		canGroup = canGroup && len(tail) == 3
		switch {
		case canGroup && mark == "":
			return "", "", errAmbiguousNumber
		case mark == "" || mark == rest[:1]:
			return first, tail, nil
		case canGroup:
			return first + tail, "", nil
		}
		return "", "", errDecimalMark
	}
	group, size := utf8.DecodeRuneInString(rest)
	if !canGroup || !strings.ContainsRune(groupSeparators, group) {
		return "", "", classifyNumberError(rest)
	}
	// Groups have three digits, or two before the last, as in India.
	all, separator, part := append(make([]byte, 0, 32), first...), rest[:size], ""
	for strings.HasPrefix(rest, separator) {
		part, rest = cutDigits(rest[size:])
		if len(part) != 2 && len(part) != 3 {
			return "", "", classifyNumberError(rest)
		}
		all = append(all, part...)
	}
	point := mark
	if rest != "" && (rest[0] == '.' || rest[0] == ',') {
		point = rest[:1]
		fraction, rest = cutDigits(rest[1:])
	}
	switch {
	case len(part) != 3 || rest != "":
		return "", "", classifyNumberError(rest)
	case mark != "" && (point != mark || separator == mark):
		return "", "", errDecimalMark
	}
	return string(all), fraction, nil
}

// classifyNumberError returns the error for a number whose unparsed remainder is rest.
func classifyNumberError(rest string) error {
	if exponent, ok := strings.CutPrefix(strings.ToUpper(strings.TrimLeft(rest, ".,0123456789")), "E"); ok {
		if _, err := strconv.Atoi(exponent); err == nil {
			return errExponent
		}
	}
	return errNumber
}

// appendImpliedDecimal appends cell with a decimal point before its last decimals digits.
func appendImpliedDecimal(dst []byte, cell string, decimals int) ([]byte, error) {
	negative, body := cutSign(cell)
	digits, rest := cutDigits(body)
	if digits == "" || rest != "" {
		return dst, errNumber
	}
	if len(digits) < decimals {
		digits = strings.Repeat("0", decimals-len(digits)) + digits
	}
	point := len(digits) - decimals
	return appendDigits(dst, negative, digits[:point], digits[point:]), nil
}

func appendDigits(dst []byte, negative bool, digits, fraction string) []byte {
	for len(digits) > 1 && digits[0] == '0' {
		digits = digits[1:]
	}
	if negative && (!isZero(digits) || !isZero(fraction)) {
		dst = append(dst, '-')
	}
	if digits == "" {
		digits = "0"
	}
	dst = append(dst, digits...)
	if fraction != "" {
		dst = append(append(dst, '.'), fraction...)
	}
	return dst
}

func isZero(digits string) bool { return digits == "" || strings.TrimLeft(digits, "0") == "" }

func trimTrailingZeros(number []byte) []byte {
	if bytes.IndexByte(number, '.') < 0 {
		return number
	}
	return bytes.TrimSuffix(bytes.TrimRight(number, "0"), []byte("."))
}

// compareNumbers compares two numbers that appendDigits wrote.
func compareNumbers(a, b []byte) int {
	switch {
	case a[0] == '-' && b[0] == '-':
		a, b = b[1:], a[1:]
	case a[0] == '-':
		return -1
	case b[0] == '-':
		return 1
	}
	if order := cmp.Compare(countIntegerDigits(a), countIntegerDigits(b)); order != 0 {
		return order
	}
	return bytes.Compare(trimTrailingZeros(a), trimTrailingZeros(b))
}

func countIntegerDigits(number []byte) (n int) {
	for n < len(number) && number[n] != '.' {
		n++
	}
	return n
}
