package runtime_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

// logLines splits its document at each "|", and logs each part.
var logLines = newFunction(func(c *guest.Context) error {
	for line := range strings.SplitSeq(string(c.Document()), "|") {
		c.Log(abi.LevelInfo, line)
	}
	return nil
})

// followLogs reads the log from cursor until its entries and their dropped counts add up to lineCount.
func (n testNode) followLogs(cursor string, lineCount int64) (entries []runtime.LogEntry, next string) {
	n.Helper()
	n.waitUntil(fmt.Sprintf("the log accounts for %d lines", lineCount), func() bool {
		page, err := n.rt.Logs(n.Context(), runtime.LogOptions{Cursor: cursor, Wait: time.Second})
		n.must(err)
		for _, entry := range page.Items {
			lineCount -= max(entry.Dropped, 1)
		}
		entries, cursor = append(entries, page.Items...), page.Next
		return lineCount <= 0
	})
	expectEqual(n, "lines left to account for", lineCount, 0)
	return entries, cursor
}

func TestLogsAreRedactedEscapedAndReadOnOtherNodes(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		config := runtime.Config{Node: "writer", Functions: functions{"talk": logLines, "work": failOnRequest}}
		writer := s.openNode(config)
		reader := writer
		if s.redis != nil {
			reader = s.openNode(runtime.Config{NoWorkers: true})
		}
		writer.patchChannel("talk", `{"secrets":{"key":"hunter2-hunter2"}}`)
		writer.call("talk", "key hunter2-hunter2|a\x1b[2J\nforged")
		id := writer.emit("work", "fail\nforged")
		entries, _ := reader.followLogs("0", 3)
		if strings.Contains(entries[0].Text, "hunter2") || !strings.HasPrefix(entries[0].Text, "key ") {
			s.Fatalf("got %q, expected the line without its secret", entries[0].Text)
		}
		expectEqual(s, "escaped line", entries[1].Text, "a\\x1b[2J\nforged")
		failure := entries[2]
		expectEqual(s, "failure", fmt.Sprint(failure.Kind, " ", failure.Node, " ", failure.Channel, " ", failure.ID, " ", failure.Text), "failure writer work "+id+" fail\nforged")
		expectEqual(s, "Stored of a call's line", entries[0].Stored, false)
		expectEqual(s, "Stored of a failure", failure.Stored, true)
		page, err := reader.rt.Logs(s.Context(), runtime.LogOptions{Channels: []string{"talk"}, Limit: 1})
		s.must(err)
		expectEqual(s, "the channel's latest line", fmt.Sprint(page.Items), fmt.Sprint(entries[1:2]))
	})
}

func TestLogRateIsBoundedAndCallsDoNotCommit(t *testing.T) {
	t.Parallel()
	const callCount, failureCount = 5000, 500
	s, serverLog := newDiskFixture(t), new(bytes.Buffer)
	store := countingStore{s.openStore(), new(atomic.Int64)}
	n := s.openNode(runtime.Config{Store: store, Logger: slog.New(slog.NewTextHandler(serverLog, nil)), Functions: functions{"talk": logLines, "work": failOnRequest}})
	start, commitCount := time.Now(), store.commits.Load()
	countFlushes := func() int { return int(time.Since(start)/time.Second) + 2 }
	for range callCount {
		n.call("talk", "line")
	}
	if got := int(store.commits.Load() - commitCount); got > 2*countFlushes() {
		t.Fatalf("got %d commits, expected at most %d", got, 2*countFlushes())
	}
	entries, cursor := n.followLogs("0", callCount)
	if len(entries) > 201*countFlushes() {
		t.Fatalf("got %d entries, expected at most %d", len(entries), 201*countFlushes())
	}
	emissions := make([]runtime.Emission, failureCount)
	for index := range emissions {
		emissions[index] = runtime.Emission{Channel: "work", Message: newMessage("fail")}
	}
	s.must(errorOf(n.rt.EmitAll(t.Context(), emissions, "")))
	n.followLogs(cursor, failureCount)
	n.closeNow()
	if got := strings.Count(serverLog.String(), `msg="a message failed"`); got == 0 || got > 10*countFlushes() {
		t.Fatalf("got %d failures in the server's log, expected 1 to %d", got, 10*countFlushes())
	}
}
