//go:build wasip1

// Bare is a module with no SDK. The host writes into its one input buffer, and reads the output in place.
package main

import (
	"unsafe"

	"github.com/sluice/sluice/tests/bench/guests/work"
)

func main() {}

var input, output []byte

//go:wasmexport reserve
func reserve(size uint32) uint64 {
	if cap(input) < int(size) {
		input = make([]byte, size)
	}
	input = input[:size]
	return span(input)
}

//go:wasmexport echo
func echo() uint64 { return span(input) }

//go:wasmexport transform
func transform() uint64 {
	var err error
	if output, err = work.Transform(input); err != nil {
		panic(err)
	}
	return span(output)
}

// span has the address in its high half, and the length in its low one.
func span(b []byte) uint64 {
	return uint64(uintptr(unsafe.Pointer(unsafe.SliceData(b))))<<32 | uint64(len(b))
}
