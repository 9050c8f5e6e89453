package executor

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/model"
)

// abiProcessor is a processor that uses the ABI without an SDK.
type abiProcessor func(task abiTask)

func (abiProcessor) Steps() abi.Step { return abi.StepProcess }

func (p abiProcessor) Run(_ abi.Step, task *processor.Task) processor.Result {
	p(abiTask{task})
	return processor.Result{}
}

// abiTask drops the errors of Task.Do, which fail the run anyway.
type abiTask struct{ *processor.Task }

func (t abiTask) performRequest(request abi.Request) abi.Answer {
	answer, _ := t.Do(request)
	return answer
}

func (t abiTask) startOperation(op abi.Op, name, data string, options ...abi.Option) abi.Answer {
	return t.performRequest(abi.Request{Op: op, Name: name, Data: []byte(data), Options: append(options, abi.Option{Name: abi.OptionConcurrent, Value: "true"})})
}

func (t abiTask) awaitAnswer() abi.Answer { return t.performRequest(abi.Request{Op: abi.OpAwait}) }

// runCaller calls a channel that runs caller, and requires its success.
func (f *fixture) runCaller(caller abiProcessor) {
	f.t.Helper()
	f.addProcessor("caller", caller)
	assertOutcome(f.t, f.call("caller", ""), abi.EdgeSuccess, "")
}

// addSleeper adds a channel that emits its document to "sink", and then sleeps for the duration in it.
func (f *fixture) addSleeper() {
	f.addChannel("sink", model.Settings{}, doNothing)
	f.addChannel("sleeper", model.Settings{Concurrency: 2000}, func(ctx context.Context, c *guest.Context) error {
		duration, _ := time.ParseDuration(string(c.Document()))
		c.SetRegister("return.slept", duration.String())
		err := c.Emit("sink", c.Document())
		select {
		case <-time.After(duration):
		case <-ctx.Done():
		}
		return err
	})
}

func TestAwaitDeliversCompletionsAndTimersInOrder(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addSleeper()
		var events []string
		f.runCaller(func(task abiTask) {
			recordEvent := func(answer abi.Answer) {
				called, _ := task.Register("called.slept")
				events = append(events, fmt.Sprint(answer.Handle, "/", answer.Status.Edge(), "/", answer.Returned["return.slept"], "/", called))
			}
			task.startOperation(abi.OpCall, "sleeper", "3s")
			task.startOperation(abi.OpCall, "sleeper", "1s")
			task.startOperation(abi.OpCall, "sleeper", "9s", abi.Option{Name: abi.OptionTimeout, Value: "4s"})
			recordEvent(task.performRequest(abi.NewTimedAwait(0, 0)))
			recordEvent(task.awaitAnswer())
			recordEvent(task.performRequest(abi.NewTimedAwait(time.Second, time.Second)))
			recordEvent(task.awaitAnswer())
			recordEvent(task.awaitAnswer())
			recordEvent(task.awaitAnswer())
		})
		assertEqual(t, "events", events[:4], []string{"/timeout//", "2/success/1s/1s", "/timeout//1s", "1/success/3s/3s"})
		assertContains(t, "the third call", events[4], "3/")
		assertContains(t, "the await with nothing pending", events[5], "/notfound/")
	})
}

func TestCancelledAndPendingCallsHaveNoEffects(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addSleeper()
		started := time.Now()
		f.runCaller(func(task abiTask) {
			cancel := abi.Request{Op: abi.OpCancel, Name: task.startOperation(abi.OpCall, "sleeper", "2s").Handle.String()}
			task.startOperation(abi.OpCall, "sleeper", "1s")
			task.startOperation(abi.OpCall, "sleeper", "3s")
			task.startOperation(abi.OpCall, "sleeper", "20s")
			task.awaitAnswer()
			assertEqual(t, "cancel", task.performRequest(cancel).Status, abi.StatusOK)
			assertEqual(t, "second cancel", task.performRequest(cancel).Status, abi.StatusNotFound)
			assertEqual(t, "next handle", task.awaitAnswer().Handle, 3)
		})
		assertEqual(t, "duration", time.Since(started), 3*time.Second)
		assertEqual(t, "emitted", f.listQueued("sink"), []string{"1s", "3s"})
	})
}

