package main

import (
	"context"
	"os"

	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

func main() {
	ctx := context.Background()
	rt := must(runtime.Open(ctx, runtime.Config{Store: must(diskqueue.Open("data"))}))
	defer rt.Close(ctx)
	must(rt.Deploy(ctx, runtime.Channel{Name: "echo", Module: must(os.ReadFile(os.Args[1]))}))
	os.Stdout.Write(must(rt.Call(ctx, "echo", runtime.Message{Document: []byte("called, ")})).Document)
	id := must(rt.Emit(ctx, "echo", runtime.Message{Document: []byte("queued")}))
	os.Stdout.Write(must(rt.Await(ctx, id)).Document)
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
