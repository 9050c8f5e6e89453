package wasm

import (
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// explainUnknownImport returns the rest of the sentence "it imports NAME, ...". It names
// the build option to change if a known toolchain generated the import.
func explainUnknownImport(unknown rewrite.Import) string {
	module, name := unknown.Module, unknown.Name
	switch {
	case module == "gojs":
		return "which only a browser has: build it with GOOS=wasip1"
	case module == "env" && slices.Contains([]string{"abort", "trace", "seed"}, name):
		explanation := "which AssemblyScript expects from JavaScript: install @assemblyscript/wasi-shim and build with " +
			"--config node_modules/@assemblyscript/wasi-shim/asconfig.json, and with --exportStart _initialize unless it is a command"
		if name == "abort" {
			explanation += ", or remove the import with asc --use abort="
		}
		return explanation
	case module == "env" && strings.HasPrefix(name, "extism_"):
		return "which belongs to Extism 0.x: build it again with version 1.0 or later of its Extism PDK"
	case strings.HasPrefix(name, "__wbindgen_"), strings.HasPrefix(name, "__wbg_"):
		return "which wasm-bindgen expects from JavaScript: build for wasm32-wasip1, or disable the dependency's js or wasm-bindgen feature"
	case module == "env" && strings.HasPrefix(strings.TrimLeft(name, "_"), "emscripten_"):
		return "which Emscripten expects from JavaScript: build it with the WASI SDK"
	}
	return fmt.Sprintf("which the host does not have: import only the functions of %s, %s and %s", abi.Module, wasiModule, rewrite.ExtismModule)
}
