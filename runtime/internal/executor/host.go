package executor

import (
	"cmp"
	cryptorand "crypto/rand"
	"encoding/binary"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/processor"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

var _ processor.Host = (*Run)(nil)

// Now implements processor.Host.
func (r *Run) Now() int64 {
	return r.startTime.UnixNano() + int64(r.clockSkew-r.clockLag+time.Since(r.startTime))
}

// GetClockLag implements processor.ClockLagReporter.
func (r *Run) GetClockLag() time.Duration { return r.clockLag }

// ReadRandom implements processor.Host. A seed, which every message needs, comes from the Go runtime's
// ChaCha8 generator: its state is already in the CPU's cache, and its output does not reveal that state.
func (r *Run) ReadRandom(p []byte, use processor.RandomUse) {
	if use != processor.RandomForSeed {
		cryptorand.Read(p)
		return
	}
	var word [8]byte
	for len(p) > 0 {
		binary.LittleEndian.PutUint64(word[:], rand.Uint64())
		p = p[copy(p, word[:]):]
	}
}

// getMessageID returns the root message's id, which nested calls share. It generates one on first use for a call.
func (r *Run) getMessageID() storage.ID {
	if r.root.metadata.ID.IsZero() {
		r.root.metadata.ID = storage.NewID()
	}
	return r.root.metadata.ID
}

// GetSystemRegister implements processor.Host.
func (r *Run) GetSystemRegister(name string) (value string, ok bool) {
	switch name {
	case abi.SysID:
		value = r.getMessageID().String()
	case abi.SysChannel:
		value = r.channel.Name
	case abi.SysVersion:
		value = r.channel.Release.Hash
	case abi.SysAttempt:
		value = strconv.Itoa(r.root.metadata.Attempt)
	case abi.SysNode:
		value = r.NodeName
	case abi.SysTenant:
		value = r.Store.Tenant()
	case abi.SysPrincipal:
		value = r.root.metadata.Principal
	case abi.SysKey:
		if key := r.root.metadata.NotificationKey; key != nil {
			return *key, true
		}
	case abi.SysCreated:
		value = r.getCreated().UTC().Format(time.RFC3339Nano)
	case abi.SysDeadline:
		deadline, _ := r.Context().Deadline()
		value = deadline.UTC().Format(time.RFC3339Nano)
	}
	return value, value != ""
}

// Sleep implements processor.Host.
func (r *Run) Sleep(remaining, total time.Duration) error {
	defer r.addHostTime(time.Now())
	r.lock()
	defer r.unlock()
	r.launchLoneCall()
	if r.durable != nil && total >= minCheckpointSleep {
		call := blockedCall{Run: r}
		call.setTimer(remaining, total)
		_, err := call.waitForAnswer()
		return err
	}
	return cmp.Or(r.blockOnIO(func() { backoff.Sleep(r.Context(), remaining) }), r.CheckInterrupt())
}

// logLineOverheadBytes is added to each line's length, so that empty lines also count toward the log limit.
const logLineOverheadBytes = 128

var logLevels = map[abi.Level]slog.Level{abi.LevelDebug: slog.LevelDebug, abi.LevelWarn: slog.LevelWarn, abi.LevelError: slog.LevelError}

var logLevelNames = map[slog.Level]string{slog.LevelDebug: "debug", slog.LevelInfo: "info", slog.LevelWarn: "warn", slog.LevelError: "error"}

// Log implements processor.Host.
func (r *Run) Log(level abi.Level, text string) error {
	r.lock()
	defer r.unlock()
	usage := &r.root.usage
	usage.logBytes += int64(len(text)) + logLineOverheadBytes
	if usage.logBytes > int64(r.Limits.Log) {
		return fmt.Errorf("the channel logged more than the log limit of %s in one run: log less, or raise the limit", r.Limits.Log)
	}
	text = r.Redact(text)
	levelName := logLevelNames[logLevels[level]]
	r.Catalog.Log.AddGuestLine(r.channel.Name, r.getMessageID(), r.root.metadata.IsStored, levelName, text)
	r.Logger.LogAttrs(r.getSpanContext(), logLevels[level], "guest log",
		slog.String("channel", r.channel.Name), slog.String("id", r.getMessageID().String()), slog.String("text", text))
	if root := r.root; root.metadata.CapturesLogs {
		line := model.LogLine{Time: r.Store.Now().UTC(), Level: levelName, Channel: r.channel.Name, Text: truncate.Text(text, storage.MaxLogLineBytes)}
		root.logs = storage.TrimLogLines(append(root.logs, line))
	}
	return nil
}

// getClockSkew returns the offset of the guest's clock from this node's. The root's clock must have started.
func (r *Run) getClockSkew() time.Duration {
	if root := r.root; root.isValidating && !root.metadata.Created.IsZero() {
		return root.metadata.Created.Sub(root.startTime)
	}
	return r.Store.ClockSkew()
}

// getCreated returns the value of sys.created: when the root message was accepted. For a message that
// is not stored, or that is being validated for a sending run, it is the start time of its run.
func (r *Run) getCreated() time.Time {
	if r.isValidating && !r.root.isValidating {
		return r.startTime.Add(r.clockSkew)
	}
	if root := r.root; root.metadata.Created.IsZero() {
		return root.startTime.Add(root.clockSkew)
	}
	return r.root.metadata.Created
}
