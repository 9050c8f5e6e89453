package runtime

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/processor/wasm/rewrite"
	"github.com/sluice/sluice/runtime/model"
)

// Inspection describes a module or a script. A module that cannot be decoded has only Size and Refusal.
type Inspection struct {
	// Kind is "sluice", "extism", "command", "javascript" or "typescript".
	Kind string `json:"kind,omitzero"`
	Size int64  `json:"size"`
	// Imports lists its imports, each as "module.function".
	Imports []string `json:"imports,omitzero"`
	// Exports are the functions that could be the entry.
	Exports []string     `json:"exports,omitzero"`
	Memory  ModuleMemory `json:"memory,omitzero"`
	// Steps are those that it handles, of "validate", "process" and "handle_results".
	Steps []string `json:"steps,omitzero"`
	// Warnings describe what would make it slow.
	Warnings []string `json:"warnings,omitzero"`
	// Refusal is the error with which a deploy with default settings would reject it, or empty.
	Refusal string `json:"refusal,omitzero"`
}

// ModuleMemory is the linear memory that a module declares, in bytes.
type ModuleMemory struct {
	Initial int64 `json:"initial"`
	// Maximum is zero if the module sets none.
	Maximum int64 `json:"maximum,omitzero"`
}

// Inspect compiles and initialises a module as a deploy would, with no store.
// entry may be empty. An invalid module sets Inspection.Refusal, and is not an error.
func Inspect(ctx context.Context, module []byte, entry string) (Inspection, error) {
	inspection := Inspection{Size: int64(len(module))}
	if decoded, err := rewrite.Rewrite(module, rewrite.DefaultLimits()); err == nil {
		inspection.describe(decoded)
	}
	report, err := dryRunDeploy(ctx, module, wasm.ModuleSpec{Entry: entry})
	return inspection.withReport(report, err)
}

// InspectScript is Inspect for a script. It sets only Kind, Size, Steps, Warnings and Refusal.
func InspectScript(ctx context.Context, source Script) (Inspection, error) {
	inspection := Inspection{Kind: string(source.Language), Size: int64(len(source.Source))}
	components, err := script.GetRuntime()
	if err != nil {
		return inspection, err
	}
	artifact, err := script.Build(ctx, source, components)
	if err != nil {
		return inspection.withReport(wasm.ModuleInfo{}, err)
	}
	encoded, err := artifact.Encode()
	if err != nil {
		return inspection, err
	}
	newLoader := func(component script.Component) wasm.ScriptComponent {
		return wasm.ScriptComponent{Hash: component.Hash, Load: func(context.Context) ([]byte, error) { return component.Content, nil }}
	}
	report, err := dryRunDeploy(ctx, encoded, wasm.ModuleSpec{
		Hash: source.HashSource(), Script: &wasm.ScriptRuntime{Engine: newLoader(components.Engine), Prelude: newLoader(components.Prelude)},
	})
	return inspection.withReport(report, err)
}

// withReport adds the results of dryRunDeploy to i. It returns err unless that is a refusal.
func (i *Inspection) withReport(report wasm.ModuleInfo, err error) (Inspection, error) {
	if errors.Is(err, wasm.ErrRejected) || errors.Is(err, ErrInvalidModule) || errors.Is(err, ErrTooLarge) {
		i.Refusal = err.Error()
		return *i, nil
	}
	i.Warnings = report.Warnings
	for _, step := range []struct {
		abi.Step
		name string
	}{{abi.StepValidate, abi.ExportValidate}, {abi.StepProcess, abi.ExportProcess}, {abi.StepHandleResults, abi.ExportHandleResults}} {
		if report.Steps&step.Step != 0 {
			i.Steps = append(i.Steps, step.name)
		}
	}
	return *i, err
}

func (i *Inspection) describe(module *rewrite.Module) {
	const pageBytes, unbounded = 1 << 16, 1 << 16
	i.Kind, i.Exports = string(wasm.DetectKind(module)), wasm.ListEntryPoints(module)
	for _, imported := range module.Imports {
		i.Imports = append(i.Imports, imported.Module+"."+imported.Name)
	}
	slices.Sort(i.Imports)
	i.Imports = slices.Compact(i.Imports)
	if memory := module.Memory; memory != nil {
		i.Memory.Initial = int64(memory.MinPages) * pageBytes
		if memory.MaxPages != unbounded {
			i.Memory.Maximum = int64(memory.MaxPages) * pageBytes
		}
	}
}

// dryRunDeploy compiles and initialises module on a temporary engine, with default settings. spec has its entry or script runtime.
func dryRunDeploy(ctx context.Context, module []byte, spec wasm.ModuleSpec) (wasm.ModuleInfo, error) {
	if err := model.CheckSize("module", int64(len(module)), model.Limits{}.WithDefaults().Module); err != nil {
		return wasm.ModuleInfo{}, fmt.Errorf("%w: %w", wasm.ErrRejected, err)
	}
	engine, err := wasm.NewEngine(wasm.EngineConfig{Budget: budget.New(math.MaxInt64 / 2)})
	if err != nil {
		return wasm.ModuleInfo{}, err
	}
	settings := model.Settings{}.WithDefaults()
	spec.InitTime, spec.MemoryLimit, spec.InitTimeout = time.Now(), int64(settings.Memory), catalog.GetInitTimeout(settings)
	spec.Load = func(context.Context) ([]byte, error) { return module, nil }
	rand.Read(spec.Seed[:])
	report, err := engine.NewModule(spec).Prepare(ctx)
	return report, errors.Join(err, engine.Close(ctx))
}
