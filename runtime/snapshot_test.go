package runtime_test

import (
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// The guest emits a value from a generator that it seeded while initialising, waits, and then returns the value.
func TestChangingTheSnapshotSettingKeepsParkedMessages(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		before := newSink()
		n := s.openNode(runtime.Config{Functions: newParkedFunctions(before, newSink())})
		s.must(errorOf(n.rt.Notifications().Put(s.Context(), "resume", runtime.NotifyConfig{Schema: []byte("{}")})))
		info := n.deploy("seeded", guestbuild.BuildGoStripped(s, "testdata/parked/seeded"), runtime.Settings{})
		if len(info.Warnings) != 1 || !strings.Contains(info.Warnings[0], "math/rand's top-level functions") {
			s.Fatalf("got the warnings %q, expected one that names math/rand", info.Warnings)
		}
		emitted := map[string]string{}
		countDistinctDraws := func() int {
			draws := map[string]bool{}
			for range 3 {
				id := n.emit("seeded", "wait")
				n.waitUntilParked(id, id)
				emitted[id] = string(receive(s, before).Document)
				draws[strings.Fields(emitted[id])[1]] = true
			}
			return len(draws)
		}
		expectEqual(s, "distinct values by default", countDistinctDraws(), 3)

		info, err := n.rt.Channels().Patch(s.Context(), "seeded", []byte(`{"snapshot": "always"}`))
		s.must(err)
		expectEqual(s, "the warning count with an explicit mode", len(info.Warnings), 0)
		expectEqual(s, "distinct values from a snapshot", countDistinctDraws(), 1)

		n.patchChannel("seeded", `{"snapshot": "never"}`)
		n.closeNow()
		n = s.openNode(runtime.Config{})
		for id, values := range emitted {
			s.must(errorOf(n.rt.Notify(s.Context(), "resume", id, []byte("7"))))
			s.expectResult(n.await(id).Result, "success", values+"||7")
		}
		s.expectError(errorOf(n.rt.Channels().Patch(s.Context(), "seeded", []byte(`{"snapshot": "format1"}`))), runtime.ErrInvalid, `"auto", "always" or "never"`)
	})
}
