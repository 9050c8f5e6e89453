package runtime_test

import (
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

// The script fails at its end, so the emits that remain are those that a checkpoint committed.
func TestEachOneSecondSleepIsACheckpoint(t *testing.T) {
	t.Parallel()
	rt := runtimetest.New(t, runtime.Config{CacheDir: cacheDir, Functions: functions{"sink": newSink().newFunction()}})
	n := testNode{storeFixture{T: t}, rt.Runtime}
	n.must(errorOf(rt.Channels().Pause(t.Context(), "sink")))
	n.deploy("loop", guestbuild.BuildGo(t, "testdata/script"), runtime.Settings{})
	for _, test := range []struct {
		command       string
		count         int
		expectedEmits int64
	}{{"sleep 1s", 40, 40}, {"sleep 999ms", 1, 0}} {
		before := n.countQueue("sink", runtime.QueueWork)
		id := n.emit("loop", strings.Repeat("emit sink\n"+test.command+"\n", test.count)+"fail finished")
		rt.Advance(time.Minute)
		n.expectResult(n.await(id).Result, "fail_operation", "finished")
		expectEqual(t, test.command+": committed emits", n.countQueue("sink", runtime.QueueWork)-before, test.expectedEmits)
	}
}
