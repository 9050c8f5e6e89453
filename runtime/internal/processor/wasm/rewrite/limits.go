package rewrite

// Limits bounds what a module may declare. Start from [DefaultLimits]: a zero
// allows nothing. The caller bounds the size of the upload itself.
type Limits struct {
	Types         uint32 // function types
	Functions     uint32 // functions that the module defines
	Imports       uint32
	Exports       uint32
	Globals       uint32
	Tables        uint32
	TableEntries  uint32 // in all tables together, growth included
	Segments      uint32 // data segments, and element segments
	Arity         uint32 // parameters, and results, of one type
	Locals        uint32 // in one function
	FunctionBytes uint32 // of one function's body
	Nesting       uint32 // depth of nested blocks
	BranchTargets uint32 // of one br_table
	// StackBytes bounds the estimated size of the native frames of the calls in
	// progress. It is at most 1 GiB.
	StackBytes uint32
	// CanGrowStack makes each return from ImportOverflow add StackBytes to that bound, until ExportRestore is called.
	CanGrowStack bool
	// AllowImportedState permits imported memories, tables and globals. Their contents are neither limited nor saved, so it
	// must not be set for an upload.
	AllowImportedState bool
	// Interpreter must be nil for an upload.
	Interpreter *Interpreter
}

// DefaultLimits returns limits that are well above what compilers produce.
func DefaultLimits() Limits {
	return Limits{
		Types:         10_000,
		Functions:     200_000,
		Imports:       1_000,
		Exports:       20_000,
		Globals:       10_000,
		Tables:        32,
		TableEntries:  500_000,
		Segments:      100_000,
		Arity:         128,
		Locals:        20_000,
		FunctionBytes: 2 << 20,
		Nesting:       20_000,
		BranchTargets: 65_536,
		StackBytes:    4 << 20,
	}
}
