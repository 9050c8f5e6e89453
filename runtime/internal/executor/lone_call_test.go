package executor

import (
	"runtime/debug"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// runModuleCaller is runCaller for a channel that the executor treats as a module.
func (f *fixture) runModuleCaller(caller abiProcessor) {
	f.t.Helper()
	f.addProcessor("caller", caller)
	f.Catalog.GetChannel("caller").Settings.Processor = model.ProcessorWasm
	assertOutcome(f.t, f.call("caller", ""), abi.EdgeSuccess, "")
}

func (f *fixture) addProcessor(name string, processor abiProcessor) {
	f.t.Helper()
	f.functions[name] = processor
	_, err := f.Catalog.Put(f.t.Context(), name, model.Settings{Processor: name}, nil)
	requireNoError(f.t, err)
}

func TestLoneCallRunsOnTheGoroutineThatAwaitsIt(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		inlineCount := 0
		f.addProcessor("callee", func(abiTask) {
			if strings.Contains(string(debug.Stack()), "awaitCompletion") {
				inlineCount++
			}
		})
		f.runModuleCaller(func(task abiTask) {
			for range 3 {
				handle := task.startOperation(abi.OpCall, "callee", "").Handle
				answer := task.awaitAnswer()
				assertEqual(t, "handle", answer.Handle, handle)
				assertEqual(t, "status", answer.Status, abi.StatusOK)
			}
		})
		assertEqual(t, "calls on the awaiting goroutine", inlineCount, 3)
	})
}

func TestLoneCallOverlapsWhatFollowsIt(t *testing.T) {
	for name, blockForOneSecond := range map[string]func(abiTask){
		"timer": func(task abiTask) { task.performRequest(abi.NewTimedAwait(time.Second, time.Second)) },
		"sleep": func(task abiTask) { _ = task.Host.Sleep(time.Second, time.Second) },
		"blocking call": func(task abiTask) {
			task.performRequest(abi.Request{Op: abi.OpCall, Name: "sleeper", Data: []byte("1s")})
		},
		"concurrent call": func(task abiTask) {
			task.startOperation(abi.OpCall, "sleeper", "1s")
			task.awaitAnswer()
		},
	} {
		t.Run(name, func(t *testing.T) {
			withFixture(t, func(t *testing.T, f *fixture) {
				f.addSleeper()
				f.runModuleCaller(func(task abiTask) {
					started, handle := time.Now(), task.startOperation(abi.OpCall, "sleeper", "3s").Handle
					blockForOneSecond(task)
					assertEqual(t, "time until the first event", time.Since(started), time.Second)
					assertEqual(t, "handle", task.awaitAnswer().Handle, handle)
					assertEqual(t, "time until the call's result", time.Since(started), 3*time.Second)
				})
			})
		})
	}
}

func TestLoneCallHasEffectsOnlyIfAwaited(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addSleeper()
		f.runModuleCaller(func(task abiTask) {
			task.startOperation(abi.OpCall, "sleeper", "1s")
			task.awaitAnswer()
			task.startOperation(abi.OpCall, "sleeper", "2s")
		})
		assertEqual(t, "emitted", f.listQueued("sink"), []string{"1s"})
	})
}
