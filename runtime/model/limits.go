package model

import "cmp"

// Limits bound what a node accepts. A zero field takes its default.
type Limits struct {
	// Module bounds an upload. Default 64 MiB.
	Module Size
	// Document bounds what is sent to a channel or written by one. Default 16 MiB.
	Document Size
	// RecordFile replaces the Document limit for a file that is queued to a channel that reads records. Default 256 MiB.
	RecordFile Size
	// Registers bounds a message's register names and values together. Default 1 MiB.
	Registers Size
	// CallDepth bounds nested calls. Default 32.
	CallDepth int
	// Effects bounds the messages that one run may emit before it commits. Default 10,000.
	Effects int
	// EffectBytes bounds the total size of those messages. Default 64 MiB.
	EffectBytes Size
	// Log bounds what one run may log. Default 1 MiB.
	Log Size
	// Journal bounds the replay journal of a message that waits. Default 64 MiB.
	Journal Size
}

// WithDefaults returns a copy in which each zero field has its default.
func (l Limits) WithDefaults() Limits {
	return Limits{
		Module:      cmp.Or(l.Module, 64*MiB),
		Document:    cmp.Or(l.Document, 16*MiB),
		RecordFile:  cmp.Or(l.RecordFile, 256*MiB),
		Registers:   cmp.Or(l.Registers, MiB),
		CallDepth:   cmp.Or(l.CallDepth, 32),
		Effects:     cmp.Or(l.Effects, 10_000),
		EffectBytes: cmp.Or(l.EffectBytes, 64*MiB),
		Log:         cmp.Or(l.Log, MiB),
		Journal:     cmp.Or(l.Journal, 64*MiB),
	}
}

// Check returns ErrInvalid if a limit is negative.
func (l Limits) Check() error {
	if min(l.Module, l.Document, l.Registers, l.EffectBytes, l.Log, l.Journal, l.RecordFile) < 0 || min(l.CallDepth, l.Effects) < 0 {
		return ErrInvalid.Errorf("a limit is negative: use a positive value, or 0 for the default")
	}
	return nil
}

// CheckSize returns ErrTooLarge, naming limitName, if size exceeds limit.
func CheckSize(limitName string, size int64, limit Size) error {
	if size > int64(limit) {
		return ErrTooLarge.Errorf("%d bytes is past the %s limit of %s: send less, or raise the limit", size, limitName, limit)
	}
	return nil
}
