//go:build wasip1

// Extism is a plug-in with one export for each of the Sluice guests beside it.
package main

import (
	"github.com/extism/go-pdk"

	"github.com/sluice/sluice/tests/bench/guests/work"
)

func main() {}

//go:wasmexport echo
func echo() int32 {
	pdk.Output(pdk.Input())
	return 0
}

//go:wasmexport transform
func transform() int32 {
	document, err := work.Transform(pdk.Input())
	if err != nil {
		pdk.SetError(err)
		return 1
	}
	pdk.Output(document)
	return 0
}

//go:wasmexport spin
func spin() int32 {
	pdk.Output(work.Spin(pdk.Input()))
	return 0
}
