package runtime_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func TestCallResultEdges(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.deployScript(runtime.Settings{}, "a", "b")
	n.deployScript(runtime.Settings{Memory: 32 * runtime.MiB}, "small")
	for _, c := range []struct{ channel, script, edges, expected string }{
		{"a", "print hello", "success", "hello"},
		{"a", "set x y", "success", "set x y"},
		{"a", "set return.edgename review\nprint ok", "success,review", "ok"},
		{"a", "set return.edgename review\nfail no", "fail_operation", "no"},
		{"a", "set return.edgename timeout", "fail_operation", "only the host may take"},
		{"a", "set sys.id 1", "fail_operation", "written by the host only"},
		{"a", "flood", "fail_operation", "log limit"},
		{"small", "exhaust-memory", "fail_operation", "memory limit"},
		{"small", "print fine", "success", "fine"},
		{"absent", "", "notfound", "absent"},
		{"no/such", "", "notfound", "no such channel"},
		{"a", "call absent", "success", "notfound[]"},
		{"a", "call b fail no", "success", "fail_operation[]"},
		{"a", "call b set return.edgename odd;print hi", "success", "success,odd[hi]"},
	} {
		n.expectResult(n.call(c.channel, c.script), c.edges, c.expected)
	}
}

func TestTimeoutAndCancellationReachNestedCalls(t *testing.T) {
	t.Parallel()
	inner := make(chan error, 1)
	entered := make(chan struct{}, 1)
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"block": {Process: func(ctx context.Context, _ *guest.Context) error {
		entered <- struct{}{}
		<-ctx.Done()
		inner <- ctx.Err()
		return ctx.Err()
	}}}})
	n.deployScript(runtime.Settings{}, "a", "b")
	short := runtime.CallOptions{Timeout: 50 * time.Millisecond}
	for _, script := range []string{"spin", "sleep 1h", "call b spin"} {
		n.expectResult(n.call("a", script, short), "timeout", "timeout of 50ms")
	}
	ctx, cancel := context.WithCancel(t.Context())
	go func() { <-entered; cancel() }()
	result, err := n.rt.Call(ctx, "a", newMessage("call b call block"))
	n.must(err)
	n.expectResult(result, "cancelled", "caller cancelled")
	expectEqual(t, "the innermost context", receive(t, inner), context.Canceled)

	ctx, cancel = context.WithTimeout(t.Context(), short.Timeout)
	defer cancel()
	result, err = n.rt.Call(ctx, "a", newMessage("spin"))
	n.must(err)
	n.expectResult(result, "cancelled", "deadline was exceeded")
}

func TestRegistersAreCopiedByNamespace(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Node: "n1"})
	n.deployScript(runtime.Settings{}, "a", "b")
	sent := runtime.Registers{"order.region": "eu", "secret.key": "k", "called.stale": "old"}
	before := maps.Clone(sent)
	for script, expected := range map[string]string{
		"call b get order.region":                                                 "success[order.region=]",
		"set pass order\ncall b get order.region;get secret.key":                  "success[order.region=eu\nsecret.key=]",
		"set pass *\nset return.x 1\ncall b get secret.key;get return.x":          "success[secret.key=k\nreturn.x=]",
		"set pass order\ncall b set order.region us;print ok\nget order.region":   "success[ok]\norder.region=eu",
		"call b set return.code 7;print ok\nget called.code\nget called.stale":    "success[ok]\ncalled.code=7\ncalled.stale=",
		"set into stock\ncall b set return.code 7;print ok\nget stock.code":       "success[ok]\nstock.code=7",
		"get sys.node\nget sys.tenant\nget sys.principal\ncall b get sys.channel": "sys.node=n1\nsys.tenant=default\nsys.principal=ops\nsuccess[sys.channel=b]",
	} {
		result, err := n.rt.As("ops").Call(t.Context(), "a", runtime.Message{Document: []byte(script), Registers: sent})
		n.must(err)
		n.expectResult(result, "success", expected)
	}
	expectEqual(t, "the caller's registers", fmt.Sprint(sent), fmt.Sprint(before))
	result := n.call("a", "set return.code 7\nset other 1", runtime.CallOptions{Into: "price"})
	expectEqual(t, "returned registers", fmt.Sprint(result.Registers), "map[price.code:7]")
}

