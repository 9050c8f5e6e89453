package tests

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"sync"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

// loadBalancer gives a browser script one URL for several nodes, which it restarts or freezes on POST /test-control/{command}.
type loadBalancer struct {
	*httptest.Server
	t        *testing.T
	nodes    []*harness.Node
	commands chan nodeCommand

	mutex sync.Mutex
	// unfrozen is open while requests are held, as a stopped process would hold them.
	unfrozen chan struct{}
	targets  []*url.URL
	// requestCounts is by path, so that a page that polls an even number of routes still reaches every node with each.
	requestCounts map[string]int
}

type nodeCommand struct {
	name string
	done chan struct{}
}

func startLoadBalancer(t *testing.T, nodes []*harness.Node) *loadBalancer {
	b := &loadBalancer{t: t, nodes: nodes, commands: make(chan nodeCommand), unfrozen: make(chan struct{}), requestCounts: map[string]int{}}
	close(b.unfrozen)
	b.updateTargets()
	mux := http.NewServeMux()
	mux.Handle("/", &httputil.ReverseProxy{Rewrite: b.selectTarget, ErrorLog: log.New(io.Discard, "", 0)})
	mux.HandleFunc("POST /test-control/{command}", func(_ http.ResponseWriter, r *http.Request) {
		command := nodeCommand{r.PathValue("command"), make(chan struct{})}
		select {
		case b.commands <- command:
			<-command.done
		case <-t.Context().Done():
		}
	})
	b.Server = httptest.NewServer(mux)
	t.Cleanup(b.Close)
	return b
}

func (b *loadBalancer) updateTargets() {
	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.targets = nil
	for _, node := range b.nodes {
		target, err := url.Parse(node.URL)
		harness.RequireNoError(b.t, err)
		b.targets = append(b.targets, target)
	}
}

func (b *loadBalancer) selectTarget(request *httputil.ProxyRequest) {
	b.mutex.Lock()
	unfrozen := b.unfrozen
	b.mutex.Unlock()
	select {
	case <-unfrozen:
	case <-b.t.Context().Done():
	}

	b.mutex.Lock()
	defer b.mutex.Unlock()
	b.requestCounts[request.In.URL.Path]++
	request.SetURL(b.targets[b.requestCounts[request.In.URL.Path]%len(b.targets)])
}

// serveCommandsDuring runs script, and applies its commands on the test's goroutine, as the methods of a node require.
func (b *loadBalancer) serveCommandsDuring(script *exec.Cmd) {
	result := make(chan error, 1)
	go func() { result <- runWithOutput(script) }()
	for {
		select {
		case command := <-b.commands:
			b.applyCommand(command)
		case err := <-result:
			harness.RequireNoError(b.t, err)
			return
		}
	}
}

func (b *loadBalancer) applyCommand(command nodeCommand) {
	defer close(command.done)
	switch command.name {
	case "freeze":
		b.mutex.Lock()
		defer b.mutex.Unlock()
		b.unfrozen = make(chan struct{})
	case "unfreeze":
		close(b.unfrozen)
	case "restart":
		for _, node := range b.nodes {
			node.Stop()
			node.Start()
			b.updateTargets()
		}
	default:
		b.t.Fatalf("command is %q, expected freeze, unfreeze or restart", command.name)
	}
}
