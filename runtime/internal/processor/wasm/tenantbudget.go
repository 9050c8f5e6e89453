package wasm

// A tenant's budget is charged for its running instances, and for a pool's code and image while the pool has references. Idle
// ones count only toward the node's budget, which reclaims them.

// pinSharedBytes raises the tenant's charge for the pool's code and image to totalBytes. The caller holds p.mu.
func (p *pool) pinSharedBytes(totalBytes int64) error {
	if totalBytes > p.pinnedBytes {
		if err := p.tenantBudget.TryAcquireShare(totalBytes - p.pinnedBytes); err != nil {
			return &budgetShortageError{totalBytes - p.pinnedBytes, err}
		}
		p.pinnedBytes = totalBytes
	}
	return nil
}

// unpinIfUnused undoes pinSharedBytes if the pool has no references. The caller holds p.mu.
func (p *pool) unpinIfUnused() {
	if p.refCount == 0 {
		p.tenantBudget.ReleaseShare(p.pinnedBytes)
		p.pinnedBytes = 0
	}
}

// getSharedBytes returns the memory that the instances of a built pool share.
func (p *pool) getSharedBytes() int64 {
	return p.getTenantCodeBytes(p.code.memoryBytes) + p.imageBytes + p.scriptBytes
}

// getTenantCodeBytes returns the tenant's charge for compiled code of codeBytes. The script engine belongs to the node.
func (p *pool) getTenantCodeBytes(codeBytes int64) int64 {
	if p.program.isScriptEngine {
		return 0
	}
	return codeBytes
}

// acquireTenantBudget raises the tenant's charge for the instance to totalBytes.
func (m *linearMemory) acquireTenantBudget(totalBytes int64) error {
	if totalBytes > m.tenantBudgetBytes {
		if err := m.owner.pool.tenantBudget.TryAcquireShare(totalBytes - m.tenantBudgetBytes); err != nil {
			if totalBytes+m.owner.pool.getSharedBytes() > m.owner.pool.tenantBudget.Limit() {
				// The instance can never fit, so the caller must not wait and retry.
				return err
			}
			return &budgetShortageError{totalBytes, err}
		}
		m.tenantBudgetBytes = totalBytes
	}
	return nil
}

// releaseTenantBudget undoes acquireTenantBudget, when the instance becomes idle or is closed.
func (m *linearMemory) releaseTenantBudget() {
	if m.tenantBudgetBytes > 0 {
		m.owner.pool.tenantBudget.ReleaseShare(m.tenantBudgetBytes)
		m.tenantBudgetBytes = 0
	}
}
