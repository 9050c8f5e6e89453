package catalog

import (
	"cmp"
	"context"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// A deployment with an id and its cancellation each try to create the same record, so exactly one of them takes effect.
const (
	deploymentPrefix    = "deployment/"
	deploymentCommitted = "committed"
	deploymentCancelled = "cancelled"
	deploymentRecordTTL = 24 * time.Hour
)

// CancelDeployment prevents the deployment with this id from being committed. It returns ErrConflict if it already was.
func (c *Catalog) CancelDeployment(ctx context.Context, name, id string) error {
	if err := cmp.Or(model.CheckName("channel", name), model.CheckName("deployment", id)); err != nil {
		return err
	}
	for {
		var batch storage.Batch
		previous, err := c.stageDeploymentOutcome(ctx, &batch, name, id, deploymentCancelled)
		if previous == deploymentCommitted {
			return model.ErrConflict.Errorf("the deployment %q to the channel %q was already committed: to undo it, deploy the earlier version again, or delete a new channel", id, name)
		}
		if err != nil || previous == deploymentCancelled {
			return err
		}
		if err := c.Store.Commit(ctx, &batch); !storage.IsConflict(err) {
			return err
		}
	}
}

// stageDeploymentCommit makes the draft's commit fail if it has a deploymentID that is cancelled first.
func (c *Catalog) stageDeploymentCommit(ctx context.Context, d *channelDraft) error {
	if d.deploymentID == "" {
		return nil
	}
	previous, err := c.stageDeploymentOutcome(ctx, &d.batch, d.name, d.deploymentID, deploymentCommitted)
	if previous == deploymentCancelled {
		return model.ErrConflict.Errorf("the deployment %q to the channel %q was cancelled: use a new id to deploy again", d.deploymentID, d.name)
	}
	return err
}

// stageDeploymentOutcome returns the deployment's stored outcome or, if it has none, adds outcome to batch.
func (c *Catalog) stageDeploymentOutcome(ctx context.Context, batch *storage.Batch, name, id, outcome string) (previous string, err error) {
	key := deploymentPrefix + name + "/" + id
	record, err := c.Store.GetRecord(ctx, key)
	if err == nil && record.Version == 0 {
		batch.ExpectVersion(key, 0)
		batch.SetRecord(key, []byte(outcome), c.Store.Now().Add(deploymentRecordTTL))
	}
	return string(record.Value), err
}
