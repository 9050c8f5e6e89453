package search

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice/sluice/runtime/internal/messaging"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/internal/truncate"
	"github.com/sluice/sluice/runtime/model"
)

// Only a chain that emits with a delay can reach these limits, since others end at 64 hops.
const (
	// maxAncestors is the distance from the requested message to the root of its flow.
	maxAncestors = 100
	// maxFlowFrames bounds the members whose children are partly listed, and so the size of a cursor.
	maxFlowFrames = 250
)

// maxFlowReads bounds the members that one page reads, including those that are not visible.
const maxFlowReads = 2000

// flowFrame is an element of the stack of a depth-first walk.
type flowFrame struct {
	ID    storage.ID `json:"i"`
	Depth int        `json:"d,omitzero"`
	// IsVisited is false until the member itself has been listed. NextChild is then the index of the next child to list.
	IsVisited bool `json:"v,omitzero"`
	NextChild int  `json:"n,omitzero"`

	// entry is nil until it has been read for this page. children are those from NextChild that have been read.
	entry    *storage.Entry
	children []storage.Child
}

// flowWalk lists one page of a flow.
type flowWalk struct {
	*Searcher
	// omitsGrandchildren is true if the walk lists only the children of its first frame.
	omitsGrandchildren bool

	stack     []flowFrame
	nodes     []model.FlowNode
	readCount int
}

// GetFlow returns one page of the tree to which the message with this id belongs, depth first, so each member follows its parent.
// It omits the members that are not visible, but not their descendants.
func (s *Searcher) GetFlow(ctx context.Context, id string, options model.PageOptions) (model.Page[model.FlowNode], error) {
	walk := flowWalk{Searcher: s}
	return walk.listPage(ctx, id, options)
}

// ListChildren returns one page of the visible messages and notifications that the message with this id has sent, in order.
func (s *Searcher) ListChildren(ctx context.Context, id string, options model.PageOptions) (model.Page[model.FlowNode], error) {
	walk := flowWalk{Searcher: s, omitsGrandchildren: true}
	return walk.listPage(ctx, id, options)
}

func (w *flowWalk) listPage(ctx context.Context, id string, options model.PageOptions) (page model.Page[model.FlowNode], err error) {
	limit, err := options.Size()
	if err != nil {
		return page, err
	}
	if options.Cursor == "" {
		err = w.findRoot(ctx, id)
	} else {
		err = decodeCursor(options.Cursor, &w.stack)
		if err == nil && slices.ContainsFunc(w.stack, func(frame flowFrame) bool { return frame.NextChild < 0 }) {
			err = errBadCursor
		}
	}
	for err == nil && len(w.stack) > 0 && len(w.nodes) < limit && w.readCount < maxFlowReads {
		err = w.visitNext(ctx)
	}
	if err == nil && len(w.stack) > 0 {
		page.Next, err = encodeCursor(w.stack)
	}
	page.Items = w.nodes
	return page, err
}

// findRoot initializes the stack with the oldest known ancestor of the message. Each ancestor that its
// parent does not list, because that is missing or rejected it, gets a frame too, so the flow always includes the message.
func (w *flowWalk) findRoot(ctx context.Context, id string) error {
	entry, err := w.Outcomes.LookupEntry(ctx, id)
	if err != nil {
		return err
	}
	if !w.isVisible(entry.Channel) {
		return model.ErrNotFound.Errorf("there is no such message in the channels %q, to which access is limited", w.Channels)
	}
	if w.omitsGrandchildren {
		w.stack = []flowFrame{{ID: entry.ID, IsVisited: true}}
		return nil
	}
	rootID, height := entry.ID, 0
	for ; entry != nil && !entry.Envelope.ParentID.IsZero() && height < maxAncestors; height++ {
		childID := entry.ID
		rootID = entry.Envelope.ParentID
		if entry, err = w.findMember(ctx, rootID); err != nil {
			return err
		}
		if isListed, err := w.listsChild(ctx, entry, childID); err != nil {
			return err
		} else if !isListed {
			w.stack = append(w.stack, flowFrame{ID: childID, Depth: -height})
		}
	}
	for i := range w.stack {
		w.stack[i].Depth += height
	}
	w.stack = append(w.stack, flowFrame{ID: rootID})
	return nil
}

// listsChild reports whether parent, which may be nil, lists childID. It assumes so for a very long list.
func (w *flowWalk) listsChild(ctx context.Context, parent *storage.Entry, childID storage.ID) (bool, error) {
	const maxExaminedChildren = 1 << 16
	for index := 0; parent != nil; {
		children, err := w.Store.ListChildren(ctx, parent, index)
		if err != nil || len(children) == 0 {
			return false, err
		}
		index += len(children)
		if index > maxExaminedChildren || slices.ContainsFunc(children, func(child storage.Child) bool { return child.ID == childID }) {
			return true, nil
		}
	}
	return false, nil
}

