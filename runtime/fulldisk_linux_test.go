package runtime_test

import (
	"bytes"
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/smalldisk"
	"github.com/sluice/sluice/runtime"
)

func TestFullDiskFinishesMessagesWithLargerResults(t *testing.T) {
	t.Parallel()
	smalldisk.Run(t, 32<<20, func(directory string) {
		var log bytes.Buffer // read only while no node is open
		s := storeFixture{T: t, dir: directory}
		config := runtime.Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Functions: functions{"f": newFunction(func(c *guest.Context) error {
			c.SetDocument(bytes.Repeat(c.Document(), 4))
			return nil
		})}}
		n := s.openNode(config)
		s.must(errorOf(n.rt.Channels().Pause(t.Context(), "f")))
		acceptedCount := 0
		for ; ; acceptedCount++ {
			_, err := n.rt.Emit(t.Context(), "f", newMessage(strings.Repeat("x", 20_000)))
			if errors.Is(err, runtime.ErrStoreFull) {
				break
			}
			s.must(err)
		}
		s.expectError(errorOf(n.rt.Health(t.Context())), runtime.ErrUnavailable, "no free space")
		n.closeNow()

		n = s.openNode(config)
		expectEqual(t, "queued messages", n.countQueue("f", runtime.QueueWork), int64(acceptedCount))
		s.must(errorOf(n.rt.Channels().Resume(t.Context(), "f")))
		n.waitUntilDrained("f")
		expectEqual(t, "failed messages", n.countQueue("f", runtime.QueueFailure), 0)
		expectEqual(t, "bytes of a kept result", len(n.listQueue("f", runtime.QueueSuccess)[0].Document), 80_000)
		n.closeNow()

		smalldisk.Fill(t, directory)
		n = s.openNode(config)
		s.must(errorOf(n.rt.Outcomes().Purge(t.Context(), "f", runtime.QueueSuccess)))
		n.await(n.emit("f", "after the purge"))
		n.closeNow()
		if expected := "removing the oldest outcomes early"; !strings.Contains(log.String(), expected) {
			t.Errorf("log = %q, expected %q", log.String(), expected)
		}
	})
}
