package queuetest

import (
	"time"

	"github.com/sluice/sluice/queues"
)

var leaseCases = testCases{
	"a move, removal or reschedule ends a lease": func(f *fixture) {
		items := f.put(newItems(workQueue, 4)...)
		f.require(!f.find(items[0]).Leased, "Leased before any claim")
		token := f.requireClaim(items...).token
		f.move(workQueue, items[0])
		f.remove(items[1])
		f.reschedule(items[2], time.Time{})
		f.renew(token, longDuration)
		for _, item := range items[:3] {
			f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(token, item)}, queues.GuardLease, 0)
		}
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(token, items[3])})
		leased := [3]bool{f.find(items[0]).Leased, f.find(items[2]).Leased, f.find(items[3]).Leased}
		f.requireEqual("Leased of the moved, rescheduled and unchanged entries", leased, [3]bool{false, false, true})
		f.requireReclaimed(f.requireClaim(items[0], items[2]), false)
	},
	"an expired lease holds until another claim": func(f *fixture) {
		items := f.put(newItems(workQueue, 3)...)
		old := f.claim(3, shortDuration)
		f.requireReclaimed(old, false)
		f.sleep(shortDuration)
		f.require(!f.find(items[0]).Leased, "Leased after expiry")
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(old.token, items...), Removes: collectIDs(items[1:2])})
		got := f.requireClaim(items[0], items[2])
		f.requireReclaimed(got, true)
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(old.token, items[0])}, queues.GuardLease, 0)
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(got.token, items[0], items[2])})
		f.reschedule(items[0], time.Time{})
		f.requireReclaimed(f.requireClaim(items[0]), false)
	},
	"a lease can lose some of its entries": func(f *fixture) {
		items := f.put(newItems(workQueue, 3)...)
		old := f.claim(3, shortDuration).token
		f.sleep(shortDuration)
		got := f.claim(1, longDuration)
		f.requireEntries(got.Entries, items[0])
		f.requireEqual("NextPollDelay", got.NextPollDelay, 0)
		f.renew(old, longDuration)
		f.requireClaim()
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(old, items[1:]...)})
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(old, items...)}, queues.GuardLease, 0)
		f.renew(old, shortDuration)
		f.sleep(shortDuration)
		f.requireClaim(items[1:]...)
	},
	"a renewal covers every queue of its claim": func(f *fixture) {
		items := f.put(newItem(workQueue), newItem(otherWorkQueue))
		claim := queues.Claim{LeaseDuration: shortDuration, Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: 1}, {Queue: otherWorkQueue.Name, MaxEntries: 1}}}
		f.renew(f.claimQueues(claim).Token, longDuration)
		f.sleep(shortDuration)
		f.requireEqual("token", f.claimQueues(claim).Token, "")
		f.require(f.find(items[0]).Leased && f.find(items[1]).Leased, "not Leased after a renewal")
	},
	"no two claims share a token": func(f *fixture) {
		seen := map[queues.LeaseToken]bool{}
		for range 20 {
			item := f.put(newItem(workQueue))[0]
			for range 2 {
				token := f.requireClaim(item).token
				f.require(!seen[token], "token %q was reused", token)
				seen[token] = true
				f.reschedule(item, time.Time{})
			}
			f.remove(item)
		}
	},
	"ExpiredOnly": func(f *fixture) {
		items := f.put(newItems(workQueue, 4)...)
		request := queues.ClaimRequest{Queue: workQueue.Name, MaxEntries: 9, ExpiredOnly: true}
		f.requireEntries(f.claimQueue(request, longDuration).Entries)
		f.claim(1, longDuration)
		f.claim(2, shortDuration)
		f.sleep(shortDuration)
		got := f.claimQueue(request, longDuration)
		f.requireEntries(got.Entries, items[1:3]...)
		f.requireReclaimed(got, true)
		got = f.claimQueue(request, longDuration)
		f.requireEntries(got.Entries)
		f.requireMaxPollDelay(got, longDuration)
		f.requireReclaimed(f.requireClaim(items[3]), false)
	},
}

func (f *fixture) requireReclaimed(got singleClaim, expected bool) {
	f.Helper()
	for _, entry := range got.Entries {
		f.requireEqual("Reclaimed", entry.Reclaimed, expected)
	}
}
