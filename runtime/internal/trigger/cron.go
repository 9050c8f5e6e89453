package trigger

import (
	"cmp"
	"strings"
	"time"

	"github.com/netresearch/go-cron"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/runtime/model"
)

var parser = cron.MustNewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.DowOrDom | cron.Descriptor | cron.Extended)

// ComputeNextTick returns the schedule's first tick that is later than after, or an error if there is none.
func ComputeNextTick(schedule model.Schedule, after time.Time) (time.Time, error) {
	zone, err := time.LoadLocation(cmp.Or(schedule.TimeZone, "UTC"))
	if err != nil || zone == time.Local {
		return time.Time{}, fieldpath.Wrap("timeZone", model.ErrInvalid.Errorf(`timeZone is %.64q: use a name such as "Europe/Berlin" or "UTC"`, schedule.TimeZone))
	}
	parsed, err := parser.Parse("CRON_TZ=" + zone.String() + " " + strings.TrimSpace(schedule.Cron))
	if err != nil {
		return time.Time{}, fieldpath.Wrap("cron", model.ErrInvalid.Errorf("cron is %.80q: %s", schedule.Cron, explainSyntax(strings.TrimSpace(schedule.Cron))))
	}
	const allHours = 1<<24 - 1
	spec, _ := parsed.(*cron.SpecSchedule)
	next := parsed.Next(after)
	// When daylight saving time ends, an hour occurs twice. Only a schedule that includes every hour runs in both.
	for spec != nil && spec.Hour&allHours != allHours && !next.IsZero() && isRepeatedWallTime(next.In(zone)) {
		next = parsed.Next(next)
	}
	if next.IsZero() {
		return next, fieldpath.Wrap("cron", model.ErrInvalid.Errorf("cron is %.80q, which names no time in the coming years: check its day and month", schedule.Cron))
	}
	return next.UTC(), nil
}

// isRepeatedWallTime reports whether the wall clock time of t already occurred before its zone's clocks were set back.
func isRepeatedWallTime(t time.Time) bool {
	transition, _ := t.ZoneBounds()
	_, previousOffset := transition.Add(-time.Second).Zone()
	_, offset := t.Zone()
	return !transition.IsZero() && t.Sub(transition) < time.Duration(previousOffset-offset)*time.Second
}
