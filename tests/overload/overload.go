// Package overload sends one tenant's excessive loads to a sluice serve process on this machine,
// and measures its peak resident size and the latency of another tenant. The tests and the benchmarks share it.
package overload

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

const (
	busyTenant = "busy"
	// OtherTenant has the channel echo, which must keep responding.
	OtherTenant = "other"

	probeInterval = 100 * time.Millisecond
	// endlessProbeCount is the number of probes after which an endless load is cancelled.
	endlessProbeCount = 20
)

// Node is a server under load.
type Node struct {
	// Restart stops the process if it runs, and starts it on the same data with this --memory.
	Restart func(memory runtime.Size) (url string, pid int)
	// Token is the first token.
	Token string

	url                     string
	busyClient, otherClient *client.Client
	// messageID is set by storeLargeMessage.
	messageID string
}

// Result holds the measurements of one load.
type Result struct {
	// PeakResident is the process's VmHWM.
	PeakResident runtime.Size
	// SlowestProbe is the longest call of the other tenant. The first loads its module from the disk cache.
	SlowestProbe time.Duration
	// ServedCount and RefusedCount are the requests that got the load's expected status, and 429.
	ServedCount, RejectedCount int64
}

// Measure sends count of load's requests at once, while another tenant calls probeModule, which must echo.
// It returns an error if one of those calls fails, or if a request gets an unexpected response.
func (n *Node) Measure(ctx context.Context, load Load, count int, probeModule []byte) (result Result, err error) {
	if _, err := n.restart(load.Memory); err != nil {
		return result, err
	}
	if err := n.prepare(ctx, load, probeModule); err != nil {
		return result, fmt.Errorf("prepare the load: %w", err)
	}
	pid, err := n.restart(load.Memory)
	if err != nil {
		return result, err
	}
	defer n.closeClients()
	loadCtx, cancelLoad := context.WithCancel(ctx)
	defer cancelLoad()
	var requests errgroup.Group
	var servedCount, rejectedCount atomic.Int64
	for index := range count {
		requests.Go(func() error {
			request := load.getRequest(n, index)
			request.leavesResponseUnread = load.IsEndless
			switch status, start, err := n.send(loadCtx, request); {
			case status == load.status:
				servedCount.Add(1)
			case status == http.StatusTooManyRequests:
				rejectedCount.Add(1)
			case load.IsEndless && status == 0:
				// It was cancelled, or its connection was closed.
			case err != nil:
				return fmt.Errorf("request %d: %w", index, err)
			default:
				return fmt.Errorf("request %d: got status %d and %q, expected status %d or 429", index, status, start, load.status)
			}
			return nil
		})
	}
	var loadErr error
	loadEnded := make(chan struct{})
	go func() {
		loadErr = requests.Wait()
		close(loadEnded)
	}()
	for probeCount, isLoading := 0, true; isLoading && err == nil; probeCount++ {
		select {
		case <-loadEnded:
			isLoading = false
		case <-time.After(probeInterval):
			isLoading = !load.IsEndless || probeCount < endlessProbeCount
		}
		start := time.Now()
		err = n.probe(ctx)
		result.SlowestProbe = max(result.SlowestProbe, time.Since(start))
	}
	cancelLoad()
	<-loadEnded
	if err != nil {
		return result, err
	}
	result.ServedCount, result.RejectedCount = servedCount.Load(), rejectedCount.Load()
	result.PeakResident, err = readPeakResident(pid)
	return result, errors.Join(loadErr, err)
}

func (n *Node) restart(memory runtime.Size) (pid int, err error) {
	n.closeClients()
	n.url, pid = n.Restart(memory)
	if n.busyClient, err = client.New(client.Config{URL: n.url, Token: n.Token, Tenant: busyTenant}); err == nil {
		n.otherClient, err = client.New(client.Config{URL: n.url, Token: n.Token, Tenant: OtherTenant})
	}
	return pid, err
}

func (n *Node) closeClients() {
	if n.otherClient != nil {
		n.busyClient.Close()
		n.otherClient.Close()
	}
}

func (n *Node) prepare(ctx context.Context, load Load, probeModule []byte) error {
	root, err := client.New(client.Config{URL: n.url, Token: n.Token})
	if err != nil {
		return err
	}
	defer root.Close()
	for _, tenant := range []string{busyTenant, OtherTenant} {
		if _, err := root.Tenants().Put(ctx, tenant, runtime.Caps{}); err != nil {
			return err
		}
	}
	if _, err := n.otherClient.Deploy(ctx, "echo", probeModule, ""); err != nil {
		return err
	}
	if _, err := n.busyClient.Deploy(ctx, "echo", EchoModule(), ""); err != nil || load.prepare == nil {
		return err
	}
	return load.prepare(ctx, n)
}

// probe makes a call as the other tenant, with a body that is large enough to be charged.
func (n *Node) probe(ctx context.Context) error {
	document := []byte(getPadding()[:4*runtime.UnchargedBytes])
	result, err := n.otherClient.Call(ctx, "echo", runtime.Message{Document: document})
	if err != nil {
		return fmt.Errorf("the other tenant's call: %w", err)
	}
	if !bytes.Equal(result.Document, document) {
		return fmt.Errorf("the other tenant's call: got %d bytes and the error %q, expected its %d bytes back", len(result.Document), result.ErrorDetail, len(document))
	}
	return nil
}

var peakResidentLine = regexp.MustCompile(`VmHWM:\s*(\d+) kB`)

func readPeakResident(pid int) (runtime.Size, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, err
	}
	line := peakResidentLine.FindSubmatch(status)
	if line == nil {
		return 0, fmt.Errorf("process %d has no VmHWM, so it has exited", pid)
	}
	kib, err := strconv.ParseInt(string(line[1]), 10, 64)
	return runtime.Size(kib) * runtime.KiB, err
}
