package runtime_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func startHTTPServer(t *testing.T, handler http.HandlerFunc) (address string) {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.Listener.Addr().String()
}

func TestHTTPAllowsOnlyListedHosts(t *testing.T) {
	t.Parallel()
	var unlistedRequestCount atomic.Int64
	unlisted := startHTTPServer(t, func(http.ResponseWriter, *http.Request) { unlistedRequestCount.Add(1) })
	listed := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) {
		switch r.URL.Path {
		case "/away":
			http.Redirect(w, r, "http://"+unlisted, http.StatusFound)
		case "/near":
			http.Redirect(w, r, "/", http.StatusFound)
		case "/loop":
			http.Redirect(w, r, "/loop", http.StatusFound)
		case "/large":
			fmt.Fprint(w, strings.Repeat("x", 2048))
		case "/slow":
			<-r.Context().Done()
		default:
			w.Header().Set("X-Count", "7")
			w.WriteHeader(http.StatusTeapot)
			fmt.Fprint(w, "tea", r.Referer())
		}
	})
	n := newDiskFixture(t).openNode(runtime.Config{Limits: runtime.Limits{Document: runtime.KiB}})
	n.deployScript(runtime.Settings{}, "closed")
	n.deployScript(runtime.Settings{Allow: runtime.Allow{Hosts: []string{listed}}}, "open")
	n.expectResult(n.call("open", "fetch http://"+listed+"/near"), "success", "418 7 tea")
	n.expectResult(n.call("closed", "fetch http://"+listed), "fail_operation", "allow.hosts")
	for target, expected := range map[string]string{
		"http://" + unlisted: "allow.hosts", "http://" + listed + "/away": "allow.hosts", "http://" + listed + "@" + unlisted: "allow.hosts",
		"http://" + listed + "/loop": "more than 10 times", "http://" + listed + "/large": "document limit", "ftp://" + listed: "https://",
	} {
		n.expectResult(n.call("open", "fetch "+target), "fail_operation", expected)
	}
	n.expectResult(n.call("open", "fetch http://"+listed+"/slow", runtime.CallOptions{Timeout: 50 * time.Millisecond}), "timeout", "timeout")
	expectEqual(t, "requests to the host that is not listed", unlistedRequestCount.Load(), 0)
	n.expectError(errorOf(n.rt.Channels().Patch(t.Context(), "open", []byte(`{"allow":{"hosts":["https://a.test/"]}}`))), runtime.ErrInvalid, "no scheme or path")
}

func TestReplayKeepsHTTPKeysWithoutResendingOrStoringSecrets(t *testing.T) {
	t.Parallel()
	keys := make(chan string, 10)
	host := startHTTPServer(t, func(_ http.ResponseWriter, r *http.Request) { keys <- r.Header.Get("Idempotency-Key") })
	store := newDiskFixture(t).openStore()
	n := newDiskFixture(t).openNode(runtime.Config{Store: store})
	n.deployScript(runtime.Settings{Allow: runtime.Allow{Hosts: []string{host}}, Secrets: map[string]string{"key": "first-secret"}, Retry: runtime.Retry{Backoff: runtime.Duration(time.Millisecond)}}, "script")
	n.must(errorOf(n.rt.Notifications().Put(t.Context(), "go", runtime.NotifyConfig{})))
	fetch := "fetch http://" + host + "/\n"
	id := n.emit("script", fetch+fetch+"retry-until 2\nwait go k 1h\n"+fetch)
	n.waitUntil("the message is waiting", func() bool { return n.getStatus(id).State == runtime.Waiting })
	journal, err := store.Scan(t.Context(), runtime.DefaultTenant, queues.ScanRequest{Prefix: "@" + id, Limit: 10})
	if err != nil || len(journal) == 0 || bytes.Contains(journal[0].Value, []byte("first-secret")) {
		t.Fatalf("the journal is %v, %v", journal, err)
	}
	n.patchChannel("script", `{"secrets":{"key":"other-secret"}}`)
	n.must(errorOf(n.rt.Notify(t.Context(), "go", "k", nil)))
	expectEqual(t, "state", n.await(id).State, runtime.Succeeded)
	expectEqual(t, "requests", len(keys), 5)
	a, b, c, d, e := <-keys, <-keys, <-keys, <-keys, <-keys
	if a != c || b != d || a == b || e == a || e == b {
		t.Errorf("the keys are %q", []string{a, b, c, d, e})
	}
}

