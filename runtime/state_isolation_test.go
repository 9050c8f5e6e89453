package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/statehistory"
	"github.com/sluice/sluice/runtime"
)

// allowState lets a channel use state and the host function "effect", and retries at once.
const allowState = `{"allow":{"state":true,"functions":["effect"]},"retry":{"backoff":"1ms"}}`

// openCluster opens two nodes on Redis, or one on disk, and applies patch to each function's channel.
func (s storeFixture) openCluster(config runtime.Config, patch string) []testNode {
	s.Helper()
	if config.HostFunctions == nil {
		config.HostFunctions = createEffectFunction(func(string) {})
	}
	nodes := []testNode{s.openNode(config)}
	for name := range config.Functions {
		nodes[0].patchChannel(name, patch)
	}
	if s.redis != nil {
		nodes = append(nodes, s.openNode(config))
	}
	return nodes
}

func createEffectFunction(record func(input string)) map[string]runtime.HostFunction {
	return map[string]runtime.HostFunction{"effect": func(_ context.Context, _ runtime.Caller, input []byte) ([]byte, error) {
		record(string(input))
		return nil, nil
	}}
}

func (n testNode) getStateValues(channel string) map[string]string {
	n.Helper()
	page, err := n.rt.Channels().State(n.Context(), channel, "")
	n.must(err)
	values := map[string]string{}
	for _, item := range page.Items {
		values[item.Key] = string(item.Value)
	}
	return values
}

// runConcurrently sends each document at once, as a call if isCall says so, and returns the results in order.
func runConcurrently(nodes []testNode, channel string, documents []string, isCall func(index int) bool) []runtime.Result {
	results := make([]runtime.Result, len(documents))
	var senders sync.WaitGroup
	for index, document := range documents {
		n := nodes[index%len(nodes)]
		senders.Go(func() {
			ctx, cancel := context.WithTimeout(n.Context(), 2*waitTimeout)
			defer cancel()
			var err error
			if isCall(index) {
				results[index], err = n.rt.Call(ctx, channel, newMessage(document))
			} else {
				var status runtime.Status
				status, err = n.rt.Request(ctx, channel, newMessage(document), runtime.RequestOptions{Sync: true, Timeout: time.Hour})
				results[index] = status.Result
			}
			if err != nil {
				n.Errorf("%q: %v", document, err)
			}
		})
	}
	senders.Wait()
	return results
}

func selectCalls(int) bool    { return true }
func selectMessages(int) bool { return false }

var deliveryModes = map[string]func(int) bool{"calls": selectCalls, "messages": selectMessages}

// newBarrier returns a function whose first count calls return together. Later calls do not block.
func newBarrier(count int64) func() {
	var arrivals atomic.Int64
	complete := make(chan struct{})
	return func() {
		if arrivals.Add(1) == count {
			close(complete)
		}
		select {
		case <-complete:
		case <-time.After(waitTimeout):
		}
	}
}

func readNumber(c *guest.Context, key string) int {
	value, _ := c.State(key) // An error ends the run.
	number, _ := strconv.Atoi(string(value))
	return number
}

func writeNumber(c *guest.Context, key string, number int, options ...guest.StateOptions) error {
	return c.SetState(key, []byte(strconv.Itoa(number)), options...)
}

func TestStatePreventsWriteSkew(t *testing.T) {
	for mode, isCall := range deliveryModes {
		t.Run(mode, func(t *testing.T) {
			runOnBothStores(t, func(s storeFixture) {
				waitForOtherReader := newBarrier(2)
				nodes := s.openCluster(runtime.Config{Functions: functions{"withdraw": newFunction(func(c *guest.Context) error {
					key := string(c.Document())
					// Each balance starts at 50, and a key holds the amount withdrawn.
					total := 100 - readNumber(c, "a") - readNumber(c, "b")
					waitForOtherReader()
					if total < 100 {
						return errors.New("insufficient funds")
					}
					return writeNumber(c, key, readNumber(c, key)+100)
				})}}, allowState)
				results := runConcurrently(nodes, "withdraw", []string{"a", "b"}, isCall)
				expectEqual(s, "errors", results[0].ErrorDetail+results[1].ErrorDetail, "insufficient funds")
				expectEqual(s, "withdrawal count", len(nodes[0].getStateValues("withdraw")), 1)
			})
		})
	}
}

