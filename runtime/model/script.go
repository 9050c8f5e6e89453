package model

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
)

// Kind is the form in which a version was deployed.
type Kind string

// The kinds of version.
const (
	KindWasm       Kind = "wasm"
	KindJavaScript Kind = "javascript"
	KindTypeScript Kind = "typescript"
)

// MaxTypeScriptBytes is the size of the largest TypeScript source that a node compiles.
const MaxTypeScriptBytes = MiB

// Script is the source of a JavaScript or TypeScript channel: one ES module, which may import only "sluice".
type Script struct {
	// Language is KindJavaScript or KindTypeScript.
	Language Kind `json:"language"`
	// FileName is the name that errors show. Default "handler.js" or "handler.ts".
	FileName string `json:"fileName,omitzero"`
	// Source may end with an inline source map, whose files and lines errors then show.
	Source string `json:"source"`
}

// CheckLanguage returns an error unless Language is that of a script.
func (s Script) CheckLanguage() error {
	if s.Language != KindJavaScript && s.Language != KindTypeScript {
		return ErrInvalid.Errorf("the script's language is %.40q: use %q or %q", s.Language, KindJavaScript, KindTypeScript)
	}
	return nil
}

// HashSource returns the SHA-256 of Source, in hexadecimal, as in ChannelInfo.SourceHash.
func (s Script) HashSource() string {
	sum := sha256.Sum256([]byte(s.Source))
	return hex.EncodeToString(sum[:])
}

// SourcePosition is a position in a script's source. Line and Column count from 1.
type SourcePosition struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

func (p SourcePosition) String() string { return fmt.Sprintf("%s:%d:%d", p.File, p.Line, p.Column) }

// ScriptError is a syntax error in a script, or an exception that it threw.
type ScriptError struct {
	// Message includes the position or the stack trace.
	Message string `json:"message"`
	// Position is nil if it is unknown.
	Position *SourcePosition `json:"position,omitzero"`
}

func (e *ScriptError) Error() string { return e.Message }

// PositionOf returns the position in a script at which err occurred, or nil.
func PositionOf(err error) *SourcePosition {
	if scriptErr, ok := errors.AsType[*ScriptError](err); ok {
		return scriptErr.Position
	}
	return nil
}
