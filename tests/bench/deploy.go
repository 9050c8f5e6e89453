package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"time"

	"github.com/sluice/sluice/runtime"
)

// firstReleaseCommit is the baseline for deployment times.
const firstReleaseCommit = "2405caa"

func init() {
	const name = "target/deploy/first"
	register(scenario{
		name: name, peer: "the first release", target: 2, byLatency: true,
		subject: func(e *env) round {
			printFigure(name+"/module", fmt.Sprintf("a Go module of %.1f MB", float64(len(e.buildGuest("extism")))/1e6), "", true)
			return measureFirstDeploy(e, newCommandLine(e, "").binary)
		},
		baseline: func(e *env) round { return measureFirstDeploy(e, e.buildBinary(extractFirstRelease(e))) },
	})
}

func extractFirstRelease(e *env) (directory string) {
	directory, archive := e.TempDir(), filepath.Join(e.TempDir(), "source.tar")
	for _, args := range [][]string{{"git", "-C", "../..", "archive", "-o", archive, firstReleaseCommit}, {"tar", "-xf", archive, "-C", directory}} {
		if log, err := exec.CommandContext(e.ctx, args[0], args[1:]...).CombinedOutput(); err != nil {
			e.Fatalf("%v: %v\n%s", args, err, log)
		}
	}
	return directory
}

// measureFirstDeploy uses the Extism plug-in, since it is the Go module that both releases run.
func measureFirstDeploy(e *env, binary string) round {
	module, inputs := e.buildGuest("extism"), generateOrders(e)
	return func() sample {
		server := &env{ctx: e.ctx}
		defer server.close()
		url, _ := newCommandLineOf(server, binary, "").startServer(server)
		c, start := server.newClient(url), time.Now()
		must(c.Deploy(e.ctx, "echo", module, "echo"))
		result := must(c.Call(e.ctx, "echo", runtime.Message{Document: inputs.at(0)}))
		elapsed := time.Since(start)
		e.check(inputs.check(0, result.Document))
		return sample{elapsed: elapsed, latencies: []time.Duration{elapsed}}
	}
}
