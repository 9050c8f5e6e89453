// Package tenantlog keeps a tenant's recent log in the store, where every node appends to it and reads it.
//
// A node buffers lines in memory, and appends them as one segment in each flush. The head record lists the
// segments, and its version orders the nodes' appends. Lines are numbered consecutively, and a cursor is a line number.
package tenantlog

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/internal/printable"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

const (
	maxTextBytes = 2 << 10
	// entryOverheadBytes approximates the encoded size of an entry without its text.
	entryOverheadBytes = 192
)

// limits bounds what a node buffers between two flushes.
type limits struct{ linesPerChannel, bytesPerTenant int }

// Failures have their own limits, so that guests' lines cannot displace them.
var limitsByKind = map[model.LogKind]limits{
	model.LogGuest:   {linesPerChannel: 200, bytesPerTenant: 128 << 10},
	model.LogFailure: {linesPerChannel: 10, bytesPerTenant: 32 << 10},
}

// source identifies the lines that share a limit.
type source struct {
	kind    model.LogKind
	channel string
}

// Log is one tenant's log on this node.
type Log struct {
	store  *storage.TenantStore
	node   string
	logger *slog.Logger
	// hasPending is true if a flush has something to write.
	hasPending atomic.Bool

	mu      sync.Mutex
	entries []model.LogEntry
	// lineCounts and byteCounts measure entries.
	lineCounts map[source]int
	byteCounts map[model.LogKind]int
	// droppedCounts counts the lines past the limits, and lostCounts, by channel, those whose commit failed.
	droppedCounts map[source]int64
	lostCounts    map[string]int64
}

// New returns the log in store. node names this node in its entries, and logger also receives the failures.
func New(store *storage.TenantStore, node string, logger *slog.Logger) *Log {
	return &Log{
		store: store, node: node, logger: logger, lineCounts: map[source]int{}, byteCounts: map[model.LogKind]int{},
		droppedCounts: map[source]int64{}, lostCounts: map[string]int64{},
	}
}

// AddGuestLine buffers a line that the message id logged. text must have been redacted.
func (l *Log) AddGuestLine(channel string, id storage.ID, isStored bool, level, text string) {
	if l.reserveLine(source{model.LogGuest, channel}) {
		l.addEntry(model.LogEntry{Kind: model.LogGuest, Channel: channel, ID: id.String(), Stored: isStored, Level: level, Text: text})
	}
}

// AddFailure logs a message that has ended in the failure queue. It calls describe, whose reason must be redacted, only within the limits.
// isPartial means that the message succeeded, and is in that queue for its rejected records.
func (l *Log) AddFailure(channel string, describe func() (id storage.ID, reason string, isPartial bool)) {
	if l.reserveLine(source{model.LogFailure, channel}) {
		id, reason, isPartial := describe()
		message, level := "a message failed", "error"
		if isPartial {
			message, level = "a message has rejected records", "warn"
		}
		l.logger.Warn(message, "channel", channel, "id", id.String(), "error", truncate.Text(reason, maxTextBytes))
		l.addEntry(model.LogEntry{Kind: model.LogFailure, Channel: channel, ID: id.String(), Stored: true, Level: level, Text: reason})
	}
}

// reserveLine reports whether a line from origin is within the limits, and otherwise counts it as dropped.
func (l *Log) reserveLine(origin source) bool {
	limit := limitsByKind[origin.kind]
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.lineCounts[origin] >= limit.linesPerChannel || l.byteCounts[origin.kind] >= limit.bytesPerTenant {
		l.droppedCounts[origin]++
		l.hasPending.Store(true)
		return false
	}
	l.lineCounts[origin]++
	l.byteCounts[origin.kind] += entryOverheadBytes
	return true
}

func (l *Log) addEntry(entry model.LogEntry) {
	entry.Text = truncate.Text(printable.EscapeExcept(truncate.Text(entry.Text, maxTextBytes), "\n"), maxTextBytes)
	entry.Node, entry.Time = l.node, l.store.Now().UTC()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.entries = append(l.entries, entry)
	l.byteCounts[entry.Kind] += len(entry.Text)
	l.hasPending.Store(true)
}

// HasPending reports whether Flush has something to write.
func (l *Log) HasPending() bool { return l.hasPending.Load() }

// Flush appends the buffered lines to the stored log. They stay buffered if the store cannot be read. If the commit
// fails, its result may be unknown, so they are reported as dropped instead of being written twice.
func (l *Log) Flush(ctx context.Context) error {
	if !l.HasPending() {
		return nil
	}
	current, err := l.readHead(ctx)
	if err != nil {
		return err
	}
	entries := l.takeEntries()
	if err = l.appendEntries(ctx, current, entries); err != nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, entry := range entries {
			l.lostCounts[entry.Channel] += max(entry.Dropped, 1)
		}
		l.hasPending.Store(true)
	}
	return err
}

// takeEntries empties the buffer. It returns its lines, followed by an entry for each channel that dropped some.
func (l *Log) takeEntries() []model.LogEntry {
	l.mu.Lock()
	entries, droppedCounts, countsByChannel := l.entries, l.droppedCounts, l.lostCounts
	l.entries, l.droppedCounts, l.lostCounts = nil, map[source]int64{}, map[string]int64{}
	clear(l.lineCounts)
	clear(l.byteCounts)
	l.hasPending.Store(false)
	l.mu.Unlock()
	var unloggedFailureCount int64
	for origin, count := range droppedCounts {
		countsByChannel[origin.channel] += count
		if origin.kind == model.LogFailure {
			unloggedFailureCount += count
		}
	}
	if unloggedFailureCount > 0 {
		l.logger.Warn("more messages failed than were logged: list the failure queues", "count", unloggedFailureCount)
	}
	for _, channel := range slices.Sorted(maps.Keys(countsByChannel)) {
		count := countsByChannel[channel]
		entries = append(entries, model.LogEntry{
			Kind: model.LogDropped, Time: l.store.Now().UTC(), Level: "warn", Channel: channel, Node: l.node, Dropped: count,
			Text: fmt.Sprintf("%d lines were dropped: they exceeded the log's rate limit, or the store rejected them", count),
		})
	}
	return entries
}