func TestSecretsAreRedacted(t *testing.T) {
	t.Parallel()
	const secret = "pass word/\"1\"\nsecond line"
	var log bytes.Buffer
	n := newDiskFixture(t).openNode(runtime.Config{Logger: slog.New(slog.NewTextHandler(&log, nil)), Functions: functions{
		"leak": newFunction(func(c *guest.Context) error {
			key := c.Secret("key")
			c.Logf("%s %s %q %s", c.Config("greeting"), key, key, url.QueryEscape(key))
			return fmt.Errorf("%d bytes: %s, %w", len(key), key, c.Call("repeat", []byte(key)).Err())
		}),
		"repeat": newFunction(func(c *guest.Context) error { panic(string(c.Document())) }),
	}})
	info, err := n.rt.Channels().Put(t.Context(), "leak", runtime.Settings{Processor: "leak", Config: map[string]string{"greeting": "hello"}, Secrets: map[string]string{"key": secret}})
	n.must(err)
	expectEqual(t, "the secret", info.Secrets["key"], runtime.Hidden)
	n.must(errorOf(n.rt.Channels().Put(t.Context(), "leak", info.Settings)))
	n.expectError(errorOf(n.rt.Channels().Put(t.Context(), "other", info.Settings)), runtime.ErrInvalid, "give its value")
	n.patchChannel("leak", `{"timeout":"1m"}`)
	n.expectResult(n.call("leak", ""), "fail_operation", fmt.Sprintf("%d bytes: [hidden], call repeat: panic: [hidden]", len(secret)))
	list, err := n.rt.Channels().List(t.Context())
	n.must(err)
	shown, _ := json.Marshal(list)
	if all := log.String() + string(shown); strings.Contains(all, "word") || strings.Contains(all, "second") || !strings.Contains(all, "hello [hidden]") {
		t.Error(all)
	}
}

// leakDocumentWAT prints, logs and fails with its document.
const leakDocumentWAT = `(module
	(import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
	(import "sluice_v1" "error_set" (func $error (param i32 i32)))
	(import "sluice_v1" "log" (func $log (param i32 i32 i32)))
	(import "wasi_snapshot_preview1" "fd_write" (func $print (param i32 i32 i32 i32) (result i32)))
	(memory (export "memory") 2)
	(func (export "process") (result i32) (local $size i32)
		(local.set $size (call $read (i32.const 16) (i32.const 100000)))
		(i32.store (i32.const 0) (i32.const 16))
		(i32.store (i32.const 4) (local.get $size))
		(drop (call $print (i32.const 2) (i32.const 0) (i32.const 1) (i32.const 8)))
		(call $log (i32.const 1) (i32.const 16) (local.get $size))
		(call $error (i32.const 16) (local.get $size))
		unreachable))`

