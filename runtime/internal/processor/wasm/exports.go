package wasm

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
)

// Kind is the calling convention by which a module receives a message.
type Kind string

// The kinds of module.
const (
	KindSluice  Kind = "sluice"
	KindExtism  Kind = "extism"
	KindCommand Kind = "command"
	KindScript  Kind = "script"
)

// DetectKind returns a module's Kind, from its imports and exports.
func DetectKind(module *rewrite.Module) Kind {
	switch {
	case module.FirstCallbackIndex != 0:
		return KindScript
	case slices.ContainsFunc(module.Imports, func(i rewrite.Import) bool { return strings.HasPrefix(i.Module, "extism:host/") }):
		return KindExtism
	case module.HasExport(exportCommand) && !module.HasExport(abi.ExportInitialize) && !module.HasExport(abi.ExportProcess):
		return KindCommand
	default:
		return KindSluice
	}
}

// toolchainExports are the exports that compilers add for their own use.
var toolchainExports = []string{abi.ExportInitialize, exportCommand, "resume", "getsp", "go_scheduler"}

// ListEntryPoints lists the exports that could process a message.
func ListEntryPoints(module *rewrite.Module) (names []string) {
	kind := DetectKind(module)
	for _, export := range module.Exports {
		name := export.Name
		switch {
		case kind == KindCommand, slices.Contains(toolchainExports, name):
		case strings.HasPrefix(name, "__"), strings.HasPrefix(name, "hs_"), strings.HasPrefix(name, "asyncify_"):
		case kind == KindSluice && slices.Contains(optionalABIExports, name):
		case export.Signature.Equal(i32Signature(0, 1)), kind == KindExtism && export.Signature.Equal(i32Signature(0, 0)):
			names = append(names, name)
		}
	}
	if module.HasExport(exportCommand) && len(names) == 0 {
		return []string{exportCommand}
	}
	return names
}

// optionalABIExports are the optional exports of the ABI that return an i32. They have no meaning in other kinds of module.
var optionalABIExports = []string{abi.ExportValidate, abi.ExportHandleResults, abi.ExportSteps, abi.ExportReseed}

// exportCommand is the entry point of a WASI program that runs once and exits.
const exportCommand = "_start"

// chooseEntry returns the export that processes a message, which is entry if that is not empty. It returns an error if the
// module's exports do not fit its Kind.
func chooseEntry(module *rewrite.Module, entry string) (string, error) {
	kind, candidates := DetectKind(module), ListEntryPoints(module)
	switch {
	case kind == KindSluice && module.HasExport(exportCommand) && !module.HasExport(abi.ExportInitialize):
		return "", wrapRejected(errors.New("it is a command, with _start and no _initialize export: build it as a library " +
			"(Go: -buildmode=c-shared; Rust: crate-type cdylib; AssemblyScript: --exportStart _initialize)"))
	case kind == KindSluice:
		entry = cmp.Or(entry, abi.ExportProcess)
	case entry == "" && len(candidates) == 1:
		entry = candidates[0]
	case entry == "":
		return "", wrapRejected(fmt.Errorf("it has %d functions that could process a message: set entry to one of %s", len(candidates), formatNames(candidates)))
	}
	signature, ok := module.LookupExport(entry)
	switch {
	case !ok && kind != KindSluice:
		return "", wrapRejected(fmt.Errorf("it exports no function %.64q: set entry to one of %s", entry, formatNames(candidates)))
	case !ok:
		return "", wrapRejected(fmt.Errorf("it exports no function %.64q: build it with the guest SDK, export one of type () -> (i32), or name another entry", entry))
	case module.Memory == nil, !module.Memory.IsExported && kind != KindExtism:
		return "", wrapRejected(fmt.Errorf("it exports no memory: export one under the name %q", abi.ExportMemory))
	}
	var i32Exports []string
	if kind == KindSluice {
		i32Exports = append([]string{entry}, optionalABIExports...)
	} else if !signature.Equal(i32Signature(0, 0)) {
		i32Exports = []string{entry}
	}
	for _, name := range i32Exports {
		if err := checkExport(module, name, i32Signature(0, 1)); err != nil {
			return "", err
		}
	}
	return entry, checkExport(module, abi.ExportInitialize, i32Signature(0, 0))
}

func formatNames(names []string) string {
	return truncateToValidUTF8(fmt.Sprintf("%q", names), maxTraceBytes)
}

// checkExport returns an error if the module exports name with a signature other than expected.
func checkExport(module *rewrite.Module, name string, expected rewrite.Signature) error {
	if actual, ok := module.LookupExport(name); ok && !actual.Equal(expected) {
		return wrapRejected(fmt.Errorf("its export %.64q has the type %s: declare it as %s", name, actual, expected))
	}
	return nil
}
