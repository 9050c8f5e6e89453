package model

import (
	"cmp"
	"encoding/json/jsontext"
	"math/rand/v2"
	"regexp"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/fieldpath"
)

// The processors that come with Sluice.
const (
	// ProcessorWasm runs the channel's module.
	ProcessorWasm = "wasm"
	// ProcessorExternal leaves messages for workers outside the process to claim.
	ProcessorExternal = "external"
	// ProcessorCSV and ProcessorFixedLength read record files.
	ProcessorCSV         = "csv"
	ProcessorFixedLength = "fixed-length"
)

// Settings say how a channel runs. A zero field takes its default.
type Settings struct {
	// Processor is "wasm", the default, "external", "csv", "fixed-length", or the name of a Go function that the embedder registered.
	Processor string `json:"processor,omitzero"`
	// Timeout bounds one run. Default 30 s, or 1 h for an external worker.
	Timeout Duration `json:"timeout,omitzero" range:"1ms to 876000h"`
	// Memory bounds one instance's linear memory. Default 128 MiB.
	Memory Size `json:"memory,omitzero" range:"64KiB to 4194240KiB"`
	// Snapshot is "auto", the default, "always" or "never": whether messages start from a snapshot of the initialised module.
	Snapshot SnapshotMode `json:"snapshot,omitzero"`
	// Concurrency is how many messages run concurrently on each node. If it is zero, 4 per core
	// may use the CPU, and up to 256 are in flight while the others are blocked on I/O.
	Concurrency      int              `json:"concurrency,omitzero" range:"1 to 10000"`
	RateLimit        RateLimit        `json:"rateLimit,omitzero"`
	ConcurrencyLimit ConcurrencyLimit `json:"concurrencyLimit,omitzero"`
	Retry            Retry            `json:"retry,omitzero"`
	// MaxDepth is how many unfinished and failed messages the channel holds
	// before it refuses more. Default 1,000,000.
	MaxDepth int64 `json:"maxDepth,omitzero" range:"1 to 1099511627776"`
	// Schema is a JSON Schema that each document must satisfy.
	Schema jsontext.Value `json:"schema,omitzero"`
	// Index lists the registers and JSON Pointers by whose values Filter.Key finds the messages that are accepted from then on.
	Index []string `json:"index,omitempty"`
	// Routes lists, for an edge, the channels that get a copy of each queued message's outcome.
	Routes  map[string][]string `json:"routes,omitempty"`
	Receive Receive             `json:"receive,omitzero"`
	// Records describes the files that "csv" and "fixed-length" read.
	Records *Records `json:"records,omitzero"`
	// HandleResults names the channel whose handle_results step runs for this one. Default: its own.
	HandleResults string `json:"handleResults,omitzero"`
	// Lease is how long an external worker may go without a heartbeat. Default 5 m.
	Lease Duration `json:"lease,omitzero" range:"100ms to 876000h"`
	// Config holds values that the processor reads by name.
	Config map[string]string `json:"config,omitempty"`
	// Secrets is like Config, but is stored encrypted and each value reads back as Hidden. Sending Hidden keeps the stored value.
	Secrets map[string]string `json:"secrets,omitempty"`
	Allow   Allow             `json:"allow,omitzero"`
}

// Retry says how often a queued message that timed out, or asked for it, runs again.
type Retry struct {
	// MaxAttempts counts the first one. Default 15.
	MaxAttempts int `json:"maxAttempts,omitzero" range:"1 to 1000000"`
	// Backoff is the first retry delay, which then doubles, with jitter. Default 1 s.
	Backoff Duration `json:"backoff,omitzero" range:"1ms to 876000h"`
	// MaxBackoff caps the retry delay. Default 1 h.
	MaxBackoff Duration `json:"maxBackoff,omitzero" range:"1ms to 876000h"`
}

// Pause returns the back-off delay, with jitter, after the given number of failed attempts.
func (r Retry) Pause(attempts int) time.Duration {
	pause := r.Backoff
	for ; attempts > 1 && pause < r.MaxBackoff; attempts-- {
		pause *= 2
	}
	pause = min(pause, r.MaxBackoff)
	return time.Duration(pause - rand.N(pause/4+1))
}

// WithDefaults returns a copy in which each zero field has its default.
func (s Settings) WithDefaults() Settings {
	s.Processor = cmp.Or(s.Processor, ProcessorWasm)
	if s.Processor == ProcessorExternal {
		s.Timeout, s.Lease = cmp.Or(s.Timeout, Duration(time.Hour)), cmp.Or(s.Lease, Duration(5*time.Minute))
	}
	s.Timeout = cmp.Or(s.Timeout, Duration(30*time.Second))
	s.Memory = cmp.Or(s.Memory, 128*MiB)
	if s.RateLimit.Limit != 0 {
		s.RateLimit.Period = cmp.Or(s.RateLimit.Period, Duration(time.Second))
	}
	s.Retry.MaxAttempts = cmp.Or(s.Retry.MaxAttempts, 15)
	s.Retry.Backoff = cmp.Or(s.Retry.Backoff, Duration(time.Second))
	s.Retry.MaxBackoff = cmp.Or(s.Retry.MaxBackoff, max(s.Retry.Backoff, Duration(time.Hour)))
	s.MaxDepth = cmp.Or(s.MaxDepth, 1_000_000)
	return s
}

const (
	maxConcurrency = 10_000
	maxDepth       = 1 << 40
	maxRoutes      = 256
	minLease       = Duration(100 * time.Millisecond)
	minMemory      = 64 * KiB
	maxMemory      = 4*GiB - minMemory
)

