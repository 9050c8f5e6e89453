// Seeding is a guest whose initialisation depends on the year, so that one compilation serves many tests.
package main

import (
	cryptorand "crypto/rand"
	"encoding/binary"
	"log"
	oldrand "math/rand"
	"math/rand/v2"
	"strconv"
	"sync"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var (
	draw      = rand.Uint64
	startTime time.Time
	startText string
	table     = map[int]bool{}
)

// initializers is indexed by the years since 2000.
var initializers = []func(){
	0: func() {},
	1: func() { startTime = time.Now() },
	2: func() {
		startTime = time.Now().UTC()
		startText = startTime.Format(time.RFC3339Nano)
		log.Print("starting")
	},
	3: func() {
		for i := range 10_000 {
			table[i] = true
		}
	},
	4: func() { draw = oldrand.New(oldrand.NewSource(time.Now().UnixNano())).Uint64 },
	5: func() { draw = rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), 0)).Uint64 },
	6: func() { draw = rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64())).Uint64 },
	7: func() { draw = oldrand.New(oldrand.NewSource(oldrand.Int63())).Uint64 },
	8: func() {
		var seed [8]byte
		cryptorand.Read(seed[:])
		counter := binary.LittleEndian.Uint64(seed[:])
		draw = func() uint64 { counter++; return counter }
	},
	9: func() {
		generator := rand.NewPCG(uint64(time.Now().UnixNano()), rand.Uint64())
		draw = generator.Uint64
		guest.Reseed(func() { generator.Seed(rand.Uint64(), rand.Uint64()) })
	},
	10: func() {
		getGenerator := sync.OnceValue(func() *rand.PCG {
			// The result depends on hookCount, and so on whether the hook ran during warm-up.
			generator, hookCount := rand.NewPCG(1, 2), uint64(0)
			guest.Reseed(func() { hookCount++; generator.Seed(rand.Uint64(), hookCount) })
			return generator
		})
		draw = func() uint64 { return getGenerator().Uint64() }
	},
}

func init() {
	initializers[time.Now().Year()-2000]()
	guest.Handle(func(c *guest.Context) error {
		if value := draw(); string(c.Document()) != "sample" {
			c.SetDocument(strconv.AppendUint(nil, value, 10))
		}
		return nil
	})
}

func main() {}
