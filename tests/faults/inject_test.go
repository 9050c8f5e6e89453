//go:build linux

package faults

import (
	"math/rand/v2"
	"slices"
	"syscall"
	"time"

	"github.com/sluice/sluice/internal/faultproxy"
)

// fault injects a failure, reverts it, and reports whether it took effect.
type fault struct {
	name   string
	inject func(*injector) (isInjected bool)
}

func newUnconditionalFault(name string, inject func()) fault {
	return fault{name, func(*injector) bool { inject(); return true }}
}

// everyFourthTime injects f on one call in four, starting with the first. It is for faults that last seconds.
func everyFourthTime(f fault) fault {
	callCount := 0
	return fault{f.name, func(in *injector) bool {
		callCount++
		return callCount%4 == 1 && f.inject(in)
	}}
}

var nodeFaults = []fault{
	{"kill", (*injector).kill},
	{"stall", (*injector).stall},
	{"client-reply", func(in *injector) bool {
		return dropReply(in.pickNode().proxy, "POST /v1/emit", "POST /v1/requests", "/notify?", "/wait?")
	}},
	{"client-connections", func(in *injector) bool { in.pickNode().proxy.CloseConnections(); return true }},
}

// injector takes faults from a shuffled queue, so that even a short trial has every kind.
type injector struct {
	*fleet
	random    *rand.Rand
	remaining []fault
	counts    map[string]int
	// killable are the nodes that may be killed.
	killable []*node
}

func newInjector(f *fleet, random *rand.Rand) *injector {
	return &injector{fleet: f, random: random, counts: map[string]int{}, killable: f.nodes}
}

// injectNext injects one fault.
func (in *injector) injectNext(excludeFirstNode bool) {
	if excludeFirstNode {
		in.killable = in.nodes[1:]
	}
	for {
		if len(in.remaining) == 0 {
			in.remaining = slices.Concat(nodeFaults, in.store.faults)
			in.random.Shuffle(len(in.remaining), func(i, j int) { in.remaining[i], in.remaining[j] = in.remaining[j], in.remaining[i] })
		}
		next := in.remaining[0]
		in.remaining = in.remaining[1:]
		in.sleepRandomly(0, 30*time.Millisecond)
		if next.inject(in) {
			in.counts[next.name]++
			return
		}
	}
}

func (in *injector) pickNode() *node { return in.nodes[in.random.IntN(len(in.nodes))] }

func (in *injector) sleepRandomly(minimum, maximum time.Duration) {
	time.Sleep(minimum + time.Duration(in.random.Int64N(int64(maximum-minimum))))
}

func (in *injector) kill() bool {
	if len(in.killable) == 0 {
		return false
	}
	n := in.killable[in.random.IntN(len(in.killable))]
	// Another program may get the port once the node has gone, so the proxy must forget it first.
	n.proxy.SetTarget("")
	n.Kill()
	n.Start()
	n.updateProxyTarget()
	return true
}

func (in *injector) stall() bool {
	n := in.pickNode()
	n.Signal(syscall.SIGSTOP)
	in.sleepRandomly(lease*9/8, 2*lease)
	n.Signal(syscall.SIGCONT)
	return true
}

// dropReply drops the reply to the next request with each marker, and reports whether one was dropped within a lease.
func dropReply(proxy *faultproxy.Proxy, markers ...string) bool {
	var armed []<-chan []byte
	for _, marker := range markers {
		armed = append(armed, proxy.DropReply(marker))
	}
	return waitUntil(lease, func() bool {
		return slices.ContainsFunc(armed, func(lost <-chan []byte) bool { return len(lost) > 0 })
	})
}

// waitUntil polls condition, and reports whether it became true within timeout.
func waitUntil(timeout time.Duration, condition func() bool) bool {
	for deadline := time.Now().Add(timeout); !condition(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
