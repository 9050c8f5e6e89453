package wasm

import (
	"bytes"
	"strings"
)

// The layout of a Go program's function table (pclntab) since Go 1.20. Stripping keeps the
// table, because the runtime needs it. debug/gosym is unsuitable: it allocates by counts that the module supplies.
const (
	goTableMagic           = "\xf1\xff\xff\xff\x00\x00\x01\x08"
	goTableHeaderBytes     = 72
	goFunctionCountOffset  = 8
	goNameTableOffset      = 32
	goFunctionTableOffset  = 64
	goFunctionEntryBytes   = 8
	goMaxFunctionNameBytes = 128
	goMaxFunctionCount     = 1 << 18
	// A code address is a function's table index, shifted by this much. The first index is 4096.
	goAddressShift = 16
	goFirstIndex   = 4096
)

// goSymbols maps the names of some of a Go program's functions to their code addresses.
type goSymbols map[string]uint64

// readGoSymbols returns the functions whose names end in one of suffixes, or nil if memory does not hold a Go program.
func readGoSymbols(memory []byte, suffixes ...string) goSymbols {
	start := bytes.Index(memory, []byte(goTableMagic))
	if start < 0 || len(memory)-start < goTableHeaderBytes {
		return nil
	}
	table := memory[start:]
	names, functions := sliceFrom(table, littleEndian.Uint64(table[goNameTableOffset:])), sliceFrom(table, littleEndian.Uint64(table[goFunctionTableOffset:]))
	count := littleEndian.Uint64(table[goFunctionCountOffset:])
	if count == 0 || count > goMaxFunctionCount || count > uint64(len(functions)/goFunctionEntryBytes) {
		return nil
	}
	symbols := goSymbols{}
	for i := range count {
		entry := functions[i*goFunctionEntryBytes:]
		function := sliceFrom(functions, uint64(littleEndian.Uint32(entry[4:])))
		if len(function) < 8 {
			return nil
		}
		text := sliceFrom(names, uint64(littleEndian.Uint32(function[4:])))
		name, _, _ := strings.Cut(string(text[:min(len(text), goMaxFunctionNameBytes)]), "\x00")
		for _, suffix := range suffixes {
			if strings.HasSuffix(name, suffix) {
				symbols[suffix] = decodeGoAddress(littleEndian.Uint32(entry))
			}
		}
	}
	return symbols
}

// decodeGoAddress accepts both forms that Go releases have stored: a table index, or a whole address.
func decodeGoAddress(stored uint32) uint64 {
	if stored < goFirstIndex<<goAddressShift {
		return uint64(stored) << goAddressShift
	}
	return uint64(stored)
}

func sliceFrom(data []byte, offset uint64) []byte { return data[min(offset, uint64(len(data))):] }
