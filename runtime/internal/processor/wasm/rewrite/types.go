package rewrite

import (
	"fmt"
	"slices"
	"strings"
)

// ValueType is the type of a value. Its numbers are those of the binary format.
type ValueType byte

// The value types of WebAssembly 2.0.
const (
	I32       ValueType = 0x7f
	I64       ValueType = 0x7e
	F32       ValueType = 0x7d
	F64       ValueType = 0x7c
	V128      ValueType = 0x7b
	FuncRef   ValueType = 0x70
	ExternRef ValueType = 0x6f
)

var typeNames = map[ValueType]string{
	I32: "i32", I64: "i64", F32: "f32", F64: "f64", V128: "v128", FuncRef: "funcref", ExternRef: "externref",
}

// String returns the type's name in the text format.
func (t ValueType) String() string { return typeNames[t] }

func (t ValueType) isNumber() bool    { return t >= F64 && t <= I32 }
func (t ValueType) isReference() bool { return t == FuncRef || t == ExternRef }

// Signature is the type of a function.
type Signature struct {
	Params, Results []ValueType
}

// String returns the signature in the form "(i32, i32) -> (i32)".
func (s Signature) String() string {
	return fmt.Sprintf("(%s) -> (%s)", joinTypes(s.Params), joinTypes(s.Results))
}

// Equal reports whether s and other have the same parameter and result types.
func (s Signature) Equal(other Signature) bool {
	return slices.Equal(s.Params, other.Params) && slices.Equal(s.Results, other.Results)
}

func (s Signature) arity() int { return len(s.Params) + len(s.Results) }

func joinTypes(types []ValueType) string {
	names := make([]string, len(types))
	for i, t := range types {
		names[i] = t.String()
	}
	return strings.Join(names, ", ")
}
