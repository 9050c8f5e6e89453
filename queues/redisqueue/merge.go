package redisqueue

import (
	"bytes"
	"slices"

	"github.com/sluice/sluice/queues"
)

// mergedCommit is one commit of a batch. It combines the submissions at indexes.
type mergedCommit struct {
	commit  *queues.Commit
	indexes []int
}

// commitKind classifies a commit. Two commits can be merged if they have the same kind, other than kindOther.
type commitKind uint8

const (
	kindOther commitKind = iota
	// kindPutOnly only puts new entries and sets records that it does not guard, under depth and size guards.
	kindPutOnly
	// kindMoveOnly only moves entries that its leases hold.
	kindMoveOnly
)

func classifyCommit(c *queues.Commit) commitKind {
	otherCount := len(c.PresenceGuards) + len(c.EmptyGuards) + len(c.Removes) + len(c.Deletes) + len(c.Clears) +
		len(c.Persists) + len(c.MetadataUpdates) + len(c.Reschedules) + len(c.Expedites) + len(c.Renewals) + len(c.Trims)
	switch {
	// One version guard is allowed, since a caller may put the same one on all of a tenant's commits.
	case otherCount > 0 || len(c.VersionGuards) > 1:
		return kindOther
	case len(c.Puts) > 0 && len(c.LeaseGuards)+len(c.Moves) == 0 && !c.Draining && !setsGuardedRecord(c):
		return kindPutOnly
	case len(c.Moves) > 0 && len(c.Puts)+len(c.Sets)+len(c.DepthGuards) == 0 && c.MaxBytes <= 0 && c.Draining && hasLeaseGuardForEachMove(c):
		return kindMoveOnly
	default:
		return kindOther
	}
}

func setsGuardedRecord(c *queues.Commit) bool {
	return slices.ContainsFunc(c.Sets, func(record queues.Record) bool {
		return slices.ContainsFunc(c.VersionGuards, func(guard queues.VersionGuard) bool { return guard.Key == record.Key })
	})
}

func hasLeaseGuardForEachMove(c *queues.Commit) bool {
	return slices.EqualFunc(c.LeaseGuards, c.Moves, func(guard queues.LeaseGuard, move queues.Item) bool { return guard.ID == move.ID })
}

// mergeCommits combines independent commits, so that their entries share runs. All are concurrent, so any order is
// valid. A merged commit's guards pass only if each part's guards would have passed in sequence.
func mergeCommits(submissions []submission, indexes []int) []mergedCommit {
	var commits []mergedCommit
	var putOnly, moveOnly []int
	for _, i := range indexes {
		switch classifyCommit(&submissions[i].commit) {
		case kindPutOnly:
			putOnly = append(putOnly, i)
		case kindMoveOnly:
			moveOnly = append(moveOnly, i)
		default:
			commits = append(commits, mergedCommit{&submissions[i].commit, []int{i}})
		}
	}
	commits = appendMerged(commits, submissions, moveOnly, mergeMoveOnly)
	return appendMerged(commits, submissions, putOnly, mergePutOnly)
}

func appendMerged(merged []mergedCommit, submissions []submission, indexes []int, join func([]*queues.Commit) *queues.Commit) []mergedCommit {
	if len(indexes) > 1 {
		parts := make([]*queues.Commit, len(indexes))
		for i, index := range indexes {
			parts[i] = &submissions[index].commit
		}
		slices.SortFunc(parts, func(a, b *queues.Commit) int { return bytes.Compare(firstID(a), firstID(b)) })
		if combined := join(parts); combined != nil {
			combined.VersionGuards = slices.Compact(combined.VersionGuards)
			if !setsGuardedRecord(combined) {
				return append(merged, mergedCommit{combined, indexes})
			}
		}
	}
	return appendUnmerged(merged, submissions, indexes)
}

func appendUnmerged(commits []mergedCommit, submissions []submission, indexes []int) []mergedCommit {
	for at, i := range indexes {
		commits = append(commits, mergedCommit{&submissions[i].commit, indexes[at : at+1]})
	}
	return commits
}

func firstID(c *queues.Commit) []byte {
	if len(c.Puts) > 0 {
		return c.Puts[0].ID[:]
	}
	return c.Moves[0].ID[:]
}

// mergePutOnly lowers each limit by the total that commits add. It returns nil if a limit is smaller than that total.
func mergePutOnly(commits []*queues.Commit) *queues.Commit {
	merged := &queues.Commit{Puts: make([]queues.Item, 0, len(commits))}
	for _, c := range commits {
		depthGuards := merged.DepthGuards
		merged.Append(c)
		merged.DepthGuards = depthGuards
		for _, guard := range c.DepthGuards {
			same := func(known queues.DepthGuard) bool {
				return known.MaxEntries == guard.MaxEntries && slices.Equal(known.Queues, guard.Queues)
			}
			if !slices.ContainsFunc(merged.DepthGuards, same) {
				merged.DepthGuards = append(merged.DepthGuards, guard)
			}
		}
	}
	for i := range merged.DepthGuards {
		if merged.DepthGuards[i].MaxEntries < int64(len(merged.Puts)) {
			return nil
		}
		merged.DepthGuards[i].MaxEntries -= int64(len(merged.Puts))
	}
	if merged.MaxBytes > 0 {
		for i := range merged.Puts {
			merged.MaxBytes -= int64(len(merged.Puts[i].Body))
		}
		for i := range merged.Sets {
			merged.MaxBytes -= int64(len(merged.Sets[i].Value))
		}
		if merged.MaxBytes <= 0 {
			return nil
		}
	}
	return merged
}

// mergeMoveOnly returns nil unless the ids strictly increase, which proves that no two commits share an id.
func mergeMoveOnly(commits []*queues.Commit) *queues.Commit {
	merged := &queues.Commit{}
	for _, c := range commits {
		merged.Append(c)
	}
	for i := 1; i < len(merged.LeaseGuards); i++ {
		if merged.LeaseGuards[i-1].ID.Compare(merged.LeaseGuards[i].ID) >= 0 {
			return nil
		}
	}
	return merged
}
