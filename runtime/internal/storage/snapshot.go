package storage

import (
	"context"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime/model"
)

// ReadSnapshot calls read with a read-only client of the store as it is now. See queues.SnapshotReader.
func (c *Client) ReadSnapshot(ctx context.Context, read func(*Client) error) error {
	reader, ok := c.rawDriver.(queues.SnapshotReader)
	if !ok {
		return model.ErrConflict.Errorf("this store cannot be backed up while it is in use: take a Redis snapshot, or stop every node and back up the store directly")
	}
	var readErr error
	err := reader.ReadSnapshot(ctx, func(snapshot queues.Store) error {
		client, err := Open(ctx, snapshot)
		if err == nil {
			readErr = read(client)
		}
		return err
	})
	if err != nil {
		return translateError(err)
	}
	return readErr
}
