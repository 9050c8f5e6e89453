package redisstream

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

const (
	consumerPrefix = "sluice-"
	// A read requests up to maxReadCount entries, and as many as fit in targetReadBytes at the size of the previous ones.
	maxReadCount    = 2000
	targetReadBytes = 4 << 20
	// blockTimeout bounds a blocking read, which shutdown waits for.
	blockTimeout = 500 * time.Millisecond
)

// joinScript creates the group if necessary, and returns the name of the consumer that all nodes share. That name is
// random, so it identifies this group of this server's stream, at whichever address a node reaches it.
var joinScript = redis.NewScript(`
local stream, group, prefix, suffix = KEYS[1], ARGV[1], ARGV[2], ARGV[3]
local created = redis.pcall('XGROUP', 'CREATE', stream, group, '0', 'MKSTREAM')
if created.err and not string.find(created.err, 'BUSYGROUP', 1, true) then return created end
for _, consumer in ipairs(redis.call('XINFO', 'CONSUMERS', stream, group)) do
	local name = consumer[2]
	if #name == #prefix + #suffix and string.sub(name, 1, #prefix) == prefix and string.match(name, '^%w+$', #prefix + 1) then return name end
end
redis.call('XGROUP', 'CREATECONSUMER', stream, group, prefix .. suffix)
return prefix .. suffix`)

// consumer reads and acknowledges entries as the shared consumer.
type consumer struct {
	converter
	client redis.UniversalClient
	name   string
	// readCount is the COUNT of the next read.
	readCount int
	// hasPendingBacklog is true if the last read did not reach the end of the pending entries.
	hasPendingBacklog bool
	nextClaim         time.Time
}

// batch is the result of one read.
type batch struct {
	items []runtime.SourceItem
	ids   []string
	// idList has each of ids, followed by a space.
	idList string
}

func openConsumer(ctx context.Context, config Config, limits runtime.Limits) (*consumer, error) {
	client, err := redisqueue.NewClient(config.URL)
	if err != nil {
		return nil, err
	}
	name, err := joinScript.Run(ctx, client, []string{config.Stream}, config.Group, consumerPrefix, strings.ToLower(rand.Text())).Text()
	if err != nil {
		return nil, errors.Join(fmt.Errorf("joining the group %q of the stream %q: %w", config.Group, config.Stream, err), client.Close())
	}
	return &consumer{converter: converter{config, limits}, client: client, name: name, readCount: 1}, nil
}

func (c *consumer) isClaimDue() bool { return time.Until(c.nextClaim) <= 0 }

// claimIdleEntries takes over the entries that have been pending for ClaimAfter, if that is due.
func (c *consumer) claimIdleEntries(ctx context.Context) (err error) {
	if !c.isClaimDue() {
		return nil
	}
	args := redis.XAutoClaimArgs{Stream: c.Stream, Group: c.Group, Consumer: c.name, MinIdle: time.Duration(c.ClaimAfter), Start: "0", Count: maxReadCount}
	for args.Start != "0-0" {
		if _, args.Start, err = c.client.XAutoClaimJustID(ctx, &args).Result(); err != nil {
			return fmt.Errorf("claiming idle entries of the stream %q: %w", c.Stream, err)
		}
	}
	c.nextClaim = time.Now().Add(min(args.MinIdle, maxClaimInterval))
	return nil
}

// waitForEntry blocks until a new entry is pending, for up to blockTimeout.
func (c *consumer) waitForEntry(ctx context.Context) (hasEntry bool, err error) {
	err = c.client.XReadGroup(ctx, &redis.XReadGroupArgs{Group: c.Group, Consumer: c.name, Streams: []string{c.Stream, ">"}, Count: 1, Block: blockTimeout}).Err()
	if err != nil && !errors.Is(err, redis.Nil) {
		return false, fmt.Errorf("waiting for the stream %q: %w", c.Stream, err)
	}
	return err == nil, nil
}

// acknowledgeAndRead acknowledges storedIDs, and returns the pending entries after afterID followed by new ones.
// One transaction reads both, so that another node's read cannot leave a gap between them. Each item's
// position is positionPrefix followed by the IDs up to its own.
func (c *consumer) acknowledgeAndRead(ctx context.Context, storedIDs []string, afterID, positionPrefix string) (batch, error) {
	transaction := c.client.TxPipeline()
	if len(storedIDs) > 0 {
		transaction.XAck(ctx, c.Stream, c.Group, storedIDs...)
	}
	pendingRead := c.queueRead(ctx, transaction, afterID)
	newRead := redis.NewCmd(ctx)
	if !c.hasPendingBacklog {
		newRead = c.queueRead(ctx, transaction, ">")
	}
	// Exec returns only the first error, and an empty read is one.
	commands, _ := transaction.Exec(ctx)
	for _, command := range commands {
		if err := command.Err(); err != nil && !errors.Is(err, redis.Nil) {
			return batch{}, fmt.Errorf("reading the stream %q: %w", c.Stream, err)
		}
	}
	entries := getEntries(pendingRead)
	// New entries that must wait for earlier ones are pending now, so a later read returns them.
	if c.hasPendingBacklog = len(entries) == c.readCount; !c.hasPendingBacklog {
		entries = slices.Concat(entries, getEntries(newRead))
	}
	return c.newBatch(entries, positionPrefix), nil
}

// queueRead adds an XREADGROUP to transaction. The client's typed command would lose the order of fields, and repeated ones.
func (c *consumer) queueRead(ctx context.Context, transaction redis.Pipeliner, afterID string) *redis.Cmd {
	const keyIndex = 7
	command := redis.NewCmd(ctx, "xreadgroup", "group", c.Group, c.name, "count", c.readCount, "streams", c.Stream, afterID)
	command.SetFirstKeyPos(keyIndex)
	_ = transaction.Process(ctx, command) // It only queues the command.
	return command
}

// getEntries returns the entries in the RESP2 reply of an XREADGROUP of one stream. Each is an array of an ID and fields.
func getEntries(read *redis.Cmd) []any {
	streams, _ := read.Val().([]any)
	if len(streams) == 0 {
		return nil
	}
	return streams[0].([]any)[1].([]any)
}

// newBatch converts entries, and adapts readCount to their size.
func (c *consumer) newBatch(entries []any, positionPrefix string) batch {
	if len(entries) == 0 {
		return batch{}
	}
	converted, totalBytes := batch{items: make([]runtime.SourceItem, len(entries)), ids: make([]string, len(entries))}, 1
	for i, entry := range entries {
		id := entry.([]any)[0].(string)
		fields, _ := entry.([]any)[1].([]any)
		item := &converted.items[i]
		item.Message, item.Rejection = c.convertEntry(id, fields)
		converted.ids[i] = id
		totalBytes += len(item.Message.Document) + item.Message.Registers.Size()
	}
	positions, end := positionPrefix+strings.Join(converted.ids, " ")+" ", len(positionPrefix)
	converted.idList = positions[end:]
	for i, id := range converted.ids {
		end += len(id) + len(" ")
		converted.items[i].Position = positions[:end]
	}
	const maxGrowthFactor = 8
	c.readCount = max(1, min(maxReadCount, maxGrowthFactor*c.readCount, targetReadBytes/(totalBytes/len(entries)+1)))
	return converted
}
