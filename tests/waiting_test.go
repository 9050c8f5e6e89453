package tests

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// startNotifyPair starts two nodes on one Redis, with the notify configuration "go".
func startNotifyPair(t *testing.T, backArgs ...string) (front, back *harness.Node) {
	t.Helper()
	url := redistest.Start(t).URL()
	front, back = harness.Start(t, harness.Options{Redis: url}), harness.Start(t, harness.Options{Redis: url, Args: backArgs})
	_, err := front.Client.Notifications().Put(harness.NewContext(t), "go", runtime.NotifyConfig{Schema: []byte("{}")})
	harness.RequireNoError(t, err)
	return front, back
}

func sendNotification(t *testing.T, node *harness.Node, key, data string) {
	t.Helper()
	_, err := node.Client.Notify(harness.NewContext(t), "go", key, []byte(data))
	harness.RequireNoError(t, err)
}

func waitForWaiterCount(t *testing.T, node *harness.Node, count int) {
	t.Helper()
	for ctx := harness.NewContext(t); ; time.Sleep(5 * time.Millisecond) {
		page, err := node.Client.Notifications().Waiters(ctx, "go")
		harness.RequireNoError(t, err)
		if len(page.Items) == count {
			return
		}
	}
}

// sendWaitRequest waits on the key "k" as curl would, with no retry. It returns the status and the body, or the error.
func sendWaitRequest(ctx context.Context, url string, timeout time.Duration, idempotencyKey string) string {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, fmt.Sprintf("%s/v1/notifications/go/wait?key=k&timeout=%s", url, timeout), nil)
	if err != nil {
		return err.Error()
	}
	request.Header.Set("Authorization", "Bearer "+harness.Token)
	if idempotencyKey != "" {
		request.Header.Set("Idempotency-Key", idempotencyKey)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err.Error()
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		return err.Error()
	}
	return fmt.Sprintf("%d %s", response.StatusCode, body)
}

func TestNotificationsAndWaitsRaceAcrossNodes(t *testing.T) {
	t.Parallel()
	const pairs, concurrency, keys = 10_000, 32, 16
	front, back := startNotifyPair(t)
	ctx, nodes := harness.NewContext(t), []*harness.Node{front, back}
	var next atomic.Int32
	var taken [pairs]atomic.Int32
	// race runs one Notify and one Wait, and reports whether both succeeded. Pairs share keys, so a wait may get another pair's data.
	race := func(i int) bool {
		key := strconv.Itoa(i % keys)
		var errs [2]error
		operations := [2]func(){
			func() { _, errs[0] = nodes[i/keys%2].Client.Notify(ctx, "go", key, []byte(strconv.Itoa(i))) },
			func() {
				notification, err := nodes[1-i/keys%2].Client.Wait(ctx, "go", key, harness.Timeout/2)
				errs[1] = err
				if notification == nil {
					errs[1] = errors.Join(err, errors.New("the wait timed out"))
				} else if got, err := strconv.Atoi(string(notification.Data)); err == nil && got%keys == i%keys {
					taken[got].Add(1)
				}
			},
		}
		var both sync.WaitGroup
		both.Go(operations[i%2])
		if i%3 == 0 {
			time.Sleep(time.Millisecond) // Delays the second operation, so that both orders occur.
		}
		both.Go(operations[1-i%2])
		both.Wait()
		err := errors.Join(errs[:]...)
		if err != nil {
			t.Errorf("pair %d: %v", i, err)
		}
		return err == nil
	}
	var racers sync.WaitGroup
	for range concurrency {
		racers.Go(func() {
			for i := int(next.Add(1)) - 1; i < pairs && race(i); {
				i = int(next.Add(1)) - 1
			}
		})
	}
	racers.Wait()
	for i := range taken {
		if deliveryCount := taken[i].Load(); deliveryCount != 1 {
			t.Fatalf("notification %d was delivered %d times, expected once", i, deliveryCount)
		}
	}
	if err := back.Client.Notifications().Delete(ctx, "go", false); err != nil {
		t.Errorf("Delete without force failed, expected no remaining notification or waiter: %v", err)
	}
}

func TestWaitOnUnknownOrExpiredTargetFailsImmediately(t *testing.T) {
	t.Parallel()
	front, back := startNotifyPair(t)
	ctx := harness.NewContext(t)
	_, err := front.Client.Deploy(ctx, "echo", buildEchoModule(t), "")
	harness.RequireNoError(t, err)
	id, err := front.Client.Emit(ctx, "echo", newMessage("gone soon"))
	harness.RequireNoError(t, err)
	_, err = back.Client.Await(ctx, id)
	harness.RequireNoError(t, err)
	// Purge has the same effect as the expiry of the retention period.
	_, err = front.Client.Outcomes().Purge(ctx, "echo", runtime.QueueSuccess)
	harness.RequireNoError(t, err)

	// Each of these would block until harness.Timeout if it did not fail immediately.
	if _, err := back.Client.Await(ctx, id); !errors.Is(err, runtime.ErrNotFound) {
		t.Errorf("an expired id: %v", err)
	}
	if _, err := back.Client.Await(ctx, strings.Repeat("01", 16)); !errors.Is(err, runtime.ErrNotFound) {
		t.Errorf("an unknown id: %v", err)
	}
	expectOutput(t, back.Shell().Run(t, "wait", "absent", "k", "--timeout", "1h"), 1, "", "no notify configuration")
}

func TestDisconnectedWaiterConsumesNoNotification(t *testing.T) {
	t.Parallel()
	front, back := startNotifyPair(t)
	ctx := harness.NewContext(t)
	for _, idempotencyKey := range []string{"", "abandoned"} {
		connected, disconnect := context.WithCancel(ctx)
		go sendWaitRequest(connected, front.URL, time.Hour, idempotencyKey)
		waitForWaiterCount(t, back, 1)
		disconnect()
		waitForWaiterCount(t, back, 0)
		sendNotification(t, back, "k", "7")
		if got := sendWaitRequest(ctx, back.URL, 0, ""); got != "200 7" {
			t.Errorf("after a wait with the idempotency key %q: %s", idempotencyKey, got)
		}
	}
}

func TestIdempotentWaitReturnsSameData(t *testing.T) {
	t.Parallel()
	front, back := startNotifyPair(t)
	ctx, first := harness.NewContext(t), make(chan string, 1)
	go func() { first <- sendWaitRequest(ctx, front.URL, time.Hour, "same") }()
	waitForWaiterCount(t, back, 1)
	sendNotification(t, back, "k", "1")
	sendNotification(t, back, "k", "2")
	got := []string{<-first}
	front.Kill()
	for _, idempotencyKey := range []string{"same", "other", "same", "other", "third"} {
		got = append(got, sendWaitRequest(ctx, back.URL, 0, idempotencyKey))
	}
	if expected := "[200 1 200 1 200 2 200 1 200 2 204 ]"; fmt.Sprint(got) != expected {
		t.Errorf("got %q, expected %s", got, expected)
	}
	if taken, err := back.Client.Notifications().Taken(ctx, "go"); err != nil || len(taken.Items) != 2 {
		t.Errorf("listed as taken: %+v, %v", taken, err)
	}
}
