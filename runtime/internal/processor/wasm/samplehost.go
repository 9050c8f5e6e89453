package wasm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/processor"
)

// sampleHost is the deterministic processor.Host of warm-up samples. It aborts a sample that asks for anything that a real
// message would get from outside, because the guest could keep the answer.
type sampleHost struct {
	*initHost
	seed [32]byte
	// refusal is the first request of the current sample that the host did not serve, or nil.
	refusal error
	// These counts and readings are those of the current sample.
	randomReadCount, clockReadingCount int
	realtimeReadings                   []int64
}

// maxRealtimeReadings bounds sampleHost.realtimeReadings. The Go runtime remembers fewer collections than this.
const maxRealtimeReadings = 512

var _ processor.Host = (*sampleHost)(nil)

// startSample gives each sample the same random bytes, so that its results can be compared. The clock keeps advancing.
func (h *sampleHost) startSample() {
	h.random, h.entropy = rand.NewChaCha8(h.seed), nil
	h.refusal, h.randomReadCount, h.clockReadingCount, h.realtimeReadings = nil, 0, 0, nil
}

func (h *sampleHost) refuse(action string) error {
	if h.refusal == nil {
		h.refusal = errors.New(action + ", which a sample may not do")
	}
	return h.refusal
}

func (h *sampleHost) Context() context.Context { return h.ctx }

func (h *sampleHost) Now() int64 {
	h.clockReadingCount++
	return h.initHost.Now()
}

func (h *sampleHost) observeRealtime(now int64) {
	if len(h.realtimeReadings) < maxRealtimeReadings {
		h.realtimeReadings = append(h.realtimeReadings, now)
	}
}

// hasGuestReadClock reports whether the current sample read the clock, other than in the Go runtime. memory is the guest's.
func (h *sampleHost) hasGuestReadClock(memory []byte, initTime int64, isGo bool) bool {
	if !isGo {
		return h.clockReadingCount > 0
	}
	if len(h.realtimeReadings) == 0 {
		return false
	}
	collectorReadings := newClockVariation(memory, max(initTime, 0), h.now, isGo).collectorReadings
	return slices.ContainsFunc(h.realtimeReadings, func(reading int64) bool { return !collectorReadings[reading] })
}

func (h *sampleHost) ReadRandom(p []byte, use processor.RandomUse) {
	h.randomReadCount++
	h.initHost.ReadRandom(p, use)
}

func (h *sampleHost) GetSystemRegister(name string) (string, bool) {
	_ = h.refuse(fmt.Sprintf("reads the register %.64q", name)) // This method cannot abort, so runSample reports it.
	return "", false
}

func (h *sampleHost) Sleep(_, _ time.Duration) error { return h.refuse("sleeps") }

func (*sampleHost) Log(abi.Level, string) error { return nil }

func (h *sampleHost) Do(request processor.Request) (processor.Answer, error) {
	action := "uses the operation " + string(request.Op)
	switch {
	case request.Op == abi.OpAwait: // No operation can be pending, so the guest awaits a timer.
		action = "sleeps"
	case request.Name != "":
		action += fmt.Sprintf(" on %.64q", request.Name)
	}
	return processor.Answer{}, h.refuse(action)
}
