package wasm

import (
	"context"
	"testing"

	"github.com/sluice/sluice/runtime/internal/processor/script"
	"github.com/sluice/sluice/runtime/model"
)

// testPrelude is the minimal prelude that engine.d.ts allows. A handler gets the Host itself.
const testPrelude = `
const host = __sluice;
let handler, verdict;
const succeed = (result) => { if (result !== undefined) host.writeDocument(String(result)); verdict = 0; };
const fail = (error) => { host.setError(String(error), error.stack); verdict = 1; };
host.setRuntime({
  exports: { host },
  load(namespace) { handler = namespace.default; return 1; },
  run() {
    try {
      const result = handler(host);
      if (result instanceof Promise) return result.then(succeed, fail), -1;
      succeed(result);
    } catch (error) { fail(error); }
    return verdict;
  },
  finishSample() { verdict = undefined; return 0; },
  resume() { if (verdict === undefined) fail("unsettled"); return verdict; },
});`

func newComponent(component script.Component) ScriptComponent {
	return ScriptComponent{Hash: component.Hash, Load: func(context.Context) ([]byte, error) { return component.Content, nil }}
}

// newScriptSpec returns the spec of source, on testPrelude.
func newScriptSpec(t testing.TB, language model.Kind, source string) ModuleSpec {
	t.Helper()
	runtime := script.Runtime{Engine: script.GetEngine(), Prelude: script.NewComponent([]byte(testPrelude))}
	artifact, err := script.Build(t.Context(), model.Script{Language: language, Source: source}, runtime)
	if err != nil {
		t.Fatal(err)
	}
	encoded, err := artifact.Encode()
	if err != nil {
		t.Fatal(err)
	}
	spec := newSpec(encoded)
	spec.Script = &ScriptRuntime{Engine: newComponent(runtime.Engine), Prelude: newComponent(runtime.Prelude)}
	return spec
}

// scriptFixture runs a subtest's scripts on an engine that the subtests share, since compiling QuickJS takes seconds.
type scriptFixture struct {
	*testing.T
	engine *Engine
}

func (f scriptFixture) prepareScript(source string) *Module {
	f.Helper()
	return prepareModule(f, f.engine, newScriptSpec(f, model.KindJavaScript, source))
}

// expectRejection checks that preparing source fails with ErrRejected, and returns the error.
func (f scriptFixture) expectRejection(language model.Kind, source string) error {
	f.Helper()
	_, err := f.engine.NewModule(newScriptSpec(f, language, source)).Prepare(f.Context())
	checkErrorContains(f, err, ErrRejected.Error())
	return err
}

func (f scriptFixture) expectOutput(m *Module, document, expected string) {
	f.Helper()
	checkDocument(f.T, m, document, expected)
}

func (f scriptFixture) expectPosition(err error, expected string) {
	f.Helper()
	if got := model.PositionOf(err); got == nil || got.String() != expected {
		f.Errorf("got the position %v in %v, expected %s", got, err, expected)
	}
	checkErrorContains(f, err, expected)
}
