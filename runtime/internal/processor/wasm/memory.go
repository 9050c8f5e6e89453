package wasm

import (
	"fmt"
	"unsafe"

	"github.com/dustin/go-humanize"
	"github.com/tetratelabs/wazero/api"

	"github.com/sluice/sluice/runtime/internal/processor/wasm/memimage"
)

const (
	pageBytes = 1 << 16
	// maxMemoryBytes is one page below the 4 GiB maximum, so that the Grow(1) in syncAfterReset is always permitted.
	maxMemoryBytes = 1<<32 - pageBytes
)

// budgetShortageError is a budget error after which the caller may wait for requiredBytes and retry.
type budgetShortageError struct {
	requiredBytes int64
	cause         error
}

func (s *budgetShortageError) Error() string { return s.cause.Error() }
func (s *budgetShortageError) Unwrap() error { return s.cause }

// linearMemory is wazero's allocator for one instance. It enforces the memory limit and charges the budgets.
type linearMemory struct {
	*memimage.Memory
	owner *instance
	// nodeBudgetBytes is what the whole instance has acquired from the node's budget.
	nodeBudgetBytes int64
	// tenantBudgetBytes is the part of that which counts toward the tenant's budget. It is 0 while the instance is idle.
	tenantBudgetBytes int64
	// extraStackBytes is the charge for the native stack beyond its first step. A module's instance retains that stack.
	extraStackBytes int64
	// wazeroView is the slice that Reallocate last returned.
	wazeroView []byte
	isSyncing  bool
}

func newMemoryLimitError(requestedBytes, limit int64) error {
	return fmt.Errorf("the module needs %s of memory, past the memory limit of %s: use less, or raise the channel's memory setting",
		humanize.IBytes(uint64(requestedBytes)), humanize.IBytes(uint64(limit)))
}

// Reallocate implements experimental.LinearMemory. Exceeding the memory limit or a budget aborts the run instead of failing
// memory.grow, so that a guest's result never depends on the node's load.
func (m *linearMemory) Reallocate(size uint64) []byte {
	if p, requestedBytes := m.owner.pool, int64(size); !m.isSyncing {
		if requestedBytes > int64(p.code.Memory.MaxPages)*pageBytes {
			return nil
		}
		if total := requestedBytes + m.owner.heap.usedBytes(); total > p.memoryLimit {
			m.owner.trap(newMemoryLimitError(total, p.memoryLimit))
		}
		m.owner.abortOnError(m.reserveBudget(requestedBytes))
		m.Grow(int(requestedBytes))
	}
	m.wazeroView = m.Bytes()
	return m.wazeroView
}

// Free implements experimental.LinearMemory. instance.close frees the memory instead, because wazero does not call Free after a
// failed instantiation.
func (*linearMemory) Free() {}

// computeCharge returns the whole instance's charge, given a linear memory of size bytes.
func (m *linearMemory) computeCharge(size int64) int64 {
	return m.owner.pool.code.OverheadBytes + m.owner.heap.reservedBytes() + m.extraStackBytes + size
}

// reserveBudget raises the instance's charge on both budgets to that of a linear memory of size bytes.
func (m *linearMemory) reserveBudget(size int64) error {
	p := m.owner.pool
	if total := m.computeCharge(size); total > m.nodeBudgetBytes {
		if err := m.acquireTenantBudget(total); err != nil {
			return err
		}
		if err := p.engine.budget.TryAcquire(total - m.nodeBudgetBytes); err != nil {
			return &budgetShortageError{total, err}
		}
		m.nodeBudgetBytes = total
	}
	return nil
}

// syncAfterReset releases the budget that the instance no longer needs, and updates wazero's view of the memory. wazero cannot
// shrink a memory, but its Grow uses whatever slice the allocator returns. The result is false if that failed.
func (m *linearMemory) syncAfterReset(wazeroMemory api.Memory) bool {
	p := m.owner.pool
	if total := m.computeCharge(int64(m.MaxResidentBytes())); total < m.nodeBudgetBytes {
		p.engine.budget.Release(m.nodeBudgetBytes - total)
		m.nodeBudgetBytes = total
	}
	current := m.Bytes()
	if len(current) == len(m.wazeroView) && unsafe.SliceData(current) == unsafe.SliceData(m.wazeroView) {
		return true
	}
	m.isSyncing = true
	_, ok := wazeroMemory.Grow(1)
	m.isSyncing = false
	return ok && int(wazeroMemory.Size()) == len(current)
}
