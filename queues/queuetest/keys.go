package queuetest

import (
	"time"

	"github.com/sluice/sluice/queues"
)

var keyCases = testCases{
	"only the oldest entry of a key can be claimed": func(f *fixture) {
		items := newKeyedItems(workQueue, "a", "a", "b", "", "", "a")
		items[1].Priority = queues.MaxPriority
		f.put(append(newKeyedItems(otherWorkQueue, "a"), newKeyedItems(listQueue, "a")...)...)
		f.put(items...)
		f.requireClaim(items[0], items[2], items[3], items[4])
		for i, expected := range []queues.ID{{}, items[0].ID, {}, {}, {}, items[0].ID} {
			f.requireEqual("BlockedBy", f.find(items[i]).BlockedBy, expected)
		}
		f.remove(items[0])
		f.requireEqual("BlockedBy", f.find(items[1]).BlockedBy, queues.ID{})
		f.requireEqual("BlockedBy", f.find(items[5]).BlockedBy, items[1].ID)
		f.requireClaim(items[1])
		f.move(listQueue, items[1])
		f.requireClaim(items[5])
	},
	"a delayed first entry blocks the rest": func(f *fixture) {
		items := newKeyedItems(workQueue, "k", "k")
		items[0].NotBefore = f.now().Add(longDuration)
		f.put(items...)
		f.reschedule(items[1], time.Time{})
		f.requireClaim()
		f.commit(queues.Commit{Expedites: collectIDs(items)})
		f.requireClaim(items[0])
	},
	"an unblocked entry keeps its delay and priority": func(f *fixture) {
		items := newKeyedItems(workQueue, "a", "b", "c", "a", "b", "c", "")
		items[3].NotBefore, items[4].Priority = f.now().Add(longDuration), 5
		items[5].NotBefore, items[5].Priority = items[3].NotBefore, 3
		f.put(items...)
		f.commit(queues.Commit{Expedites: collectIDs(items[5:6])})
		f.remove(items[:3]...)
		f.requireClaim(items[4:]...)
	},
	"a rescheduled entry keeps its position": func(f *fixture) {
		items := f.put(newKeyedItems(workQueue, "k", "k")...)
		f.requireClaim(items[0])
		f.reschedule(items[0], f.now().Add(longDuration))
		f.requireClaim()
		f.reschedule(items[0], time.Time{})
		f.requireClaim(items[0])
	},
	"a moved entry goes to the tail": func(f *fixture) {
		items := f.put(newKeyedItems(workQueue, "k", "k")...)
		f.requireClaim(items[0])
		f.move(workQueue, items[0])
		f.requireClaim(items[1])
		f.remove(items[1])
		f.requireClaim(items[0])
	},
	"removing a blocked entry unblocks nothing": func(f *fixture) {
		items := f.put(newKeyedItems(workQueue, "k", "k", "k", "k")...)
		f.requireClaim(items[0])
		f.remove(items[1])
		f.requireClaim()
		f.remove(items[0], items[2])
		f.requireClaim(items[3])
	},
	"an expired lease unblocks nothing": func(f *fixture) {
		items := f.put(newKeyedItems(workQueue, "k", "k")...)
		f.claim(9, shortDuration)
		f.sleep(shortDuration)
		f.requireClaim(items[0])
	},
}
