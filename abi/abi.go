// Package abi is the contract between the Sluice host and its guests: the names of imports and exports,
// the edges, the rules for registers, and the table of operations. SPEC.md describes it for authors in any language.
package abi

// Module is the name under which a guest imports the host's functions.
const Module = "sluice_v1"

// The imports that read and write the message. Each Op is an import too.
const (
	ImportDocumentRead   = "document_read"    // (buf, cap) -> len
	ImportDocumentWrite  = "document_write"   // (ptr, len)
	ImportContentTypeGet = "content_type_get" // (buf, cap) -> len
	ImportContentTypeSet = "content_type_set" // (ptr, len)
	ImportRegisterGet    = "register_get"     // (name, name_len, buf, cap) -> len, or Absent
	ImportRegisterSet    = "register_set"     // (name, name_len, value, value_len)
	ImportRegisterList   = "register_list"    // (buf, cap) -> len; each name ends in a line feed
	ImportErrorSet       = "error_set"        // (ptr, len)
	ImportRetryAfter     = "retry_after"      // (milliseconds)
	ImportLog            = "log"              // (level, ptr, len)
	ImportOptionSet      = "option_set"       // (name, name_len, value, value_len), for the next operation
	ImportAnswerRead     = "answer_read"      // (part, buf, cap) -> len, of the last operation
)

// Absent is the length of a register that is not set.
const Absent = -1

// A guest's exports. Only ExportMemory and ExportProcess are required.
const (
	ExportMemory        = "memory"
	ExportProcess       = "process"        // () -> Verdict
	ExportInitialize    = "_initialize"    // ()
	ExportValidate      = "validate"       // () -> Verdict
	ExportHandleResults = "handle_results" // () -> Verdict
	// ExportReseed is () -> i32: 0 if the guest has replaced all the
	// random values that it generated while initialising.
	ExportReseed = "reseed"
	// ExportGoGenerator is () -> i32: the address of the Go runtime's generator, if that is all that ExportReseed
	// reseeds, and otherwise 0. The host may then reseed it without calling ExportReseed.
	ExportGoGenerator = "__go_generator"
	// ExportSteps is () -> Steps, called once after initialising. It is for SDKs,
	// which export every step whether or not the author registered a handler for it.
	ExportSteps = "steps"
)

// Step identifies an entry point of a processor.
type Step uint8

// The steps are bit flags, so a Step can also hold a set of steps.
const (
	StepProcess Step = 1 << iota
	StepValidate
	StepHandleResults
)

// FlagReseedHook, in the result of ExportSteps, declares that ExportReseed also reseeds the program's own generators.
const FlagReseedHook Step = 1 << 3

// FlagPendingWork, in the result of ExportSteps, reports that a warm-up sample left work which would run during a later message.
const FlagPendingWork Step = 1 << 4

// EnvNoSnapshot is an environment variable that is set for a module which is initialised for each message.
const EnvNoSnapshot = "SLUICE_NO_SNAPSHOT"

// Verdict is the return code of a step.
type Verdict int32

// The verdicts.
const (
	Succeeded Verdict = iota
	// Failed is a permanent failure.
	Failed
	// Retry is a temporary failure: a queued message runs again later.
	Retry
	// Throttled is Retry at no cost in attempts. The channel starts nothing until the delay of ImportRetryAfter has passed.
	Throttled
)

// Level is the severity of a log line.
type Level int32

// The levels.
const (
	LevelDebug Level = iota
	LevelInfo
	LevelWarn
	LevelError
)
