package main

import (
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/sluice/sluice/runtime"
)

const (
	consoleChannels = 200
	pageEntries     = 100
)

func init() {
	for _, store := range stores {
		for _, page := range []struct{ name, path string }{
			{"stats", "/v1/stats"},
			{"channels", "/v1/channels"},
			{"channel", "/v1/channels/channel-0"},
			{"counts", "/v1/channels/channel-0/queues"},
			{"work-page", "/v1/channels/channel-0/queues/work"},
			{"work-page-against-none", "/v1/channels/channel-1/queues/work"},
			{"failure-page", "/v1/channels/channel-0/queues/failure"},
			{"message", "/v1/messages/{id}"},
			{"metrics", "/metrics"},
		} {
			newSetup := func(depth func() int) setupFunc {
				return func(e *env) round {
					s := e.getShared(fmt.Sprint(store.name, depth()), func(e *env) consoleFixture { return newConsoleFixture(e, store, depth()) })
					url := s.url + strings.Replace(page.path, "{id}", s.messageID, 1)
					return e.newSerialRound(func(int) (struct{}, error) { return struct{}{}, fetchURL(e, url) }, func(int, struct{}) error { return nil })
				}
			}
			register(scenario{
				name: "operate/console/" + page.name + "/" + store.name, subject: newSetup(func() int { return backlog }),
				peer: "Sluice, no backlog", baseline: newSetup(func() int { return 0 }), target: 0.2, byLatency: true,
			})
		}
	}
}

// consoleFixture is a server with paused channels. The first has at least one page of messages.
type consoleFixture struct{ url, messageID string }

// newConsoleFixture gives half of the backlog to the first channel, and shares the rest among the others.
func newConsoleFixture(e *env, store storeKind, depth int) consoleFixture {
	p := newProbe(e, store.open)
	id := ""
	for i := range consoleChannels {
		l, count := backlogKind{channel: fmt.Sprint("channel-", i)}, (depth/2+consoleChannels-2)/(consoleChannels-1)
		must(p.rt.Channels().Put(e.ctx, l.channel, runtime.Settings{Processor: probeChannel, MaxDepth: int64(depth) + 1_000_000}))
		must(p.rt.Channels().Pause(e.ctx, l.channel))
		if i == 0 {
			id, count = must(p.rt.Emit(e.ctx, l.channel, runtime.Message{Document: filler})), max(depth/2, pageEntries)
		}
		l.fill(p, count)
	}
	return consoleFixture{e.serveAPI(p.rt), id}
}

// fetchURL reads the whole response, whose status must be 200.
func fetchURL(e *env, url string) error {
	request, err := http.NewRequestWithContext(e.ctx, http.MethodGet, url, nil)
	if err != nil {
		return err
	}
	request.Header.Set("Authorization", "Bearer "+benchToken)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", url, response.Status)
	}
	_, err = io.Copy(io.Discard, response.Body)
	return err
}
