package harness

import (
	"slices"
	"syscall"
	"testing"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

// Token is every node's token, unless its Options.Env says otherwise.
const Token = "harness-token"

// Options describe a node. The zero value is one on its own disk store.
type Options struct {
	// Redis is the URL of a store that nodes may share.
	Redis string
	// Args are additional flags for sluice serve, and Env additional environment variables.
	Args, Env []string
}

// SecretKey is the key of nodes on Redis.
const SecretKey = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

// ForEachStore runs a subtest on the disk store, and one on a Redis of its own.
func ForEachStore(t *testing.T, test func(*testing.T, Options)) {
	t.Run("disk", func(t *testing.T) { test(t, Options{}) })
	t.Run("redis", func(t *testing.T) { test(t, Options{Redis: redistest.Start(t).URL()}) })
}

// Node is a server and its data directory. Its methods are for the test's own goroutine.
type Node struct {
	// Options take effect at the next Start.
	Options
	// DataDirectory is the data directory, which outlives a restart.
	DataDirectory string
	// URL and Client belong to the latest Process.
	*Process
	URL    string
	Client *client.Client

	t testing.TB
}

// Start runs a node on a free loopback port until the test ends. A test that fails shows its log.
func Start(t testing.TB, options Options) *Node {
	t.Helper()
	n := New(t, options)
	n.Start()
	return n
}

// New makes a node that has not started, so that a test can prepare its data directory.
func New(t testing.TB, options Options) *Node {
	return &Node{Options: options, DataDirectory: t.TempDir(), t: t}
}

// Start runs a stopped or killed node again, on the same data and a new port.
func (n *Node) Start() {
	t := n.t
	t.Helper()
	env := []string{"SLUICE_TOKEN=" + Token, "SLUICE_DATA=" + n.DataDirectory, "SLUICE_REDIS=" + n.Redis}
	if n.Redis != "" {
		env = append(env, "SLUICE_SECRET_KEY="+SecretKey)
	}
	shell := Shell{Env: slices.Concat(env, n.Env)}
	n.Process = shell.Start(t, append([]string{"serve", "--listen", "127.0.0.1:0"}, n.Args...)...)
	n.URL = n.Log.WaitForMatch(t, `msg=listening .*url=(\S+) `)[1]
	var err error
	n.Client, err = client.New(client.Config{URL: n.URL, Token: Token})
	RequireNoError(t, err)
	t.Cleanup(n.Client.Close)
}

// Stop sends SIGTERM, and fails the test unless the process exits cleanly.
func (n *Node) Stop() {
	n.t.Helper()
	n.Client.Close()
	n.Signal(syscall.SIGTERM)
	if status := n.Wait(); status != 0 {
		n.t.Fatalf("the server exited with %d after SIGTERM", status)
	}
}

// Shell runs commands against this node.
func (n *Node) Shell() Shell {
	return Shell{Env: []string{"SLUICE_SERVER=" + n.URL, "SLUICE_TOKEN=" + Token}}
}

// Deploy uploads a module, or ends the test.
func (n *Node) Deploy(name string, module []byte) runtime.ChannelInfo {
	n.t.Helper()
	info, err := n.Client.Deploy(NewContext(n.t), name, module, "")
	RequireNoError(n.t, err)
	return info
}
