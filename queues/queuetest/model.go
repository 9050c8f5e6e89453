package queuetest

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/queues"
)

// model is a reference implementation of the contract, for one tenant. It has no clock: a delay never ends by
// itself, and a lease is either long or already expired.
type model struct {
	entries     []*modelEntry // in the order they were put
	records     map[string][]byte
	expired     map[queues.LeaseToken]bool
	commitCount int
}

type modelEntry struct {
	queues.Item
	token queues.LeaseToken
	// readyCommit is the number of the commit that made the entry ready. The contract does not order ties.
	readyCommit int
}

func (e *modelEntry) isDelayed() bool { return !e.NotBefore.IsZero() }

func (m *model) findEntry(id queues.ID) *modelEntry {
	if i := slices.IndexFunc(m.entries, func(e *modelEntry) bool { return e.ID == id }); i >= 0 {
		return m.entries[i]
	}
	return nil
}

func (m *model) listEntries(queue queues.Queue, key string) []*modelEntry {
	return slices.DeleteFunc(slices.Clone(m.entries), func(e *modelEntry) bool {
		return e.Queue != queue || (key != "" && e.Key != key)
	})
}

func (m *model) findBlocker(e *modelEntry) queues.ID {
	if first := m.listEntries(e.Queue, e.Key)[0]; e.Queue.Kind == queues.Work && e.Key != "" && first != e {
		return first.ID
	}
	return queues.ID{}
}

func (m *model) isReady(e *modelEntry) bool {
	return e.token == "" && !e.isDelayed() && m.findBlocker(e).IsZero()
}

func (m *model) sumQueueBytes(queue queues.Queue) (size int64) {
	for _, e := range m.listEntries(queue, "") {
		size += int64(len(e.Body)) + e.AttachedBytes
	}
	return size
}

// checkGuards implements only the guards that a script can make fail.
func (m *model) checkGuards(c *queues.Commit) *queues.ConflictError {
	for i, guard := range c.LeaseGuards {
		if e := m.findEntry(guard.ID); e == nil || e.token != guard.Token {
			return &queues.ConflictError{Guard: queues.GuardLease, Index: i}
		}
	}
	for i, guard := range c.EmptyGuards {
		if len(m.listEntries(guard.Queue, guard.Key)) > 0 {
			return &queues.ConflictError{Guard: queues.GuardEmpty, Index: i}
		}
	}
	for i, guard := range c.DepthGuards {
		if int64(len(m.listEntries(guard.Queues[0], ""))) > guard.MaxEntries {
			return &queues.ConflictError{Guard: queues.GuardDepth, Index: i}
		}
	}
	return nil
}

func (m *model) apply(c *queues.Commit) {
	m.commitCount++
	for _, id := range c.Removes {
		if e := m.findEntry(id); e != nil {
			m.remove(e)
		}
	}
	for _, prefix := range c.Clears {
		m.clearRecords(prefix)
	}
	for _, record := range c.Sets {
		m.records[record.Key] = record.Value
	}
	for _, item := range c.Puts {
		m.add(item)
	}
	for _, item := range c.Moves {
		if e := m.findEntry(item.ID); e != nil {
			m.detach(e)
			m.add(item)
		}
	}
	m.applyUpdates(c)
	for _, renew := range c.Renewals {
		m.expired[renew.Token] = renew.LeaseDuration < longDuration
	}
	for _, trim := range c.Trims {
		for _, e := range m.listEntries(trim.Queue, "") {
			tooMany := trim.MaxEntries > 0 && int64(len(m.listEntries(trim.Queue, ""))) > trim.MaxEntries
			if tooMany || (trim.MaxBytes > 0 && m.sumQueueBytes(trim.Queue) > trim.MaxBytes) {
				m.remove(e)
			}
		}
	}
}

// applyUpdates applies the writes that change a work entry in place.
func (m *model) applyUpdates(c *queues.Commit) {
	for _, annotation := range c.MetadataUpdates {
		if e := m.findEntry(annotation.ID); e != nil && e.Queue.Kind == queues.Work {
			e.Metadata, e.AttachedBytes = annotation.Metadata, max(e.AttachedBytes, annotation.AttachedBytes)
		}
	}
	for _, reschedule := range c.Reschedules {
		if e := m.findEntry(reschedule.ID); e != nil && e.Queue.Kind == queues.Work {
			e.token, e.NotBefore, e.readyCommit = "", reschedule.NotBefore, m.commitCount
		}
	}
	for _, id := range c.Expedites {
		if e := m.findEntry(id); e != nil && e.isDelayed() {
			e.NotBefore, e.readyCommit = time.Time{}, m.commitCount
		}
	}
}

func (m *model) add(item queues.Item) {
	m.entries = append(m.entries, &modelEntry{Item: item, readyCommit: m.commitCount})
}

func (m *model) detach(removed *modelEntry) {
	if sameKey := m.listEntries(removed.Queue, removed.Key); removed.Key != "" && len(sameKey) > 1 && sameKey[0] == removed {
		sameKey[1].readyCommit = m.commitCount
	}
	m.entries = slices.DeleteFunc(m.entries, func(e *modelEntry) bool { return e == removed })
}

func (m *model) remove(e *modelEntry) {
	m.detach(e)
	if e.AttachedBytes > 0 {
		m.clearRecords(e.ID.AttachmentPrefix())
	}
}

func (m *model) clearRecords(prefix string) {
	maps.DeleteFunc(m.records, func(key string, _ []byte) bool { return strings.HasPrefix(key, prefix) })
}
