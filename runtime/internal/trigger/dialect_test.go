package trigger

import (
	"errors"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// friday is 1 January 2027.
var friday = time.Date(2027, 1, 1, 0, 0, 0, 0, time.UTC)

func validateCron(expression string) error {
	return ValidateSchedule("name", model.Schedule{Cron: expression, Channel: "channel"}, model.Limits{}.WithDefaults())
}

func expectFirstTick(t *testing.T, expression, expected string) {
	t.Helper()
	if err := validateCron(expression); err != nil {
		t.Errorf("%q: got the error %v, expected none", expression, err)
	}
	if next, err := ComputeNextTick(model.Schedule{Cron: expression}, friday); err != nil || next.Format("Mon 01-02 15:04") != expected {
		t.Errorf("%q: got the tick %v and the error %v, expected %s", expression, next, err, expected)
	}
}

func TestForeignDialectIsRejectedWithItsEquivalent(t *testing.T) {
	for _, test := range []struct{ input, equivalent, firstTick string }{
		{"0 12 * * ? *", "0 12 * * *", "Fri 01-01 12:00"},
		{"cron(0 12 * * ? *)", "0 12 * * *", "Fri 01-01 12:00"},
		{"0/15 * ? * * *", "0/15 * * * *", "Fri 01-01 00:15"},
		{"0 18 ? * SAT-SUN *", "0 18 * * SAT-SUN", "Sat 01-02 18:00"},
		{"0 8 1 * ? *", "0 8 1 * *", "Fri 01-01 08:00"},
		{"0 8 L * ? 2027", "0 8 L * *", "Sun 01-31 08:00"},
		{"0 8 ? * 2-5 *", "0 8 * * MON-THU", "Mon 01-04 08:00"},
		{"0 8 ? * 1,3 *", "0 8 * * SUN,TUE", "Sun 01-03 08:00"},
		{"15 10 ? * 6L *", "15 10 * * FRI#L", "Fri 01-29 10:15"},
		{"15 10 ? * 3#2 *", "15 10 * * TUE#2", "Tue 01-12 10:15"},
		{"15 10 ? * L *", "15 10 * * SAT", "Sat 01-02 10:15"},
		{"0 15 10 * * ? *", "0 15 10 * * *", "Fri 01-01 10:15"},
		{"0 15 10 ? * 2", "0 15 10 * * MON", "Mon 01-04 10:15"},
		{"0 15 10 ? * FRIL", "0 15 10 * * FRI#L", "Fri 01-29 10:15"},
		{"rate(5 minutes)", "@every 5m", "Fri 01-01 00:05"},
		{"rate(1 hour)", "@every 1h", "Fri 01-01 01:00"},
		{"rate(2 days)", "@every 48h", "Sun 01-03 00:00"},
	} {
		if err := validateCron(test.input); !errors.Is(err, model.ErrInvalid) || !strings.Contains(err.Error(), "write "+strconv.Quote(test.equivalent)) {
			t.Errorf("%q: got the error %v, expected one that suggests %q", test.input, err, test.equivalent)
		}
		expectFirstTick(t, test.equivalent, test.firstTick)
	}
}

func TestExtendedDaySyntax(t *testing.T) {
	for expression, firstTick := range map[string]string{
		"0 0 L 2 *":          "Sun 02-28 00:00",
		"0 0 L-2 * *":        "Fri 01-29 00:00",
		"0 0 LW * *":         "Fri 01-29 00:00",
		"0 0 16W * *":        "Fri 01-15 00:00",
		"0 0 15,L * *":       "Fri 01-15 00:00",
		"0 0 L * MON":        "Mon 01-04 00:00",
		"0 15 10 L * ?":      "Sun 01-31 10:15",
		"0 15 10 ? * MON#2":  "Mon 01-11 10:15",
		"0 15 10 * * 1":      "Mon 01-04 10:15",
		"0 0 12 ? * TUE-WED": "Tue 01-05 12:00",
	} {
		expectFirstTick(t, expression, firstTick)
	}
}

func TestSyntaxErrorNamesTheField(t *testing.T) {
	for expression, expected := range map[string]string{
		"x * * * *": `minute field "x"`, "0 24 * * *": `hour field "24"`, "61 * * * * *": `second field "61"`, "0 0 * 13 *": `month field "13"`,
		"0 0 * * 5L": "FRI#L", "@fortnightly": "@weekly", "* * *": "write minute, hour",
	} {
		if err := validateCron(expression); err == nil || !strings.Contains(err.Error(), expected) {
			t.Errorf("%q: got the error %v, expected one with %q", expression, err, expected)
		}
	}
}

func FuzzCheckDialect(f *testing.F) {
	for _, seed := range []string{"0 12 * * ? *", "cron(0 8 ? * 6L 2027)", "rate(3 days)", "0 0 0 ? * 1-3/2", "cron("} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, expression string) {
		if err := CheckCronDialect(expression); err != nil && !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%q: got the error %v, expected the code invalid", expression, err)
		}
	})
}
