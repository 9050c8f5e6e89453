package wasm

import (
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

// TestGoGuest compiles its guest once. The subtests share that code, and the second engine loads it from the disk cache.
func TestGoGuest(t *testing.T) {
	t.Parallel()
	config, spec := EngineConfig{CacheDir: t.TempDir()}, newSpec(guestbuild.BuildGo(t, "testdata/probe"))
	spec.Snapshot = model.SnapshotAlways
	m := newEngine(t, config).NewModule(spec)
	if info, err := m.Prepare(t.Context()); err != nil || info.Steps != abi.StepProcess|abi.StepValidate || !slices.Equal(info.Warnings, []string{warningMathRand}) {
		t.Fatalf("got %+v and %v, expected the process and validate steps and the math/rand warning", info, err)
	}
	for name, test := range map[string]func(*testing.T, *Module){
		"clean state": testGoCleanState, "randomness and time": testGoRandomnessAndTime, "failures": testGoFailures,
		"output": testGoOutput, "operations": testGoOperations, "steps": testGoSteps,
	} {
		t.Run(name, func(t *testing.T) { test(t, m) })
	}
	t.Run("replay on another node", func(t *testing.T) { testGoReplay(t, m, newEngine(t, config).NewModule(spec)) })
}

func testGoCleanState(t *testing.T, m *Module) {
	runConcurrently(8, func(caller int) {
		for range 5 {
			checkOutput(t, m, fmt.Sprint("count ", caller), fmt.Sprint("1 1 1 ", caller))
		}
	})
	// The guest has no environment variables, arguments or files.
	checkOutput(t, m, "environment", "0 0 true")
}

func testGoRandomnessAndTime(t *testing.T, m *Module) {
	seen := map[string]bool{}
	for range 50 {
		for value := range strings.FieldsSeq(runSuccessfully(t, m, "random")) {
			seen[value] = true
		}
	}
	if len(seen) != 100 {
		t.Errorf("only %d of 100 random values differ", len(seen))
	}
	before := time.Now()
	runSuccessfully(t, m, "sleep 20ms")
	now, _ := strconv.ParseInt(runSuccessfully(t, m, "now"), 10, 64)
	if now < before.Add(20*time.Millisecond).UnixNano() || now > time.Now().UnixNano() {
		t.Errorf("the guest's time is %v, after a sleep from %v", time.Unix(0, now), before)
	}
}

func testGoFailures(t *testing.T, m *Module) {
	for document, texts := range map[string][]string{
		"crash":    {"panic: failed in a goroutine", "runtime.gopanic"},
		"exit":     {"exited with code 3", "os.Exit"},
		"allocate": {"memory limit of 64 MiB"},
	} {
		checkFailure(t, m, document, texts...)
		runSuccessfully(t, m, "count")
	}
	task, _ := newTask(t, "sleep 1h", 20*time.Millisecond)
	if result := m.Run(abi.StepProcess, task); !errors.Is(result.Err, errTimeout) {
		t.Errorf("a long sleep: got %+v, expected %v", result, errTimeout)
	}
	if _, result := runDocument(t, m, "retry"); result.Verdict != abi.Retry || result.RetryAfter != 2*time.Second || result.Err.Error() != "not yet" {
		t.Errorf("got %+v, expected a retry after 2s", result)
	}
}

func testGoOutput(t *testing.T, m *Module) {
	task, host := newTask(t, "print", longTimeout)
	expected := []string{"1 one", "2 warning", "1 two"}
	if result := m.Run(abi.StepProcess, task); result.Err != nil || !slices.Equal(host.logs, expected) {
		t.Errorf("got the logs %q and %+v, expected %q", host.logs, result, expected)
	}
}

func testGoOperations(t *testing.T, m *Module) {
	task, host := newTask(t, "", longTimeout)
	// This is stored, and longer than the SDK's first buffer.
	sent := strings.Repeat("x", 100_000)
	task.Body = processor.Document{Stored: io.NewSectionReader(strings.NewReader("call "+sent), 0, int64(len(sent)+5))}
	var requests []processor.Request
	host.do = func(request processor.Request) (processor.Answer, error) {
		requests = append(requests, request)
		return processor.Answer{Data: request.Data, Returned: abi.Registers{"return.left": "2"}}, nil
	}
	if result := m.Run(abi.StepProcess, task); result.Err != nil {
		t.Fatal(result.Err)
	}
	const expectedSuffix = " map[called.left:2 order.id:7 sys.channel:probe] text/plain"
	if got := strings.TrimPrefix(string(task.Body.Bytes), sent); got != expectedSuffix {
		t.Errorf("got %.200q, expected %q", got, expectedSuffix)
	}
	expected := []processor.Request{
		{
			Op: abi.OpCall, Name: "stock", Data: []byte(sent), Options: []abi.Option{{Name: abi.OptionPass, Value: "order"}},
			Registers: abi.Registers{"order.id": "7"},
		},
		{Op: abi.OpEmit, Name: "audit", Data: []byte{}},
	}
	if !reflect.DeepEqual(requests, expected) {
		t.Errorf("got the requests %.40v, expected %.40v", requests, expected)
	}

	task, host = newTask(t, "call", longTimeout)
	host.do = func(processor.Request) (processor.Answer, error) { return processor.Answer{}, io.ErrClosedPipe }
	if result := m.Run(abi.StepProcess, task); !errors.Is(result.Err, io.ErrClosedPipe) {
		t.Errorf("got %+v, expected %v", result, io.ErrClosedPipe)
	}
}

func testGoSteps(t *testing.T, m *Module) {
	for step, text := range map[abi.Step]string{abi.StepValidate: "invalid", abi.StepHandleResults: "no handler"} {
		task, _ := newTask(t, "", longTimeout)
		checkErrorContains(t, m.Run(step, task).Err, text)
	}
}

// testGoReplay checks that a first, a reused and a new instance produce the same output from the same clock and random bytes.
// The clock is earlier than the upload time.
func testGoReplay(t *testing.T, local, remote *Module) {
	replay := func(m *Module) string {
		task, host := newTask(t, "replay", longTimeout)
		now, random := int64(1_600_000_000e9), rand.NewChaCha8([32]byte{2})
		host.now = func() int64 { now += 1000; return now }
		host.random = func(p []byte) { _, _ = random.Read(p) }
		if result := m.Run(abi.StepProcess, task); result.Err != nil {
			t.Fatal(result.Err)
		}
		return string(task.Body.Bytes)
	}
	expected := replay(remote)
	if !strings.HasPrefix(expected, "1700000000") || !strings.Contains(expected, " true 1600000000") {
		t.Errorf("got %q, expected the upload time, a monotonic clock and the host's time", expected)
	}
	for _, before := range []string{"count", "random", "exit"} {
		runDocument(t, local, before)
		if got := replay(local); got != expected {
			t.Errorf("after %s: got %q, expected %q", before, got, expected)
		}
	}
}

func buildGoCommand(t testing.TB, dir string) ModuleSpec {
	t.Helper()
	output := filepath.Join(t.TempDir(), "command.wasm")
	build := exec.CommandContext(t.Context(), "go", "build", "-buildvcs=false", "-trimpath", "-o", output, dir)
	build.Env = append(os.Environ(), "GOOS=wasip1", "GOARCH=wasm")
	if log, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, log)
	}
	wasm, err := os.ReadFile(output)
	if err != nil {
		t.Fatal(err)
	}
	return newSpec(wasm)
}

func TestSDKGuestBuiltAsCommandIsRejected(t *testing.T) {
	checkRejected(t, newEngine(t, EngineConfig{}), buildGoCommand(t, "./testdata/echo"), "-buildmode=c-shared")
}
