package runtime_test

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

// replayCountingStore counts the journal segments that its node reads, and can keep the node from claiming.
type replayCountingStore struct {
	queues.Store
	segmentCount    atomic.Int64
	isClaimDisabled atomic.Bool
}

func (s *replayCountingStore) Scan(ctx context.Context, tenant string, scan queues.ScanRequest) ([]queues.Record, error) {
	records, err := s.Store.Scan(ctx, tenant, scan)
	if strings.HasSuffix(scan.Prefix, "/journal/") {
		s.segmentCount.Add(int64(len(records)))
	}
	return records, err
}

func (s *replayCountingStore) Claim(ctx context.Context, tenant string, claim queues.Claim) (queues.ClaimResponse, error) {
	if !s.isClaimDisabled.Load() {
		return s.Store.Claim(ctx, tenant, claim)
	}
	response := queues.ClaimResponse{Results: make([]queues.ClaimResult, len(claim.Requests))}
	for i := range response.Results {
		response.Results[i].NextPollDelay = 10 * time.Millisecond
	}
	return response, nil
}

func (s storeFixture) openCountingNode() (testNode, *replayCountingStore) {
	store := &replayCountingStore{Store: s.openStore()}
	n := s.openNode(runtime.Config{Store: store, SecretKey: fixtureSecretKey})
	n.putNotifyConfig(runtime.NotifyConfig{})
	return n, store
}

// waitLoopSource keeps one concurrent wait pending across all the waits of its loop.
const waitLoopSource = `export default async (c) => {
	const last = c.wait("go", "last", { timeout: "1h" }), token = c.secret("token"), values = [];
	for (let i = 0; i < Number(c.text()); i++) values.push((await c.wait("go", String(i), { timeout: "1h" })).text());
	return [token, ...values, (await last).text()].join();
}`

// wakeLoop sends the notifications from first up to end, each once the message is parked on it.
func (n testNode) wakeLoop(id string, first, end int) {
	n.Helper()
	for i := first; i < end; i++ {
		n.waitUntilAwaitingKey(id, fmt.Sprint(i))
		n.notify(fmt.Sprint(i), fmt.Sprint(i))
	}
}

func (n testNode) finishLoop(id, expected string) {
	n.Helper()
	n.notify("last", "true")
	n.expectResult(n.await(id).Result, "success", expected)
}

var tokenSettings = runtime.Settings{Secrets: map[string]string{"token": "first-token"}}

func TestWaitLoopIsReplayedOnce(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n, store := s.openCountingNode()
		n.deployJavaScript("a", waitLoopSource, tokenSettings)
		id := n.emit("a", "12")
		n.wakeLoop(id, 0, 12)
		n.finishLoop(id, "first-token,0,1,2,3,4,5,6,7,8,9,10,11,true")
		expectEqual(s.T, "the segments read", store.segmentCount.Load(), 1)
	})
}

func TestWarmInstanceReplaysOnlyMissedSegments(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	first, firstStore := s.openCountingNode()
	_, secondStore := s.openCountingNode()
	first.deployJavaScript("a", waitLoopSource, tokenSettings)
	id := first.emit("a", "12")
	for start := 0; start < 12; start += 2 {
		first.waitUntilAwaitingKey(id, fmt.Sprint(start))
		firstStore.isClaimDisabled.Store(start%4 == 0)
		secondStore.isClaimDisabled.Store(start%4 != 0)
		first.wakeLoop(id, start, start+2)
	}
	first.finishLoop(id, "first-token,0,1,2,3,4,5,6,7,8,9,10,11,true")
	// A replay from the start at each change of node would read 36.
	if count := firstStore.segmentCount.Load() + secondStore.segmentCount.Load(); count > 14 {
		t.Errorf("the nodes read %d segments, expected each of the 14 at most once", count)
	}
}

func TestWarmInstanceIsDiscarded(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]func(n testNode, id string) (token string){
		"by a new secret": func(n testNode, _ string) string {
			n.patchChannel("a", `{"secrets":{"token":"second-token"}}`)
			return "second-token"
		},
		"by a restart": func(n testNode, id string) string {
			n.must(n.rt.Outcomes().Redrive(n.Context(), id, runtime.RedriveOptions{Restart: true}))
			n.wakeLoop(id, 0, 2)
			return "first-token"
		},
		"by an upgrade": func(n testNode, id string) string {
			n.deployJavaScript("a", strings.Replace(waitLoopSource, "[token,", `["new",`, 1), tokenSettings)
			n.must(n.rt.Outcomes().Upgrade(n.Context(), id))
			return "new"
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			n, _ := newDiskFixture(t).openCountingNode()
			n.deployJavaScript("a", waitLoopSource, tokenSettings)
			id := n.emit("a", "4")
			n.wakeLoop(id, 0, 2)
			n.waitUntilAwaitingKey(id, "2")
			token := test(n, id)
			n.wakeLoop(id, 2, 4)
			n.finishLoop(id, token+",0,1,2,3,true")
		})
	}
}
