package metering

import (
	"cmp"
	"context"
	"encoding/binary"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// maxRecordsPerPage is the number of records after which a page ends with the current hour.
const maxRecordsPerPage = 10_000

// Report returns the usage of all nodes, oldest hour first.
func (r *Recorder) Report(ctx context.Context, options model.UsageOptions) (page model.Page[model.HourlyUsage], err error) {
	firstHour, lastHour, err := parseRange(options, r.store.Now())
	if err != nil {
		return page, err
	}
	var currentHour string
	byChannel := map[string]totals{}
	finishHour := func() {
		if len(byChannel) > 0 {
			page.Items = append(page.Items, summarizeHour(currentHour, byChannel))
			clear(byChannel)
		}
	}
	recordCount := 0
	for record, err := range r.store.ScanRecordsAfter(ctx, keyPrefix, keyPrefix+firstHour) {
		if err != nil {
			return model.Page[model.HourlyUsage]{}, err
		}
		var row totals
		fields := strings.SplitN(strings.TrimPrefix(record.Key, keyPrefix), "/", 3)
		if _, err := binary.Decode(record.Value, binary.BigEndian, &row); err != nil || len(fields) != 3 {
			return model.Page[model.HourlyUsage]{}, model.ErrDamaged.Errorf("the usage record %q is malformed: select other hours", record.Key)
		}
		hour, channel := fields[0], fields[2]
		if hour > lastHour {
			break
		}
		if hour != currentHour {
			if recordCount >= maxRecordsPerPage {
				page.Next = hour
				break
			}
			finishHour()
			currentHour = hour
		}
		recordCount++
		if options.Channels == nil || (channel != "" && slices.Contains(options.Channels, channel)) {
			row.add(byChannel[channel])
			byChannel[channel] = row
		}
	}
	finishHour()
	return page, nil
}

// parseRange returns the first and last hour that options selects, in hourLayout.
func parseRange(options model.UsageOptions, now time.Time) (firstHour, lastHour string, err error) {
	until := cmp.Or(options.Until, now)
	since := cmp.Or(options.Since, until.Add(-24*time.Hour))
	if !options.Until.IsZero() && since.After(until) {
		return "", "", model.ErrInvalid.Errorf("since is %s, which is after until, %s: swap them", since.Format(time.RFC3339), until.Format(time.RFC3339))
	}
	if options.Cursor != "" {
		if since, err = time.Parse(hourLayout, options.Cursor); err != nil {
			return "", "", model.ErrInvalid.Errorf("cursor is %.64q: pass the one that came with the previous page", options.Cursor)
		}
	}
	return since.UTC().Format(hourLayout), until.Add(-time.Nanosecond).UTC().Format(hourLayout), nil
}

func summarizeHour(hour string, byChannel map[string]totals) model.HourlyUsage {
	summary := model.HourlyUsage{Channels: []model.ChannelUsage{}}
	summary.Hour, _ = time.Parse(hourLayout, hour) // Only a Recorder writes these keys.
	var sum totals
	var storedBytes int64
	for _, channel := range slices.Sorted(maps.Keys(byChannel)) {
		if row := byChannel[channel]; channel != "" {
			summary.Channels = append(summary.Channels, model.ChannelUsage{Name: channel, Usage: row.toUsage()})
			sum.add(row)
			storedBytes += row.StoredBytes
		}
	}
	sum.StoredBytes = cmp.Or(byChannel[""].StoredBytes, storedBytes)
	summary.Usage = sum.toUsage()
	return summary
}

func (t *totals) toUsage() model.Usage {
	return model.Usage{Runs: t.Runs, Failures: t.Failures, CPUSeconds: time.Duration(t.CPUNanoseconds).Seconds(), StoredBytes: t.StoredBytes}
}
