package runtime

import (
	"cmp"
	"crypto/rand"
	"log/slog"
	"os"
	"strings"
	"time"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/internal/processor/native"
	"github.com/sluice/sluice/runtime/model"
)

type (
	// Function is a processor written in Go: a Process handler, and optionally
	// Validate and HandleResults. It runs outside the sandbox, so it must return
	// when its context ends.
	Function = model.Function
	// Handler is one step of a Function: func(context.Context, *guest.Context) error.
	Handler = model.Handler
	// HostFunction is func(context.Context, Caller, input []byte) ([]byte, error). It must
	// return when its context ends. An error from guest.Retry says that it may work later.
	HostFunction = model.HostFunction
	// Caller is the message whose run uses a HostFunction: Tenant, Channel, ID and Principal.
	Caller = model.Caller
)

// Config sets up a runtime. Only Store is required.
type Config struct {
	// Store holds channels and messages. The runtime closes it, in Close or when Open fails.
	Store queues.Store
	// SecretKey encrypts channels' secrets in the store: 32 random bytes in Base64 or hexadecimal, as from
	// GenerateSecretKey, or "NEW,OLD" during a rotation. A disk store generates a key file if this is
	// empty. Nodes on Redis must share one; without it they run, but refuse a new secret.
	SecretKey string
	// Functions are the Go processors that a channel's settings may name. Open
	// gives each a channel of its own name, unless there is one.
	Functions map[string]Function
	// HostFunctions are what guests may use by name, where their channel's allow.functions lists it.
	HostFunctions map[string]HostFunction
	// NoWorkers disables the processing of queued messages on this node. Calls still run here.
	NoWorkers bool
	// Node names this node in sys.node and in logs. Default: the host name and a random suffix.
	Node string
	// Memory is the budget for instances, compiled code, request bodies, prefetched messages
	// and uncommitted effects, as docs/operations/memory.md describes. Default: half of what the process may use.
	Memory Size
	// CacheDir keeps compiled modules across restarts. Empty means no cache.
	CacheDir string
	// ParallelCompile compiles a large module on up to four cores, in a child process that runs this program's executable
	// and so its packages' init functions. It needs CacheDir.
	ParallelCompile bool
	// Lease is the duration of a node's claim on a message, and so how long a dead node's messages wait. Default 15 s.
	Lease  time.Duration
	Limits Limits
	// Tracing, unless nil, gets a span for each emit, request, notification and run. Without it, a sender's trace is still passed on.
	Tracing trace.TracerProvider
	// Logger takes the runtime's logs and those of guests. Default slog.Default().
	Logger *slog.Logger
}

const minLease = 100 * time.Millisecond

func (c Config) check() error {
	switch {
	case c.Store == nil:
		return ErrInvalid.Errorf("Config.Store is nil: open one with diskqueue.Open or redisqueue.Open")
	case c.Memory < 0:
		return ErrInvalid.Errorf("Config.Memory is negative: use a positive size, or 0 for the default")
	case c.Lease != 0 && c.Lease < minLease:
		return ErrInvalid.Errorf("Config.Lease is %s: use at least %s", c.Lease, minLease)
	}
	for name, function := range c.Functions {
		if err := model.CheckName("function", name); err != nil {
			return err
		}
		if model.IsBuiltIn(name) || native.Processor(function).Steps() == 0 {
			return ErrInvalid.Errorf("the function %q needs a handler, and a name that no built-in processor has", name)
		}
	}
	return c.Limits.Check()
}

func (c Config) withDefaults() (Config, error) {
	c.Limits = c.Limits.WithDefaults()
	c.Lease = cmp.Or(c.Lease, 15*time.Second)
	c.Logger = cmp.Or(c.Logger, slog.Default())
	if c.Node == "" {
		host, _ := os.Hostname()
		c.Node = cmp.Or(host, "node") + "-" + strings.ToLower(rand.Text()[:6])
	}
	if c.Memory == 0 {
		usable, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return c, ErrInvalid.Errorf("cannot tell how much memory this process may use (%w): set Config.Memory", err)
		}
		c.Memory = Size(usable / 2)
	}
	return c, nil
}
