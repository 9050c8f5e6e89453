package runtimetest_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/runtimetest"
)

func Example() {
	t := new(exampleT) // In a test, the *testing.T.
	defer t.runCleanups()
	ctx := context.Background()

	collectPayment := func(_ context.Context, c *guest.Context) error {
		if c.Register("sys.attempt") != "3" {
			return guest.RetryAfter(errors.New("not paid yet"), 24*time.Hour)
		}
		return nil
	}
	rt := runtimetest.New(t, runtime.Config{Functions: map[string]runtime.Function{"collect": {Process: collectPayment}}})
	id, _ := rt.Emit(ctx, "collect", runtime.Message{}, runtime.EmitOptions{Delay: 24 * time.Hour})

	rt.Advance(72 * time.Hour)
	status, _ := rt.Status(ctx, id)
	fmt.Println(status.State, status.Attempts)
	// Output: succeeded 3
}

type exampleT struct{ cleanups []func() }

func (*exampleT) Helper()                           {}
func (*exampleT) Fatalf(format string, args ...any) { log.Panicf(format, args...) }
func (t *exampleT) Cleanup(cleanup func())          { t.cleanups = append(t.cleanups, cleanup) }

func (t *exampleT) TempDir() string {
	dir, err := os.MkdirTemp("", "sluice")
	if err != nil {
		log.Panic(err)
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

func (t *exampleT) runCleanups() {
	for _, cleanup := range slices.Backward(t.cleanups) {
		cleanup()
	}
}
