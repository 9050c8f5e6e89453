// Probe echoes a document, unless the document names something else to do.
package main

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	oldrand "math/rand"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var (
	garbage []byte
	numbers = map[int]bool{}
)

func init() {
	for i := range 100 {
		numbers[i] = true
	}
	guest.Handle(probe)
}

func main() {}

func probe(c *guest.Context) error {
	switch string(c.Document()) {
	case "random":
		var order, picks []int
		for range 8 {
			for n := range numbers {
				order = append(order, n)
				break
			}
		}
		ready, alsoReady := make(chan struct{}), make(chan struct{})
		close(ready)
		close(alsoReady)
		for range 64 {
			select {
			case <-ready:
				picks = append(picks, 0)
			case <-alsoReady:
				picks = append(picks, 1)
			}
		}
		c.SetDocument(fmt.Appendf(nil, "%v|%v|%v|%v|%v|%v", rand.Uint64(), oldrand.Uint64(), cryptorand.Text(), maphash.String(maphash.MakeSeed(), ""), order, picks))
	case "garbage":
		for range 2000 {
			garbage = make([]byte, 32<<10)
		}
	case "panic":
		panic("out of cheese")
	case "retry":
		return guest.RetryAfter(errors.New("busy"), 1500*time.Microsecond)
	case "call":
		result := c.Call("stock", nil, guest.CallOptions{Pass: []string{"order"}, Timeout: time.Second})
		c.SetDocument(fmt.Appendf(nil, "%s %v %v", result.Document(), result.Edges(), c.Registers()))
	default:
		c.SetDocument(c.Document())
	}
	return nil
}
