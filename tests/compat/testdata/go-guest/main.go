// The Go guest of the compatibility suite. See ../../README.md.
package main

import (
	"crypto/rand"
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/guest-sdk/guest"
)

func init() {
	guest.Validate(func(c *guest.Context) error { return runAction(c, "validate") })
	guest.HandleResults(func(c *guest.Context) error { return runAction(c, "results") })
	guest.Handle(func(c *guest.Context) error { return runAction(c, "process") })
}

func main() {}

func runAction(c *guest.Context, step string) error {
	name, data := c.Register("name"), c.Document()
	switch action := c.Register(step); action {
	case "":
		return nil
	case "echo":
		c.SetDocument(slices.Concat(data, []byte("!")))
		c.Return("type", c.ContentType())
		c.SetContentType(name)
		c.Return("names", strings.Join(slices.Sorted(maps.Keys(c.Registers())), "\n")+"\n")
	case "set":
		c.SetRegister(name, string(data))
	case "log":
		c.Log(abi.LevelWarn, string(data))
	case "fail":
		return errors.New(string(data))
	case "retry":
		return guest.RetryAfter(errors.New(string(data)), time.Millisecond)
	case "panic":
		panic(string(data))
	case "wasi":
		time.Sleep(20 * time.Millisecond)
		random := make([]byte, 16)
		rand.Read(random)
		c.SetDocument(append(binary.LittleEndian.AppendUint64(nil, uint64(time.Now().UnixNano())), random...))
	default:
		c.Return("status", abi.EdgeSuccess)
		if failed, ok := errors.AsType[*guest.Error](runOperation(c, abi.Op(action), name, data)); ok {
			c.Return("status", failed.Status.Edge())
			if failed.Status == abi.StatusRetry {
				c.Return("status", "retry")
			}
			c.Return("error", failed.Error())
		}
	}
	if value, ok := c.LookupRegister(c.Register("show")); ok {
		c.Return("shown", value)
	}
	return nil
}
