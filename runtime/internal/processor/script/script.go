// Package script turns JavaScript and TypeScript source into what package wasm runs: an Artifact, and the engine and prelude
// that it pins. JavaScript is parsed only inside the sandbox.
package script

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/sluice/sluice/runtime/model"
)

const (
	// MaxJavaScriptBytes bounds a bundle, with its inline source map.
	MaxJavaScriptBytes = 16 * model.MiB
	maxFileNameBytes   = 256
)

// Artifact is the stored form of a script. The hash of its encoding identifies the version.
type Artifact struct {
	Script model.Script `json:"script"`
	// Compiled is the JavaScript for a TypeScript source, with an inline source map. It is stored so that a parked message
	// does not depend on the compiler's version.
	Compiled    string `json:"compiled,omitzero"`
	EngineHash  string `json:"engine"`
	PreludeHash string `json:"prelude"`
}

// Build checks source and compiles it if it is TypeScript. The error for invalid source has a model.Code.
func Build(ctx context.Context, source model.Script, runtime Runtime) (artifact Artifact, err error) {
	artifact = Artifact{Script: source, EngineHash: runtime.Engine.Hash, PreludeHash: runtime.Prelude.Hash}
	if err := cmp.Or(source.CheckLanguage(), checkSource(source)); err != nil {
		return artifact, err
	}
	if source.Language == model.KindJavaScript {
		artifact.Script.FileName = cmp.Or(source.FileName, "handler.js")
		return artifact, nil
	}
	artifact.Script.FileName = cmp.Or(source.FileName, "handler.ts")
	artifact.Compiled, err = compileInChild(ctx, artifact.Script)
	return artifact, err
}

func checkSource(source model.Script) error {
	switch size := model.Size(len(source.Source)); {
	case len(source.FileName) > maxFileNameBytes || !utf8.ValidString(source.FileName) || strings.ContainsFunc(source.FileName, unicode.IsControl):
		return model.ErrInvalid.Errorf("the script's file name is invalid: use at most %d bytes of UTF-8, with no control character", maxFileNameBytes)
	case size == 0:
		return model.ErrInvalidModule.Errorf("the script is empty: send its source")
	case size > MaxJavaScriptBytes:
		return model.ErrTooLarge.Errorf("the script has %d bytes, past the limit of %s: minify it, or leave out its source map", len(source.Source), MaxJavaScriptBytes)
	case size > model.MaxTypeScriptBytes && source.Language == model.KindTypeScript:
		return model.ErrTooLarge.Errorf("the script has %d bytes, past the limit of %s for TypeScript: compile it to JavaScript first", len(source.Source), model.MaxTypeScriptBytes)
	case !utf8.ValidString(source.Source):
		return model.ErrInvalidModule.Errorf("the script is not valid UTF-8: save it in that encoding, or upload a module as application/wasm")
	}
	return nil
}

// RefineSyntaxError returns err, with which the engine refused a. If that is a syntax error in a single file, it is replaced by
// esbuild's for the same line, since QuickJS reports only the column of the statement.
func (a Artifact) RefineSyntaxError(ctx context.Context, err error) error {
	position := model.PositionOf(err)
	if position == nil || a.Compiled != "" || model.Size(len(a.Script.Source)) > model.MaxTypeScriptBytes || !strings.Contains(err.Error(), "SyntaxError") {
		return err
	}
	_, compileErr := compileInChild(ctx, a.Script)
	if exact := model.PositionOf(compileErr); exact != nil && exact.File == position.File && exact.Line == position.Line {
		return compileErr
	}
	return err
}

// Encode returns the bytes to store.
func (a Artifact) Encode() ([]byte, error) { return json.Marshal(a) }

// DecodeArtifact is the inverse of Artifact.Encode.
func DecodeArtifact(encoded []byte) (artifact Artifact, err error) {
	err = json.Unmarshal(encoded, &artifact)
	return artifact, err
}

// SplitCode returns the JavaScript to evaluate, and the map from its positions to those of the author's files.
func (a Artifact) SplitCode() (code string, sourceMap *SourceMap, err error) {
	return splitSourceMap(cmp.Or(a.Compiled, a.Script.Source), a.Script.FileName)
}
