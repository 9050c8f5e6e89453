package wasm

import (
	"bytes"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
)

type resourceUsage struct{ residentPages, mappings, descriptors int }

func measureResources(t *testing.T) (f resourceUsage) {
	t.Helper()
	// Machine code is unmapped by finalizers, which a first collection only queues.
	runtime.GC()
	debug.FreeOSMemory()
	read := func(name string) []byte {
		content, err := os.ReadFile("/proc/self/" + name)
		if err != nil {
			t.Fatal(err)
		}
		return content
	}
	if _, err := fmt.Sscan(string(read("statm")), new(int), &f.residentPages); err != nil {
		t.Fatal(err)
	}
	descriptors, err := os.ReadDir("/proc/self/fd")
	if err != nil {
		t.Fatal(err)
	}
	f.mappings, f.descriptors = bytes.Count(read("maps"), []byte("\n")), len(descriptors)
	return f
}

func TestUnloadedModulesLeakNoResources(t *testing.T) {
	e := newEngine(t, EngineConfig{})
	wasm := guestbuild.AssembleWAT(t, "(module"+importsWAT+`(data (i32.const 0) "number")
		(func (export "_initialize") (drop (memory.grow (i32.const 8))) (memory.fill (i32.const 8) (i32.const 1) (i32.const 0x80000)))
		(func (export "process") (result i32) (call $write (i32.const 0) (i32.const 6)) (i32.const 0)))`)
	var before resourceUsage
	var handles []*Module
	for i := range 300 {
		if i == 50 {
			before = measureResources(t)
		}
		number := fmt.Sprintf("%06d", i)
		spec := newSpec(bytes.Replace(wasm, []byte("number"), []byte(number), 1))
		handles = append(handles, prepareModule(t, e, spec))
		checkOutput(t, handles[i], "", number)
		e.UnloadModule(spec.Hash)
	}
	// A leak would be 250 descriptors or mappings, or 125 MiB.
	for deadline := time.Now().Add(10 * time.Second); ; {
		after := measureResources(t)
		if after.descriptors <= before.descriptors+5 && after.mappings <= before.mappings+100 &&
			(after.residentPages-before.residentPages)*os.Getpagesize() <= 48*mib {
			t.Logf("from %+v to %+v", before, after)
			break
		}
		if time.Now().After(deadline) {
			t.Fatalf("the process grew from %+v to %+v", before, after)
		}
	}
	runtime.KeepAlive(handles)
}
