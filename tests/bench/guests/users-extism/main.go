//go:build wasip1

// Users-extism is a plug-in with one export for each task.
package main

import (
	"github.com/extism/go-pdk"

	"github.com/sluice/sluice/tests/bench/guests/tasks"
)

func main() {}

func runTask(name string) int32 {
	document, err := tasks.ByName[name](pdk.Input())
	if err != nil {
		pdk.SetError(err)
		return 1
	}
	pdk.Output(document)
	return 0
}

//go:wasmexport structs
func runStructs() int32 { return runTask("structs") }

//go:wasmexport maps
func runMaps() int32 { return runTask("maps") }

//go:wasmexport xml
func runXML() int32 { return runTask("xml") }

//go:wasmexport regexp
func runRegexp() int32 { return runTask("regexp") }

//go:wasmexport template
func runTemplate() int32 { return runTask("template") }

//go:wasmexport decimal
func runDecimal() int32 { return runTask("decimal") }
