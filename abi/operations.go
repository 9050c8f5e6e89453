package abi

import "slices"

//go:generate go test -run TestGeneratedFilesMatchOperations -update

// Op is the import name of a host operation. Each has the signature (name, name_len, data, data_len) -> Status,
// and consumes the options set since the previous operation. The host retains the Answer, so that
// a guest can read it again into a larger buffer without repeating the operation.
type Op string

// The operations.
const (
	// OpCall runs the channel name on the document data, and waits for it.
	OpCall Op = "call"
	// OpEmit queues the document data to the channel name, when this run's effects are committed.
	OpEmit Op = "emit"
	// OpRequest is OpEmit for a message whose outcome is kept for its sender. With OptionSync it waits for that.
	OpRequest Op = "request"
	// OpReply immediately sends data as the reply to the request OptionID of the channel name.
	OpReply Op = "reply"
	// OpDefer leaves the queued message open when the run succeeds, until a reply or OptionTimeout.
	OpDefer Op = "defer"
	// OpTaskResult returns the outcome of process to handle_results, in the same form as OpCall.
	OpTaskResult Op = "task_result"
	// OpOutcomeSet lets handle_results set the outcome to name, which is EdgeSuccess or EdgeFail. data is the error text.
	OpOutcomeSet Op = "outcome_set"
	// OpRecordError rejects the record data, at OptionLine of the document, for the reason name.
	OpRecordError Op = "record_error"
	// OpNotify stores data as a notification of the configuration name, when this run's effects are committed.
	OpNotify Op = "notify"
	// OpWait takes a notification of the configuration name, or ends in StatusTimeout.
	OpWait Op = "wait"
	// OpConfigGet and OpSecretGet return the channel's setting name, or StatusNotFound.
	OpConfigGet Op = "config_get"
	OpSecretGet Op = "secret_get"
	// OpStateGet returns the channel's state under the key name, or StatusNotFound.
	OpStateGet Op = "state_get"
	// OpStateSet and OpStateDelete change it when this run's effects are committed.
	// That commit requires every key that the run has read to be unmodified.
	OpStateSet    Op = "state_set"
	OpStateDelete Op = "state_delete"
	// OpHTTP immediately sends data to the URL name. Any response is StatusOK.
	OpHTTP Op = "http"
	// OpHostCall calls the embedder's function name with data.
	OpHostCall Op = "host_call"
	// OpAwait answers with the handle and the result of the next concurrent operation to complete. An answer with no
	// handle has StatusTimeout if OptionTimeout elapsed, and StatusNotFound if there is no timeout and nothing is pending.
	OpAwait Op = "await"
	// OpCancel cancels the pending operation whose handle is name. OpAwait then never answers with that handle.
	OpCancel Op = "cancel"
	// OpCheckpoint waits for the calls, HTTP requests and host calls in flight, and commits the effects and the journal so far.
	OpCheckpoint Op = "checkpoint"
)

// OpSpec is the policy of one operation. Its zero value denies everything.
type OpSpec struct {
	Op Op
	// Steps is the set of steps that may use the operation. An operation that StepValidate may use must have no effect of its own.
	Steps      Step
	Permission Permission
	Journal    JournalMode
	// Options lists the options that the operation uses. The host rejects any other, unless IgnoredOptions lists it.
	Options []string
	// IgnoredOptions keeps released operations compatible with guests that set options which have no effect. It is nil for a new operation.
	IgnoredOptions []string
}

// Permission names the field of a channel's allow setting that must permit an operation.
type Permission string

// The permissions.
const (
	// PermissionNone means that every channel may use the operation.
	PermissionNone          Permission = "none"
	PermissionChannels      Permission = "channels"
	PermissionNotifications Permission = "notifications"
	PermissionState         Permission = "state"
	PermissionHosts         Permission = "hosts"
	PermissionFunctions     Permission = "functions"
)

// JournalMode is how an operation is replayed when a message resumes from a checkpoint.
// Stored journals depend on it, so the mode of a released operation must never change.
type JournalMode int

// The journal modes.
const (
	// JournalRecord replays the recorded answer, after verifying that the name, data and options are unchanged.
	JournalRecord JournalMode = iota + 1
	// JournalRecordUnverified replays the recorded answer without verifying
	// the arguments, since they may contain a secret that has been replaced.
	JournalRecordUnverified
	// JournalRepeat records nothing, and performs the operation again. It is for
	// an operation that changes only the run's own state, or whose answer is a secret.
	JournalRepeat
)

