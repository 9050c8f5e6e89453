package journal

import (
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// format1Segment is what the format 1 release recorded for runScript.
const format1Segment = "012a220473656564aba085f41001026964b4acfffd600001630000000000009ca6d6bb36000165000000000000d4c9d9c634000172000000000000" +
	"a4ef9d82700001720000000000008cb8fb866c000174000000000000a4f6beaf2100016f000000000000bcc09a935100016e000000000000" +
	"cc9a95b42600017700000000000094e8e29249000163000000000000b48ae8c2490001730000000000009cc3afb767000173000000000000" +
	"cce0b6d63c000173000000000000b484c4ad45000168000000000000d4cfd2af1d0001680000000000000500"

var format1Ops = []abi.Op{
	"call", "emit", "request", "reply", "defer", "task_result", "outcome_set", "record_error", "notify", "wait",
	"config_get", "secret_get", "state_get", "state_set", "state_delete", "http", "host_call",
}

// stubHost answers each operation with its first letter, and ends a segment at each sleep.
type stubHost struct {
	Host
	journal   Journal
	performed []abi.Op
	segment   []byte
}

func newStubHost(t *testing.T, maxBytes int64, hexSegments ...string) *stubHost {
	var segments []storage.JournalSegment
	for _, text := range hexSegments {
		events, err := hex.DecodeString(text)
		if err != nil {
			t.Fatal(err)
		}
		segments = append(segments, storage.JournalSegment{Events: events, WaitResult: new(storage.Outcome)})
	}
	host := new(stubHost)
	host.journal.Open(host, segments, maxBytes, budget.New(1<<20))
	t.Cleanup(host.journal.Close)
	return host
}

func (*stubHost) Now() int64                                        { return 42 }
func (*stubHost) ReadRandom(p []byte, _ processor.RandomUse)        { copy(p, "seed") }
func (*stubHost) GetSystemRegister(string) (string, bool)           { return "id", true }
func (*stubHost) MaxSecretLength() int                              { return 0 }
func (*stubHost) ObserveReplay(processor.Request, processor.Answer) {}
func (*stubHost) ObserveCompletion(processor.Answer)                {}
func (*stubHost) Resume() (processor.Answer, error)                 { return processor.Answer{}, nil }

func (h *stubHost) Sleep(_, _ time.Duration) (err error) {
	h.segment, err = h.journal.EndSegment(nil)
	return err
}

func (h *stubHost) Do(request processor.Request) (processor.Answer, error) {
	h.performed = append(h.performed, request.Op)
	return processor.Answer{Data: []byte(request.Op[:1])}, nil
}

// runScript makes every kind of host call, and returns the results. The operations in changedOps get different data.
func runScript(j *Journal, changedOps ...abi.Op) (string, error) {
	now, random := j.Now(), make([]byte, 4)
	j.ReadRandom(random, processor.RandomForCrypto)
	id, _ := j.GetSystemRegister(abi.SysID)
	results := fmt.Sprintf("%d %s %s ", now, random, id)
	for _, op := range format1Ops {
		request := processor.Request{Op: op, Name: "name", Data: []byte("data"), Options: []abi.Option{{Name: "key", Value: "value"}}}
		if slices.Contains(changedOps, op) {
			request.Data = []byte("changed")
		}
		answer, err := j.Do(request)
		if err != nil {
			return results, err
		}
		results += string(answer.Data)
	}
	return results, j.Sleep(time.Second, time.Second)
}

func TestRecordedSegmentReplaysAndResumes(t *testing.T) {
	recorder := newStubHost(t, 1<<20)
	expected, err := runScript(&recorder.journal)
	if err != nil {
		t.Fatal(err)
	}
	replayer := newStubHost(t, 1<<20, hex.EncodeToString(recorder.segment))
	actual, err := runScript(&replayer.journal)
	if err = errors.Join(err, replayer.journal.CheckDivergence(true)); err != nil || actual != expected || replayer.segment != nil {
		t.Errorf("got %q, the error %v and the new segment %x, expected %q and a resumed sleep", actual, err, replayer.segment, expected)
	}
}

func TestDescriptionHoldsNoSecret(t *testing.T) {
	describe := func(secret string) Description {
		request := abi.Request{Op: abi.OpHTTP, Name: "https://example.com/?key=" + secret, Data: []byte(secret), Options: []abi.Option{{Name: abi.OptionHeader, Value: secret}}}
		return Describe(request, strings.NewReplacer(secret, "[redacted]").Replace)
	}
	first, second := describe("first-secret"), describe("second-secret")
	if first != second || first.Target != "https://example.com/?key=[redacted]" || first.Method != http.MethodGet {
		t.Errorf("got %+v and %+v, expected equal descriptions of a GET with a redacted URL", first, second)
	}
}

func TestReplayRepeatsOnlyUnrecordedOperations(t *testing.T) {
	host := newStubHost(t, 1<<20, format1Segment)
	const expected = "42 seed id cerrdtornwcsssshh"
	actual, err := runScript(&host.journal, abi.OpHTTP, abi.OpHostCall)
	if err = errors.Join(err, host.journal.CheckDivergence(true)); err != nil || actual != expected {
		t.Errorf("got %q and the error %v, expected %q", actual, err, expected)
	}
	if expectedOps := []abi.Op{abi.OpDefer, abi.OpRecordError, abi.OpSecretGet}; !slices.Equal(host.performed, expectedOps) {
		t.Errorf("the live host performed %v, expected %v", host.performed, expectedOps)
	}
}

func TestReplayWithDifferentArgumentsDiverges(t *testing.T) {
	host := newStubHost(t, 1<<20, format1Segment)
	if _, err := runScript(&host.journal, abi.OpEmit); !errors.Is(err, errDiverged) || host.performed != nil {
		t.Errorf("got the error %v and the live operations %v, expected %v and none", err, host.performed, errDiverged)
	}
}

func TestSizeLimitFailsOnlyTheCheckpoint(t *testing.T) {
	host := newStubHost(t, 16)
	if _, err := runScript(&host.journal); err == nil || !slices.Equal(host.performed, format1Ops) {
		t.Errorf("got the error %v after %v, expected an error after %v", err, host.performed, format1Ops)
	}
}
