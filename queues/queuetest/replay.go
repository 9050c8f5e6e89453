package queuetest

import (
	"bytes"
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/sluice/sluice/queues"
)

const (
	modelSeedCount = 25
	// expiringLease is a lease duration that a replay sleeps through before its next step.
	expiringLease = time.Millisecond
)

var modelCases = testCases{
	"random scripts agree with a model": func(f *fixture) {
		if os.Getenv("RAPID_CHECKS") != "" {
			rapid.Check(f.t, func(t *rapid.T) { replayScript(f, t, scriptGenerator.Draw(t, "script")) })
			return
		}
		for seed := range modelSeedCount {
			f.t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) { replayScript(f, t, scriptGenerator.Example(seed)) })
		}
	},
}

// replay runs one script on a store and on the model.
type replay struct {
	*fixture
	model
	delayedUntil time.Time
	putItems     []queues.Item
	leases       []queues.LeaseGuard
}

func replayScript(f *fixture, t reporter, script []step) {
	r := &replay{fixture: f.withTenant(rand.Text()), records: map[string][]byte{}, expired: map[queues.LeaseToken]bool{}}
	r.reporter = t
	r.delayedUntil = r.now().Add(longDuration)
	stepCount := 0
	defer func() {
		if t.Failed() {
			t.Logf("after these steps: %+v", script[:stepCount])
		}
	}()
	for _, step := range script {
		stepCount++
		if len(step.Changes) > 0 {
			r.runCommitStep(step)
		} else {
			r.runClaimStep(step)
		}
		r.compareQueues()
	}
	r.compareEntries()
	r.commit(queues.Commit{Removes: collectIDs(r.putItems), Clears: []string{""}})
	r.requireEmptyTenant()
}

func (r *replay) runCommitStep(s step) {
	var c queues.Commit
	for _, change := range s.Changes {
		for i := range change.Count {
			r.appendChange(&c, change, change.Target+i)
		}
	}
	if expected := r.checkGuards(&c); expected != nil {
		r.requireConflict(c, expected.Guard, expected.Index)
		return
	}
	r.apply(&c)
	r.putItems = append(r.putItems, c.Puts...)
	r.commit(c)
	if len(c.Renewals) > 0 {
		r.sleep(expiringLease)
	}
}

// appendChange adds the write or guard that ch describes to c. target selects, modulo their count, the existing entry and lease that it applies to.
func (r *replay) appendChange(c *queues.Commit, ch change, target int) {
	item := queues.Item{
		ID: queues.NewID(), Queue: modelQueues[ch.Queue], Body: generateBytes(len(r.putItems)+target, ch.Size),
		Key: ch.Key, Priority: ch.Priority, AttachedBytes: ch.AttachedBytes,
	}
	var notBefore time.Time
	if ch.IsDelayed {
		notBefore = r.delayedUntil
	}
	if item.Queue.Kind == queues.Work {
		item.NotBefore = notBefore
	}
	if ch.Operation != opPut && len(r.entries) > 0 {
		item.ID = r.entries[target%len(r.entries)].ID
	}
	lease := queues.LeaseGuard{ID: item.ID, Token: "unknown"}
	if n := len(r.leases); n > 0 {
		lease = r.leases[n-1-target%n]
	}
	switch ch.Operation {
	case opPut:
		c.Puts = append(c.Puts, item)
	case opRemove:
		c.Removes = append(c.Removes, item.ID)
	case opMove:
		if e := r.findEntry(item.ID); e != nil {
			c.PresenceGuards, c.Moves = append(c.PresenceGuards, queues.PresenceGuard{ID: e.ID, Queue: e.Queue}), append(c.Moves, item)
		}
	case opUpdateMetadata:
		c.MetadataUpdates = append(c.MetadataUpdates, queues.MetadataUpdate{ID: item.ID, Metadata: []byte(ch.Key), AttachedBytes: ch.AttachedBytes})
	case opReschedule:
		c.Reschedules = append(c.Reschedules, queues.Reschedule{ID: item.ID, NotBefore: notBefore})
	case opExpedite:
		c.Expedites = append(c.Expedites, item.ID)
	case opRenew:
		c.Renewals = append(c.Renewals, queues.Renewal{Token: lease.Token, LeaseDuration: chooseLeaseDuration(!ch.IsDelayed)})
	case opTrim:
		c.Trims = append(c.Trims, queues.Trim{Queue: modelQueues[2+ch.Queue%2], MaxEntries: int64(ch.Count - 1), MaxBytes: int64(ch.Size)})
	case opSet:
		c.Sets = append(c.Sets, queues.Record{Key: item.ID.AttachmentPrefix() + ch.Key, Value: item.Body})
	case opClear:
		c.Clears = append(c.Clears, item.ID.AttachmentPrefix()+ch.Key)
	case opLeaseGuard:
		c.LeaseGuards = append(c.LeaseGuards, lease)
	case opEmptyGuard:
		c.EmptyGuards = append(c.EmptyGuards, queues.EmptyGuard{Queue: item.Queue, Key: ch.Key})
	case opDepthGuard:
		c.DepthGuards = append(c.DepthGuards, queues.DepthGuard{Queues: []queues.Queue{item.Queue}, MaxEntries: int64(ch.Target)})
	}
}

