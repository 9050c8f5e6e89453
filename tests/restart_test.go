package tests

import (
	"fmt"
	"sync"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

func TestAcceptedMessagesSurviveKill(t *testing.T) {
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		options.Args = []string{"--lease", "1s"}
		node, ctx := startWithGuests(t, options), harness.NewContext(t)

		// These messages are running or prefetched when the node is killed.
		documents := map[string]string{}
		for i := range 20 {
			id, err := node.Client.Emit(ctx, "spin", newMessage(fmt.Sprint("held ", i)))
			harness.RequireNoError(t, err)
			documents[id] = fmt.Sprint("held ", i)
		}
		node.Log.WaitForMatch(t, "spinning")
		// Running messages keep their module version, so only a second run can succeed.
		node.Deploy("spin", buildEchoModule(t))

		// These emits are concurrent with the kill.
		var (
			mu             sync.Mutex
			producers      sync.WaitGroup
			enoughAccepted = make(chan struct{})
		)
		for producer := range 8 {
			producers.Go(func() {
				for i := range 2000 {
					document := fmt.Sprint(producer, "-", i)
					id, err := node.Client.Emit(ctx, "echo", newMessage(document))
					if err != nil {
						return
					}
					mu.Lock()
					documents[id] = document
					if len(documents) == 100 {
						close(enoughAccepted)
					}
					mu.Unlock()
				}
			})
		}
		select {
		case <-enoughAccepted:
		case <-ctx.Done():
			t.Fatal("the emits were not accepted")
		}
		node.Kill()
		producers.Wait()

		node.Start()
		for id, document := range documents {
			status, err := node.Client.Await(ctx, id)
			if err != nil || status.State != runtime.Succeeded || string(status.Document) != document {
				t.Fatalf("message %q: %+v, %v", document, status, err)
			}
		}
	})
}

func TestDeploymentSurvivesRestart(t *testing.T) {
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		node, ctx := startWithGuests(t, options), harness.NewContext(t)
		before, err := node.Client.Channels().Patch(ctx, "echo", []byte(`{"timeout":"7s"}`))
		harness.RequireNoError(t, err)
		node.Stop()
		node.Start()
		after, err := node.Client.Channels().Get(ctx, "echo")
		if err != nil || after.Version != before.Version || after.Timeout.String() != "7s" {
			t.Errorf("before %+v, after %+v, %v", before, after, err)
		}
		if result, err := node.Client.Call(ctx, "echo", newMessage("again")); err != nil || string(result.Document) != "again" {
			t.Errorf("call: %+v, %v", result, err)
		}
	})
}

func TestDeploymentReachesAnotherNode(t *testing.T) {
	redis := redistest.Start(t).URL()
	front := harness.Start(t, harness.Options{Redis: redis, Args: []string{"--no-workers"}})
	back, module, ctx := harness.Start(t, harness.Options{Redis: redis}), buildEchoModule(t), harness.NewContext(t)
	front.Deploy("echo", module)

	// Only the other node has workers.
	id, err := front.Client.Emit(ctx, "echo", newMessage("across"))
	harness.RequireNoError(t, err)
	if status, err := front.Client.Await(ctx, id); err != nil || string(status.Document) != "across" {
		t.Fatalf("emit: %+v, %v", status, err)
	}

	// A new version also propagates, although the other node has cached the channel.
	_, err = front.Client.Deploy(ctx, "echo", module, "fail")
	harness.RequireNoError(t, err)
	for swapped := false; !swapped; {
		result, err := back.Client.Call(ctx, "echo", newMessage("swapped"))
		harness.RequireNoError(t, err)
		swapped = result.ErrorDetail == "swapped"
	}
}
