// Package executor runs one message on this node. It implements processor.Host: it enforces
// deadlines and permissions, runs nested calls, and stages effects for the caller to commit.
package executor

import (
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"go.opentelemetry.io/otel/trace"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/flow"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/notify"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// Executor runs one tenant's messages.
type Executor struct {
	Store     *storage.TenantStore
	Catalog   *catalog.Catalog
	Producer  *messaging.Producer
	Requester *messaging.Requester
	Notifier  *notify.Notifier
	Parker    *notify.Parker
	Limiter   *flow.Limiter
	Schemas   *schema.Validator
	Budget    *budget.Budget
	Limits    model.Limits
	NodeName  string
	Logger    *slog.Logger
	// ShutdownCtx ends when the node's shutdown grace period expires, which interrupts all runs.
	ShutdownCtx context.Context
	// Tracer is nil if tracing is disabled.
	Tracer        trace.Tracer
	Egress        *egress.ClientPool
	HostFunctions map[string]model.HostFunction
	// StateLeaseDuration is how long a dead node's leases on state keys last.
	StateLeaseDuration time.Duration
	// ObserveBlocking may be nil. It must be set before a stored message runs.
	ObserveBlocking BlockingObserver

	keyLocks      keyLocks
	warmInstances warmInstances
	// parkingCount is the number of runs that are committing in order to be parked.
	parkingCount atomic.Int64
}

// Input is the message that a run processes.
type Input struct {
	Document    processor.Document
	ContentType string
	Registers   abi.Registers
	// Position is where a record file resumes, or nil at its start.
	Position []byte
}

func newInput(message model.Message) Input {
	return Input{Document: processor.Document{Bytes: message.Document}, ContentType: message.ContentType, Registers: message.Registers}
}
