package catalog

import (
	"context"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

// StoredWarmup is the part of a Version that holds its samples.
type StoredWarmup struct {
	Hash string `json:"hash"`
	// Samples is a model.Warmup in JSON.
	Samples storage.Payload `json:"samples"`
}

// getWarmupKey returns the key of the version's samples in index.modules.
func (v Version) getWarmupKey() string { return "warmup-" + v.Hash }

// stageWarmup adds samples to the draft, as those of version.
func stageWarmup(d *channelDraft, version *Version, samples model.Warmup) error {
	if len(samples) == 0 {
		return nil
	}
	encoded, err := jsoncodec.Marshal(samples)
	version.Warmup.Samples = d.batch.AddChunks(modulePrefix+version.getWarmupKey()+"/", encoded)
	return err
}

// repairWarmup restores the stored copy of version's samples, if it is damaged.
func (c *Catalog) repairWarmup(ctx context.Context, version Version, samples model.Warmup) error {
	if len(samples) == 0 {
		return nil
	}
	encoded, err := jsoncodec.Marshal(samples)
	if err != nil {
		return err
	}
	return c.Store.RepairPayload(ctx, version.Warmup.Samples, encoded)
}

// newWarmupLoader returns the wasm.ModuleSpec.LoadWarmup of version, which returns uploaded unless that is empty.
func (c *Catalog) newWarmupLoader(version Version, uploaded model.Warmup) func(context.Context) (model.Warmup, error) {
	if version.Warmup.Hash == "" {
		return nil
	}
	return func(ctx context.Context) (samples model.Warmup, err error) {
		if len(uploaded) > 0 {
			return uploaded, nil
		}
		encoded, err := c.Store.LoadPayload(ctx, version.Warmup.Samples)
		if err != nil {
			return nil, err
		}
		err = jsoncodec.Unmarshal(encoded, &samples)
		return samples, err
	}
}
