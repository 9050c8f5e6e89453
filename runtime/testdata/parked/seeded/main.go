// Seeded is a guest that seeds a generator of its own while initialising.
package main

import (
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/testdata/parked/handler"
)

var generator = rand.New(rand.NewPCG(uint64(time.Now().UnixNano()), rand.Uint64()))

func init() { guest.Handle(handler.New(generator.Uint64)) }
func main() {}
