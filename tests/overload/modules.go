package overload

import (
	"encoding/binary"
	"slices"
	"strings"
)

// Modules are assembled as bytes, since some have millions of instructions.

const (
	pageBytes = 64 << 10
	// returnZero ends a function of the modules' only type, () -> i32.
	returnZero = "\x41\x00\x0b"
)

func encodeUnsigned(value int) string { return string(binary.AppendUvarint(nil, uint64(value))) }

func encodeSection(id byte, content string) string {
	return string([]byte{id}) + encodeUnsigned(len(content)) + content
}

// encodeFunction returns a function with localCount locals of type i32.
func encodeFunction(localCount int, instructions string) string {
	body := "\x01" + encodeUnsigned(localCount) + "\x7f" + instructions + returnZero
	return encodeUnsigned(len(body)) + body
}

// encodeModule returns a module whose first function is process. It has pageCount pages of memory.
func encodeModule(pageCount int, functions ...string) string {
	count := encodeUnsigned(len(functions))
	return "\x00asm\x01\x00\x00\x00" +
		encodeSection(1, "\x01\x60\x00\x01\x7f") +
		encodeSection(3, count+strings.Repeat("\x00", len(functions))) +
		encodeSection(5, "\x01\x00"+encodeUnsigned(pageCount)) +
		encodeSection(7, "\x02\x06memory\x02\x00\x07process\x00\x00") +
		encodeSection(10, count+strings.Join(functions, ""))
}

// EchoModule returns a module that leaves each document unchanged.
func EchoModule() []byte { return []byte(encodeModule(1, encodeFunction(0, ""))) }

// makeMemoryFillModule returns a module that grows its memory by 31 MiB, writes to all of that, and loops until it is stopped.
func makeMemoryFillModule() string {
	const pageCount = 496
	// Both constants have a clear sign bit in their last byte, so their unsigned encoding is also their signed one.
	grow := "\x41" + encodeUnsigned(pageCount) + "\x40\x00\x1a"
	fill := "\x41\x00\x41\x01\x41" + encodeUnsigned(pageCount*pageBytes) + "\xfc\x0b\x00"
	return encodeModule(1, encodeFunction(0, grow+fill+"\x03\x40\x0c\x00\x0b"))
}

// makePaddedModule returns a 610 KiB module with 5,000 locals, 5,000 ifs, and nops.
func makePaddedModule() string {
	const count = 5000
	var instructions strings.Builder
	instructions.WriteString(strings.Repeat("\x20\x00\x04\x40\x0b", count))
	for index := range count {
		instructions.WriteString("\x20" + encodeUnsigned(index) + "\x1a")
	}
	instructions.WriteString(strings.Repeat("\x01", 610<<10-instructions.Len()))
	return encodeModule(1, encodeFunction(count, instructions.String()))
}

// makeCodeModule returns a module with about codeBytes of loads and additions, which is distinct for each index.
func makeCodeModule(index, codeBytes int) string {
	const addLoaded = "\x20\x00\x28\x02\x00\x20\x01\x6a\x20\x00\x6a\x20\x01\x73\x41\x01\x6a\x21\x00"
	function := encodeFunction(2, strings.Repeat(addLoaded, 100))
	return encodeModule(1+index, slices.Repeat([]string{function}, codeBytes/len(function))...)
}

// makeModuleHead returns the start of a module that is distinct for each index, and ends with paddingBytes of any data.
func makeModuleHead(index, paddingBytes int) string {
	return encodeModule(1+index, encodeFunction(0, "")) + "\x00" + encodeUnsigned(1+paddingBytes) + "\x00"
}
