//go:build wasip1

package main

import (
	"errors"
	"iter"
	"reflect"
	"runtime"
	"unsafe"
)

// recovered resumes functions at their calls to deferreturn, with both open-coded and heap-allocated defers.
//
//go:wasmexport recovered
func recovered(n uint32) (sum uint32) {
	for i := range n % 16 {
		sum = sum*31 + recoverOnce(i) + recoverInLoop(i)
	}
	return sum
}

func recoverOnce(i uint32) (result uint32) {
	defer func() {
		if recover() != nil {
			result = i + 100
		}
	}()
	var pointer *uint32
	if i%3 == 0 {
		panic(errors.New("failed on purpose"))
	}
	if i%3 == 1 {
		pointer = &i
	}
	return *pointer
}

func recoverInLoop(i uint32) (result uint32) {
	defer func() { _ = recover() }()
	values := make([]uint32, 4)
	for j := range i {
		defer func() { result += j }() // A defer in a loop is not open-coded.
		values[j]++
	}
	return values[0]
}

// moved grows and shrinks stacks that are in use, and switches between coroutines.
//
//go:wasmexport moved
func moved(n uint32) (sum uint32) {
	next, stop := iter.Pull(func(yield func(uint32) bool) {
		for i := uint32(0); yield(descend(i*n%300, &sum)); i++ {
			runtime.GC()
		}
	})
	defer stop()
	for range 3 {
		value, _ := next()
		sum += uint32(reflect.ValueOf(descend).Call([]reflect.Value{reflect.ValueOf(value % 50), reflect.ValueOf(&sum)})[0].Uint())
	}
	return sum
}

func descend(depth uint32, outer *uint32) uint32 {
	var frame [40]uint32
	frame[depth%40] = *outer + depth
	if depth > 0 {
		frame[0] += descend(depth-1, &frame[depth%40])
	}
	return frame[0] ^ frame[39]
}

// load reads two adjacent words, which share a bounds check.
//
//go:wasmexport load
func load(address uint32) uint32 {
	words := (*[2]uint32)(unsafe.Add(nil, uintptr(address)))
	return words[0] + words[1]
}
