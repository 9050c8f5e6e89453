package model

import "github.com/sluice/sluice/abi"

// Trial is a run of a script that is not deployed. None of its operations is performed.
type Trial struct {
	Script  Script
	Message Message
	// Stubs answer the script's operations. The first that matches is used.
	Stubs []Stub
	// UploaderChannels limits the script as that of a deployed Channel does. The server sets it from the token.
	UploaderChannels []string
}

// Stub is the answer to an operation in a Trial.
type Stub struct {
	// Operation is a name in the ABI, such as "call", "http", "wait", "state_get" or "secret_get".
	Operation abi.Op
	// Name is the channel, URL, configuration or key to match, or empty for any.
	Name        string
	Document    []byte
	ContentType string
	// Edge is a callee's named edge.
	Edge string
	// StatusCode is that of an HTTP response. Default 200.
	StatusCode int
	// Error, unless empty, makes the operation fail.
	Error string
}

// TrialResult is the outcome of a Trial.
type TrialResult struct {
	Result
	// Position is where the script threw the error in ErrorDetail, or nil.
	Position *SourcePosition
	// Effects are the operations that the script requested, in order, apart from reads.
	Effects []abi.Request
	// Warnings are those that a deployment would give.
	Warnings []string
}
