package api_test

import (
	"errors"
	"net/url"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

func TestParseTimeAcceptsDatesAndTimes(t *testing.T) {
	for value, expected := range map[string]string{
		"2030-01-31": "2030-01-31T00:00:00Z", "2030-01-31 09:30": "2030-01-31T09:30:00Z", "2030-01-31T09:30:05": "2030-01-31T09:30:05Z",
		"2030-01-31T09:30+02:00": "2030-01-31T07:30:00Z", "2030-01-31 09:30:05.25-01:00": "2030-01-31T10:30:05.25Z",
	} {
		if got, err := api.ParseTime("since", value); err != nil || got.UTC().Format(time.RFC3339Nano) != expected {
			t.Errorf("%q: got %v and %v, expected %s", value, got, err, expected)
		}
	}
}

func TestParseTimeAcceptsAges(t *testing.T) {
	for value, age := range map[string]time.Duration{"90m": 90 * time.Minute, "7d": 168 * time.Hour, "1d12h": 36 * time.Hour} {
		earliest := time.Now().Add(-age)
		if got, err := api.ParseTime("since", value); err != nil || got.Before(earliest) || got.After(time.Now().Add(-age)) {
			t.Errorf("%q: got %v and %v, expected about %v", value, got, err, earliest)
		}
	}
}

func TestParseFilterRejectsAmbiguousValues(t *testing.T) {
	for _, query := range []string{
		"until=d", "until=-1d", "until=1.5d", "until=1d2", "until=99999999d", "until=01/02/2030", "until=2030-02-30", "until=2030",
		"until=0001-01-01", "until=2030-01-31T09:30:00+02:00", "text=a&text=b",
	} {
		values, _ := url.ParseQuery(query)
		if filter, err := api.ParseFilter(values); !errors.Is(err, model.ErrInvalid) {
			t.Errorf("%s: got %+v and %v, expected %v", query, filter, err, model.ErrInvalid)
		}
	}
}

func FuzzParseTime(f *testing.F) {
	f.Add("32767d876000h")
	f.Add("2030-01-31 09:30")
	f.Fuzz(func(t *testing.T, value string) {
		if parsed, err := api.ParseTime("until", value); (err == nil) == parsed.IsZero() {
			t.Errorf("%q: got %v and %v, expected either a time or an error", value, parsed, err)
		}
	})
}
