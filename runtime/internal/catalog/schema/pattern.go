package schema

import (
	"errors"
	"fmt"
	"regexp"
	"time"

	"github.com/dlclark/regexp2/v2"
	"github.com/santhosh-tekuri/jsonschema/v6"
)

const (
	// maxPatternBytes bounds a string that is compiled as a pattern, which format "regex" does to documents too.
	maxPatternBytes = int(maxSchemaBytes)
	// initialStackSlots is the backtracking stack that a match may use without a charge to the budget.
	initialStackSlots = 32 << 10
	// stackSlotBytes counts the engine's two stacks, and their copies while they grow.
	stackSlotBytes = 24
	runeBytes      = 4
)

// perlSyntax matches the constructs of RE2 and PCRE that ECMA-262 without the u flag would read as literal text.
var perlSyntax = regexp.MustCompile(`\[:\^?[a-z]+:\]|\\[pPAzQ]|\\x\{|\(\?[PimsU]`)

// pattern is a regular expression that matches within the limits of its evaluator's check.
type pattern struct {
	evaluator *evaluator
	syntax    regexp2.RegexOptions
	compiled  *regexp2.Regexp
}

// compilePattern reads source as ECMA-262 with the u flag, as JSON Schema recommends. That
// syntax rejects many patterns that schemas contain, such as `[\w-.]`, which are then read without the flag.
func (e *evaluator) compilePattern(source string) (jsonschema.Regexp, error) {
	if len(source) > maxPatternBytes {
		return nil, fmt.Errorf("the pattern has %d bytes, and the limit is %d", len(source), maxPatternBytes)
	}
	p := &pattern{evaluator: e, syntax: regexp2.ECMAScript | regexp2.Unicode}
	var err error
	p.compiled, err = p.compile(source, initialStackSlots)
	if err != nil {
		p.syntax = regexp2.ECMAScript
		if perlSyntax.MatchString(source) {
			p.syntax = regexp2.RE2
		}
		p.compiled, err = p.compile(source, initialStackSlots)
	}
	return p, err
}

func (p *pattern) compile(source string, stackSlots int) (*regexp2.Regexp, error) {
	return regexp2.Compile(source, p.syntax, regexp2.OptionMaxBacktrackingStackSize(stackSlots), regexp2.OptionMaxNestingDepth(maxNesting))
}

func (p *pattern) String() string { return p.compiled.String() }

// MatchString implements jsonschema.Regexp. A match that overflows its stack is repeated with a larger one, while the budget allows.
func (p *pattern) MatchString(text string) bool {
	limits := p.evaluator.limits
	compiled, allocatedBytes := p.compiled, runeBytes*len(text)
	defer func() { limits.free(allocatedBytes) }()
	abortOnError(limits.allocate(allocatedBytes))
	for stackSlots := initialStackSlots; ; {
		abortOnError(limits.checkDeadline())
		compiled.MatchTimeout = max(time.Until(limits.deadline), time.Nanosecond)
		matched, err := compiled.MatchString(text)
		if errors.Is(err, regexp2.ErrMatchTimeout) {
			err = limits.newTimeoutError()
		}
		if !errors.Is(err, regexp2.ErrBacktrackingStackLimit) {
			abortOnError(err)
			return matched
		}
		allocatedBytes += stackSlots * stackSlotBytes
		abortOnError(limits.allocate(stackSlots * stackSlotBytes))
		stackSlots *= 2
		compiled, err = p.compile(p.String(), stackSlots)
		abortOnError(err)
	}
}
