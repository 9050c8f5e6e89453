package wasm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/ianlancetaylor/demangle"
)

const (
	maxErrorTextBytes = 4 << 10
	maxTraceBytes     = 1 << 10
	// traceHeading comes before the function names in wazero's errors.
	traceHeading = "\nwasm stack trace:"
)

var (
	errNoErrorText   = errors.New("the module failed without saying why: call error_set first")
	errStackOverflow = errors.New("stack overflow: the module's calls nest too deeply; recurse less")
	// errUnwind is the panic value that unwinds an aborted guest. The cause is in runState.abortErr.
	errUnwind = errors.New("stopped by the host")
)

// guestFault is a failure that the guest itself caused.
type guestFault struct{ error }

func (f guestFault) Unwrap() error { return f.error }

// abortOnError aborts the run if err is not nil. It panics, so only an import may call it.
func (inst *instance) abortOnError(err error) {
	if err != nil {
		inst.abortErr = err
		panic(errUnwind)
	}
}

// trap aborts the run with err as a guestFault.
func (inst *instance) trap(err error) { inst.abortOnError(guestFault{err}) }

// translateError converts wazero's err to the host error that aborted the run, or to a guestFault that includes the guest's
// error text, standard error and stack trace.
func (inst *instance) translateError(err error) error {
	inst.memory.Unwatch()
	_ = inst.flushOutput() // the failure is the cause to report, even if the log is full
	cause := inst.abortErr
	if cause != nil && !errors.As(cause, new(guestFault)) {
		return cause
	}
	trapText, trace, _ := strings.Cut(err.Error(), traceHeading)
	if cause == nil {
		cause = fmt.Errorf("the module trapped: %s", truncateToValidUTF8(strings.TrimPrefix(trapText, "wasm error: "), maxTraceBytes))
	}
	var detail string
	if guestText := strings.TrimSpace(inst.errorText + "\n" + string(inst.stderrExcerpt)); guestText != "" {
		detail = "\n" + truncateToValidUTF8(guestText, maxErrorTextBytes)
	}
	if names := parseFunctionNames(trace); names != "" {
		detail += "\nin " + truncateToValidUTF8(names, maxTraceBytes)
	}
	return guestFault{fmt.Errorf("%w%s", cause, detail)}
}

// parseFunctionNames returns the guest's frames in trace, innermost first, without consecutive duplicates. wazero writes each
// as "\tmodule.function(params) results".
func parseFunctionNames(trace string) string {
	var names []string
	trace, _, _ = strings.Cut(trace, "\n\n")
	for line := range strings.Lines(trace) {
		frame, _, isFrame := strings.Cut(strings.TrimSpace(line), "(")
		module, name, _ := strings.Cut(frame, ".")
		if _, isHost := importSets[module]; isFrame && !isHost && (len(names) == 0 || names[len(names)-1] != name) {
			names = append(names, name)
		}
	}
	// The functions that the rewriter adds have no names, so wazero gives their indices. Only innermost frames can be theirs.
	if firstNamed := slices.IndexFunc(names, func(name string) bool { return !strings.HasPrefix(name, "$") }); firstNamed > 0 {
		names = names[firstNamed:]
	}
	for i, name := range names {
		names[i] = demangleRustName(name)
	}
	return strings.Join(names, " < ")
}

// demangleRustName returns name demangled if it is a Rust symbol, and otherwise unchanged.
func demangleRustName(name string) string {
	const lengthBits = 8
	mangled := strings.HasPrefix(name, "_R") || legacyRustName.MatchString(name)
	if !mangled || len(name) > maxTraceBytes {
		return name
	}
	return strings.ReplaceAll(demangle.Filter(name, demangle.NoTemplateParams, demangle.MaxLength(lengthBits)), "::<>", "")
}

var legacyRustName = regexp.MustCompile(`^_ZN.*17h[0-9a-f]{16}E$`)

// truncateToValidUTF8 returns the first limit bytes of text, with invalid sequences replaced.
func truncateToValidUTF8[T string | []byte](text T, limit int) string {
	return strings.ToValidUTF8(string(text[:min(len(text), limit)]), "\uFFFD")
}
