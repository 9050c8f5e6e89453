package journal

import (
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/storage"
)

func TestRegisterListReplaysWithAndWithoutSysCreated(t *testing.T) {
	for _, isFormat1 := range []bool{true, false} {
		isRecorded := func(name string) bool { return !isFormat1 || name != abi.SysCreated }
		var events eventWriter
		for _, name := range abi.SystemRegisters {
			if isRecorded(name) {
				events.writeUint(uint64(eventSystem) | updateDigest(0, name)<<eventKindBits)
				events.writeUint(1)
				events.writeString(name)
			}
		}
		var j Journal
		j.Open(nil, []storage.JournalSegment{{Events: events, WaitResult: new(storage.Outcome)}}, 1<<20, budget.New(1<<20))
		for _, name := range abi.SystemRegisters {
			if value, ok := j.GetSystemRegister(name); ok != isRecorded(name) || (ok && value != name) || j.hasDiverged {
				t.Errorf("%s with isFormat1 %t: got %q, present %t and diverged %t, expected present %t", name, isFormat1, value, ok, j.hasDiverged, isRecorded(name))
			}
		}
	}
}
