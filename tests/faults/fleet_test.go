//go:build linux

package faults

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/faultproxy"
	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/plan"
	"github.com/sluice/sluice/tests/harness"
)

const lease = 400 * time.Millisecond

var persistentRetry = runtime.Retry{MaxAttempts: 1000, Backoff: runtime.Duration(10 * time.Millisecond), MaxBackoff: runtime.Duration(lease)}

// fleet is the servers of one trial. Its methods are for the test's own goroutine.
type fleet struct {
	t     *testing.T
	store store
	nodes []*node
	// modules are two versions of the guest.
	modules [2][]byte
}

// node has a proxy that keeps one address for clients across its restarts.
type node struct {
	*harness.Node
	proxy *faultproxy.Proxy
}

func (n *node) updateProxyTarget() { n.proxy.SetTarget(strings.TrimPrefix(n.URL, "http://")) }

// startFleet starts nodes with every channel of package plan.
func startFleet(t *testing.T, kind storeKind, cache string) *fleet {
	f, module := startCheckoutFleet(t, kind, cache), guestbuild.BuildGo(t, "testdata/guest")
	// An empty custom section, named "2", makes another version.
	f.modules = [2][]byte{module, slices.Concat(module, []byte{0, 2, 1, '2'})}
	f.configure()
	return f
}

// startCheckoutFleet starts nodes with only the checkout example. They share one directory of compiled code, which saves each a few seconds.
func startCheckoutFleet(t *testing.T, kind storeKind, cache string) *fleet {
	f := &fleet{t: t, store: kind.start(t)}
	for range kind.nodes {
		n := &node{harness.New(t, harness.Options{Redis: f.store.url, Args: []string{"--lease", lease.String()}}), faultproxy.Start(t, "")}
		harness.RequireNoError(t, os.Symlink(cache, filepath.Join(n.DataDirectory, "cache")))
		n.Start()
		n.updateProxyTarget()
		f.nodes = append(f.nodes, n)
	}
	f.configureCheckout()
	return f
}

// compileMutex lets one trial populate the compilation cache while the others wait.
var compileMutex sync.Mutex

func (f *fleet) configure() {
	compileMutex.Lock()
	defer compileMutex.Unlock()
	t, n, ctx := f.t, f.nodes[0], harness.NewContext(f.t)
	for _, name := range []string{plan.Signal, plan.Event} {
		_, err := n.Client.Notifications().Put(ctx, name, runtime.NotifyConfig{Schema: json.RawMessage(`{"type":"string"}`)})
		harness.RequireNoError(t, err)
	}
	settings := map[string]runtime.Settings{
		plan.Order:    {Routes: map[string][]string{abi.EdgeSuccess: {plan.Routed}, abi.EdgeFail: {plan.Routed}}},
		plan.Received: {Receive: runtime.Receive{Config: plan.Event}},
		plan.File:     {Processor: "csv", Records: &runtime.Records{To: plan.Record}},
	}
	for _, name := range append([]string{plan.Record}, queuedChannels...) {
		s := settings[name]
		s.Allow.State, s.Concurrency = true, 32
		s.Retry = persistentRetry
		if name != plan.File {
			n.Deploy(name, f.modules[0])
		}
		_, err := n.Client.Channels().Put(ctx, name, s)
		harness.RequireNoError(t, err)
	}
	n.Deploy(plan.Order, f.modules[1])
}

// newClients returns a client for each node. They make one attempt, because the load generator retries on any node.
func (f *fleet) newClients() (clients []*client.Client) {
	for _, n := range f.nodes {
		c, err := client.New(client.Config{URL: "http://" + n.proxy.Addr(), Token: harness.Token, Attempts: 1})
		harness.RequireNoError(f.t, err)
		f.t.Cleanup(c.Close)
		clients = append(clients, c)
	}
	return clients
}