func chooseLeaseDuration(expires bool) time.Duration {
	if expires {
		return expiringLease
	}
	return longDuration
}

// runClaimStep allows a driver to return expired entries at any position among the ready ones.
func (r *replay) runClaimStep(s step) {
	queue := modelQueues[s.Queue]
	got := r.claimQueue(queues.ClaimRequest{Queue: queue.Name, MaxEntries: s.MaxEntries, ExpiredOnly: s.ExpiredOnly}, chooseLeaseDuration(s.Expires))
	claimable := slices.DeleteFunc(r.listEntries(queue, ""), func(e *modelEntry) bool {
		return !r.expired[e.token] && (s.ExpiredOnly || !r.isReady(e))
	})
	r.requireEqual("entries claimed", len(got.Entries), min(s.MaxEntries, len(claimable)))
	for _, entry := range got.Entries {
		e := r.findEntry(entry.ID)
		r.require(slices.Contains(claimable, e), "not claimable: %s", formatItem(entry.Item))
		r.requireEntries([]queues.Entry{entry}, e.Item)
		r.requireEqual("Reclaimed", entry.Reclaimed, e.token != "")
		claimable = slices.DeleteFunc(claimable, func(other *modelEntry) bool { return other == e })
		for _, other := range claimable {
			hasPrecedence := other.Priority > e.Priority || (other.Priority == e.Priority && other.readyCommit < e.readyCommit)
			r.require(!hasPrecedence || e.token != "" || other.token != "", "%s\nwas claimed before %s", formatItem(e.Item), formatItem(other.Item))
		}
		e.token = got.token
		r.leases = append(r.leases, queues.LeaseGuard{ID: e.ID, Token: got.token})
	}
	if len(claimable) > 0 {
		r.requireEqual("NextPollDelay", got.NextPollDelay, 0)
	}
	if s.Expires && got.token != "" {
		r.requireMaxPollDelay(got, expiringLease)
		r.expired[got.token] = true
		r.sleep(expiringLease)
	}
}

func (r *replay) compareQueues() {
	usage := r.measureTenant(modelQueues...)
	var size int64
	for _, value := range r.records {
		size += int64(len(value))
	}
	for i, queue := range modelQueues {
		// A driver may count an expired lease as Leased, and a blocked entry as Delayed, or not.
		var leased, expired, delayed, blocked int64
		var items []queues.Item
		for _, e := range r.listEntries(queue, "") {
			items, size = append(items, e.Item), size+int64(len(e.Body))
			switch {
			case r.expired[e.token]:
				expired++
			case e.token != "":
				leased++
			case e.isDelayed() && r.findBlocker(e).IsZero():
				delayed++
			case e.isDelayed():
				blocked++
			}
		}
		got := usage.Queues[i]
		r.require(got.Entries == int64(len(items)) && got.Bytes == r.sumQueueBytes(queue) &&
			got.Leased >= leased && got.Leased <= leased+expired && got.Delayed >= delayed && got.Delayed <= delayed+blocked,
			"got %+v, expected %d entries, %d bytes, %d leased, %d delayed", got, len(items), r.sumQueueBytes(queue), leased, delayed)
		if listed := r.getAllPages(queues.BrowseRequest{Queue: queue, Limit: 11}); queue.Kind == queues.List {
			r.requireEntries(listed, items...)
		} else {
			r.requireUnorderedEntries(listed, items...)
		}
	}
	r.requireEqual("tenant's bytes", usage.Bytes, size)
}

func (r *replay) compareEntries() {
	for _, item := range r.putItems {
		e := r.findEntry(item.ID)
		if e == nil {
			r.requireNotFound(item)
			continue
		}
		got := r.find(item)
		r.requireEntries([]queues.Entry{got}, e.Item)
		r.requireEqual("Leased", got.Leased, e.token != "" && !r.expired[e.token])
		r.requireEqual("BlockedBy", got.BlockedBy, r.findBlocker(e))
	}
	r.requireStoredKeys("", slices.Collect(maps.Keys(r.records))...)
	for key, value := range r.records {
		r.require(bytes.Equal(r.getRecord(key).Value, value), "record %q changed", key)
	}
}
