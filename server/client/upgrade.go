package client

import (
	"context"
	"net/http"

	"github.com/sluice/sluice/runtime/model"
)

// Upgrade moves a waiting or failed message to its channel's current version.
func (o Outcomes) Upgrade(ctx context.Context, id string) error {
	return o.client.execute(ctx, request{method: http.MethodPost, path: messagePath(id) + "/upgrade"})
}

// UpgradeAll applies Upgrade to each message of a channel that is on an older version.
func (o Outcomes) UpgradeAll(ctx context.Context, channel string) (model.UpgradeResult, error) {
	return o.client.fetchJSON[model.UpgradeResult](ctx, request{method: http.MethodPost, path: channelPath(channel) + "/upgrade"})
}
