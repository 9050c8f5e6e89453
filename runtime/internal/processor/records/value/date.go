package value

import (
	"errors"
	"strings"
	"time"
)

var (
	errDate          = errors.New("is not a date: write it as 2027-03-31, or set the field's format")
	errSerialDate    = errors.New("looks like a spreadsheet's count of days, which may start in 1900 or 1904: format the column as a date, or write it as 2027-03-31")
	errNullDate      = errors.New("is a null date, but the field is required: fill it in")
	errNoSuchDay     = errors.New("is not a day of the calendar")
	errNotInOrder    = errors.New("is not a day of the calendar in the order that records.dateOrder names")
	errAmbiguousDate = errors.New(`is ambiguous, as the day or the month may come first: set records.dateOrder to "dmy" or "mdy", or write it as 2027-03-31`)
	errShortYear     = errors.New(`is ambiguous, as its year has two digits: set records.dateOrder to "dmy", "mdy" or "ymd", or write it as 2027-03-31`)
)

type civilDate struct{ year, month, day int }

func (d civilDate) isValid() bool {
	if d.year < 1 || d.month < 1 || d.month > 12 || d.day < 1 {
		return false
	}
	if d.month == 2 && d.day == 29 {
		return d.year%4 == 0 && (d.year%100 != 0 || d.year%400 == 0)
	}
	return d.day <= monthDays[d.month-1]
}

var monthDays = [...]int{31, 28, 31, 30, 31, 30, 31, 31, 30, 31, 30, 31}

// datePart is one component of a date. digits is 0 for the name of a month.
type datePart struct{ value, digits int }

func (p datePart) toYear() int {
	switch {
	case p.digits == 4:
		return p.value
	case p.digits != 2:
		return 0
	case p.value < 69: // The pivot year of POSIX and package time.
		return 2000 + p.value
	}
	return 1900 + p.value
}

// cutDate parses the date at the start of cell. order is records.dateOrder.
func cutDate(cell, order string) (d civilDate, rest string, err error) {
	parts, rest, ok := cutDateParts(cell)
	if !ok {
		if digits, _ := cutDigits(cell); len(digits) == 5 {
			return d, "", errSerialDate
		}
		return d, "", errDate
	}
	a, b, c := parts[0], parts[1], parts[2]
	ymd, dmy, mdy := civilDate{a.toYear(), b.value, c.value}, civilDate{c.toYear(), b.value, a.value}, civilDate{c.toYear(), a.value, b.value}
	errInvalid := errNoSuchDay
	switch {
	case c.digits == 0 || a.digits == 0 && b.digits == 0:
		return d, "", errDate
	case a.digits == 4:
		d = ymd
	case a.digits == 0:
		d = mdy
	case c.digits != 4 && order == "":
		return d, "", errShortYear
	case c.digits != 4 && order == "ymd":
		d, errInvalid = ymd, errNotInOrder
	case b.digits == 0:
		d = dmy
	case order == "dmy":
		d, errInvalid = dmy, errNotInOrder
	case order == "mdy":
		d, errInvalid = mdy, errNotInOrder
	case dmy.isValid() && mdy.isValid() && dmy != mdy:
		return d, "", errAmbiguousDate
	case dmy.isValid():
		d = dmy
	default:
		d = mdy
	}
	return d, rest, errorUnless(d.isValid(), errInvalid)
}

func cutDateParts(s string) (parts [3]datePart, rest string, ok bool) {
	if digits, _ := cutDigits(s); len(digits) == 8 || len(digits) == 14 {
		// The year comes last only if digits 5 and 6 are a century, which no month is: 20111305 is invalid, not a date in 1305.
		if century := s[4:6]; century != "19" && century != "20" {
			return [3]datePart{{atoi(s[:4]), 4}, {atoi(s[4:6]), 2}, {atoi(s[6:8]), 2}}, s[8:], true
		}
		return [3]datePart{{atoi(s[:2]), 2}, {atoi(s[2:4]), 2}, {atoi(s[4:8]), 4}}, s[8:], true
	}
	for n := 0; n < len(parts); {
		if s == "" {
			return parts, "", false
		}
		switch c := s[0]; {
		case isDigit(c):
			var digits string
			digits, s = cutDigits(s)
			if len(digits) > 4 || len(digits) == 3 {
				return parts, "", false
			}
			parts[n] = datePart{atoi(digits), len(digits)}
			n++
		case isLetter(c):
			end := 1
			for end < len(s) && isLetter(s[end]) {
				end++
			}
			month, known := dateWords[string(toLowerASCII(make([]byte, 9), s[:end]))]
			s = s[end:]
			if !known {
				return parts, "", false
			}
			if month > 0 {
				parts[n] = datePart{value: month}
				n++
			}
		case c == '-' || c == '/' || c == '.' || c == ' ' || c == ',':
			s = s[1:]
		default:
			return parts, "", false
		}
	}
	return parts, s, true
}

// dateWords maps the name of a month to its number, and a word that is ignored to 0.
var dateWords = func() map[string]int {
	words := map[string]int{"sept": 9, "st": 0, "nd": 0, "rd": 0, "th": 0, "of": 0}
	for month := time.January; month <= time.December; month++ {
		name := strings.ToLower(month.String())
		words[name], words[name[:3]] = int(month), int(month)
	}
	for weekday := time.Sunday; weekday <= time.Saturday; weekday++ {
		name := strings.ToLower(weekday.String())
		words[name], words[name[:3]] = 0, 0
	}
	return words
}()

// atoi converts digits, which must be few enough not to overflow.
func atoi(digits string) (n int) {
	for i := range len(digits) {
		n = n*10 + int(digits[i]-'0')
	}
	return n
}

// isNullDate reports whether cell has only zeros and separators, as 00000000 and 0000-00-00 00:00:00 do.
func isNullDate(cell string) bool { return cell[0] == '0' && strings.Trim(cell, "0-/.: T") == "" }

// isISODate reports whether s is a valid date in the form YYYY-MM-DD.
func isISODate(s string) bool {
	return len(s) == 10 && s[4] == '-' && s[7] == '-' &&
		max(s[0]-'0', s[1]-'0', s[2]-'0', s[3]-'0', s[5]-'0', s[6]-'0', s[8]-'0', s[9]-'0') < 10 &&
		civilDate{atoi(s[:4]), atoi(s[5:7]), atoi(s[8:])}.isValid()
}
