package main

import (
	"bufio"
	"io"
	"os"
	"regexp"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

// The restart scenarios use no adapter: they open a runtime, or start sluice serve.
func init() {
	for _, size := range sizes {
		registerSized("feature/restart/go/disk", size, func(e *env) round {
			dir := e.TempDir()
			return measureReopen(e, size, func(*env) (queues.Store, error) { return diskqueue.Open(dir) })
		})
		registerSized("feature/restart/go/redis", size, func(e *env) round { return measureReopen(e, size, onRedis) })
	}
	registerSized("feature/restart/cli/disk", baseSize, measureServeRestart)
}

// measureReopen times a runtime from its start until it has answered a request of this size.
func measureReopen(e *env, size documentSize, open func(*env) (queues.Store, error)) round {
	e.check(e.openRuntime(open, "echo").Close(e.ctx))
	inputs := e.getDocuments(size)
	return newBoundedRound(size, func(i int, timed func(func())) {
		instanceEnv := &env{ctx: e.ctx, server: e.server}
		defer instanceEnv.close()
		var status runtime.Status
		timed(func() {
			status = must(instanceEnv.openRuntime(open).Request(e.ctx, "echo", runtime.Message{Document: inputs.at(i)}, runtime.RequestOptions{Sync: true}))
		})
		e.check(inputs.check(i, status.Document))
	})
}

var listeningPattern = regexp.MustCompile(`msg=listening .*url=(\S+)`)

// startServer runs sluice serve, with these further flags, until e is closed.
func (c commandLine) startServer(e *env, flags ...string) (url string, pid int) {
	cmd := c.command(e.ctx, append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	log := must(cmd.StderrPipe())
	e.check(cmd.Start())
	e.Cleanup(func() {
		if cmd.Process.Signal(os.Interrupt) != nil {
			_ = cmd.Process.Kill()
		}
		_, _ = io.Copy(io.Discard, log)
		_ = cmd.Wait()
	})
	var last string
	for lines := bufio.NewScanner(log); lines.Scan(); last = lines.Text() {
		if match := listeningPattern.FindStringSubmatch(lines.Text()); match != nil {
			return match[1], cmd.Process.Pid
		}
	}
	e.Fatalf("sluice serve ended: %s", last)
	return "", 0
}

// measureServeRestart is measureReopen for a sluice serve process.
func measureServeRestart(e *env) round {
	cli, inputs := newCommandLine(e, ""), e.getDocuments(baseSize)
	serve := func(instanceEnv *env) *client.Client {
		url, _ := cli.startServer(instanceEnv)
		return instanceEnv.newClient(url)
	}
	first := &env{ctx: e.ctx}
	defer first.close()
	must(serve(first).Deploy(e.ctx, "echo", e.buildGuest("echo"), ""))
	return newBoundedRound(baseSize, func(i int, timed func(func())) {
		instanceEnv := &env{ctx: e.ctx}
		defer instanceEnv.close()
		var status runtime.Status
		timed(func() {
			status = must(serve(instanceEnv).Request(e.ctx, "echo", runtime.Message{Document: inputs.at(i)}, runtime.RequestOptions{Sync: true}))
		})
		e.check(inputs.check(i, status.Document))
	})
}
