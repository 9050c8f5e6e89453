package wasm

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/runtime/internal/processor"
)

var errInitTimeout = errors.New("initialisation did not finish within the timeout")

const (
	// initClockStep is how much each reading advances the clock during initialisation.
	initClockStep = time.Microsecond
	// maxInitLogLines limits the lines that one initialisation writes to the node's log.
	maxInitLogLines = 64
)

// baseHost is the subset of processor.Host that is also available during initialisation.
type baseHost interface {
	CheckInterrupt() error
	Now() int64
	ReadRandom(p []byte, use processor.RandomUse)
	Sleep(remaining, total time.Duration) error
	Log(level abi.Level, text string) error
}

// initHost is a deterministic baseHost: initialisation gets the same clock and random bytes on any node, at any time.
type initHost struct {
	ctx context.Context
	// checkMessageInterrupt is the CheckInterrupt of the message that waits for this instance, or nil.
	checkMessageInterrupt func() error
	timeout               time.Duration
	deadline              time.Time
	logger                *slog.Logger
	logLineCount          int

	now    int64
	random *rand.ChaCha8
	// entropy is the first random bytes that the guest read, up to one more than a Go runtime's seed.
	entropy []byte

	clockReadings clockReadingCounts
	// variation is nil unless this is a probe with a shifted clock.
	variation *clockVariation
}

func newInitHost(ctx context.Context, checkMessageInterrupt func() error, config initConfig, logger *slog.Logger) *initHost {
	return &initHost{
		ctx: ctx, checkMessageInterrupt: checkMessageInterrupt, timeout: config.timeout, deadline: time.Now().Add(config.timeout), logger: logger,
		now: max(config.initTime, 0), random: rand.NewChaCha8(config.seed),
	}
}

func (h *initHost) CheckInterrupt() error {
	if h.checkMessageInterrupt != nil {
		if err := h.checkMessageInterrupt(); err != nil {
			return err
		}
	}
	if !time.Now().Before(h.deadline) {
		return fmt.Errorf("%w of %s: do less at start-up, or raise the timeout", errInitTimeout, h.timeout)
	}
	return context.Cause(h.ctx)
}

func (h *initHost) Now() int64 {
	h.now += int64(initClockStep)
	return h.now
}

// observeClock counts a reading, and returns the value for the guest.
func (h *initHost) observeClock(clockID uint32, now int64) int64 {
	if clockID == clockRealtime {
		h.clockReadings.realtime++
	} else {
		h.clockReadings.other++
	}
	if h.variation == nil {
		return now
	}
	return h.variation.shiftReading(clockID, now)
}

func (h *initHost) ReadRandom(p []byte, _ processor.RandomUse) {
	_, _ = h.random.Read(p) // never fails
	h.entropy = append(h.entropy, p[:min(len(p), goSeedBytes+1-len(h.entropy))]...)
}

func (h *initHost) Sleep(d, _ time.Duration) error {
	backoff.Sleep(h.ctx, min(d, time.Until(h.deadline)))
	h.now += int64(d)
	return h.CheckInterrupt()
}

func (h *initHost) Log(_ abi.Level, text string) error {
	h.logLineCount++
	if h.logLineCount <= maxInitLogLines {
		h.logger.Info("guest log while initialising", "text", truncateToValidUTF8(text, maxLineBytes))
	}
	return nil
}