func TestInvoiceNumbersArePostedExactlyOnce(t *testing.T) {
	for mode, isCall := range deliveryModes {
		t.Run(mode, func(t *testing.T) {
			runOnBothStores(t, func(s storeFixture) {
				const invoiceCount = 100
				var mu sync.Mutex
				var posted, expected []int
				host := startHTTPServer(s.T, func(_ http.ResponseWriter, r *http.Request) {
					body, _ := io.ReadAll(r.Body)
					number, _ := strconv.Atoi(string(body))
					mu.Lock()
					defer mu.Unlock()
					posted = append(posted, number)
				})
				nodes := s.openCluster(runtime.Config{Functions: functions{"invoice": newFunction(func(c *guest.Context) error {
					number := readNumber(c, "number") + 1
					_, err := c.HTTP(guest.HTTPRequest{Method: "POST", URL: "http://" + host, Body: []byte(strconv.Itoa(number))})
					return errors.Join(err, writeNumber(c, "number", number))
				})}}, fmt.Sprintf(`{"timeout":"2m","retry":{"maxAttempts":1},"allow":{"state":true,"hosts":[%q]}}`, host))
				for index, result := range runConcurrently(nodes, "invoice", make([]string, invoiceCount), isCall) {
					s.expectResult(result, "success", "")
					expected = append(expected, index+1)
				}
				if !slices.Equal(posted, expected) {
					s.Errorf("got %d POSTs %v, expected the numbers 1 to %d", len(posted), posted, invoiceCount)
				}
			})
		})
	}
}

func TestRandomStateHistoryIsSerializable(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var mu sync.Mutex
		effectCounts := map[string]int{}
		nodes := s.openCluster(runtime.Config{
			HostFunctions: createEffectFunction(func(id string) {
				mu.Lock()
				defer mu.Unlock()
				effectCounts[id]++
			}),
			Functions: functions{"transact": newFunction(func(c *guest.Context) error {
				return statehistory.RunProgram(c, string(c.Document()), func(id string) error {
					_, err := c.HostCall("effect", fmt.Append(nil, id, " ", c.Register("sys.attempt")))
					return err
				})
			})},
		}, `{"timeout":"2m","allow":{"state":true,"functions":["effect"]},"retry":{"backoff":"1ms","maxAttempts":100}}`)
		random := rand.New(rand.NewPCG(12, 0))
		var transactions []statehistory.Transaction
		for round := range 10 {
			programs := make([]string, 24)
			for index := range programs {
				programs[index] = statehistory.GenerateProgram(random, fmt.Sprintf("t%d-%d", round, index))
			}
			for index, result := range runConcurrently(nodes, "transact", programs, func(index int) bool { return index%4 < 2 }) {
				if result.Succeeded() {
					transactions = append(transactions, statehistory.ParseTransaction(programs[index], result.Registers["called."+statehistory.ReadsRegister]))
				} else if !strings.Contains(result.ErrorDetail, "deadlock") {
					s.Errorf("%q: got %q, expected success or a deadlock", programs[index], result.ErrorDetail)
				}
				// A conflict never repeats an effect within one attempt.
				for attempt, count := range effectCounts {
					id, _, _ := strings.Cut(attempt, " ")
					if limit := strings.Count(programs[index], "effect"); strings.HasPrefix(programs[index], id+" ") && count > limit {
						s.Errorf("%q: got %d effects in one attempt, expected at most %d", programs[index], count, limit)
					}
				}
			}
		}
		s.must(statehistory.CheckSerializable(transactions, nodes[0].getStateValues("transact")))
		if len(transactions) < 200 {
			s.Errorf("got %d committed transactions of 240, expected at least 200", len(transactions))
		}
	})
}

func TestReadOnlyRunsNeverActOnInconsistentState(t *testing.T) {
	for mode, isCall := range deliveryModes {
		t.Run(mode, func(t *testing.T) {
			runOnBothStores(t, func(s storeFixture) {
				var nodes []testNode
				var isInterleaved atomic.Bool
				// compare makes its first run read a before an increment of both keys, and b after it.
				compare := func(ctx context.Context, c *guest.Context) error {
					a := readNumber(c, "a")
					if isInterleaved.CompareAndSwap(false, true) {
						_, _ = nodes[0].rt.Call(ctx, "pair", newMessage("increment"))
					}
					if b := readNumber(c, "b"); a != b {
						return fmt.Errorf("a is %d and b is %d", a, b)
					}
					return nil
				}
				nodes = s.openCluster(runtime.Config{Functions: functions{"pair": {
					Validate: func(ctx context.Context, c *guest.Context) error {
						if string(c.Document()) == "validate" {
							return compare(ctx, c)
						}
						return nil
					},
					Process: func(ctx context.Context, c *guest.Context) error {
						if string(c.Document()) == "increment" {
							number := rand.Int()
							return errors.Join(writeNumber(c, "a", number), writeNumber(c, "b", number))
						}
						c.SetDocument([]byte("consistent"))
						return compare(ctx, c)
					},
				}}}, allowState)
				for _, step := range []string{"process", "validate"} {
					isInterleaved.Store(false)
					s.expectResult(runConcurrently(nodes, "pair", []string{step}, isCall)[0], "success", "consistent")
				}
			})
		})
	}
}

