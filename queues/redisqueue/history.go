package redisqueue

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const (
	// receiptLifetime equals RECEIPT_LIFETIME in lua/receipts.lua.
	receiptLifetime = time.Hour
	// lossReportDuration is how long Health reports a loss.
	lossReportDuration = 24 * time.Hour
)

// receipt identifies an acknowledged batch. Its fields are exported for gob.
type receipt struct {
	Session string
	Batch   int64
	// AppliedAt is in milliseconds, on the clock of Redis.
	AppliedAt int64
}

// isLost compares r with the two values of describeReceipt in lua/receipts.lua.
func (r receipt) isLost(stored reply) bool {
	storedBatch, lastRegistration := stored.getInt(0), stored.getInt(1)
	hasExpired := storedBatch == 0 && lastRegistration >= r.AppliedAt+receiptLifetime.Milliseconds()
	return storedBatch < r.Batch && !hasExpired
}

// historyState is the content of Options.HistoryFile.
type historyState struct {
	StoreName string
	// Receipts holds the last acknowledged batch of each tenant.
	Receipts map[string]receipt
	// LossDetectedAt is zero if no loss has been detected.
	LossDetectedAt time.Time
}

// commitHistory detects that Redis has lost commits which this node acknowledged.
type commitHistory struct {
	path              string
	needsVerification atomic.Bool
	// unverified holds the receipts that are still to be compared. Only verifyHistory uses it.
	unverified map[string]receipt
	// hasSaveFailed keeps a persistent failure from being logged each second.
	hasSaveFailed bool

	mu        sync.Mutex
	state     historyState
	isChanged bool
}

func (h *commitHistory) requestVerification() { h.needsVerification.Store(true) }

// recordBatch compares stored, the receipt that Redis held before the batch, with the last that was acknowledged.
func (h *commitHistory) recordBatch(tenant string, batch receipt, stored reply, isAcknowledged bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if last := h.state.Receipts[tenant]; last.Session == batch.Session {
		if last.Batch > batch.Batch {
			return // Two batches are in flight while a tenant changes master.
		}
		h.compareReceipt(tenant, last, stored)
	}
	if isAcknowledged {
		h.state.Receipts[tenant], h.isChanged = batch, true
	}
}

// compareReceipt records a loss once. The caller holds mu.
func (h *commitHistory) compareReceipt(tenant string, expected receipt, stored reply) {
	if !expected.isLost(stored) {
		return
	}
	h.state.LossDetectedAt, h.isChanged = time.Now(), true
	if h.state.Receipts[tenant] == expected {
		delete(h.state.Receipts, tenant)
		slog.Error("Redis has lost acknowledged commits", "tenant", tenant, "lastAcknowledged", time.UnixMilli(expected.AppliedAt))
	}
}

func (h *commitHistory) describeLoss() string {
	h.mu.Lock()
	defer h.mu.Unlock()
	if time.Since(h.state.LossDetectedAt) > lossReportDuration {
		return ""
	}
	return fmt.Sprintf("Redis has lost acknowledged commits, as detected at %s: accepted messages may be missing, and finished ones "+
		"may run again. The log names the tenants", h.state.LossDetectedAt.UTC().Format(time.RFC3339))
}

// verifyHistory compares the receipts, if that was requested, and saves the file. The next call retries the unverified ones.
func (s *Store) verifyHistory(ctx context.Context) {
	h := &s.history
	if h.needsVerification.Swap(false) {
		h.mu.Lock()
		h.unverified = maps.Clone(h.state.Receipts)
		h.mu.Unlock()
	}
	for tenant, expected := range h.unverified {
		if m, err := s.findMaster(ctx, tenantKey(tenant)); err != nil || m.needsInspection.Load() {
			continue
		}
		if stored, err := s.call(ctx, receiptFunction, tenant, expected.Session); err == nil {
			delete(h.unverified, tenant)
			if s.forgetRemovedReceipt(ctx, tenant, expected, stored) {
				continue
			}
			h.mu.Lock()
			h.compareReceipt(tenant, expected, stored)
			h.mu.Unlock()
		}
	}
	h.save()
}

// load ignores a file that describes another store than storeName.
func (h *commitHistory) load(path, storeName string) {
	h.path, h.state = path, historyState{StoreName: storeName, Receipts: map[string]receipt{}}
	if path == "" {
		return
	}
	saved := historyState{Receipts: map[string]receipt{}}
	content, err := os.ReadFile(path)
	if err == nil {
		err = gob.NewDecoder(bytes.NewReader(content)).Decode(&saved)
	}
	if err == nil && saved.StoreName == storeName {
		h.state = saved
		h.requestVerification()
	} else if err != nil && !errors.Is(err, fs.ErrNotExist) {
		slog.Warn("cannot read the commit history, so a loss before this start is not detected", "path", path, "error", err)
	}
}

// save replaces the file without a sync, since an outdated file only detects fewer losses.
func (h *commitHistory) save() {
	h.mu.Lock()
	state, isChanged := h.state, h.isChanged && h.path != ""
	if isChanged {
		state.Receipts, h.isChanged = maps.Clone(state.Receipts), false
	}
	h.mu.Unlock()
	if !isChanged {
		return
	}
	var content bytes.Buffer
	temporaryPath := h.path + "." + rand.Text()
	err := errors.Join(gob.NewEncoder(&content).Encode(state), os.WriteFile(temporaryPath, content.Bytes(), 0o600))
	if err == nil {
		err = os.Rename(temporaryPath, h.path)
	}
	if err != nil {
		_ = os.Remove(temporaryPath) // It may not have been created.
		if !h.hasSaveFailed {
			slog.Warn("cannot write the commit history, so a loss while this node is stopped is not detected", "path", h.path, "error", err)
		}
	}
	h.hasSaveFailed = err != nil
}
