package queuetest

import (
	"strings"

	"github.com/sluice/sluice/queues"
)

// edgeCaseNames expose errors in how a driver concatenates, escapes, case-folds or matches names.
var edgeCaseNames = []string{
	"a", "A", "a\x00", "a\x00b", "a:", "a:b", "a%3Ab", "a b", "a+b", "a/b", "{a}", "}", "*", "[", "(", "-", "+",
	"\r\n", `"\`, "\xff", "\xfe", "é", "0", "00", strings.Repeat("long", 500) + "1", strings.Repeat("long", 500) + "2",
}

var tenantCases = testCases{
	"tenants are isolated": func(f *fixture) {
		items, listed := f.put(newItems(workQueue, 2)...), f.put(newItems(listQueue, 2)...)
		f.commit(queues.Commit{Sets: newRecords("k")})
		token, other := f.claim(1, longDuration).token, f.withTenant(f.tenant+"2")
		other.requireEmptyTenant()
		other.requireNotFound(items...)
		other.requireClaim()
		other.requireListed(listQueue)
		other.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(token, items[0])}, queues.GuardLease, 0)
		other.requireConflict(queues.Commit{PresenceGuards: []queues.PresenceGuard{{ID: items[0].ID, Queue: workQueue}}}, queues.GuardPresence, 0)
		other.commit(queues.Commit{
			VersionGuards: []queues.VersionGuard{{Key: "k"}}, EmptyGuards: []queues.EmptyGuard{{Queue: workQueue}}, MaxBytes: 1,
			Removes: collectIDs(items), Clears: []string{""}, Renewals: []queues.Renewal{{Token: token, LeaseDuration: shortDuration}},
			Trims: []queues.Trim{{Queue: listQueue, MaxEntries: 1}},
		})
		sameID := queues.Item{ID: items[0].ID, Queue: workQueue, Body: []byte("other")}
		other.requireClaim(other.put(sameID)...)
		f.sleep(shortDuration)
		f.requireFound(items...)
		f.requireClaim(items[1])
		f.requireListed(listQueue, listed...)
		f.requireStoredKeys("", "k")
	},
	"tenant names hold any bytes": func(f *fixture) {
		watcher := f.watch()
		for _, name := range edgeCaseNames {
			tenant := f.withTenant(f.tenant + name)
			tenant.requireEmptyTenant()
			tenant.commit(queues.Commit{Sets: newRecords("k")})
			items := tenant.put(newItems(workQueue, 2)...)
			tenant.requireEntries(tenant.claim(1, longDuration).Entries, items[0])
			f.require(watcher.hasReceived(queues.Wakeup{Tenant: tenant.tenant, Queue: workQueue.Name}), "no wake-up for tenant %q", name)
		}
	},
	"queue names, keys and topics hold any bytes": func(f *fixture) {
		watcher := f.watch()
		for _, name := range edgeCaseNames {
			queue := queues.Queue{Name: name}
			items := newKeyedItems(queue, name, name)
			f.commit(queues.Commit{
				VersionGuards: []queues.VersionGuard{{Key: name}}, EmptyGuards: []queues.EmptyGuard{{Queue: queue}},
				Puts: items, Sets: newRecords(name), WakeupTopics: []string{name},
			})
			f.requireEntries(f.claimQueue(queues.ClaimRequest{Queue: name, MaxEntries: 9}, longDuration).Entries, items[0])
			f.requireListed(queues.Queue{Kind: queues.List, Name: name}, f.move(queues.Queue{Kind: queues.List, Name: name}, items[0])...)
			f.require(watcher.hasReceived(queues.Wakeup{Tenant: f.tenant, Queue: name}), "no wake-up for queue %q", name)
			f.require(watcher.hasReceived(queues.Wakeup{Tenant: f.tenant, Topic: name}), "no wake-up for topic %q", name)
		}
		all := f.measureTenant().Queues
		f.requireEqual("queues", len(all), 2*len(edgeCaseNames))
		for _, listed := range all {
			f.requireEqual("entries", f.measureQueue(listed.Queue).Entries, 1)
		}
		f.requireStoredKeys("", edgeCaseNames...)
		items := f.put(newKeyedItems(workQueue, edgeCaseNames...)...)
		f.requireClaim(items...)
		for _, item := range items {
			f.requireEntries(f.getAllPages(queues.BrowseRequest{Queue: workQueue, Key: item.Key, Limit: 9}), item)
		}
	},
}