func TestInvalidMessagesAreRejected(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"f": newSink().newFunction()}, Limits: runtime.Limits{Document: 10, Registers: 10}})
	for expected, c := range map[string]struct {
		message runtime.Message
		code    runtime.Code
	}{
		"document limit":  {newMessage("eleven bytes"), runtime.ErrTooLarge},
		"registers limit": {runtime.Message{Registers: runtime.Registers{"name": "a long value"}}, runtime.ErrTooLarge},
		"host only":       {runtime.Message{Registers: runtime.Registers{"sys.id": ""}}, runtime.ErrInvalid},
		"starts empty":    {runtime.Message{Registers: runtime.Registers{"return.a": ""}}, runtime.ErrInvalid},
		"one line":        {runtime.Message{ContentType: "a\r\nb"}, runtime.ErrInvalid},
	} {
		n.expectError(errorOf(n.rt.Call(t.Context(), "f", c.message)), c.code, expected)
		n.expectError(errorOf(n.rt.Emit(t.Context(), "f", c.message)), c.code, expected)
	}
}

func TestRecursionEndsAtTheDepthLimit(t *testing.T) {
	t.Parallel()
	other := map[string]string{"ping": "pong", "pong": "ping"}
	callOther := newFunction(func(c *guest.Context) error { return c.Call(other[c.Register("sys.channel")], nil).Err() })
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"ping": callOther, "pong": callOther}})
	n.patchChannel("ping", `{"concurrency": 1}`)
	n.patchChannel("pong", `{"concurrency": 1}`)
	n.deployScript(runtime.Settings{Concurrency: 1}, "self")
	var callers sync.WaitGroup
	for _, channel := range []string{"self", "self", "ping", "pong"} {
		callers.Go(func() {
			result, err := n.rt.Call(t.Context(), channel, newMessage("recurse self"))
			if err != nil || !strings.Contains(result.ErrorDetail, "call depth limit of 32") {
				t.Errorf("%s: %v, %+v", channel, err, result)
			}
		})
	}
	callers.Wait()
}

func TestDeepNestingStaysWithinMemoryBudget(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Memory: 128 * runtime.MiB})
	n.deployScript(runtime.Settings{Concurrency: 64}, "self")
	var callers sync.WaitGroup
	for range 64 {
		callers.Go(func() {
			result, err := n.rt.Call(t.Context(), "self", newMessage("recurse self"))
			errorText := result.ErrorDetail + fmt.Sprint(err)
			if !errors.Is(err, runtime.ErrBusy) && !strings.Contains(errorText, "call depth") {
				t.Errorf("%v, %+v", err, result)
			}
		})
	}
	callers.Wait()
	n.expectResult(n.call("self", "print fine"), "success", "fine")
}

func TestConcurrentCallsGetOwnResultRandomnessAndTime(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{})
	n.deployScript(runtime.Settings{}, "a")
	var randomValues sync.Map
	var callers sync.WaitGroup
	for caller := range 64 {
		callers.Go(func() {
			for range 10 {
				before := time.Now().UnixNano()
				result, err := n.rt.Call(t.Context(), "a", newMessage(fmt.Sprintf("print %d\nrandom\nnow", caller)))
				lines := strings.Split(string(result.Document), "\n")
				if err != nil || len(lines) != 3 || lines[0] != strconv.Itoa(caller) {
					t.Errorf("caller %d got %+v, %v", caller, result, err)
					return
				}
				if _, repeated := randomValues.LoadOrStore(lines[1], true); repeated {
					t.Errorf("the random number %s was generated twice", lines[1])
				}
				if now, _ := strconv.ParseInt(lines[2], 10, 64); now < before-1e6 || now > time.Now().UnixNano()+1e6 {
					t.Errorf("the guest's time %d is not between %d and now", now, before)
				}
			}
		})
	}
	callers.Wait()
}

func TestFunctionPanicFailsOnlyItsMessage(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{Functions: functions{"f": newFunction(func(c *guest.Context) error {
		c.SetDocument([]byte{c.Document()[0]})
		return nil
	})}})
	n.expectResult(n.call("f", ""), "fail_operation", "index out of range")
	n.expectResult(n.call("f", "xy"), "success", "x")
}

type countingStore struct {
	queues.Store
	commits *atomic.Int64
}

func (s countingStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	s.commits.Add(1)
	return s.Store.Commit(ctx, tenant, commit)
}

func TestCallCommitsOnlyItsEmits(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store, audit := countingStore{s.openStore(), new(atomic.Int64)}, newSink()
		n := s.openNode(runtime.Config{Store: store, Functions: functions{"audit": audit.newFunction()}})
		n.deployScript(runtime.Settings{}, "a", "b")
		store.commits.Store(0)
		for _, script := range []string{"print hi", "fail no", "call b print hi", "call absent", "emit audit lost\nfail no", "call b emit audit lost;fail no"} {
			n.call("a", script)
		}
		expectEqual(s, "commits", store.commits.Load(), 0)
		n.call("a", "emit audit outer\ncall b emit audit inner")
		audit.expectDocuments(n, "audit", "outer", "inner")
	})
}
