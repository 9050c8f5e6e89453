package value

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"
)

const localLayout = "2006-01-02T15:04:05.999999999"

var (
	errTimeOfDay = errors.New("has no valid time of day: write it as 2027-03-31T14:30:00, with Z or an offset such as +01:00 if it has a zone")
	errHasTime   = errors.New("has more than a date: write it as 2027-03-31, or use the type datetime")
)

// timeOfDay has a zone of "", "Z" or an ISO 8601 offset.
type timeOfDay struct {
	hour, minute, second int
	fraction, zone       string
}

// appendTime parses cell as a date or datetime, and appends it to dst as an ISO 8601 JSON string.
func (f *Field) appendTime(dst []byte, cell string) ([]byte, error) {
	if f.layout != "" {
		t, err := time.Parse(f.layout, cell)
		if err != nil {
			return dst, errors.New("is not a valid date in the format " + f.Format)
		}
		cell = t.Format(localLayout)
		if strings.HasSuffix(f.Format, "Z") {
			cell = t.Format(time.RFC3339Nano)
		}
	}
	d, rest, err := cutDate(cell, f.conventions.DateOrder)
	if err != nil {
		return dst, err
	}
	c, ok := parseTimeOfDay(rest)
	if f.kind == date && (!ok || c.hour+c.minute+c.second > 0 || c.fraction != "") {
		return dst, errHasTime
	}
	dst = appendTwoDigits(appendTwoDigits(append(dst, '"'), d.year/100), d.year%100)
	dst = appendTwoDigits(append(appendTwoDigits(append(dst, '-'), d.month), '-'), d.day)
	if f.kind == datetime {
		dst = appendTwoDigits(append(appendTwoDigits(append(dst, 'T'), c.hour), ':'), c.minute)
		dst = appendTwoDigits(append(dst, ':'), c.second)
		if c.fraction != "" {
			dst = append(append(dst, '.'), c.fraction...)
		}
		dst = append(dst, c.zone...)
	}
	return append(dst, '"'), errorUnless(ok, errTimeOfDay)
}

func appendTwoDigits(dst []byte, n int) []byte { return append(dst, byte('0'+n/10), byte('0'+n%10)) }

// parseTimeOfDay parses s, the text after a date. An empty s is midnight.
func parseTimeOfDay(s string) (c timeOfDay, ok bool) {
	if s == "" {
		return c, true
	}
	for s != "" && (s[0] == 'T' || s[0] == ' ' || s[0] == ',') {
		s = s[1:]
	}
	hour, s := cutDigits(s)
	minute, second := "", "00"
	if len(hour) == 6 {
		hour, minute, second = hour[:2], hour[2:4], hour[4:]
	} else if strings.HasPrefix(s, ":") {
		minute, s = cutDigits(s[1:])
		if strings.HasPrefix(s, ":") {
			second, s = cutDigits(s[1:])
			if len(s) > 1 && (s[0] == '.' || s[0] == ',') {
				c.fraction, s = cutDigits(s[1:])
			}
		}
	}
	if hour == "" || len(hour) > 2 || len(minute) != 2 || len(second) != 2 || len(c.fraction) > 9 {
		return c, false
	}
	c.hour, c.minute, c.second, c.fraction = atoi(hour), atoi(minute), atoi(second), strings.TrimRight(c.fraction, "0")
	s = Trim(s)
	if len(s) >= 2 && s[1]|0x20 == 'm' && (s[0]|0x20 == 'a' || s[0]|0x20 == 'p') && c.hour <= 12 {
		c.hour %= 12
		if s[0]|0x20 == 'p' {
			c.hour += 12
		}
		s = Trim(s[2:])
	}
	c.zone, ok = parseZone(s)
	return c, ok && c.hour < 24 && c.minute < 60 && c.second < 60
}

func parseZone(s string) (zone string, ok bool) {
	switch s {
	case "":
		return "", true
	case "Z", "z", "UTC", "GMT", "+00:00", "+0000", "+00":
		return "Z", true
	}
	switch len(s) {
	case len("+01"):
		s += ":00"
	case len("+0100"):
		s = s[:3] + ":" + s[3:]
	}
	return s, len(s) == 6 && (s[0] == '+' || s[0] == '-') && s[3] == ':' &&
		max(s[1]-'0', s[2]-'0', s[4]-'0', s[5]-'0') < 10 && s[1:3] < "24" && s[4:] < "60"
}

// compareTimes compares two values that appendTime wrote. A time with no zone counts as UTC.
func compareTimes(a, b []byte) int {
	if len(a) == len(`"2027-03-31"`) {
		return bytes.Compare(a, b)
	}
	return parseInstant(a).Compare(parseInstant(b))
}

func parseInstant(encoded []byte) time.Time {
	s := string(encoded[1 : len(encoded)-1])
	if !strings.ContainsAny(s[len(time.DateOnly):], "Z+-") {
		s += "Z"
	}
	t, _ := time.Parse(time.RFC3339Nano, s) // appendTime has checked it.
	return t
}

var (
	formatSyntax = regexp.MustCompile(`^(?:YYYY|YY|MMMM|MMM|MM|M|DD|D|HH|hh|h|mm|ss|A|[-/.,: T])+Z?$`)
	formatTokens = strings.NewReplacer("YYYY", "2006", "YY", "06", "MMMM", "January", "MMM", "Jan", "MM", "01", "M", "1",
		"DD", "02", "D", "2", "HH", "15", "hh", "03", "h", "3", "mm", "04", "ss", "05", "A", "PM", "Z", "Z07:00")
)

// compileTimeLayout converts format to the notation of package time, and verifies that it has a year, a month and a day.
func compileTimeLayout(format string) (string, error) {
	layout, sample := formatTokens.Replace(format), time.Date(2027, 11, 23, 0, 0, 0, 0, time.UTC)
	if parsed, err := time.Parse(layout, sample.Format(layout)); err != nil || !parsed.Equal(sample) || !formatSyntax.MatchString(format) {
		return "", fmt.Errorf(`format is %.40q: spell a year, month and day with YYYY, YY, MMMM, MMM, MM, M, DD and D, and a time with HH, hh, h, mm, ss, A and Z, as in "DD.MM.YYYY HH:mm"`, format)
	}
	return layout, nil
}
