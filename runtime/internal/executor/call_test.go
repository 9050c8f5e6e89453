package executor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/model"
)

func TestCallReturnsDocumentEdgesAndRegisters(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("greet", model.Settings{Config: map[string]string{"greeting": "hello "}}, func(_ context.Context, c *guest.Context) error {
			c.SetDocument(append([]byte(c.Config("greeting")), c.Document()...))
			c.Return("caller", c.Register(abi.SysPrincipal)+"@"+c.Register(abi.SysTenant))
			c.SetEdge("greeted")
			return nil
		})
		result := f.call("greet", "Ada")
		assertEqual(t, "document", string(result.Document), "hello Ada")
		assertEqual(t, "edges", result.Edges, abi.Edges{abi.EdgeSuccess, "greeted"})
		assertEqual(t, "register", result.Registers["called.caller"], "alice@acme")
		assertOutcome(t, f.call("missing", ""), abi.EdgeNotFound, "missing")
	})
}

func TestEffectsAreCommittedOnlyIfTheRunAndItsCallersSucceed(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("audit", model.Settings{}, doNothing)
		f.addChannel("inner", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			err := c.Emit("audit", append([]byte("inner: "), c.Document()...))
			if string(c.Document()) == "inner fails" {
				return errors.New("inner failed")
			}
			return err
		})
		f.addChannel("outer", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			c.Call("inner", c.Document())
			err := c.Emit("audit", append([]byte("outer: "), c.Document()...))
			if string(c.Document()) == "outer fails" {
				return errors.New("outer failed")
			}
			return err
		})
		assertOutcome(t, f.call("outer", "outer fails"), abi.EdgeFail, "outer failed")
		assertOutcome(t, f.call("outer", "inner fails"), abi.EdgeSuccess, "")
		assertOutcome(t, f.call("outer", "ok"), abi.EdgeSuccess, "")
		assertEqual(t, "queued", f.listQueued("audit"), []string{"inner: ok", "outer: inner fails", "outer: ok"})
	})
}

func TestWaitCommitsEarlierEffects(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		_, err := f.Catalog.PutConfig(t.Context(), "approval", model.NotifyConfig{}, nil)
		requireNoError(t, err)
		f.addChannel("audit", model.Settings{}, doNothing)
		f.addChannel("order", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			beforeErr := c.Emit("audit", []byte("before"))
			_, waitErr := c.Wait("approval", "key", time.Second)
			return errors.Join(beforeErr, waitErr, c.Emit("audit", []byte("after")))
		})
		assertOutcome(t, f.call("order", ""), abi.EdgeFail, "wait approval")
		assertEqual(t, "queued", f.listQueued("audit"), []string{"before"})
	})
}

func TestRecursionReusesOneSlotUntilTheDepthLimit(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.Limits.CallDepth = 3
		runCount := 0
		f.addChannel("recurse", model.Settings{Concurrency: 1}, func(_ context.Context, c *guest.Context) error {
			runCount++
			return c.Call("recurse", nil).Err()
		})
		assertOutcome(t, f.call("recurse", ""), abi.EdgeFail, "call depth limit of 3")
		assertEqual(t, "run count", runCount, 4)
	})
}

func TestEffectLimitIncludesNestedCalls(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.Limits.Effects = 1
		f.addChannel("audit", model.Settings{}, doNothing)
		f.addChannel("inner", model.Settings{}, func(_ context.Context, c *guest.Context) error { return c.Emit("audit", []byte("inner")) })
		f.addChannel("outer", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			return errors.Join(c.Call("inner", nil).Err(), c.Emit("audit", []byte("outer")))
		})
		assertOutcome(t, f.call("outer", ""), abi.EdgeFail, "effects limit of 1")
		assertEqual(t, "queued", f.listQueued("audit"), nil)
	})
}

func TestTimeoutInterruptsNestedCalls(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("inner", model.Settings{Timeout: model.Duration(time.Hour)}, blockUntilInterrupted)
		f.addChannel("outer", model.Settings{Timeout: model.Duration(2 * time.Second)}, func(_ context.Context, c *guest.Context) error {
			return c.Call("inner", nil).Err()
		})
		start := time.Now()
		assertOutcome(t, f.call("outer", ""), abi.EdgeTimeout, `"outer" did not finish within its timeout of 2s`)
		assertEqual(t, "duration", time.Since(start), 2*time.Second)
	})
}

func TestShutdownCancelsRunningAndWaitingCalls(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		runCount := 0
		f.addChannel("slow", model.Settings{Concurrency: 1}, func(ctx context.Context, c *guest.Context) error {
			runCount++
			return blockUntilInterrupted(ctx, c)
		})
		results := make(chan model.Result)
		for range 2 {
			go func() { results <- f.call("slow", "") }()
		}
		synctest.Wait()
		assertEqual(t, "run count with one slot", runCount, 1)
		f.shutDown()
		for range 2 {
			assertOutcome(t, <-results, abi.EdgeCancelled, "shutting down")
		}
	})
}

func TestValidationRejectsACallBeforeProcess(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		var processed []string
		f.addFunction("order", model.Settings{}, model.Function{
			Validate: func(_ context.Context, c *guest.Context) error {
				if len(c.Document()) == 0 {
					return errors.New("the order is empty")
				}
				return nil
			},
			Process: func(_ context.Context, c *guest.Context) error {
				processed = append(processed, string(c.Document()))
				return nil
			},
		})
		assertOutcome(t, f.call("order", ""), abi.EdgeFail, "the order is empty")
		assertOutcome(t, f.call("order", "A-1"), abi.EdgeSuccess, "")
		assertEqual(t, "processed", processed, []string{"A-1"})
	})
}

func TestCalleeLogsAndErrorsRedactTheCallersSecrets(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		f.addChannel("inner", model.Settings{}, func(_ context.Context, c *guest.Context) error {
			c.Logf("token=%s", c.Document())
			return errors.New("token=" + string(c.Document()))
		})
		f.addChannel("outer", model.Settings{Secrets: map[string]string{"token": "s3cr3t-value"}}, func(_ context.Context, c *guest.Context) error {
			return c.Call("inner", []byte(c.Secret("token"))).Err()
		})
		result := f.call("outer", "")
		assertEqual(t, "error", result.ErrorDetail, "call inner: token=[hidden]")
		assertEqual(t, "log", result.Logs[0].Text, "token=[hidden]")
	})
}