const (
	// effectSteps are the steps that may have effects.
	effectSteps = StepProcess | StepHandleResults
	allSteps    = effectSteps | StepValidate
)

// anyOption, in IgnoredOptions, matches every option.
const anyOption = "*"

// Operations is the table of host operations, which must not be modified. The host denies what it does not list.
// After adding a row, run go generate to update the SDKs' import stubs and SPEC.md.
var Operations = []OpSpec{
	{OpCall, allSteps, PermissionChannels, JournalRecord, []string{OptionPass, OptionContentType, OptionInto, OptionTimeout, OptionConcurrent}, nil},
	{OpEmit, effectSteps, PermissionChannels, JournalRecord, []string{
		OptionPass, OptionContentType, OptionPriority, OptionDelay, OptionOrderKey, OptionWaitForRoom,
	}, nil},
	{OpRequest, effectSteps, PermissionChannels, JournalRecord, []string{
		OptionPass, OptionContentType, OptionPriority, OptionDelay, OptionOrderKey, OptionWaitForRoom, OptionSync, OptionInto, OptionTimeout, OptionTTL,
		OptionConcurrent,
	}, nil},
	{OpReply, effectSteps, PermissionChannels, JournalRecord, []string{
		OptionID, OptionContentType, OptionSuccess, OptionErrorMessage, OptionAttempts, OptionSleepBetweenAttempts, OptionConfirmationTimeout,
	}, []string{OptionPass}},
	{OpDefer, StepProcess, PermissionNone, JournalRepeat, []string{OptionTimeout}, []string{OptionPass, OptionContentType}},
	{OpTaskResult, StepHandleResults, PermissionNone, JournalRecord, []string{OptionInto}, []string{anyOption}},
	{OpOutcomeSet, StepHandleResults, PermissionNone, JournalRecord, nil, []string{anyOption}},
	{OpRecordError, StepProcess, PermissionNone, JournalRepeat, []string{OptionLine}, []string{anyOption}},
	{OpNotify, effectSteps, PermissionNotifications, JournalRecord, []string{OptionKey, OptionTTL, OptionAll}, nil},
	{OpWait, StepProcess, PermissionNotifications, JournalRecord, []string{OptionKey, OptionTimeout, OptionConcurrent}, []string{anyOption}},
	{OpConfigGet, allSteps, PermissionNone, JournalRecord, nil, []string{anyOption}},
	{OpSecretGet, allSteps, PermissionNone, JournalRepeat, nil, []string{anyOption}},
	{OpStateGet, allSteps, PermissionState, JournalRecord, nil, []string{anyOption}},
	{OpStateSet, effectSteps, PermissionState, JournalRecord, []string{OptionTTL}, []string{anyOption}},
	{OpStateDelete, effectSteps, PermissionState, JournalRecord, nil, []string{anyOption}},
	{OpHTTP, effectSteps, PermissionHosts, JournalRecordUnverified, []string{OptionMethod, OptionHeader, OptionTimeout, OptionConcurrent}, []string{anyOption}},
	{OpHostCall, effectSteps, PermissionFunctions, JournalRecordUnverified, []string{OptionConcurrent}, []string{anyOption}},
	{OpAwait, allSteps, PermissionNone, JournalRecordUnverified, []string{OptionTimeout, OptionTimerDuration}, nil},
	{OpCancel, allSteps, PermissionNone, JournalRecord, nil, nil},
	{OpCheckpoint, StepProcess, PermissionNone, JournalRecord, nil, nil},
}

// Ops lists the name of each row of Operations.
var Ops = func() (ops []Op) {
	for _, spec := range Operations {
		ops = append(ops, spec.Op)
	}
	return ops
}()

// Spec returns the row of Operations for o, or the zero OpSpec if there is none.
func (o Op) Spec() OpSpec {
	for i := range Operations {
		if Operations[i].Op == o {
			return Operations[i]
		}
	}
	return OpSpec{}
}

// AllowsStep reports whether step may use the operation.
func (s OpSpec) AllowsStep(step Step) bool { return s.Steps&step != 0 }

// AcceptsOption reports whether the operation accepts the option name.
func (s OpSpec) AcceptsOption(name string) bool { return slices.Contains(s.Options, name) }

// IgnoresOption reports whether the option name, if the operation does not accept it, is ignored and not rejected.
func (s OpSpec) IgnoresOption(name string) bool {
	return slices.Contains(s.IgnoredOptions, anyOption) || slices.Contains(s.IgnoredOptions, name)
}
