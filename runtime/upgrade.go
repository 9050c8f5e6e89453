package runtime

import (
	"context"

	"github.com/sluice/sluice/runtime/model"
)

// These are aliases of the types in package model, which documents their fields.
type (
	// UpgradeResult describes the upgrade of a channel's messages.
	UpgradeResult = model.UpgradeResult
	// UpgradeRefusal is the reason that one message stays on its version.
	UpgradeRefusal = model.UpgradeRefusal
)

// Upgrade moves a waiting or failed message to its channel's current version, if that version asks for the operations
// in the message's journal in the same order. None is repeated. Otherwise the message stays on its version, and the
// ErrConflict names the first operation that differs. A failed message remains failed until it is redriven.
func (o Outcomes) Upgrade(ctx context.Context, id string) error {
	return o.rt.runVoidOperation(func() error { return o.rt.tenant.completer.Upgrade(ctx, id) })
}

// UpgradeAll applies Upgrade to each message of a channel that is on an older version.
func (o Outcomes) UpgradeAll(ctx context.Context, channel string) (UpgradeResult, error) {
	return o.rt.runOperation(func() (UpgradeResult, error) { return o.rt.tenant.completer.UpgradeAll(ctx, channel) })
}
