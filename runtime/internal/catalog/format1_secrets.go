package catalog

import (
	"context"
	"time"

	"github.com/sluice/sluice/runtime/internal/storage"
)

// format1CheckInterval is how often a node checks that a message still needs a channel's Format1Secrets.
const format1CheckInterval = 5 * time.Second

// format1Check is the last untracked pin that was found for a channel, and when.
type format1Check struct {
	pinKey string
	time   time.Time
}

// GetFormat1Secrets returns the secrets that a message with an untracked pin could have read, or nil if they are unknown.
func (c *Catalog) GetFormat1Secrets(channel *Channel) (map[string]string, error) {
	if len(channel.record.Format1Secrets) == 0 {
		return nil, nil
	}
	return c.decryptAll(channel.Name, channel.record.Format1Secrets)
}

// PruneFormat1Secrets deletes the Format1Secrets that no message needs.
func (c *Catalog) PruneFormat1Secrets(ctx context.Context) error {
	for key, value := range c.format1Checks.Range {
		name, last := key.(string), value.(format1Check)
		if time.Since(last.time) < format1CheckInterval {
			continue
		}
		pinKey, err := c.Store.FindUntrackedPin(ctx, name, last.pinKey)
		if err != nil {
			return err
		}
		if pinKey != "" {
			c.format1Checks.Store(name, format1Check{pinKey, time.Now()})
			continue
		}
		if err := rewriteRecords(ctx, c.Store, c.mirror, []string{channelPrefix + name}, removeFormat1Secrets); err != nil {
			return err
		}
		c.format1Checks.Delete(name)
	}
	return nil
}

func removeFormat1Secrets(stored storage.Record) []byte {
	return editChannel(stored.Value, func(channel *channelRecord) (changed bool) {
		changed, channel.Format1Secrets = channel.Format1Secrets != nil, nil
		return changed
	})
}
