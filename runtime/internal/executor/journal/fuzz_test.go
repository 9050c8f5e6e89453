package journal

import (
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// FuzzReplay checks that no stored journal panics, or returns more bytes than it holds.
func FuzzReplay(f *testing.F) {
	request := processor.Request{Op: abi.OpCall, Name: "c"}
	var events eventWriter
	events.writeUint(uint64(eventClock))
	events.writeUint(5)
	events.writeUint(uint64(eventAnswer) | computeRequestDigest(request)<<eventKindBits)
	events.writeAnswer(&processor.Answer{Data: []byte("data"), Returned: abi.Registers{"return.a": "b"}})
	f.Add([]byte(events), []byte{0, 3, 1, 2})
	f.Fuzz(func(t *testing.T, events, calls []byte) {
		var j Journal
		j.Open(new(stubHost), []storage.JournalSegment{{Events: events, WaitResult: new(storage.Outcome)}}, 1<<20, budget.New(1<<20))
		returnedBytes := 0
		for i := 0; i < len(calls) && j.isReplaying(); i++ {
			switch calls[i] % 4 {
			case 0:
				j.Now()
			case 1:
				j.ReadRandom(make([]byte, calls[i]/4), processor.RandomForCrypto)
			case 2:
				value, _ := j.GetSystemRegister(abi.SysID)
				returnedBytes += len(value)
			default:
				answer, _ := j.Do(request)
				returnedBytes += len(answer.Data) + answer.Returned.Size()
			}
		}
		if returnedBytes > len(events) || j.isReplaying() && j.CheckDivergence(true) == nil {
			t.Fatalf("a journal of %d bytes returned %d bytes, with the divergence error %v", len(events), returnedBytes, j.CheckDivergence(true))
		}
	})
}
