package redisqueue

import (
	"encoding/binary"
	"slices"
	"strconv"

	"github.com/sluice/sluice/queues"
)

// stepCode is an index of STEPS in lua/commit.lua. The guards come first, in the order of queues.GuardKind.
type stepCode byte

const (
	stepLeaseGuard stepCode = iota + 1
	stepPresenceGuard
	stepVersionGuard
	stepEmptyGuard
	stepDepthGuard
	stepBytesGuard
	stepRemove
	stepDelete
	stepClear
	stepSet
	stepPersist
	stepPut
	stepMove
	stepUpdateMetadata
	stepReschedule
	stepExpedite
	stepRenew
	stepTrim
	stepWakeup
	stepTag
	stepReplaceTags
)

const (
	slotByte = len(queues.ID{}) - 1
	// maxRunBytes bounds a segment, and so the memory that one entry can pin.
	maxRunBytes = 128 << 10
	// minStagedBytes is the size from which a run's bodies bypass Lua, which hashes every string that it receives.
	minStagedBytes = 4 << 10
	// maxRecordsPerStep is RECORD_BATCH_SIZE in lua/records.lua.
	maxRecordsPerStep = 500
	// maxPreloadedQueues bounds the queues that the script loads in its first call.
	maxPreloadedQueues = 64
)

// batchEncoder encodes a batch of commits as the arguments of lua/commit.lua.
type batchEncoder struct {
	// stage, if set, takes large bodies out of the arguments and returns their key.
	stage func(bodies []byte) string
	// bodies is the buffer in which the bodies of each run are concatenated.
	bodies []byte

	steps  []byte
	args   []any
	queues []any
	// guards holds, for each commit, the error to return if each of its guard steps fails.
	guards [][]queues.ConflictError
	// stepCount is the number of steps of the commit being added.
	stepCount uint32
}

func (e *batchEncoder) addCommit(c *queues.Commit) {
	e.steps = append(e.steps, boolToByte(isDraining(c)), 0, 0, 0, 0)
	countAt := len(e.steps) - 4
	e.stepCount = 0
	e.guards = append(e.guards, nil)
	e.addGuards(c)
	e.addWrites(c)
	binary.BigEndian.PutUint32(e.steps[countAt:], e.stepCount)
}

func (e *batchEncoder) addStep(code stepCode, args ...any) {
	e.args = append(e.args, args...)
	e.endStep(code, len(args))
}

// endStep adds a step whose arguments are the last argumentCount of e.args.
func (e *batchEncoder) endStep(code stepCode, argumentCount int) {
	e.steps = binary.BigEndian.AppendUint32(append(e.steps, byte(code)), uint32(argumentCount))
	e.stepCount++
}

// addRecordSteps encodes count records in steps of distinct keys. addArguments appends those that follow a record's key.
func (e *batchEncoder) addRecordSteps(code stepCode, count int, getKey func(i int) string, addArguments func(i int)) {
	for i := 0; i < count; {
		keys, firstArgument := make(map[string]bool, min(count, maxRecordsPerStep)), len(e.args)
		for ; i < count && len(keys) < maxRecordsPerStep && !keys[getKey(i)]; i++ {
			keys[getKey(i)], e.args = true, append(e.args, getKey(i))
			addArguments(i)
		}
		e.endStep(code, len(e.args)-firstArgument)
	}
}

func (e *batchEncoder) addGuard(code stepCode, index int, args ...any) {
	guards := &e.guards[len(e.guards)-1]
	*guards = append(*guards, queues.ConflictError{Guard: queues.GuardKind(code - stepLeaseGuard), Index: index})
	e.addStep(code, args...)
}

func (e *batchEncoder) addQueue(queue queues.Queue) any {
	var name any = encodeQueueName(queue)
	if len(e.queues) < maxPreloadedQueues && !slices.Contains(e.queues, name) {
		e.queues = append(e.queues, name)
	}
	return name
}

// addGuards encodes the preconditions of c. Matching guards on consecutive ids are encoded as one step.
func (e *batchEncoder) addGuards(c *queues.Commit) {
	forEachRun(c.LeaseGuards, func(a, b *queues.LeaseGuard) bool { return isNextID(a.ID, b.ID) && a.Token == b.Token },
		func(at int, run []queues.LeaseGuard) {
			e.addGuard(stepLeaseGuard, at, encodeSpan(run[0].ID, len(run)), parseToken(run[0].Token))
		})
	forEachRun(c.PresenceGuards, func(a, b *queues.PresenceGuard) bool { return isNextID(a.ID, b.ID) && a.Queue == b.Queue },
		func(at int, run []queues.PresenceGuard) {
			e.addGuard(stepPresenceGuard, at, encodeSpan(run[0].ID, len(run)), e.addQueue(run[0].Queue))
		})
	for i, version := range c.VersionGuards {
		e.addGuard(stepVersionGuard, i, version.Key, version.Version)
	}
	for i, guard := range c.EmptyGuards {
		e.addGuard(stepEmptyGuard, i, e.addQueue(guard.Queue), keyDigest(guard.Key))
	}
	for i, guard := range c.DepthGuards {
		args := []any{guard.MaxEntries}
		for _, queue := range guard.Queues {
			args = append(args, e.addQueue(queue))
		}
		e.addGuard(stepDepthGuard, i, args...)
	}
	if c.MaxBytes > 0 {
		e.addGuard(stepBytesGuard, 0, c.MaxBytes)
	}
}

