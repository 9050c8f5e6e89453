package storage

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/runtime/model"
)

// ExecutionHistory holds a message's latest failed attempts, its latest log lines, and the ids of its children.
type ExecutionHistory struct {
	Attempts []model.Attempt `json:"history,omitempty"`
	Logs     []model.LogLine `json:"logs,omitempty"`
	// ChildIDs exceeds maxHistoryChildIDs only in memory. AttachedChildCount is the number of further children, which are stored in attachments.
	ChildIDs           []string `json:"children,omitempty"`
	AttachedChildCount int      `json:"attachedChildren,omitzero"`
}

// The limits of an ExecutionHistory.
const (
	maxHistoryAttempts = 20
	maxHistoryChildIDs = 100
	maxHistoryLogLines = 100
	maxHistoryLogBytes = 16 << 10
	// MaxLogLineBytes is the length to which callers must truncate a log line.
	MaxLogLineBytes = 4 << 10
	// MaxAttemptErrorBytes is the length to which callers must truncate the error of an attempt.
	MaxAttemptErrorBytes = 512
)

// Concat returns h, which may be nil, followed by next with its attempts and logs trimmed to the limits. It modifies neither.
func (h *ExecutionHistory) Concat(next ExecutionHistory) *ExecutionHistory {
	if len(next.Attempts)+len(next.Logs)+len(next.ChildIDs) == 0 {
		return h
	}
	previous := cmp.Or(h, new(ExecutionHistory))
	return &ExecutionHistory{
		Attempts: trimAttempts(slices.Concat(previous.Attempts, next.Attempts)),
		Logs:     TrimLogLines(slices.Concat(previous.Logs, next.Logs)),
		ChildIDs: slices.Concat(previous.ChildIDs, next.ChildIDs), AttachedChildCount: previous.AttachedChildCount,
	}
}

// trimAttempts deletes the oldest of attempts past maxHistoryAttempts. It deletes one that records an edit only if all do.
func trimAttempts(attempts []model.Attempt) []model.Attempt {
	for len(attempts) > maxHistoryAttempts {
		index := max(slices.IndexFunc(attempts, func(attempt model.Attempt) bool { return attempt.Edit == nil }), 0)
		attempts = slices.Delete(attempts, index, index+1)
	}
	return attempts
}

// TrimLogLines returns the longest suffix of lines that an ExecutionHistory retains.
func TrimLogLines(lines []model.LogLine) []model.LogLine {
	totalBytes := 0
	for i, line := range slices.Backward(lines) {
		totalBytes += len(line.Text)
		if totalBytes > maxHistoryLogBytes || len(lines)-i > maxHistoryLogLines {
			return lines[i+1:]
		}
	}
	return lines
}