func TestOperationPastThePendingLimitIsRefused(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addSleeper()
		f.runCaller(func(task abiTask) {
			for range abi.MaxPendingOperations {
				task.startOperation(abi.OpCall, "sleeper", "1s")
			}
			refused := task.startOperation(abi.OpCall, "sleeper", "1s")
			assertEqual(t, "status and handle", fmt.Sprint(refused.Status, uint32(refused.Handle)), "1 0")
			assertContains(t, "error", refused.Error, "1024 operations are pending")
			task.awaitAnswer()
			assertEqual(t, "handle after an await", task.startOperation(abi.OpCall, "sleeper", "1s").Handle, abi.MaxPendingOperations+1)
			assertContains(t, "asynchronous request", task.startOperation(abi.OpRequest, "sleeper", "").Error, "only a request with isSync")
		})
	})
}

// addCounter adds a channel that increments each key in its document, with a pause after each read, and returns the old values.
// The key "effect" is a host call instead, and "peek" is read and not written.
func (f *fixture) addCounter() (effectCount *int) {
	effects := make(chan struct{}, 1)
	effectCount = new(int)
	f.HostFunctions = map[string]model.HostFunction{"effect": func(context.Context, model.Caller, []byte) ([]byte, error) {
		effects <- struct{}{}
		*effectCount++
		<-effects
		return nil, nil
	}}
	settings := model.Settings{Concurrency: 256, Allow: model.Allow{State: true, Functions: []string{"effect"}}}
	f.addChannel("counter", settings, func(_ context.Context, c *guest.Context) error {
		var oldValues []string
		for key := range strings.FieldsSeq(string(c.Document())) {
			if key == "effect" {
				_, _ = c.HostCall("effect", nil) // An error fails the run.
				continue
			}
			value, err := c.State(key)
			time.Sleep(time.Millisecond)
			count, _ := strconv.Atoi(string(value))
			if err == nil && key != "peek" {
				err = c.SetState(key, []byte(strconv.Itoa(count+1)))
			}
			if err != nil {
				return err
			}
			oldValues = append(oldValues, strconv.Itoa(count))
		}
		c.SetDocument([]byte(strings.Join(oldValues, " ")))
		return nil
	})
	return effectCount
}

// callCounter makes one concurrent call for each of documents, and requires their success.
func (f *fixture) callCounter(documents []string) {
	f.runCaller(func(task abiTask) {
		for _, document := range documents {
			task.startOperation(abi.OpCall, "counter", document)
		}
		for range documents {
			assertEqual(f.t, "error", task.awaitAnswer().Error, "")
		}
	})
}

func TestSiblingIncrementsAreSerializable(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		effectCount := f.addCounter()
		f.callCounter(strings.Split(strings.Repeat(",total,effect total,total effect,peek effect total", 50)[1:], ","))
		assertEqual(t, "total", string(f.call("counter", "total").Document), "200")
		assertEqual(t, "external effects", *effectCount, 150)
	})
}

func TestSiblingsThatUseKeysInAnyOrderAreSerializable(t *testing.T) {
	for seed := range uint64(5) {
		withFixture(t, func(t *testing.T, f *fixture) {
			f.addCounter()
			random, counts := rand.New(rand.NewPCG(seed, 0)), make([]int, 4)
			documents := make([]string, 30)
			for i := range documents {
				for _, key := range random.Perm(len(counts))[:1+random.IntN(3)] {
					documents[i] += fmt.Sprint(" k", key)
					counts[key]++
				}
			}
			f.callCounter(documents)
			assertEqual(t, fmt.Sprint("counts for the seed ", seed), "["+string(f.call("counter", "k0 k1 k2 k3").Document)+"]", fmt.Sprint(counts))
		})
	}
}

func TestSiblingsThatOnlyReadAKeyRunInParallel(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addCounter()
		started := time.Now()
		f.callCounter(strings.Fields(strings.Repeat("peek ", 100)))
		assertEqual(t, "duration", time.Since(started), time.Millisecond)
	})
}

func TestCallReturnsNotificationThatItDidNotReceive(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		_, err := f.Catalog.PutConfig(t.Context(), "go", model.NotifyConfig{}, nil)
		requireNoError(t, err)
		wait := abi.Request{Op: abi.OpWait, Name: "go", Options: []abi.Option{{Name: abi.OptionTimeout, Value: "5s"}}}
		f.runCaller(func(task abiTask) {
			task.performRequest(abi.Request{Op: abi.OpNotify, Name: "go"})
			task.startOperation(wait.Op, wait.Name, "", wait.Options...)
			task.performRequest(abi.Request{Op: abi.OpCheckpoint})
			time.Sleep(time.Second)
		})
		f.runCaller(func(task abiTask) {
			assertEqual(t, "first wait", task.performRequest(wait).Status, abi.StatusOK)
			assertEqual(t, "second wait", task.performRequest(wait).Status, abi.StatusTimeout)
		})
	})
}