func TestTruncatedOrEncodedSecretsAreRedacted(t *testing.T) {
	t.Parallel()
	const secret = "ÆØÅÞÐÆØÅÞÐßßßßß"
	var log bytes.Buffer
	n := newDiskFixture(t).openNode(runtime.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	n.deployPlugin(guestbuild.AssembleWAT(t, leakDocumentWAT), "process", runtime.Settings{Secrets: map[string]string{"key": secret}})
	shown := func(document string) string {
		log.Reset()
		return n.call("process", document).ErrorDetail + log.String()
	}
	for _, truncationLimit := range []int{1 << 10, 4 << 10, 64 << 10} {
		for size := truncationLimit - 30; size < truncationLimit+120; size += 10 {
			filler := strings.Repeat("~", size)
			for _, document := range []string{filler + secret, "panic: " + filler + secret, secret + filler} {
				if all := shown(document); strings.ContainsAny(all, secret) || strings.Count(log.String(), "~") != 2*size {
					t.Fatalf("with %d bytes of padding: %s", size, strings.ReplaceAll(all, "~", ""))
				}
			}
		}
	}
	for _, user := range []string{"a:", "ab:", "abc:"} {
		basic := base64.StdEncoding.EncodeToString([]byte(user + secret + "!"))
		if all := shown(basic); strings.Contains(all, basic[8:20]) {
			t.Error(all)
		}
	}
}

func TestAllowLimitsChannelsAndHostFunctions(t *testing.T) {
	t.Parallel()
	n := newDiskFixture(t).openNode(runtime.Config{
		Functions: functions{"use": newFunction(func(c *guest.Context) error {
			output, err := c.HostCall(string(c.Document()), []byte("in"))
			c.SetDocument(output)
			if failure, ok := errors.AsType[*guest.Error](err); ok && failure.Status == abi.StatusRetry {
				c.SetEdge("later")
				return nil
			}
			return err
		})},
		HostFunctions: map[string]runtime.HostFunction{
			"who": func(_ context.Context, c runtime.Caller, in []byte) ([]byte, error) {
				return fmt.Appendf(in, " %s/%s", c.Tenant, c.Channel), nil
			},
			"crash": func(context.Context, runtime.Caller, []byte) ([]byte, error) { panic("boom") },
			"busy": func(context.Context, runtime.Caller, []byte) ([]byte, error) {
				return nil, guest.Retry(errors.New("busy"))
			},
		},
	})
	n.expectResult(n.call("use", "who"), "fail_operation", "allow.functions")
	n.patchChannel("use", `{"allow":{"functions":["who","crash","busy","gone"]}}`)
	n.expectResult(n.call("use", "who"), "success", "in default/use")
	n.expectResult(n.call("use", "crash"), "fail_operation", "boom")
	n.expectResult(n.call("use", "busy"), "success,later", "")
	n.expectResult(n.call("use", "gone"), "fail_operation", "Config.HostFunctions")

	n.deployScript(runtime.Settings{Allow: runtime.Allow{Channels: []string{"a"}, Notifications: []string{}}}, "a", "b")
	n.expectResult(n.call("b", "call a print hi"), "success", "success[hi]")
	for script, expected := range map[string]string{"must b": "allow.channels", "emit b": "allow.channels", "reply b": "allow.channels", "notify x": "allow.notifications", "count k": "allow.state"} {
		n.expectResult(n.call("a", script), "fail_operation", expected)
	}
	n.patchChannel("b", `{"allow":{"channels":[]}}`)
	n.expectResult(n.call("b", "must a"), "fail_operation", "allow.channels")
}

func (n testNode) getStateSizes(channel string) map[string]int {
	n.Helper()
	sizes := map[string]int{}
	for options := (runtime.PageOptions{Limit: 1}); ; {
		page, err := n.rt.Channels().State(n.Context(), channel, "", options)
		n.must(err)
		for _, item := range page.Items {
			sizes[item.Key] = len(item.Value)
		}
		options.Cursor = page.Next
		if page.Next == "" {
			return sizes
		}
	}
}

func TestStateLosesNoUpdate(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		nodes := []testNode{s.openNode(runtime.Config{})}
		nodes[0].deployScript(runtime.Settings{Allow: runtime.Allow{State: true}}, "counter")
		if s.redis != nil {
			nodes = append(nodes, s.openNode(runtime.Config{}))
		}
		var senders sync.WaitGroup
		for i := range 8 {
			senders.Go(func() {
				n, script := nodes[i%len(nodes)], []string{"count a\ncount b", "count b\nmust counter count a"}[i/4]
				for range 10 {
					result, err := n.rt.Call(s.Context(), "counter", newMessage(script))
					_, emitErr := n.rt.Emit(s.Context(), "counter", newMessage(script))
					if err != nil || emitErr != nil || !result.Succeeded() {
						s.Error(err, emitErr, result)
					}
				}
			})
		}
		senders.Wait()
		nodes[0].waitUntilDrained("counter")
		expectEqual(s, "state", fmt.Sprint(nodes[0].getStateSizes("counter")), "map[a:160 b:160]")
	})
}

