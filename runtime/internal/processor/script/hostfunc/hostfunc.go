// Package hostfunc is the registry of the Go functions that back a script's web APIs. The prelude calls them as methods of
// the Host that guest-sdk/js/src/engine.d.ts declares.
//
// A stored version keeps its prelude, so a released function must never change or be removed.
package hostfunc

import (
	"iter"
	"maps"
)

// Func is a deterministic function, whose time and memory are linear in the size of args. It runs outside the sandbox and
// cannot be interrupted.
//
// The result is nil (undefined), a bool, an int, a float64, a string, a []byte (Uint8Array), a []string or a []any of these.
// An error is thrown as a TypeError.
type Func func(args Args) (any, error)

// Args are a call's arguments. Each is nil, a bool, a float64, a string of valid UTF-8 or a []byte. A []byte aliases the
// script's memory until the call returns. The getters return the zero value for a missing argument, or one of another type.
type Args []any

func getArgument[T any](args Args, index int) (value T) {
	if index < len(args) {
		value, _ = args[index].(T)
	}
	return value
}

// Bool returns the boolean at index.
func (a Args) Bool(index int) bool { return getArgument[bool](a, index) }

// Number returns the number at index.
func (a Args) Number(index int) float64 { return getArgument[float64](a, index) }

// String returns the string at index.
func (a Args) String(index int) string { return getArgument[string](a, index) }

// Bytes returns the Uint8Array at index, or the encoding of the string at index.
func (a Args) Bytes(index int) []byte {
	if text := a.String(index); text != "" {
		return []byte(text)
	}
	return getArgument[[]byte](a, index)
}

var functions = map[string]Func{}

// Register adds a function. Call it only from an init function of this package.
func Register(name string, function Func) {
	if functions[name] != nil {
		panic("hostfunc: " + name + " is registered twice")
	}
	functions[name] = function
}

// All returns the registered functions by name, in no particular order.
func All() iter.Seq2[string, Func] { return maps.All(functions) }
