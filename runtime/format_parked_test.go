package runtime_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// parkedGuests are channels, named after their directories under testdata/parked.
var parkedGuests = []string{"plain", "seeded"}

// parkedScenarios are the documents that park a message, and how its result must end.
// The sleep is last, so that the node stops before it is due.
var parkedScenarios = []struct{ document, expectedSuffix string }{
	{"sleep-loop", "||7"},
	{"wait", "||7"},
	{"request", "||answer to question"},
	{"state", "|100|7"},
	{"http", "|authorised|7 true"},
	{"sleep", "||true"},
}

func newParkedFunctions(before, ticks sink) functions {
	return functions{"before": before.newFunction(), "ticks": ticks.newFunction(), "service": newFunction(func(c *guest.Context) error {
		c.SetDocument(append([]byte("answer to "), c.Document()...))
		return nil
	})}
}

// parkMessages leaves one parked message for each guest and scenario, and their emits and requests in paused channels.
func parkMessages(s storeFixture) {
	ctx, receivers := s.Context(), newParkedFunctions(newSink(), newSink())
	n := s.openNode(runtime.Config{Functions: receivers})
	for name := range receivers {
		s.must(errorOf(n.rt.Channels().Pause(ctx, name)))
	}
	s.must(errorOf(n.rt.Notifications().Put(ctx, "resume", runtime.NotifyConfig{Schema: []byte("{}")})))
	address := startHTTPServer(s.T, func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") == "fixture-secret" {
			_, _ = io.WriteString(w, "authorised")
		}
	})
	for _, channel := range parkedGuests {
		n.deploy(channel, guestbuild.BuildGoStripped(s, "testdata/parked/"+channel), runtime.Settings{
			Allow:   runtime.Allow{State: true, Hosts: []string{address}},
			Config:  map[string]string{"url": "http://" + address},
			Secrets: map[string]string{"key": "fixture-secret"},
		})
		expectEqual(s, "the edges of set-state", fmt.Sprint(n.call(channel, "set-state").Edges), "[success]")
	}
	for _, scenario := range parkedScenarios {
		for _, channel := range parkedGuests {
			id := n.emit(channel, scenario.document)
			n.waitUntil(channel+" parks in "+scenario.document, func() bool {
				status := n.getStatus(id)
				return status.State == runtime.Waiting && (scenario.document == "sleep" || status.WaitingFor.Kind != "sleep")
			})
		}
	}
	n.closeNow()
}

func checkParkedMessagesResume(s storeFixture) {
	ctx := s.Context()
	// Without workers, a sleep that is already due stays in the work queue.
	n := s.openNode(runtime.Config{NoWorkers: true})
	parked := map[string][]runtime.Item{}
	for _, channel := range parkedGuests {
		parked[channel] = n.listQueue(channel, runtime.QueueWork)
		expectEqual(s, "the parked message count of "+channel, len(parked[channel]), len(parkedScenarios))
	}
	n.closeNow()

	before, ticks := newSink(), newSink()
	receivers := newParkedFunctions(before, ticks)
	store := s.openStore()
	// Another writer modifies the key that one guest read before its wait.
	const modifiedChannel, modifiedBalance = "seeded", "5"
	modification := queues.Record{Key: "state/" + modifiedChannel + "/balance", Value: []byte(modifiedBalance)}
	s.must(store.Commit(ctx, runtime.DefaultTenant, &queues.Commit{Sets: []queues.Record{modification}}))
	n = s.openNode(runtime.Config{Store: store, Functions: receivers})
	for name := range receivers {
		s.must(errorOf(n.rt.Channels().Resume(ctx, name)))
	}
	// Each guest emitted once from the call that set its state, and once from each parked message.
	emitted := map[string]string{}
	for range len(parkedGuests) * (1 + len(parkedScenarios)) {
		values := string(receive(s, before).Document)
		id, _, _ := strings.Cut(values, " ")
		emitted[id] = values
	}
	expectedSuffixes := map[string]string{}
	for _, scenario := range parkedScenarios {
		expectedSuffixes[scenario.document] = scenario.expectedSuffix
	}
	for channel, items := range parked {
		for _, item := range items {
			s.must(errorOf(n.rt.Notify(ctx, "resume", item.ID, []byte("7"))))
			if channel == modifiedChannel && string(item.Input.Document) == "state" {
				s.expectResult(n.await(item.ID).Result, "fail_operation", `conflict on the state key "balance"`)
				continue
			}
			s.expectResult(n.await(item.ID).Result, "success", emitted[item.ID]+expectedSuffixes[string(item.Input.Document)])
		}
	}
	expectEqual(s, "the state written after the wait", n.getStateValues("plain")["balance"], "1007")
	expectEqual(s, "the state modified during the wait", n.getStateValues(modifiedChannel)["balance"], modifiedBalance)
	before.expectDocuments(n, "before")
	ticks.expectDocuments(n, "ticks", make([]string, 3*len(parkedGuests))...)
}
