package storage

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/queues"
)

// A message's children are the messages and notifications that it has sent. The first maxHistoryChildIDs are in its
// ExecutionHistory. The others are in attachments, each of which is keyed by the index that follows its last child.
// A notification is listed as its companion id, which no message has. The message that it starts takes its id.
const (
	childrenPrefix    = "children/"
	childrenPerRecord = 1024
)

// Child is an element of a message's list of children.
type Child struct {
	ID             ID
	IsNotification bool
}

func newChild(listedID ID) Child {
	if companion := listedID.CompanionID(); companion[len(companion)-1] < listedID[len(listedID)-1] {
		return Child{ID: companion, IsNotification: true}
	}
	return Child{ID: listedID}
}

func parseChild(listedID string) Child {
	id, _ := queues.ParseID(listedID) // The entry's checksum covers it.
	return newChild(id)
}

// ListChildIDs returns, for ExecutionHistory.ChildIDs, the messages and notifications that the batch adds. b may be nil.
func (b *Batch) ListChildIDs() (ids []string) {
	for i := 0; b != nil && i < len(b.commit.Puts); i++ {
		switch item := &b.commit.Puts[i]; parseQueueName(item.Queue.Name).Kind {
		case QueueWork:
			ids = append(ids, item.ID.String())
		case QueuePending:
			ids = append(ids, item.ID.CompanionID().String())
		}
	}
	for i := 0; b != nil && i < len(b.completedChildren); i++ {
		child := &b.completedChildren[i]
		ids = append(slices.DeleteFunc(ids, func(id string) bool { return child.sentIDs[id] }), child.id.String())
	}
	return ids
}

// completedChild is a message that a batch stores together with its outcome. sentIDs holds its own children.
type completedChild struct {
	id      ID
	sentIDs map[string]bool
}

// AddCompletedChild adds completed, which stores a new message together with its outcome, as a child of the batch's message.
func (b *Batch) AddCompletedChild(completed *Batch) {
	child := completedChild{id: completed.finished[0].ID, sentIDs: map[string]bool{}}
	for _, id := range completed.ListChildIDs() {
		child.sentIDs[id] = true
	}
	b.Append(completed)
	b.completedChildren = append(b.completedChildren, child)
}

// ListChildMessageIDs returns ChildIDs without the notifications.
func (h *ExecutionHistory) ListChildMessageIDs() []string {
	return slices.DeleteFunc(slices.Clone(h.ChildIDs), func(id string) bool { return parseChild(id).IsNotification })
}

// GetHistory returns the execution history of a finished or unfinished message, or nil.
func (e *Entry) GetHistory() *ExecutionHistory {
	return cmp.Or(e.ExecutionHistory, e.Progress.ExecutionHistory)
}

// CountChildren returns the number of messages and notifications that the message has sent.
func (e *Entry) CountChildren() int {
	history := e.GetHistory()
	if history == nil {
		return 0
	}
	return len(history.ChildIDs) + history.AttachedChildCount
}

// getAttachedBytes returns the size of the attachments that list children. h may be nil.
func (h *ExecutionHistory) getAttachedBytes() int64 {
	if h == nil {
		return 0
	}
	return int64(h.AttachedChildCount * len(ID{}))
}

func formatChildrenKey(parent ID, endIndex int) string {
	return fmt.Sprintf("%s%s%012d", parent.AttachmentPrefix(), childrenPrefix, endIndex)
}

// attachExcessChildren returns history, which may be nil, after moving its children past maxHistoryChildIDs to attachments of parent.
func (b *Batch) attachExcessChildren(parent ID, history *ExecutionHistory) *ExecutionHistory {
	if history == nil || len(history.ChildIDs) <= maxHistoryChildIDs {
		return history
	}
	trimmed := *history
	trimmed.ChildIDs = slices.Clone(history.ChildIDs[:maxHistoryChildIDs])
	for chunk := range slices.Chunk(history.ChildIDs[maxHistoryChildIDs:], childrenPerRecord) {
		value := make([]byte, 0, len(chunk)*len(ID{}))
		for _, text := range chunk {
			id, _ := queues.ParseID(text)
			value = append(value, id[:]...)
		}
		trimmed.AttachedChildCount += len(chunk)
		b.SetRecord(formatChildrenKey(parent, maxHistoryChildIDs+trimmed.AttachedChildCount), value, time.Time{})
	}
	return &trimmed
}

// ListChildren returns consecutive children of parent, starting at startIndex. It returns none only at the end of the list.
func (s *TenantStore) ListChildren(ctx context.Context, parent *Entry, startIndex int) (children []Child, err error) {
	if startIndex >= parent.CountChildren() {
		return nil, nil
	}
	if listed := parent.GetHistory().ChildIDs; startIndex < len(listed) {
		for _, id := range listed[startIndex:] {
			children = append(children, parseChild(id))
		}
		return children, nil
	}
	const recordsPerScan = 16
	prefix := parent.ID.AttachmentPrefix() + childrenPrefix
	records, err := s.driver.Scan(ctx, s.tenant, queues.ScanRequest{Prefix: prefix, After: formatChildrenKey(parent.ID, startIndex), Limit: recordsPerScan})
	for _, record := range records {
		endIndex, _ := strconv.Atoi(strings.TrimPrefix(record.Key, prefix))
		unreadBytes := min(max(endIndex-startIndex, 0), len(record.Value)/len(ID{})) * len(ID{})
		for id := range slices.Chunk(record.Value[len(record.Value)-unreadBytes:], len(ID{})) {
			children = append(children, newChild(ID(id)))
		}
	}
	return children, translateError(err)
}

// recordChildren returns the history of entry, extended by the children that the batch adds.
func (b *Batch) recordChildren(entry *Entry) *ExecutionHistory {
	return b.attachExcessChildren(entry.ID, entry.Progress.ExecutionHistory.Concat(ExecutionHistory{ChildIDs: b.ListChildIDs()}))
}
