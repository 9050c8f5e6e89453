package main

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"github.com/sluice/sluice/tests/bench/guests/work"
)

const documentBytes = 1024

// seed is set by a flag.
var seed uint64 = 1

// documents is a set that repeats, so that any number selects one.
type documents [][]byte

func (d documents) at(i int) []byte { return d[i%len(d)] }

// check returns an error unless got equals the document at index i.
func (d documents) check(i int, got []byte) error {
	if !bytes.Equal(got, d.at(i)) {
		return fmt.Errorf("output %d is %.80q, expected %.80q", i, got, d.at(i))
	}
	return nil
}

func generateOrders(e *env) documents      { return generateOrdersOfSize(e, documentBytes) }
func generateLargeOrders(e *env) documents { return generateOrdersOfSize(e, 1e6) }

// generateOrdersOfSize generates JSON orders of exactly this size: fewer when they are large, and the same for one seed.
func generateOrdersOfSize(e *env, size int) documents {
	random := rand.New(rand.NewPCG(seed, 0))
	encode := func(value any) []byte {
		document, err := json.Marshal(value)
		e.check(err)
		return document
	}
	all := make(documents, min(256, max(2, 4e6/size)))
	for i := range all {
		order := work.Order{ID: fmt.Sprintf("order-%08x", random.Uint32()), Customer: fmt.Sprintf("customer-%d", random.IntN(1e6)), Items: []work.Item{}}
		for length := len(encode(order)); length < size-64; {
			item := work.Item{SKU: fmt.Sprintf("sku-%06x", random.IntN(1<<24)), Quantity: 1 + random.IntN(20), Cents: random.IntN(100_000)}
			order.Items, length = append(order.Items, item), length+len(encode(item))+1
		}
		order.Note = strings.Repeat("n", size-len(encode(order)))
		all[i] = encode(order)
	}
	return all
}

// uniqueModuleCount is the number of modules that buildUniqueModule has returned.
var uniqueModuleCount int

// buildUniqueModule returns the Rust echo guest with a new serial number in its data, so that it shares
// compiled code with no other, and a custom section that makes it longer by about padding.
func (e *env) buildUniqueModule(padding int) []byte {
	before, after, ok := bytes.Cut(e.buildGuest("rust-echo"), []byte("serial 00000000"))
	if !ok {
		e.Fatalf("the rust-echo guest has no serial number")
	}
	uniqueModuleCount++
	section := append([]byte("\x07padding"), make([]byte, padding)...)
	return slices.Concat(before, fmt.Appendf(nil, "serial %08d", uniqueModuleCount), after, binary.AppendUvarint([]byte{0}, uint64(len(section))), section)
}
