package main

import (
	_ "embed"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/guest-sdk/guesttest"
)

//go:embed order.json
var sampleOrder []byte

func runSampleOrder(t *testing.T, warehouse, approval, cancellation guest.Handler) guesttest.Result {
	t.Helper()
	return guesttest.RunWorkflow(t, checkOut, guesttest.Message{Document: sampleOrder}, guesttest.Channels{
		"warehouse": warehouse,
		guesttest.NotifyConfig("checkout-approval"):     approval,
		guesttest.NotifyConfig("checkout-cancellation"): cancellation,
	})
}

func describeResult(result guesttest.Result) string {
	return fmt.Sprintf("%v after %s: %d released, %d cancelled", result.Edges, result.Elapsed, len(result.Emitted), len(result.Cancelled))
}

func TestFirstDecisionDeterminesOutcome(t *testing.T) {
	after := func(hours int) guest.Handler { return guesttest.After(time.Duration(hours)*time.Hour, []byte("{}")) }
	for _, test := range []struct {
		approval, cancellation guest.Handler
		expected               string
	}{
		{after(1), after(2), "[success approved] after 1h1m0s: 0 released, 1 cancelled"},
		{after(2), after(1), "[success withdrawn] after 1h1m0s: 3 released, 1 cancelled"},
		{after(49), nil, "[success expired] after 48h1m0s: 3 released, 2 cancelled"},
	} {
		result := runSampleOrder(t, guesttest.After(time.Minute, nil), test.approval, test.cancellation)
		if actual := describeResult(result); actual != test.expected {
			t.Errorf("got %q with the error %v, expected %q", actual, result.Err, test.expected)
		}
	}
}

func TestFailedReservationCancelsOthersAndCompensates(t *testing.T) {
	result := runSampleOrder(t, func(c *guest.Context) error {
		if strings.Contains(string(c.Document()), "DOCK") {
			return errors.New("out of stock")
		}
		time.Sleep(time.Minute)
		return nil
	}, nil, nil)
	const expected = "[fail_operation] after 0s: 3 released, 2 cancelled"
	if actual := describeResult(result); actual != expected || !strings.Contains(fmt.Sprint(result.Err), "out of stock") {
		t.Errorf("got %q with the error %v, expected %q with the warehouse's error", actual, result.Err, expected)
	}
}
