package api

import (
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// timeLayouts are the accepted forms of a time, after a space has been replaced by "T". One without an offset is in UTC.
var timeLayouts = []string{time.RFC3339, "2006-01-02T15:04Z07:00", "2006-01-02T15:04:05", "2006-01-02T15:04", time.DateOnly}

// ParseTime parses the value of the parameter name, which is a time, a date or an age such as "90m" or "7d".
func ParseTime(name, value string) (time.Time, error) {
	if age, isValid := parseAge(value); isValid {
		return time.Now().Add(-age), nil
	}
	for _, layout := range timeLayouts {
		if parsed, err := time.Parse(layout, strings.Replace(value, " ", "T", 1)); err == nil && !parsed.IsZero() {
			return parsed, nil
		}
	}
	return time.Time{}, model.ErrInvalid.Errorf("%s is %.64q: use a UTC date such as 2030-01-31, a time such as 2030-01-31T09:00:00Z "+
		"(with %%2B for + in a URL), or an age such as 90m or 7d", name, value)
}

// parseAge parses a duration, which may start with a number of days.
func parseAge(text string) (age time.Duration, isValid bool) {
	if days, rest, hasDays := strings.Cut(text, "d"); hasDays {
		dayCount, err := strconv.ParseUint(days, 10, 15) // 15 bits keep the sum from overflowing.
		if age = time.Duration(dayCount) * 24 * time.Hour; err != nil || rest == "" {
			return age, err == nil
		}
		text = rest
	}
	duration, err := model.ParseDuration(text)
	return age + duration, err == nil
}
