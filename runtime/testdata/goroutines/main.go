// A guest that runs package handler as a module.
package main

import (
	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime/testdata/goroutines/handler"
)

func init() { guest.Handle(handler.Process) }
func main() {}
