package trigger

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime/model"
)

var (
	// weekdayNumber matches a weekday given as a number, but not a step (/2) or an occurrence (#2).
	weekdayNumber = regexp.MustCompile(`(^|[,-])0?[1-7]\b|^[1-7][Ll]`)
	// lastWeekday matches the AWS and Quartz form of the last given weekday of a month, such as FRIL.
	lastWeekday = regexp.MustCompile(`(?i)^(SUN|MON|TUE|WED|THU|FRI|SAT)L$`)
	awsRate     = regexp.MustCompile(`^rate\((\d{1,5}) (m)inutes?\)$|^rate\((\d{1,5}) (h)ours?\)$|^rate\((\d{1,5}) (d)ays?\)$`)

	quartzWeekdays = strings.NewReplacer("0", "", "1", "SUN", "2", "MON", "3", "TUE", "4", "WED", "5", "THU", "6", "FRI", "7", "SAT")
)

// CheckCronDialect rejects an AWS EventBridge or Quartz expression that is invalid in Sluice's syntax, or has a different meaning.
// The error gives the equivalent expression.
func CheckCronDialect(expression string) error {
	reason := findDialectConflict(strings.TrimSpace(expression))
	if reason == "" {
		return nil
	}
	return fieldpath.Wrap("cron", model.ErrInvalid.Errorf("cron is %.80q, %.400s", expression, reason))
}

func findDialectConflict(expression string) (reason string) {
	if rate := awsRate.FindStringSubmatch(expression); rate != nil {
		return fmt.Sprintf("which is an AWS rate expression: write %q", "@every "+convertRate(strings.Join(rate[1:], "")))
	}
	inner, isWrapped := strings.CutPrefix(expression, "cron(")
	fields := strings.Fields(strings.TrimSuffix(inner, ")"))
	switch {
	// AWS requires ? as the day or the weekday. With seconds first, those positions are the hour and the month.
	case len(fields) == 6 && (isWrapped || fields[2] == "?" || fields[4] == "?"):
		return "which is in AWS's format (minute first, year last), but six fields here start with seconds: " + suggestWithoutYear(fields)
	case len(fields) == 7:
		return "which is in Quartz's format with a year: " + suggestWithoutYear(fields)
	case len(fields) == 6 && fields[3] == "?" && convertWeekday(fields[5]) != fields[5]:
		return fmt.Sprintf("whose weekday is ambiguous (1 is Sunday in Quartz, and Monday here): write %q for Quartz's meaning, or * in place of ? for this one", convertFields(fields))
	}
	return ""
}

// convertRate turns a count of days, which Go durations lack, into hours.
func convertRate(rate string) string {
	var dayCount int
	if _, err := fmt.Sscanf(rate, "%dd", &dayCount); err != nil {
		return rate
	}
	return fmt.Sprintf("%dh", 24*dayCount)
}

// suggestWithoutYear gives the remedy for fields whose last one is a year.
func suggestWithoutYear(fields []string) string {
	last := len(fields) - 1
	remedy := fmt.Sprintf("write %q", convertFields(fields[:last]))
	if fields[last] != "*" {
		remedy += ", which runs every year, since a year cannot be given"
	}
	return remedy
}

// convertFields translates AWS or Quartz fields, of which the last is the weekday.
func convertFields(fields []string) string {
	converted := slices.Clone(fields)
	converted[len(fields)-1] = convertWeekday(fields[len(fields)-1])
	return strings.ReplaceAll(strings.Join(converted, " "), "?", "*")
}

// convertWeekday translates an AWS or Quartz weekday field, in which 1 is Sunday and a lone L is Saturday.
func convertWeekday(field string) string {
	if strings.EqualFold(field, "L") {
		return "SAT"
	}
	named := weekdayNumber.ReplaceAllStringFunc(field, quartzWeekdays.Replace)
	return lastWeekday.ReplaceAllString(named, "$1#L")
}