func TestSlowRunIsNotStarvedByWriters(t *testing.T) {
	for mode, isCall := range deliveryModes {
		t.Run(mode, func(t *testing.T) {
			runOnBothStores(t, func(s storeFixture) {
				var nodes []testNode
				var runCount atomic.Int64
				nodes = s.openCluster(runtime.Config{Functions: functions{"report": {Process: func(ctx context.Context, c *guest.Context) error {
					if string(c.Document()) == "write" {
						return writeNumber(c, "a", 1)
					}
					c.SetDocument(fmt.Append(nil, readNumber(c, "b")+readNumber(c, "a")))
					// Once this run leases the key, the writer times out.
					timeout := waitTimeout
					if runCount.Add(1) > 2 {
						timeout = 100 * time.Millisecond
					}
					_, _ = nodes[0].rt.Call(ctx, "report", newMessage("write"), runtime.CallOptions{Timeout: timeout})
					return nil
				}}}}, allowState)
				s.expectResult(runConcurrently(nodes, "report", []string{"read"}, isCall)[0], "success", "1")
				expectEqual(s, "run count", runCount.Load(), 3)
			})
		})
	}
}

func TestLeaseDeadlockRetriesOneMessage(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		waitForOtherEffect := newBarrier(2)
		nodes := s.openCluster(runtime.Config{
			HostFunctions: createEffectFunction(func(string) { waitForOtherEffect() }),
			Functions: functions{"cross": newFunction(func(c *guest.Context) error {
				first, second, _ := strings.Cut(string(c.Document()), " ")
				number := readNumber(c, first)
				_, err := c.HostCall("effect", nil)
				return errors.Join(err, writeNumber(c, second, number+1))
			})},
		}, allowState)
		ids := []string{nodes[0].emit("cross", "a b"), nodes[0].emit("cross", "b a")}
		first, second := nodes[0].await(ids[0]), nodes[0].await(ids[1])
		if total := first.Attempts + second.Attempts; total < 3 {
			s.Errorf("got %d attempts in total, expected the deadlock to cost one", total)
		}
		values := nodes[0].getStateValues("cross")
		if actual := values["a"] + values["b"]; actual != "12" && actual != "21" {
			s.Errorf("got the state %v, expected the values 1 and 2", values)
		}
		if history := fmt.Sprint(first.History, second.History); !strings.Contains(history, "deadlock on the state key") {
			s.Errorf("got the history %s, expected a deadlock error", history)
		}
	})
}

func TestStateLeaseIsRenewedPastDurationAndKeyTTL(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const leaseDuration = 2 * time.Second
		var effectCount atomic.Int64
		effectStarted := make(chan struct{}, 10)
		nodes := s.openCluster(runtime.Config{
			Lease: leaseDuration,
			HostFunctions: createEffectFunction(func(string) {
				effectCount.Add(1)
				effectStarted <- struct{}{}
				time.Sleep(3 * leaseDuration / 2) // The effect must outlast the lease and the key's TTL.
			}),
			Functions: functions{"slow": newFunction(func(c *guest.Context) (err error) {
				if string(c.Document()) == "initialize" {
					return writeNumber(c, "expiring", 1, guest.StateOptions{TTL: leaseDuration})
				}
				number := readNumber(c, "count")
				if string(c.Document()) == "effect" {
					readNumber(c, "expiring")
					_, err = c.HostCall("effect", nil)
					readNumber(c, "expiring")
				}
				c.SetDocument(fmt.Append(nil, number))
				return errors.Join(err, writeNumber(c, "count", number+1))
			})},
		}, allowState)
		s.expectResult(nodes[0].call("slow", "initialize"), "success", "initialize")
		id := nodes[0].emit("slow", "effect")
		receive(s, effectStarted)
		s.expectResult(nodes[len(nodes)-1].call("slow", "increment"), "success", "1")
		s.expectResult(nodes[0].await(id).Result, "success", "0")
		expectEqual(s, "effect count", effectCount.Load(), 1)
	})
}

func TestLeaseOfDisconnectedNodeExpires(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	effectStarted, finishEffect := make(chan struct{}, 1), make(chan struct{})
	config := runtime.Config{
		Lease: 300 * time.Millisecond,
		HostFunctions: createEffectFunction(func(string) {
			effectStarted <- struct{}{}
			<-finishEffect
		}),
		Functions: functions{"count": newFunction(func(c *guest.Context) (err error) {
			number := readNumber(c, "count")
			if string(c.Document()) == "effect" {
				_, err = c.HostCall("effect", nil)
			}
			return errors.Join(err, writeNumber(c, "count", number+1))
		})},
	}
	survivor := s.openNode(config)
	survivor.patchChannel("count", allowState)
	config.Store = s.openStore()
	disconnected, results := s.openNode(config), make(chan []runtime.Result, 1)
	go func() { results <- runConcurrently([]testNode{disconnected}, "count", []string{"effect"}, selectCalls) }()
	receive(t, effectStarted)
	s.must(config.Store.Close())
	s.expectResult(survivor.call("count", ""), "success", "")
	close(finishEffect)
	s.expectResult(receive(t, results)[0], "fail_operation", "closed")
	expectEqual(t, "count", survivor.getStateValues("count")["count"], "1")
}

