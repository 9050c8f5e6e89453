package main

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/bench/guests/steps"
)

const (
	concurrentWorkflowCount = 4 * producers
	serialWorkflowCount     = 20
)

// workflowEngine starts an engine, and returns a function that runs one workflow until its result is stored.
type workflowEngine func(*env) func(input string) (string, error)

func init() {
	// Sluice is used through the same kind of interface as the peer: Restate's is HTTP, and DBOS is a library.
	for _, peer := range []struct {
		name, description string
		start             workflowEngine
		newAdapter        func(*env, *runtime.Runtime) adapter
	}{{"restate", "Restate, ten Run steps", startRestate, newHTTPAdapter}, {"dbos", "DBOS on PostgreSQL, ten steps", startDBOS, newGoAdapter}} {
		for _, c := range []struct {
			name, channel string
			measure       func(workflowEngine) setupFunc
			target        float64
		}{
			{"checkpoint", "checkpoint", measureConcurrentWorkflows, 8},
			{"request", "request", measureConcurrentWorkflows, 2},
			{"serial", "checkpoint", measureSerialWorkflows, 2},
			{"serial-request", "request", measureSerialWorkflows, 0},
		} {
			register(scenario{
				name: "target/workflow/" + c.name + "/" + peer.name, subject: c.measure(startSluiceWorkflow(c.channel, peer.newAdapter)),
				peer: peer.description, baseline: c.measure(peer.start), target: c.target,
			})
		}
	}
}

func startSluiceWorkflow(channel string, newAdapter func(*env, *runtime.Runtime) adapter) workflowEngine {
	return func(e *env) func(string) (string, error) {
		rt := e.openRuntime(onDisk)
		for _, name := range []string{channel, "step"} {
			e.deploy(rt, runtime.Channel{Name: name, Module: e.buildGuest("workflow")})
		}
		sender := newAdapter(e, rt)
		return func(input string) (string, error) {
			status, err := sender.Request(e.ctx, channel, runtime.Message{Document: []byte(input)}, runtime.RequestOptions{Sync: true})
			return string(status.Document), err
		}
	}
}

func measureConcurrentWorkflows(start workflowEngine) setupFunc {
	return measureWorkflows(start, concurrentWorkflowCount, runOnProducers)
}

func measureSerialWorkflows(start workflowEngine) setupFunc {
	return measureWorkflows(start, serialWorkflowCount, func(e *env, count int, do func(int) error) {
		for i := range count {
			e.check(do(i))
		}
	})
}

func measureWorkflows(start workflowEngine, count int, runAll func(e *env, count int, do func(i int) error)) setupFunc {
	return func(e *env) round {
		runWorkflow := start(e)
		return func() sample {
			s, roundStart := sample{latencies: make([]time.Duration, count)}, time.Now()
			s.allocations = countAllocations(func() {
				runAll(e, count, func(i int) error {
					input, sent := strconv.Itoa(i), time.Now()
					result, err := runWorkflow(input)
					s.latencies[i] = time.Since(sent)
					if expected := input + strings.Repeat("+", steps.Count); err == nil && result != expected {
						return fmt.Errorf("workflow %d returned %q, expected %q", i, result, expected)
					}
					return err
				})
				s.elapsed = time.Since(roundStart)
			})
			return s
		}
	}
}
