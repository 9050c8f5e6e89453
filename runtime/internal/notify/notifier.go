// Package notify matches notifications with waiters and receiver channels, and stores the waits of queued messages.
//
// Each notify configuration has a list of notifications and a list of waiters, both indexed by key.
// A commit that may leave entries with the same key in both lists also enqueues a match task for a worker.
package notify

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/schema"
	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxDataBytes    = model.MiB
	jsonContentType = "application/json"
	// schemaTimeout limits the validation of a notification's data.
	schemaTimeout = model.Duration(10 * time.Second)
)

// Notifier sends and matches one tenant's notifications.
type Notifier struct {
	Store    *storage.TenantStore
	Catalog  *catalog.Catalog
	Producer *messaging.Producer
	Schemas  *schema.Validator
	// Node is this node's name, which its in-memory waiters are stored with.
	Node string
	// ShutdownCtx ends every Wait when it is cancelled.
	ShutdownCtx context.Context

	// sweepCursors maps a configuration to the cursor at which RemoveStaleWaiters resumes.
	sweepCursors      map[string]string
	maintenanceRounds int
	// keyLocks serializes matchBeforeTimeout. It is indexed by a hash of the key.
	keyLocks [64]sync.Mutex
}

// Submission is a notification to send.
type Submission struct {
	messaging.Origin
	Config, Key string
	Data        []byte
	Options     model.NotifyOptions
}

// NewDeliveryOutcome returns the result of a wait that received a notification with this data.
func NewDeliveryOutcome(data []byte) *storage.Outcome {
	return &storage.Outcome{Edges: abi.Edges{abi.EdgeSuccess}, Document: storage.Payload{Inline: data}, ContentType: getContentType(data)}
}

// NewTimeoutOutcome returns the result of a wait that timed out.
func NewTimeoutOutcome(config, key string) *storage.Outcome {
	return &storage.Outcome{Edges: abi.Edges{abi.EdgeTimeout}, Error: fmt.Sprintf("no notification of %q came for the key %.64q in time", config, key)}
}

func getContentType(data []byte) string {
	if len(data) == 0 {
		return ""
	}
	return jsonContentType
}

// newNotification validates s and returns its notification, which is not stored yet.
func (n *Notifier) newNotification(ctx context.Context, s Submission) (*storage.Notification, error) {
	config, err := n.Catalog.LookupConfig(ctx, s.Config)
	if err := cmp.Or(err, model.CheckKey("key", s.Key), s.Options.Check(), messaging.CheckHops(s.HopCount), n.Store.ReserveQuota(ctx, 1, len(s.Data))); err != nil {
		return nil, err
	}
	switch {
	case len(s.Data) > int(maxDataBytes):
		return nil, model.ErrTooLarge.Errorf("%d bytes is past the notification limit of %s: send a reference to the data", len(s.Data), maxDataBytes)
	case config.DataSchema != nil:
		// The data is embedded in JSON responses, where a byte order mark is invalid.
		s.Data = bytes.TrimPrefix(s.Data, []byte(schema.ByteOrderMark))
		if err := n.Schemas.Validate(ctx, config.DataSchema, s.Config, s.Data, schemaTimeout); err != nil {
			return nil, err
		}
	case len(s.Data) > 0:
		return nil, model.ErrInvalidDocument.Errorf("notifications of %q carry no data: send none, or give the configuration a schema ({} takes any JSON)", s.Config)
	}
	notification := &storage.Notification{
		ID: storage.NewID(), Config: s.Config, Key: s.Key, Data: s.Data, ContentType: getContentType(s.Data), IsBroadcast: s.Options.All,
		Created: n.Store.Now(), Principal: s.Principal, ParentID: s.ParentID, HopCount: s.HopCount, TraceContext: s.TraceContext,
	}
	if ttl := cmp.Or(s.Options.TTL, time.Duration(config.TTL)); ttl > 0 {
		notification.Expires = notification.Created.Add(ttl)
	}
	return notification, nil
}

// StageNotification validates s and adds it to effects, the uncommitted writes of a processor's run.
func (n *Notifier) StageNotification(ctx context.Context, effects *storage.Batch, s Submission) error {
	notification, err := n.newNotification(ctx, s)
	if err == nil {
		n.addWithMatchTask(effects, notification)
	}
	return err
}

// addWithMatchTask adds notification to batch. It adds no guard, so it cannot cause a conflict.
func (n *Notifier) addWithMatchTask(batch *storage.Batch, notification *storage.Notification) {
	batch.AddNotification(notification)
	batch.AddMatchTask(storage.MatchTask{Config: notification.Config, Key: notification.Key}, n.Store.Now())
}

// Notify delivers or stores a notification, and returns its ID. A duplicate of an idempotency key returns the original ID.
func (n *Notifier) Notify(ctx context.Context, s Submission) (string, error) {
	notification, err := n.newNotification(ctx, s)
	if err != nil {
		return "", err
	}
	var idempotency messaging.IdempotencyRecord
	if key := s.Options.IdempotencyKey; key != "" {
		idempotency = messaging.NewIdempotencyRecord("notify/"+s.Config, key, fmt.Appendf(nil, "%q %t %d %s", s.Key, s.Options.All, s.Options.TTL, s.Data))
	}
	commit := func(batch *storage.Batch) (string, error) {
		idempotency.StageResult(batch, notification.ID.String(), notification.Created)
		originalID, err := idempotency.Commit(ctx, n.Store, batch)
		return cmp.Or(originalID, notification.ID.String()), err
	}
	if !s.Options.All {
		batch, err := n.buildDirectDelivery(ctx, notification)
		id := ""
		if err == nil {
			id, err = commit(batch)
		}
		if !storage.IsConflict(err) && !errors.Is(err, model.ErrQueueFull) {
			return id, err
		}
	}
	var batch storage.Batch
	n.addWithMatchTask(&batch, notification)
	id, err := commit(&batch)
	if err == nil {
		_, _ = n.matchOldest(ctx, s.Config, s.Key, "") // After a failure, the match task does this.
	}
	return id, err
}

// buildDirectDelivery returns a batch that delivers or stores a new notification without a match task.
// Its guards fail if it would overtake an older notification, or miss a new waiter or receiver.
func (n *Notifier) buildDirectDelivery(ctx context.Context, notification *storage.Notification) (*storage.Batch, error) {
	batch := new(storage.Batch)
	switch result, err := n.stageDelivery(ctx, batch, notification, ""); {
	case err != nil:
		return nil, err
	case result == matchNone:
		batch.AddNotification(notification)
	case result == matchDelivered:
		expectNoNotification(batch, notification.Config, notification.Key)
	default:
		return nil, &storage.ConflictError{}
	}
	return batch, nil
}

// expectNoNotification makes batch fail with a conflict if config has a stored notification for key.
func expectNoNotification(batch *storage.Batch, config, key string) {
	for _, kind := range notificationQueueKinds {
		batch.ExpectNoEntryWithKey(kind.Of(config), key)
	}
}
