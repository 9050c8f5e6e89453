// Command is a WASI program that does not use the Sluice SDK.
package main

import (
	"bytes"
	"io"
	"math/rand/v2"
	"os"
	"strconv"
)

func main() {
	input, err := io.ReadAll(os.Stdin)
	if err != nil {
		panic(err)
	}
	switch string(input) {
	case "environment":
		os.Stdout.WriteString(os.Args[0] + " " + os.Getenv("order.id") + " " + os.Getenv("sys.channel"))
	case "random":
		os.Stdout.WriteString(strconv.FormatUint(rand.Uint64(), 16))
	case "fail":
		os.Stdout.WriteString("half")
		os.Stderr.WriteString("no such order")
		os.Exit(3)
	case "panic":
		explode()
	case "flood":
		for {
			os.Stdout.Write(make([]byte, 4096))
		}
	default:
		os.Stdout.Write(bytes.ToUpper(input))
	}
}

//go:noinline
func explode() { panic("out of stock") }