// Check returns ErrInvalid, naming the first setting that is invalid.
func (s Settings) Check() error {
	s = s.WithDefaults()
	return cmp.Or(
		checkFieldRange("timeout", s.Timeout, Duration(time.Millisecond), Duration(MaxDuration)),
		checkFieldRange("memory", s.Memory, minMemory, maxMemory),
		checkFieldRange("concurrency", cmp.Or(s.Concurrency, 1), 1, maxConcurrency),
		s.RateLimit.check(),
		s.ConcurrencyLimit.check(),
		checkFieldRange("retry.maxAttempts", s.Retry.MaxAttempts, 1, 1_000_000),
		checkFieldRange("retry.backoff", s.Retry.Backoff, Duration(time.Millisecond), Duration(MaxDuration)),
		checkFieldRange("retry.maxBackoff", s.Retry.MaxBackoff, Duration(time.Millisecond), Duration(MaxDuration)),
		checkFieldRange("maxDepth", s.MaxDepth, 1, maxDepth),
		checkFieldRange("lease", cmp.Or(s.Lease, minLease), minLease, Duration(MaxDuration)),
		fieldpath.Wrap("processor", CheckName("processor", s.Processor)),
		fieldpath.Wrap("handleResults", CheckName("channel", cmp.Or(s.HandleResults, "own"))),
		fieldpath.Wrap("snapshot", checkSnapshotMode(s.Snapshot)),
		fieldpath.Wrap("index", checkIndex(s.Index)),
		fieldpath.Wrap("routes", s.checkRoutes()),
		fieldpath.Wrap("receive", s.Receive.check()),
		fieldpath.Wrap("allow", s.Allow.check()),
		fieldpath.Wrap("config", checkValues("config", s.Config)),
		fieldpath.Wrap("secrets", checkValues("secrets", s.Secrets)),
	)
}

func checkSnapshotMode(mode SnapshotMode) error {
	if mode != "" && mode != SnapshotAuto && !mode.IsExplicit() {
		return ErrInvalid.Errorf(`snapshot is %.64q: use "auto", "always" or "never"`, mode)
	}
	return nil
}

func (s Settings) checkRoutes() error {
	total := 0
	for edge, channels := range s.Routes {
		if edge == "" || len(edge) > abi.MaxNameBytes {
			return ErrInvalid.Errorf("routes: %.64q cannot name an edge: use 1 to %d bytes", edge, abi.MaxNameBytes)
		}
		for i, channel := range channels {
			if err := CheckName("channel", channel); err != nil {
				return fieldpath.Wrap(edge, ErrInvalid.Errorf("routes.%s: %w", edge, err))
			}
			if total++; total > maxRoutes {
				return ErrInvalid.Errorf("there are more than %d routes: fan out through a further channel", maxRoutes)
			}
			if slices.Contains(channels[:i], channel) {
				return fieldpath.Wrap(edge, ErrInvalid.Errorf("routes.%s names %q twice: name it once", edge, channel))
			}
		}
	}
	return nil
}

// checkFieldRange is checkRange for the setting at path, which the error carries.
func checkFieldRange[T cmp.Ordered](path string, value, low, high T) error {
	return fieldpath.Wrap(path, checkRange(path, value, low, high))
}

func checkRange[T cmp.Ordered](field string, value, low, high T) error {
	if value < low || value > high {
		return ErrInvalid.Errorf("%s is %v: use a value from %v to %v", field, value, low, high)
	}
	return nil
}

const maxName = 128

var namePattern = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]*$`)

// CheckName returns ErrInvalid unless name is a valid resource name. kind, such as "channel", names it in the error.
func CheckName(kind, name string) error {
	if len(name) > maxName || !namePattern.MatchString(name) {
		return ErrInvalid.Errorf("%.140q cannot name a %s: use up to %d ASCII letters, digits, '.', '_' and '-', starting with a letter or digit", name, kind, maxName)
	}
	return nil
}

// ChannelInfo describes a channel.
type ChannelInfo struct {
	Name string `json:"name"`
	// Version is the SHA-256 of its module or, with samples, a hash of both, in hexadecimal; empty without a module.
	Version string `json:"version,omitzero"`
	Entry   string `json:"entry,omitzero"`
	// Kind is the form in which it was deployed. SourceHash is Script.HashSource, for a script.
	Kind       Kind   `json:"kind,omitzero"`
	SourceHash string `json:"sourceHash,omitzero"`
	// WarmupHash is Warmup.Hash, if it has samples.
	WarmupHash string `json:"warmupHash,omitzero"`
	// Revision changes whenever the settings do. It is the value for IfMatch.
	Revision string `json:"revision"`
	// Warnings say what is slow about the module, and which settings name a resource that does not exist.
	Warnings []string  `json:"warnings,omitzero"`
	Updated  time.Time `json:"updated"`
	// Paused keeps queued messages from starting. Calls still run.
	Paused bool `json:"paused,omitzero"`
	// Settings has its defaults filled in.
	Settings
}

// IsBuiltIn reports whether a processor of this name comes with Sluice.
func IsBuiltIn(processor string) bool {
	return processor == ProcessorWasm || processor == ProcessorExternal || ReadsRecords(processor)
}

// ReadsRecords reports whether processor is "csv" or "fixed-length".
func ReadsRecords(processor string) bool {
	return processor == ProcessorCSV || processor == ProcessorFixedLength
}
