package main

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	idleScripts          = 1000
	idleScriptBytesLimit = 500e6

	// priceScript is work.Price, on the variable order.
	priceScript = `order.total = 0; for (const item of order.items) { item.sku = item.sku.toUpperCase(); order.total += item.quantity * item.cents; }`
)

// scriptWorkload is a workload as a Sluice handler, and as a function from text to text for the peer.
type scriptWorkload struct {
	workload
	handler, function string
}

var (
	echoScript      = scriptWorkload{echo, `(c) => c.text()`, `(text) => text`}
	transformScript = scriptWorkload{
		transform,
		`(c) => { const order = c.json(); ` + priceScript + ` return order; }`,
		`(text) => { const order = JSON.parse(text); ` + priceScript + ` return JSON.stringify(order); }`,
	}
	asyncEchoScript = scriptWorkload{workload: echo, handler: `async (c) => c.text()`}
)

func init() {
	const peer = "isolated-vm, new isolate"
	register(scenario{name: "target/script/echo/isolate", subject: echoScript.onSluice, peer: peer, baseline: echoScript.onNewIsolates, target: 100})
	register(scenario{name: "target/script/transform/isolate", subject: transformScript.onSluice, peer: peer, baseline: transformScript.onNewIsolates, target: 8})
	register(scenario{name: "target/script/echo/go", subject: echoScript.onSluice, peer: "Sluice, Go guest", baseline: echo.onSluice, target: 0.2})
	register(scenario{name: "target/script/echo/async", subject: asyncEchoScript.onSluice})
	register(scenario{name: "target/script/deploy", subject: measureScriptEdits, peer: "Sluice, Go guest", baseline: measureGoUploads, target: 20, byLatency: true})
	register(scenario{name: "target/script/idle", subject: measureWithIdleScripts})
}

// deployScript deploys source as TypeScript.
func (e *env) deployScript(rt *runtime.Runtime, name, source string) {
	e.deploy(rt, runtime.Channel{Name: name, Script: &runtime.Script{Language: runtime.KindTypeScript, Source: source}})
}

func (w scriptWorkload) onSluice(e *env) round {
	rt := e.openRuntime(onDisk)
	e.deployScript(rt, w.name, "export default "+w.handler)
	return w.measureCalls(e, rt)
}

// onNewIsolates uses the times that isolate.mjs reports.
func (w scriptWorkload) onNewIsolates(e *env) round {
	command := exec.CommandContext(e.ctx, "node", "--no-node-snapshot", "isolate.mjs")
	command.Stderr = os.Stderr
	stdin, err := command.StdinPipe()
	e.check(err)
	stdout, err := command.StdoutPipe()
	e.check(err)
	e.check(command.Start())
	e.Cleanup(func() {
		_ = stdin.Close()
		_ = command.Wait()
	})
	encoder, decoder := json.NewEncoder(stdin), json.NewDecoder(stdout)
	var reported sample
	run := w.newCallRound(e, func(document []byte) ([]byte, error) {
		var response struct {
			Output      string
			Nanoseconds time.Duration
		}
		e.check(encoder.Encode(map[string]string{"source": w.function, "document": string(document)}))
		err := decoder.Decode(&response)
		reported.elapsed, reported.latencies = reported.elapsed+response.Nanoseconds, append(reported.latencies, response.Nanoseconds)
		return []byte(response.Output), err
	})
	return func() sample {
		reported = sample{}
		run()
		return reported
	}
}

func measureScriptEdits(e *env) round {
	rt, editCount := e.openRuntime(onDisk), 0
	return func() sample {
		return timeCalls(10, func() {
			editCount++
			e.deployScript(rt, "edited", fmt.Sprintf("export const edit: number = %d;\nexport default %s", editCount, transformScript.handler))
		})
	}
}

// measureGoUploads deploys the transform guest with a new custom section each time, so that it is compiled as an edit would be.
func measureGoUploads(e *env) round {
	rt, module, editCount := e.openRuntime(onDisk), e.buildGuest("transform"), uint32(0)
	return func() sample {
		return timeCalls(1, func() {
			editCount++
			e.deploy(rt, runtime.Channel{Name: "edited", Module: binary.BigEndian.AppendUint32(slices.Concat(module, []byte("\x00\x09\x04edit")), editCount)})
		})
	}
}

// measureImageBytes returns the memory of the process's snapshots, of which the resident size counts only the mapped pages.
func measureImageBytes(e *env) (total float64) {
	descriptors, err := filepath.Glob("/proc/self/fd/*")
	e.check(err)
	for _, descriptor := range descriptors {
		target, _ := os.Readlink(descriptor) // The descriptor that Glob used is closed.
		if info, err := os.Stat(descriptor); err == nil && strings.HasPrefix(target, "/memfd:") {
			total += 512 * float64(info.Sys().(*syscall.Stat_t).Blocks)
		}
	}
	return total
}

// measureWithIdleScripts prints the memory that the scripts add, just after a call to each and once they are idle.
func measureWithIdleScripts(e *env) round {
	rt, document := e.openRuntime(onDisk), generateOrders(e).at(0)
	e.deployScript(rt, echo.name, "export default "+echoScript.handler)
	measureMemory := func() float64 {
		debug.FreeOSMemory()
		return e.readResidentBytes("RssAnon") + measureImageBytes(e)
	}
	before := measureMemory()
	for i := range idleScripts {
		source := fmt.Sprintf("export const serial = %d;\nexport default %s", i, echoScript.handler)
		e.deploy(rt, runtime.Channel{Name: fmt.Sprint("script-", i), Script: &runtime.Script{Language: runtime.KindJavaScript, Source: source}})
	}
	for i := range idleScripts {
		e.checkEcho(rt, fmt.Sprint("script-", i), document)
	}
	busy := measureMemory() - before
	time.Sleep(idleTime)
	idle := measureMemory() - before
	start := time.Now()
	e.checkEcho(rt, "script-0", document)
	printFigure("target/script/idle/memory", fmt.Sprintf("%d scripts: %+.0f MB just after a call to each, %+.0f MB %s later; the next call to the longest idle took %s",
		idleScripts, busy/1e6, idle/1e6, idleTime, time.Since(start).Round(10*time.Microsecond)), "under 500 MB", idle < idleScriptBytesLimit)
	return echo.measureCalls(e, rt)
}
