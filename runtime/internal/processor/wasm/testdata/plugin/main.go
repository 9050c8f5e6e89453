//go:build wasip1

// Plugin is an Extism plug-in that does not use the Sluice SDK.
package main

import (
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync"

	"github.com/extism/go-pdk"
)

var (
	callCount int
	// fixed must give the same numbers in every message.
	fixed = rand.NewChaCha8([32]byte{1})
)

// These calls make the runtime's generator derive new seeds several times.
func init() {
	for range 1000 {
		rand.Uint64()
	}
	fixed.Uint64()
}

func main() {}

//go:wasmexport run
func run() int32 {
	callCount++
	switch input := pdk.Input(); string(input) {
	case "count":
		pdk.SetVarInt("calls", pdk.GetVarInt("calls")+callCount)
		pdk.OutputString(strconv.Itoa(pdk.GetVarInt("calls")))
	case "random":
		pdk.OutputString(strconv.FormatUint(rand.Uint64(), 16))
	case "fixed":
		pdk.OutputString(strconv.FormatUint(fixed.Uint64(), 16))
	case "fail":
		pdk.Log(pdk.LogWarn, "about to fail")
		pdk.SetVar("return.statuscode", []byte("422"))
		pdk.SetErrorString("no such order")
		return 1
	case "panic":
		explode()
	case "runnable goroutine":
		go pdk.Log(pdk.LogInfo, "from a goroutine")
	case "blocked goroutine":
		go func() { select {} }()
		runtime.Gosched()
	case "finished goroutine":
		var group sync.WaitGroup
		group.Go(func() {
			// Each of these makes the runtime start a goroutine of its own.
			runtime.SetFinalizer(new(string), func(*string) {})
			runtime.AddCleanup(new(string), func(int) {}, 0)
			runtime.GC()
		})
		group.Wait()
	default:
		pdk.Output(input)
	}
	return 0
}

//go:noinline
func explode() { panic("out of stock") }