// addWrites encodes the writes of c as steps, in the order in which the Lua script applies them.
func (e *batchEncoder) addWrites(c *queues.Commit) {
	forEachRun(c.Removes, func(a, b *queues.ID) bool { return isNextID(*a, *b) },
		func(_ int, run []queues.ID) { e.addStep(stepRemove, encodeSpan(run[0], len(run))) })
	e.addRecordSteps(stepDelete, len(c.Deletes), func(i int) string { return c.Deletes[i] }, func(int) {})
	for _, prefix := range c.Clears {
		from, to := prefixBounds(prefix)
		e.addStep(stepClear, from, to)
	}
	e.addRecordSteps(stepSet, len(c.Sets), func(i int) string { return c.Sets[i].Key }, func(i int) {
		e.args = append(e.args, c.Sets[i].Value, toMillis(c.Sets[i].Expires))
	})
	for _, prefix := range c.Persists {
		from, to := prefixBounds(prefix)
		e.addStep(stepPersist, from, to)
	}
	e.addItems(stepPut, c.Puts)
	e.addItems(stepMove, c.Moves)
	e.addTagSteps(c.Puts, c.Moves)
	for _, update := range c.MetadataUpdates {
		e.addStep(stepUpdateMetadata, update.ID[:], update.Metadata, update.AttachedBytes)
	}
	for _, reschedule := range c.Reschedules {
		e.addStep(stepReschedule, reschedule.ID[:], toMillis(reschedule.NotBefore))
	}
	for _, id := range c.Expedites {
		e.addStep(stepExpedite, id[:])
	}
	for _, renewal := range c.Renewals {
		e.addStep(stepRenew, parseToken(renewal.Token), renewal.LeaseDuration.Milliseconds())
	}
	for _, trim := range c.Trims {
		e.addStep(stepTrim, e.addQueue(trim.Queue), trim.MaxEntries, trim.MaxBytes, toMillis(trim.AddedBefore), queues.MaxTrimEntries)
	}
	for _, topic := range c.WakeupTopics {
		e.addStep(stepWakeup, topic)
	}
}

func (e *batchEncoder) addItems(code stepCode, items []queues.Item) {
	for len(items) > 0 {
		first := &items[0]
		count, size := 1, len(first.Body)
		for count < len(items) && size+len(items[count].Body) <= maxRunBytes && canShareRun(&items[count-1], &items[count]) {
			size += len(items[count].Body)
			count++
		}
		head, bodies := e.encodeRun(items[:count], size)
		if first.Key == "" && len(first.Metadata) == 0 {
			e.addStep(code, e.addQueue(first.Queue), head, bodies)
		} else {
			e.addStep(code, e.addQueue(first.Queue), head, bodies, first.Key, keyDigest(first.Key), first.Metadata)
		}
		items = items[count:]
	}
}

// encodeRun returns the head and the bodies that appendSegment in lua/writes.lua takes.
func (e *batchEncoder) encodeRun(run []queues.Item, size int) (head []byte, bodies any) {
	first := &run[0]
	head = append(make([]byte, 0, 39+4*len(run)), first.ID[:]...)
	head = append(head, run[len(run)-1].ID[slotByte], first.Priority)
	head = binary.BigEndian.AppendUint64(head, uint64(toMillis(first.NotBefore)))
	head = binary.BigEndian.AppendUint64(head, uint64(max(first.AttachedBytes, 0)))
	staged := e.stage != nil && size >= minStagedBytes
	head = binary.BigEndian.AppendUint32(append(head, boolToByte(staged)), 0)
	start := len(e.bodies)
	for i := range run {
		e.bodies = append(e.bodies, run[i].Body...)
		head = binary.BigEndian.AppendUint32(head, uint32(len(e.bodies)-start))
	}
	if staged {
		return head, e.stage(e.bodies[start:])
	}
	return head, e.bodies[start:]
}

// canShareRun reports whether a and b can be encoded in one step, as consecutive items with the same queue and priority.
func canShareRun(a, b *queues.Item) bool {
	return isNextID(a.ID, b.ID) && a.Queue == b.Queue && a.Priority == b.Priority && hasNoOptions(a) && hasNoOptions(b)
}

func hasNoOptions(item *queues.Item) bool {
	return item.Key == "" && len(item.Metadata) == 0 && item.AttachedBytes <= 0 && item.NotBefore.IsZero()
}

// isNextID reports whether b directly follows a. It is false at the start of the companion ids, so a run's length
// fits in a byte.
func isNextID(a, b queues.ID) bool {
	a[slotByte]++
	return a == b && b[slotByte]%128 != 0
}

func encodeSpan(first queues.ID, count int) []byte {
	return append(first[:], first[slotByte]+byte(count-1))
}

// forEachRun calls visit with each maximal run of elements for which join is true, and its start index.
func forEachRun[T any](list []T, join func(a, b *T) bool, visit func(at int, run []T)) {
	for at := 0; at < len(list); {
		end := at + 1
		for end < len(list) && join(&list[end-1], &list[end]) {
			end++
		}
		visit(at, list[at:end])
		at = end
	}
}

// parseToken returns 0, which no lease has, for a malformed token.
func parseToken(token queues.LeaseToken) uint64 {
	number, err := strconv.ParseUint(string(token), 10, 53)
	if err != nil || token[0] == '0' {
		return 0
	}
	return number
}
