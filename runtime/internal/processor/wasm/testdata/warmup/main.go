// Warmup is a guest whose document selects what its handler does.
package main

import (
	"encoding/json"
	"encoding/xml"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var (
	marshalerCallCount int
	isTableBuilt       bool
	garbage            []byte
	getStartTime       = sync.OnceValue(time.Now)
	getGenerator       = sync.OnceValue(func() *rand.Rand { return rand.New(rand.NewPCG(rand.Uint64(), 0)) })
)

// initTime must not be taken for a seed once the build has added its own initialisation.
var initTime = time.Now()

type code string

func (c *code) UnmarshalText(text []byte) error { //nolint:unparam // encoding.TextUnmarshaler
	marshalerCallCount++
	*c = code(text)
	return nil
}

func (c code) MarshalText() ([]byte, error) { //nolint:unparam // encoding.TextMarshaler
	marshalerCallCount++
	return []byte(c), nil
}

// countExtraAllocations returns how many more objects the first call of work allocates than the second.
func countExtraAllocations(work func()) int {
	var stats [3]runtime.MemStats
	for i := range stats {
		runtime.ReadMemStats(&stats[i])
		work()
	}
	return int(stats[1].Mallocs-stats[0].Mallocs) - int(stats[2].Mallocs-stats[1].Mallocs)
}

func handle(c *guest.Context) any {
	type line struct{ A, B, C, D, E, F, G, H int }
	type order struct {
		Code  code `xml:",chardata"`
		Lines []line
		Extra *struct{ I, J, K, L, M, N string }
	}
	command, argument, _ := strings.Cut(string(c.Document()), " ")
	switch command {
	case "json":
		return countExtraAllocations(func() { _ = json.Unmarshal([]byte(`{"Lines":[{}],"Extra":{}}`), new(order)) })
	case "xml":
		return countExtraAllocations(func() { _ = xml.Unmarshal([]byte(`<a><Lines/><Extra/></a>`), new(order)) })
	case "marshalers":
		return marshalerCallCount
	case "build":
		isTableBuilt = true
	case "built":
		return isTableBuilt
	case "time":
		return getStartTime().Sub(initTime)
	case "random":
		return getGenerator().Uint64()
	case "goroutine":
		go func() { select {} }()
	case "timer":
		time.AfterFunc(time.Hour, func() {})
	case "allocate", "collections":
		var before, after runtime.MemStats
		if command == "collections" {
			runtime.ReadMemStats(&before)
		}
		for kib, _ := strconv.Atoi(argument); kib > 0; kib-- {
			garbage = make([]byte, 1<<10)
		}
		if command == "collections" {
			runtime.ReadMemStats(&after)
			return fmt.Sprint(before.NumGC, " ", after.NumGC-before.NumGC)
		}
	}
	return ""
}

func init() {
	guest.Handle(func(c *guest.Context) error {
		c.SetDocument(fmt.Append(nil, handle(c)))
		return nil
	})
}

func main() {}
