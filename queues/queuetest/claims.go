package queuetest

import (
	"time"

	"github.com/sluice/sluice/queues"
)

var claimCases = testCases{
	"in order, once each": func(f *fixture) {
		f.requireClaim()
		items := append(f.put(newItems(workQueue, 200)...), f.put(newItems(workQueue, 100)...)...)
		for _, n := range []int{1, 0, 130, 7, 162} {
			f.requireEntries(f.claim(n, longDuration).Entries, items[:n]...)
			items = items[n:]
		}
		f.requireClaim()
	},
	"highest priority first": func(f *fixture) {
		items := newItems(workQueue, 2*(queues.MaxPriority+1))
		for i := range items {
			items[i].Priority = uint8(i / 2)
		}
		f.put(items...)
		for i := len(items) - 2; i >= 4; i -= 2 {
			f.requireEntries(f.claim(2, longDuration).Entries, items[i:i+2]...)
		}
		urgent := newItem(workQueue)
		urgent.Priority = queues.MaxPriority
		f.put(urgent)
		f.requireClaim(urgent, items[2], items[3], items[0], items[1])
	},
	"a delayed entry waits": func(f *fixture) {
		items, now := newItems(workQueue, 3), f.now()
		items[0].NotBefore, items[0].Priority = now.Add(longDuration), queues.MaxPriority
		items[1].NotBefore, items[2].NotBefore = now.Add(-longDuration), now.Add(shortDuration)
		f.put(items...)
		f.sleep(shortDuration)
		f.requireClaim(items[1:]...)
	},
	"delayed entries are claimed in the order they became ready": func(f *fixture) {
		for delay := shortDuration; ; delay *= 2 {
			items, now := newItems(workQueue, 4), f.now()
			items[0].NotBefore, items[1].NotBefore = now.Add(2*delay), now.Add(delay)
			f.put(items[:3]...)
			if !f.now().Before(items[1].NotBefore) { // the entry was due before the put ended, so the order is undefined
				f.remove(items...)
				continue
			}
			f.sleep(2 * delay)
			f.put(items[3])
			f.requireClaim(items[2], items[1], items[0], items[3])
			return
		}
	},
	"Reschedules": func(f *fixture) {
		items, later := f.put(newItems(workQueue, 4)...), f.now().Add(longDuration)
		f.claim(2, longDuration)
		f.reschedule(items[0], later)
		f.reschedule(items[2], later)
		f.requireTimeBetween("NotBefore", f.find(items[0]).NotBefore, later, later)
		f.reschedule(items[1], time.Time{})
		f.requireClaim(items[3], items[1])
		f.reschedule(items[2], f.now().Add(shortDuration))
		f.sleep(shortDuration)
		f.requireClaim(items[2])
	},
	"Expedites": func(f *fixture) {
		items := newItems(workQueue, 5)
		items[2].NotBefore = f.now().Add(longDuration)
		items[3].NotBefore = items[2].NotBefore
		f.put(items...)
		token := f.claim(1, longDuration).token
		f.commit(queues.Commit{Expedites: collectIDs(items[:3])})
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(token, items[0])})
		f.require(!f.find(items[2]).NotBefore.After(f.now()), "an expedited entry is still delayed")
		f.requireClaim(items[1], items[4], items[2])
	},
	"several queues share one lease": func(f *fixture) {
		orders, audits := f.put(newItems(workQueue, 3)...), f.put(newItems(otherWorkQueue, 2)...)
		got := f.claimQueues(queues.Claim{LeaseDuration: longDuration, Requests: []queues.ClaimRequest{
			{Queue: workQueue.Name, MaxEntries: 1}, {Queue: "absent", MaxEntries: 5}, {Queue: otherWorkQueue.Name, MaxEntries: 5}, {Queue: workQueue.Name, MaxEntries: 1},
		}})
		for i, expected := range [][]queues.Item{orders[:1], nil, audits, orders[1:2]} {
			f.requireEntries(got.Results[i].Entries, expected...)
			f.commit(queues.Commit{LeaseGuards: newLeaseGuards(got.Token, expected...)})
		}
		f.claimQueues(queues.Claim{LeaseDuration: longDuration})
		f.requireClaim(orders[2])
	},
	"MaxBytes ends a claim": func(f *fixture) {
		const size = 40 << 10
		items := newItems(workQueue, 40)
		for i := range items {
			items[i].Body = generateBytes(i, size)
		}
		f.put(append(items, newItem(otherWorkQueue))...)
		for _, minCount := range []int{1, 4} {
			got := f.claimQueues(queues.Claim{LeaseDuration: longDuration, MaxBytes: (minCount-1)*size + 1, Requests: []queues.ClaimRequest{
				{Queue: workQueue.Name, MaxEntries: 40}, {Queue: otherWorkQueue.Name, MaxEntries: 1},
			}})
			n := len(got.Results[0].Entries)
			f.require(n >= minCount && n <= minCount+8, "claimed %d entries, expected about %d", n, minCount)
			f.requireEntries(got.Results[0].Entries, items[:n]...)
			f.requireEntries(got.Results[1].Entries)
			f.requireEqual("NextPollDelay", got.Results[0].NextPollDelay, 0)
			f.requireEqual("NextPollDelay of the request that was not served", got.Results[1].NextPollDelay, 0)
			items = items[n:]
		}
		f.requireClaim(items...)
	},
	"NextPollDelay is never too long": func(f *fixture) {
		f.requireEqual("NextPollDelay of an empty queue", f.claim(1, longDuration).NextPollDelay, queues.NeverPoll)
		items := f.put(newItems(workQueue, 2)...)
		f.requireEqual("NextPollDelay with more ready", f.claim(1, longDuration).NextPollDelay, 0)
		f.requireMaxPollDelay(f.requireClaim(items[1]), longDuration)
		f.requireMaxPollDelay(f.requireClaim(), longDuration)
		f.reschedule(items[0], f.now().Add(longDuration/2))
		f.requireMaxPollDelay(f.requireClaim(), longDuration/2)
		f.remove(items[1])
		f.requireMaxPollDelay(f.requireClaim(), longDuration/2)
		f.reschedule(items[0], time.Time{})
		f.renew(f.requireClaim(items[0]).token, longDuration/4)
		f.requireMaxPollDelay(f.requireClaim(), longDuration/4)
	},
	"NextPollDelay is positive if nothing is ready": func(f *fixture) {
		items := newKeyedItems(workQueue, "k", "k", "")
		items[2].NotBefore = f.now().Add(longDuration)
		f.put(items...)
		f.requireClaim(items[0])
		f.require(f.requireClaim().NextPollDelay > 0, "NextPollDelay is 0 with nothing ready")
	},
}

func (f *fixture) requireMaxPollDelay(got singleClaim, limit time.Duration) {
	f.Helper()
	f.require(got.NextPollDelay <= limit, "NextPollDelay: got %v, expected at most %v", got.NextPollDelay, limit)
}
