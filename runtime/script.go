package runtime

import (
	"context"

	"github.com/sluice/sluice/runtime/model"
)

type (
	// Script is the Source of a JavaScript or TypeScript channel, with its Language and the FileName that errors show.
	Script = model.Script
	// Kind is the form in which a version was deployed.
	Kind = model.Kind
	// SourcePosition is a File, Line and Column in a script's source.
	SourcePosition = model.SourcePosition
	// ScriptError is a syntax error in a script, or an exception that it threw.
	ScriptError = model.ScriptError
	// Trial is the argument of TryScript: a Script, a Message, and Stubs that answer its operations.
	Trial = model.Trial
	// Stub is the answer to an operation in a Trial.
	Stub = model.Stub
	// TrialResult is a Result with the Position of its error, and the Effects that the script requested.
	TrialResult = model.TrialResult
)

// The kinds of version.
const (
	KindWasm       = model.KindWasm
	KindJavaScript = model.KindJavaScript
	KindTypeScript = model.KindTypeScript
)

// PositionOf returns the position in a script at which err occurred, or nil.
func PositionOf(err error) *SourcePosition { return model.PositionOf(err) }

// TryScript runs a script's validate and process steps without deploying it. The run has the settings of the channel name,
// which need not exist, but not its secrets or state. No operation is performed, and timers take no time.
// A script that cannot be deployed is an error, and one that fails is a result.
func (rt *Runtime) TryScript(ctx context.Context, name string, trial Trial) (TrialResult, error) {
	return rt.runOperation(func() (TrialResult, error) { return rt.tenant.executor.TryScript(ctx, rt.principal, name, trial) })
}

// Source returns the script of the kept version whose hash starts with version or, if that is empty, of the newest.
// It returns ErrNotFound for a WebAssembly module.
func (c Channels) Source(ctx context.Context, name, version string) (Script, error) {
	return c.rt.runOperation(func() (Script, error) { return c.rt.tenant.catalog.LoadSource(ctx, name, version) })
}