// findMember returns the message or the undelivered notification with this id, without its documents, or nil.
func (w *flowWalk) findMember(ctx context.Context, id storage.ID) (*storage.Entry, error) {
	w.readCount++
	entry, err := w.Store.FindEntry(ctx, id)
	if errors.Is(err, model.ErrNotFound) || (err == nil && !isNotification(entry) && !slices.Contains(model.Queues, model.Queue(entry.Kind))) {
		entry, err = w.Outcomes.FindEntry(ctx, id)
	}
	if errors.Is(err, model.ErrNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	entry.Envelope.Document, entry.Envelope.InputPrefix, entry.Envelope.Registers = storage.Payload{}, nil, nil
	entry.Outcome.Document, entry.Outcome.ReturnedRegisters = storage.Payload{}, nil
	return entry, nil
}

func isNotification(entry *storage.Entry) bool {
	return entry.Kind == storage.QueuePending || entry.Kind == storage.QueueReturned
}

// visitNext lists the member of the top frame, or else its next child.
func (w *flowWalk) visitNext(ctx context.Context) (err error) {
	top := w.stack[len(w.stack)-1]
	w.stack = w.stack[:len(w.stack)-1]
	if !top.IsVisited {
		return w.visitMember(ctx, model.FlowNode{Depth: top.Depth}, top.ID, w.Channels == nil)
	}
	if top.entry == nil {
		if top.entry, err = w.findMember(ctx, top.ID); top.entry == nil {
			return err
		}
	}
	if len(top.children) == 0 {
		if top.children, err = w.Store.ListChildren(ctx, top.entry, top.NextChild); err != nil || len(top.children) == 0 {
			return err
		}
	}
	child := top.children[0]
	top.children, top.NextChild = top.children[1:], top.NextChild+1
	if top.NextChild < top.entry.CountChildren() {
		w.stack = append(w.stack, top)
	}
	node := model.FlowNode{Parent: top.ID.String(), Depth: top.Depth + 1}
	if child.IsNotification {
		node.Via = model.ViaNotification
	}
	return w.visitMember(ctx, node, child.ID, w.Channels == nil || (w.isVisible(top.entry.Channel) && !child.IsNotification))
}

// visitMember completes node from the member with this id, lists it if it is visible, and pushes a frame for its children.
func (w *flowWalk) visitMember(ctx context.Context, node model.FlowNode, id storage.ID, isVisibleIfMissing bool) error {
	entry, err := w.findMember(ctx, id)
	if err != nil {
		return err
	}
	node.ID, node.Missing = id.String(), entry == nil
	if entry == nil {
		if isVisibleIfMissing {
			w.nodes = append(w.nodes, node)
		}
		return nil
	}
	if w.Channels == nil || (!isNotification(entry) && w.isVisible(entry.Channel)) {
		w.nodes = append(w.nodes, w.describeMember(entry, node.Depth))
	}
	if !w.omitsGrandchildren && entry.CountChildren() > 0 && len(w.stack) < maxFlowFrames {
		w.stack = append(w.stack, flowFrame{ID: id, Depth: node.Depth, IsVisited: true, entry: entry})
	}
	return nil
}

func (w *flowWalk) describeMember(entry *storage.Entry, depth int) model.FlowNode {
	envelope := &entry.Envelope
	node := model.FlowNode{
		ID: entry.ID.String(), Depth: depth, Via: getRelation(envelope), Created: entry.Created.UTC(),
		NotifyConfig: envelope.NotifyConfig, NotifyKey: envelope.NotifyKey, ChildCount: entry.CountChildren(),
	}
	if !envelope.ParentID.IsZero() {
		node.Parent = envelope.ParentID.String()
	}
	if !isNotification(entry) {
		status := w.Outcomes.SummarizeItem(entry).Status
		node.Channel, node.State, node.Queue, node.Attempts = status.Channel, status.State, messaging.GetQueue(entry), status.Attempts
		node.Finished, node.Edges, node.Error = status.Finished.UTC(), status.Edges, truncate.Text(status.ErrorDetail, storage.MaxAttemptErrorBytes)
	}
	return node
}

func getRelation(envelope *storage.Envelope) model.Relation {
	switch {
	case envelope.NotifyConfig != "":
		return model.ViaNotification
	case envelope.ParentID.IsZero():
		return ""
	case envelope.IsRouted:
		return model.ViaRoute
	case envelope.IsRequest:
		return model.ViaRequest
	default:
		return model.ViaEmit
	}
}