func TestStateIsCommittedWithTheMessage(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{"edit": newFunction(func(c *guest.Context) error {
			first, _ := c.CompareAndSetState("empty", nil, nil)
			second, _ := c.CompareAndSetState("empty", nil, nil)
			c.SetDocument(fmt.Append(nil, first, second, c.SetState("large", make([]byte, 1<<20)) != nil))
			return errors.Join(c.SetState("gone", []byte("x")), c.DeleteState("gone"), c.SetState("brief", nil, guest.StateOptions{TTL: time.Millisecond}))
		})}})
		n.patchChannel("edit", `{"allow":{"state":true}}`)
		n.expectResult(n.call("edit", ""), "success", "true false true")
		n.expectResult(n.call("edit", ""), "success", "false false true")
		n.waitUntil("one key is left", func() bool { return fmt.Sprint(n.getStateSizes("edit")) == "map[empty:0]" })

		settings := runtime.Settings{Allow: runtime.Allow{State: true}, Retry: runtime.Retry{Backoff: runtime.Duration(time.Millisecond)}}
		n.deployScript(settings, "a", "b")
		n.must(errorOf(n.rt.Notifications().Put(s.Context(), "go", runtime.NotifyConfig{})))
		n.expectResult(n.call("a", "count k\nfail no"), "fail_operation", "no")
		n.expectResult(n.call("a", "call a count k;fail no\ncount k\ncount k\ncall b count k"), "success", "fail_operation[]\n0\n1\nsuccess[0]")
		n.expectResult(n.await(n.emit("a", "count k\nwait go k 1ms\ncount k\nretry-until 3")).Result, "success", "2\ntimed out\n3")
		n.expectResult(n.call("a", "count k\nwait go k 1ms\ncount k"), "success", "4\ntimed out\n5")
		n.must(n.rt.Channels().Delete(s.Context(), "a", false))
		n.deployScript(settings, "a")
		expectEqual(s, "state", fmt.Sprint(n.getStateSizes("a"), n.getStateSizes("b")), "map[] map[k:1]")
	})
}

func TestHandleResultsGuardsStateReadByFailedAttempt(t *testing.T) {
	t.Parallel()
	var n testNode
	var concurrentWrite sync.Once
	grow := func(c *guest.Context) error {
		old, err := c.State("k")
		return errors.Join(err, c.SetState("k", append(old, '.')))
	}
	function := newFunction(func(c *guest.Context) error {
		if len(c.Document()) > 0 {
			return c.SetState("k", c.Document())
		}
		return grow(c)
	})
	function.HandleResults = func(ctx context.Context, c *guest.Context) (err error) {
		concurrentWrite.Do(func() { _, err = n.rt.Call(ctx, "grow", newMessage("12345")) })
		c.MarkFailed("on purpose")
		return errors.Join(err, grow(c))
	}
	n = newDiskFixture(t).openNode(runtime.Config{Functions: functions{"grow": function}})
	n.patchChannel("grow", `{"allow":{"state":true}}`)
	n.expectResult(n.await(n.emit("grow", "")).Result, "fail_operation", "on purpose")
	expectEqual(t, "the value's length", n.getStateSizes("grow")["k"], 7)
}
