package guesttest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

// raceWaits returns the name of the first of two notifications and a timer.
func raceWaits(c *guest.Context) error {
	ctx, cancel := context.WithCancel(context.Background())
	defer cancel()
	first := make(chan string)
	for _, config := range []string{"approval", "cancellation"} {
		go func() {
			if _, err := c.WithContext(ctx).Wait(config, "k", 72*time.Hour); err == nil {
				first <- config
			}
		}()
	}
	select {
	case config := <-first:
		c.SetDocument([]byte(config))
	case <-time.After(48 * time.Hour):
		c.SetDocument([]byte("timer"))
	}
	return nil
}

func TestWorkflowSelectsFirstEvent(t *testing.T) {
	after := func(hours int) guest.Handler { return guesttest.After(time.Duration(hours)*time.Hour, nil) }
	for _, test := range []struct {
		approval, cancellation guest.Handler
		expected               string
	}{
		{after(1), after(2), "approval after 1h0m0s, cancelled [cancellation]"},
		{after(2), after(1), "cancellation after 1h0m0s, cancelled [approval]"},
		{nil, after(47), "cancellation after 47h0m0s, cancelled [approval]"},
		{after(3), after(3), "approval after 3h0m0s, cancelled [cancellation]"},
		{after(49), nil, "timer after 48h0m0s, cancelled [approval cancellation]"},
	} {
		for range 20 {
			result := guesttest.RunWorkflow(t, raceWaits, guesttest.Message{}, guesttest.Channels{
				guesttest.NotifyConfig("approval"): test.approval, guesttest.NotifyConfig("cancellation"): test.cancellation,
			})
			var names []string
			for _, operation := range result.Cancelled {
				names = append(names, operation.Name)
			}
			if actual := fmt.Sprintf("%s after %s, cancelled %v", result.Document, result.Elapsed, names); actual != test.expected {
				t.Fatalf("got %q with the error %v, expected %q", actual, result.Err, test.expected)
			}
		}
	}
}

func TestParallelRequestsOverlapAndKeepTheirOwnRegisters(t *testing.T) {
	const requestCount = 200
	channels := guesttest.Channels{"double": func(c *guest.Context) error {
		time.Sleep(100 * time.Millisecond)
		number, err := strconv.Atoi(string(c.Document()))
		c.Return("value", strconv.Itoa(2*number))
		return err
	}}
	result := guesttest.RunWorkflow(t, func(c *guest.Context) error {
		var group sync.WaitGroup
		errs := make([]error, requestCount)
		for index := range requestCount {
			group.Go(func() {
				response := c.Request("double", []byte(strconv.Itoa(index)), guest.RequestOptions{Sync: true})
				if actual := response.Register("value"); actual != strconv.Itoa(2*index) {
					errs[index] = fmt.Errorf("got %q, expected %d", actual, 2*index)
				}
			})
		}
		group.Wait()
		return errors.Join(errs...)
	}, guesttest.Message{}, channels)
	if result.Err != nil || result.Elapsed != 100*time.Millisecond {
		t.Errorf("got the error %v after %s, expected none after 100ms", result.Err, result.Elapsed)
	}
}

func emitAfter(delay time.Duration) guest.Handler {
	return func(c *guest.Context) error {
		time.Sleep(delay)
		return c.Emit("log", c.Document())
	}
}

func listEmitted(result guesttest.Result) (documents []string) {
	for _, emitted := range result.Emitted {
		documents = append(documents, string(emitted.Document))
	}
	return documents
}

func TestContextDeadlineCancelsCallAndDiscardsItsEffects(t *testing.T) {
	var callErr error
	result := guesttest.RunWorkflow(t, func(c *guest.Context) error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Second)
		defer cancel()
		callErr = c.WithContext(ctx).Call("slow", []byte("late")).Err()
		time.Sleep(time.Hour)
		return nil
	}, guesttest.Message{}, guesttest.Channels{"slow": emitAfter(time.Minute), "log": nil})
	if !errors.Is(callErr, context.DeadlineExceeded) || !errors.Is(callErr, guest.ErrTimeout) {
		t.Errorf("got the error %v, expected one that matches both context.DeadlineExceeded and guest.ErrTimeout", callErr)
	}
	if len(result.Emitted) != 0 || len(result.Cancelled) != 1 {
		t.Errorf("got the emits %v and the cancellations %v, expected none and one", result.Emitted, result.Cancelled)
	}
}

func TestCheckpointCommitsCallsInFlightBeforeFailure(t *testing.T) {
	result := guesttest.RunWorkflow(t, func(c *guest.Context) error {
		go c.Call("slow", []byte("in flight"))
		time.Sleep(time.Second)
		return errors.Join(c.Emit("log", []byte("compensation")), c.Checkpoint(), c.Emit("log", []byte("discarded")), errors.New("failed"))
	}, guesttest.Message{}, guesttest.Channels{"slow": emitAfter(time.Minute), "log": nil})
	expected := []string{"compensation", "in flight"}
	if actual := listEmitted(result); !slices.Equal(actual, expected) || result.CheckpointCount != 1 || result.Elapsed != time.Minute {
		t.Errorf("got %q and %d checkpoints after %s, expected %q and 1 after 1m", actual, result.CheckpointCount, result.Elapsed, expected)
	}
}

func TestWorkflowReportsDeadlock(t *testing.T) {
	result := guesttest.RunWorkflow(t, func(*guest.Context) error { return <-make(chan error) }, guesttest.Message{}, nil)
	if result.Err == nil || !strings.Contains(result.Err.Error(), "deadlock") {
		t.Errorf("got the error %v, expected a deadlock", result.Err)
	}
}

func TestContextFailsAfterHandlerReturns(t *testing.T) {
	var retained *guest.Context
	guesttest.Run(func(c *guest.Context) error { retained = c; return nil }, guesttest.Message{}, guesttest.Channels{"log": nil})
	if err := retained.Emit("log", nil); err == nil || !strings.Contains(err.Error(), "the handler has returned") {
		t.Errorf("got the error %v, expected one that says that the handler has returned", err)
	}
}
