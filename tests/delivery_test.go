package tests

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// startPair starts two nodes on one Redis, with the channels flaky and later.
func startPair(t *testing.T, redis *redistest.Server, frontArgs ...string) (front, back *harness.Node) {
	t.Helper()
	front = startWithGuests(t, harness.Options{Redis: redis.URL(), Args: frontArgs})
	source, err := os.ReadFile("testdata/delivery.wat")
	harness.RequireNoError(t, err)
	module := guestbuild.AssembleWAT(t, string(source))
	for _, name := range []string{"flaky", "later"} {
		_, err := front.Client.Deploy(harness.NewContext(t), name, module, name)
		harness.RequireNoError(t, err)
	}
	return front, harness.Start(t, harness.Options{Redis: redis.URL()})
}

// waitForEntry returns the first entry of a queue, once there is one.
func waitForEntry(t *testing.T, node *harness.Node, channel string, queue runtime.Queue) runtime.Item {
	t.Helper()
	for ctx := harness.NewContext(t); ; time.Sleep(5 * time.Millisecond) {
		page, err := node.Client.Outcomes().List(ctx, channel, queue)
		harness.RequireNoError(t, err)
		if len(page.Items) > 0 {
			return page.Items[0]
		}
	}
}

type response struct {
	runtime.Status
	err error
}

// startDeferredRequest starts a synchronous request, waits until it is deferred, and returns a reply for it and its response.
func startDeferredRequest(t *testing.T, node *harness.Node) (runtime.Reply, <-chan response) {
	t.Helper()
	ctx, client, responses := harness.NewContext(t), node.Client, make(chan response, 1)
	go func() {
		status, err := client.Request(ctx, "later", newMessage("question"), runtime.RequestOptions{Sync: true, Timeout: harness.Timeout})
		responses <- response{status, err}
	}()
	id := waitForEntry(t, node, "later", runtime.QueueDeferred).ID
	return runtime.Reply{Service: "later", ID: id, Data: []byte("answer"), IsSuccess: true}, responses
}

func TestOutcomesAndRepliesCrossNodes(t *testing.T) {
	front, back := startPair(t, redistest.Start(t), "--no-workers")
	shell := front.Shell()
	shell.Stdin = "across"
	expectOutput(t, shell.Run(t, "request", "echo", "-r", "note=n"), 0, "across", "called.note=n")
	expectOutput(t, shell.Run(t, "request", "fail", "--json"), 3, `"status": "success"`, "")

	reply, responses := startDeferredRequest(t, front)
	shell = back.Shell()
	shell.Stdin = "answer"
	expectOutput(t, shell.Run(t, "reply", "later", reply.ID), 0, "", "")
	if got := <-responses; got.err != nil || string(got.Document) != "answer" {
		t.Errorf("the caller got %+v", got)
	}
	expectOutput(t, shell.Run(t, "reply", "later", reply.ID), 0, "", "")
	expectOutput(t, shell.Run(t, "reply", "later", reply.ID, "--error", "no"), 1, "", "answered already")
}

func TestReplySurvivesRedisOutage(t *testing.T) {
	redis := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always")
	front, back := startPair(t, redis)
	reply, responses := startDeferredRequest(t, front)
	redis.Kill()

	reply.Attempts, reply.SleepBetweenAttempts = 10_000, 20*time.Millisecond
	ctx, limitedReply, confirmed := harness.NewContext(t), reply, make(chan error, 1)
	go func() { confirmed <- back.Client.Reply(ctx, reply) }()
	// When this reply has used its attempts, the concurrent one has also failed at least once.
	limitedReply.Attempts = 3
	if err := back.Client.Reply(ctx, limitedReply); !errors.Is(err, runtime.ErrUnavailable) || len(confirmed) > 0 {
		t.Fatalf("with Redis down: %v, and %d early confirmations", err, len(confirmed))
	}
	redis.Start()
	harness.RequireNoError(t, <-confirmed)
	if got := <-responses; got.err != nil || string(got.Document) != "answer" {
		t.Errorf("the caller got %+v", got)
	}
}

func TestReplyToCrashedCallerIsUnconfirmedButStored(t *testing.T) {
	front, back := startPair(t, redistest.Start(t), "--no-workers")
	reply, _ := startDeferredRequest(t, front)
	front.Kill()
	ctx := harness.NewContext(t)
	reply.ConfirmationTimeout = 200 * time.Millisecond
	if err := back.Client.Reply(ctx, reply); !errors.Is(err, runtime.ErrUnconfirmed) {
		t.Errorf("reply: %v", err)
	}
	if status, err := back.Client.Await(ctx, reply.ID); err != nil || string(status.Document) != "answer" {
		t.Errorf("fetch: %+v, %v", status, err)
	}
}

func TestOrderingKeysHoldAcrossNodesAndRetries(t *testing.T) {
	const messages, keys, batch = 10_000, 100, 500
	front, back := startPair(t, redistest.Start(t))
	ctx, random := harness.NewContext(t), rand.New(rand.NewPCG(3, 7))
	_, err := front.Client.Channels().Patch(ctx, "flaky", []byte(`{"retry":{"maxAttempts":1000000,"backoff":"5ms","maxBackoff":"20ms"}}`))
	harness.RequireNoError(t, err)
	emission := func(document, key string) runtime.Emission {
		return runtime.Emission{Channel: "flaky", Message: newMessage(document), Options: runtime.EmitOptions{OrderKey: key}}
	}
	stuck, err := front.Client.EmitAll(ctx, []runtime.Emission{emission("x", "stuck"), emission("0", "stuck")}, "")
	harness.RequireNoError(t, err)

	emissions, failures := make([]runtime.Emission, messages), make([]int, messages)
	for i := range emissions {
		for random.IntN(20) == 0 {
			failures[i]++
		}
		emissions[i] = emission(fmt.Sprint(failures[i]), fmt.Sprint("key", i%keys))
	}
	var ids []string
	for part := range slices.Chunk(emissions, batch) {
		accepted, err := []*harness.Node{front, back}[len(ids)/batch%2].Client.EmitAll(ctx, part, "")
		harness.RequireNoError(t, err)
		ids = append(ids, accepted...)
	}
	for _, id := range ids[messages-keys:] {
		_, err := back.Client.Await(ctx, id)
		harness.RequireNoError(t, err)
	}

	log := listQueue(t, front, "flaky", runtime.QueueSuccess)
	position := map[string]int{}
	for i, item := range log {
		position[item.ID] = i
	}
	if len(log) != messages || len(position) != messages {
		t.Fatalf("%d successes of %d messages, expected %d", len(log), len(position), messages)
	}
	for i, id := range ids {
		item := log[position[id]]
		if item.ID != id || item.Attempts != failures[i]+1 {
			t.Fatalf("message %d, with %d failures: %+v", i, failures[i], item)
		}
		if i >= keys {
			if before := position[ids[i-keys]]; before > position[id] || log[before].Finished.After(item.Finished) {
				t.Fatalf("message %d finished before its predecessor: %+v, %+v", i, item, log[before])
			}
		}
	}
	if blocked, err := back.Client.Status(ctx, stuck[1]); err != nil || blocked.BlockedBy != stuck[0] || blocked.Attempts != 0 {
		t.Errorf("behind the stuck message: %+v, %v", blocked, err)
	}
}
