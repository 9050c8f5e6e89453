package main

import (
	"os"
	"path/filepath"
	"slices"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

func (t trial) readLogs() operation {
	options := runtime.LogOptions{Channels: []string{t.deployGuest("log")}, Limit: steps.Count}
	t.call("log", nil)
	t.waitUntil(func() bool { return len(must(t.rt.Logs(t.ctx, options)).Items) == steps.Count })
	return func(_ int, timed func(func())) {
		var page runtime.Page[runtime.LogEntry]
		timed(func() { page = must(t.Logs(t.ctx, options)) })
		if len(page.Items) != steps.Count {
			t.Fatalf("the log has %d entries, expected %d", len(page.Items), steps.Count)
		}
	}
}

func (t trial) readUsage() operation {
	hasRuns := func(page runtime.Page[runtime.HourlyUsage]) bool {
		return slices.ContainsFunc(page.Items, func(hour runtime.HourlyUsage) bool { return hour.Runs > 0 })
	}
	t.call("echo", nil)
	t.waitUntil(func() bool { return hasRuns(must(t.rt.Usage(t.ctx))) })
	return func(_ int, timed func(func())) {
		var page runtime.Page[runtime.HourlyUsage]
		timed(func() { page = must(t.Usage(t.ctx)) })
		if !hasRuns(page) {
			t.Fatalf("the usage is %+v, expected an hour with runs", page.Items)
		}
	}
}

// backUpLiveStore copies a store that has listedMessages queued messages to a file.
func (t trial) backUpLiveStore() operation {
	must(t.rt.Channels().Put(t.ctx, "external", runtime.Settings{Processor: "external"}))
	for i := range listedMessages {
		t.emit("external", t.inputs.at(i))
	}
	path := filepath.Join(t.TempDir(), "backup")
	return func(_ int, timed func(func())) {
		var summary runtime.BackupSummary
		timed(func() { summary = must(t.backUp(t.ctx, path)) })
		if summary.Entries < listedMessages {
			t.Fatalf("the backup has %d entries, expected at least %d", summary.Entries, listedMessages)
		}
		t.check(os.Remove(path))
	}
}