func TestHandleResultsSharesTheAttemptsLeases(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var effectCount atomic.Int64
		increment := func(key string) func(context.Context, *guest.Context) error {
			return func(_ context.Context, c *guest.Context) error {
				number := readNumber(c, key)
				_, err := c.HostCall("effect", nil)
				return errors.Join(err, writeNumber(c, key, number+1), writeNumber(c, "total", readNumber(c, "total")+1))
			}
		}
		nodes := s.openCluster(runtime.Config{
			HostFunctions: createEffectFunction(func(string) { effectCount.Add(1) }),
			Functions:     functions{"both": {Process: increment("processed"), HandleResults: increment("handled")}},
		}, allowState)
		runConcurrently(nodes, "both", make([]string, 20), selectMessages)
		expectEqual(s, "state", fmt.Sprint(nodes[0].getStateValues("both")), "map[handled:20 processed:20 total:40]")
		expectEqual(s, "effect count", effectCount.Load(), 40)
	})
}

func TestConcurrentRecordFilesRepeatNoEffect(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var effectCount atomic.Int64
		nodes := s.openCluster(runtime.Config{
			HostFunctions: createEffectFunction(func(string) { effectCount.Add(1) }),
			Functions: functions{"charge": newFunction(func(c *guest.Context) error {
				key := string(c.Document())
				number := readNumber(c, key)
				_, err := c.HostCall("effect", nil)
				return errors.Join(err, writeNumber(c, key, number+1))
			})},
		}, allowState)
		s.must(errorOf(nodes[0].rt.Channels().Put(s.Context(), "file", runtime.Settings{Processor: "csv", Records: &runtime.Records{To: "charge"}})))
		files := []string{"account\n" + strings.Repeat("a\nb\n", 5), "account\n" + strings.Repeat("b\na\n", 5)}
		runConcurrently(nodes[:1], "file", slices.Repeat(files, 2), selectMessages)
		expectEqual(s, "state", fmt.Sprint(nodes[0].getStateValues("charge")), `map[{"account":"a"}:20 {"account":"b"}:20]`)
		expectEqual(s, "effect count", effectCount.Load(), 40)
	})
}

func TestHandleResultsIsNotSkippedAfterADeadlock(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		waitForOtherEffect := newBarrier(2)
		function := newFunction(func(*guest.Context) error { return nil })
		function.HandleResults = func(_ context.Context, c *guest.Context) error {
			first, second, _ := strings.Cut(string(c.Document()), " ")
			if second == "" {
				return errors.New("handler bug")
			}
			number := readNumber(c, first)
			_, err := c.HostCall("effect", nil)
			return errors.Join(err, writeNumber(c, second, number+1))
		}
		n := s.openCluster(runtime.Config{
			HostFunctions: createEffectFunction(func(string) { waitForOtherEffect() }), Functions: functions{"cross": function},
		}, allowState)[0]
		for _, id := range []string{n.emit("cross", "a b"), n.emit("cross", "b a")} {
			n.await(id)
		}
		expectEqual(s, "written key count", len(n.getStateValues("cross")), 2)
		if logs := fmt.Sprint(n.await(n.emit("cross", "")).Logs); !strings.Contains(logs, "handler bug") {
			s.Errorf("got the logs %s, expected the handler's error", logs)
		}
	})
}

func TestExternalJobCompletesDespiteConflictInHandleResults(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var n testNode
		var isInterleaved atomic.Bool
		function := newFunction(func(c *guest.Context) error { return writeNumber(c, "count", 10) })
		function.HandleResults = func(ctx context.Context, c *guest.Context) error {
			number := readNumber(c, "count")
			if isInterleaved.CompareAndSwap(false, true) {
				_, _ = n.rt.Call(ctx, "tally", newMessage(""))
			}
			return writeNumber(c, "count", number+1)
		}
		n = s.openCluster(runtime.Config{Functions: functions{"tally": function}}, allowState)[0]
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "jobs", runtime.Settings{Processor: "external", HandleResults: "tally"})))
		n.emit("jobs", "")
		job, err := n.rt.Workers().Claim(s.Context(), "jobs", waitTimeout)
		s.must(err)
		s.must(n.rt.Workers().Complete(s.Context(), job.Lease.Token, runtime.Completion{}))
		expectEqual(s, "count", n.getStateValues("tally")["count"], "11")
	})
}
