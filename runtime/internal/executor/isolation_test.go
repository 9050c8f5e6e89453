package executor

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/model"
)

// addAppender adds the channel "append", which appends its document to a state key and returns the new value.
// It calls afterRead between its read and its write.
func (f *fixture) addAppender(afterRead func(c *guest.Context) error) {
	f.HostFunctions = map[string]model.HostFunction{"charge": func(context.Context, model.Caller, []byte) ([]byte, error) { return nil, nil }}
	f.addChannel("append", model.Settings{Allow: model.Allow{State: true, Functions: []string{"charge"}}}, func(_ context.Context, c *guest.Context) error {
		value, readErr := c.State("key")
		hookErr := afterRead(c)
		c.SetDocument(append(value, c.Document()...))
		return errors.Join(readErr, hookErr, c.SetState("key", c.Document()))
	})
}

func TestStateConflictRestartsTheCall(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		var runs []string
		f.addAppender(func(c *guest.Context) error {
			runs = append(runs, string(c.Document()))
			if len(runs) == 1 {
				f.call("append", "b")
			}
			return nil
		})
		assertEqual(t, "value", string(f.call("append", "a").Document), "ba")
		assertEqual(t, "runs", runs, []string{"a", "b", "a"})
	})
}

func TestExternalEffectIsNotRepeatedByAConcurrentWriter(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		effectCount := 0
		concurrentResult := make(chan model.Result, 2)
		f.addAppender(func(c *guest.Context) error {
			if string(c.Document()) != "a" {
				return nil
			}
			_, err := c.HostCall("charge", nil)
			effectCount++
			go func() { concurrentResult <- f.call("append", "b") }()
			synctest.Wait()
			return err
		})
		assertEqual(t, "first value", string(f.call("append", "a").Document), "a")
		assertEqual(t, "second value", string((<-concurrentResult).Document), "ab")
		assertEqual(t, "effect count", effectCount, 1)
	})
}

func TestIgnoredStaleWriteFailsTheCall(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		_, err := f.Catalog.PutConfig(t.Context(), "approval", model.NotifyConfig{}, nil)
		requireNoError(t, err)
		f.addChannel("write", model.Settings{Allow: model.Allow{State: true}}, func(_ context.Context, c *guest.Context) error {
			if string(c.Document()) == "stale" {
				_, _ = c.State("key")
				_, _ = c.Wait("approval", "", 1)
				assertOutcome(t, f.call("write", "concurrent"), abi.EdgeSuccess, "")
			}
			_ = c.SetState("key", c.Document())
			return nil
		})
		assertOutcome(t, f.call("write", "stale"), abi.EdgeFail, "modified after this message read it")
	})
}
