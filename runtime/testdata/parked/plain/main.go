// Plain is a guest that seeds no generator of its own.
package main

import (
	"math/rand/v2"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/testdata/parked/handler"
)

func init() { guest.Handle(handler.New(rand.Uint64)) }
func main() {}
