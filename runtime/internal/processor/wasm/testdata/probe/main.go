// Probe is a guest that runs the command in its input.
package main

import (
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
)

var (
	messageCount int
	allocations  [][]byte
	initTime     = time.Now()
	initRandom   = rand.Uint64()
)

func init() {
	guest.Handle(probe)
	guest.Validate(func(*guest.Context) error { return errors.New("invalid") })
}

func probe(c *guest.Context) error {
	reply := func(values ...any) { c.SetDocument([]byte(strings.TrimSpace(fmt.Sprintln(values...)))) }
	switch command, argument, _ := strings.Cut(string(c.Document()), " "); command {
	case "count":
		messageCount++
		allocations = append(allocations, make([]byte, 8<<20))
		allocations[0][4<<20]++
		reply(messageCount, len(allocations), allocations[0][4<<20], argument)
	case "random":
		reply(rand.Uint64(), cryptorand.Text())
	case "now":
		reply(time.Now().UnixNano())
	case "replay":
		set := map[int]bool{}
		for i := range 20 {
			set[i] = true
		}
		var order []int
		for i := range set {
			order = append(order, i)
		}
		reply(initTime.UnixNano(), initRandom, rand.Uint64(), cryptorand.Text(), order, time.Since(initTime) >= 0, time.Now().UnixNano())
	case "sleep":
		d, _ := time.ParseDuration(argument)
		time.Sleep(d)
	case "allocate":
		for {
			allocations = append(allocations, make([]byte, 1<<20))
		}
	case "crash":
		go func() { panic("failed in a goroutine") }()
		time.Sleep(time.Second)
	case "exit":
		os.Exit(3)
	case "print":
		fmt.Print("one\ntw")
		fmt.Fprintln(os.Stderr, "warning")
		fmt.Print("o")
	case "environment":
		_, err := os.ReadFile("/etc/hostname")
		reply(len(os.Environ()), len(os.Args), err != nil)
	case "retry":
		return guest.RetryAfter(errors.New("not yet"), 2*time.Second)
	case "call":
		c.SetRegister("order.id", "7")
		c.SetContentType("text/plain")
		result := c.Call("stock", []byte(argument), guest.CallOptions{Pass: []string{"order"}})
		reply(string(result.Document()), c.Registers(), c.ContentType())
		return c.Emit("audit", nil)
	}
	return nil
}

func main() {}
