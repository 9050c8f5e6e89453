package trigger

import (
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

func TestComputeNextTick(t *testing.T) {
	for _, test := range []struct{ cron, after, expected string }{
		{"30 6 * * MON-fri", "2027-01-08T06:00:00Z", "2027-01-11T05:30:00Z"},
		{" 0 0 13 * 5 ", "2027-01-01T12:00:00Z", "2027-01-07T23:00:00Z"},
		{"0 0 * * 7", "2027-01-01T12:00:00Z", "2027-01-02T23:00:00Z"},
		{"30 2 * * *", "2027-03-27T12:00:00Z", "2027-03-28T01:30:00Z"},
		{"30 2 * * *", "2027-10-30T12:00:00Z", "2027-10-31T00:30:00Z"},
		{"30 2 * * *", "2027-10-31T00:30:00Z", "2027-11-01T01:30:00Z"},
		{"30 * * * *", "2027-10-31T00:30:00Z", "2027-10-31T01:30:00Z"},
		{"@every 90s", "2027-01-01T00:00:00Z", "2027-01-01T00:01:30Z"},
	} {
		after, _ := time.Parse(time.RFC3339, test.after)
		if next, err := ComputeNextTick(model.Schedule{Cron: test.cron, TimeZone: "Europe/Berlin"}, after); err != nil || next.Format(time.RFC3339) != test.expected {
			t.Errorf("%s after %s: got %v, %v, expected %s", test.cron, test.after, next, err, test.expected)
		}
	}
	for _, schedule := range []model.Schedule{{}, {Cron: "* * *"}, {Cron: "0 0 30 2 *"}, {Cron: "@daily", TimeZone: "Local"}, {Cron: "@daily", TimeZone: "Mars"}} {
		if next, err := ComputeNextTick(schedule, time.Now()); err == nil {
			t.Errorf("%+v: got %v, expected an error", schedule, next)
		}
	}
}
