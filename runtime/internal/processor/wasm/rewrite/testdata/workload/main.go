//go:build wasip1

// Command workload is a standard Go guest whose exports return a checksum of some work.
package main

import (
	"encoding/json"
	"hash/crc32"
	"runtime"
	"slices"
	"strconv"
	"strings"
)

func main() {}

type line struct {
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

var order = "[" + strings.Repeat(`{"sku":"widget-0042","quantity":3,"price":19.99},`, 20) + "{}]"

//go:wasmexport transform
func transform(seed uint32) uint32 {
	var lines []line
	if err := json.Unmarshal([]byte(order), &lines); err != nil {
		panic(err)
	}
	for i := range lines {
		lines[i].SKU += strconv.Itoa(int(seed))
	}
	out, err := json.Marshal(lines)
	if err != nil {
		panic(err)
	}
	return crc32.ChecksumIEEE(out)
}

//go:wasmexport hash
func hash(rounds uint32) uint32 {
	sum := uint32(2166136261)
	for range rounds {
		for _, b := range []byte(order) {
			sum = (sum ^ uint32(b)) * 16777619
		}
	}
	return sum
}

//go:wasmexport shuffle
func shuffle(n uint32) uint32 {
	values := make([]uint32, n+1)
	for i := range values {
		values[i] = uint32(i) * 2654435761
	}
	slices.Sort(values)
	return values[n/2]
}

// concurrent suspends and resumes functions in the middle of their loops.
//
//go:wasmexport concurrent
func concurrent(n uint32) (sum uint32) {
	values := make(chan uint32)
	go func() {
		for i := range n {
			for j := range i % 5 {
				values <- i * j
			}
		}
		runtime.GC()
		close(values)
	}()
	for v := range values {
		sum = sum*31 + v
	}
	return sum
}

//go:wasmexport nest
func nest(depth uint32) uint32 {
	var value any
	text := strings.Repeat(`{"a":`, int(depth)) + "1" + strings.Repeat("}", int(depth))
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		panic(err)
	}
	out, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return uint32(len(out))
}
