package queuetest

import "github.com/sluice/sluice/queues"

var guardCases = testCases{
	"LeaseGuards": func(f *fixture) {
		items := f.put(newItems(workQueue, 3)...)
		first, second := f.claim(1, longDuration).token, f.claim(1, longDuration).token
		f.commit(queues.Commit{LeaseGuards: append(newLeaseGuards(first, items[0]), newLeaseGuards(second, items[1])...)})
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(first, items[0], items[1])}, queues.GuardLease, 1)
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(first, items[2])}, queues.GuardLease, 0)
		f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(first, newItem(workQueue))}, queues.GuardLease, 0)
		for _, token := range []queues.LeaseToken{"", "unknown", first + "0"} {
			f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(token, items[0])}, queues.GuardLease, 0)
			f.requireConflict(queues.Commit{LeaseGuards: newLeaseGuards(token, items[2])}, queues.GuardLease, 0)
		}
	},
	"PresenceGuards": func(f *fixture) {
		items := f.put(append(newKeyedItems(workQueue, "k", "k", ""), newItem(listQueue))...)
		f.claim(1, longDuration)
		f.reschedule(items[2], f.now().Add(longDuration))
		var all []queues.PresenceGuard
		for _, item := range items {
			all = append(all, queues.PresenceGuard{ID: item.ID, Queue: item.Queue})
		}
		f.commit(queues.Commit{PresenceGuards: all})
		for _, wrong := range []queues.PresenceGuard{
			{ID: items[0].ID, Queue: listQueue}, {ID: items[0].ID, Queue: otherWorkQueue},
			{ID: items[3].ID, Queue: workQueue}, {ID: queues.NewID(), Queue: workQueue},
		} {
			f.requireConflict(queues.Commit{PresenceGuards: []queues.PresenceGuard{all[0], wrong}}, queues.GuardPresence, 1)
		}
	},
	"VersionGuards": func(f *fixture) {
		f.requireConflict(queues.Commit{VersionGuards: []queues.VersionGuard{{Key: "k", Version: 1}}}, queues.GuardVersion, 0)
		f.commit(queues.Commit{VersionGuards: []queues.VersionGuard{{Key: "k"}}, Sets: newRecords("k")})
		current := queues.VersionGuard{Key: "k", Version: f.getRecord("k").Version}
		f.requireConflict(queues.Commit{VersionGuards: []queues.VersionGuard{current, {Key: "k"}}}, queues.GuardVersion, 1)
		f.commit(queues.Commit{VersionGuards: []queues.VersionGuard{current}, Sets: newRecords("k")})
		f.requireConflict(queues.Commit{VersionGuards: []queues.VersionGuard{current}}, queues.GuardVersion, 0)
	},
	"EmptyGuards": func(f *fixture) {
		for _, queue := range []queues.Queue{workQueue, listQueue} {
			byQueue := queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: otherWorkQueue}, {Queue: queue}}}
			byKey := queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: queue, Key: "k"}, {Queue: queue, Key: "key"}}}
			f.commit(byQueue)
			items := f.put(newKeyedItems(queue, "key", "key", "")...)
			f.claim(9, longDuration)
			for _, item := range items[:2] {
				f.requireConflict(byKey, queues.GuardEmpty, 1)
				f.remove(item)
			}
			f.commit(byKey)
			f.requireConflict(byQueue, queues.GuardEmpty, 1)
			f.remove(items[2])
			f.commit(byQueue)
		}
	},
	"DepthGuards": func(f *fixture) {
		newDepthGuard := func(limit int64) queues.DepthGuard {
			return queues.DepthGuard{Queues: []queues.Queue{workQueue, listQueue, otherListQueue}, MaxEntries: limit}
		}
		items := append(newKeyedItems(workQueue, "k", "k", ""), newItem(listQueue), newItem(otherWorkQueue))
		items[2].NotBefore = f.now().Add(longDuration)
		f.commit(queues.Commit{DepthGuards: []queues.DepthGuard{newDepthGuard(0)}, Puts: items})
		f.claim(1, longDuration)
		f.commit(queues.Commit{DepthGuards: []queues.DepthGuard{newDepthGuard(4)}})
		f.requireConflict(queues.Commit{DepthGuards: []queues.DepthGuard{newDepthGuard(4), newDepthGuard(3)}}, queues.GuardDepth, 1)
	},
	"MaxBytes": func(f *fixture) {
		f.commit(queues.Commit{MaxBytes: 1, Puts: newItems(workQueue, 2), Sets: newRecords("key")})
		size := f.measureTenant().Bytes
		f.requireConflict(queues.Commit{MaxBytes: size}, queues.GuardBytes, 0)
		f.commit(queues.Commit{MaxBytes: size + 1})
	},
	"the first failed guard is reported": func(f *fixture) {
		f.put(newItem(workQueue))
		c := queues.Commit{
			LeaseGuards: newLeaseGuards("unknown", newItem(workQueue)), PresenceGuards: []queues.PresenceGuard{{ID: queues.NewID(), Queue: workQueue}},
			VersionGuards: []queues.VersionGuard{{Key: "a", Version: 1}, {Key: "b", Version: 1}}, EmptyGuards: []queues.EmptyGuard{{Queue: workQueue}},
			DepthGuards: []queues.DepthGuard{{Queues: []queues.Queue{workQueue}}}, MaxBytes: 1,
		}
		f.requireConflict(c, queues.GuardLease, 0)
		c.LeaseGuards = nil
		f.requireConflict(c, queues.GuardPresence, 0)
		c.PresenceGuards = nil
		f.requireConflict(c, queues.GuardVersion, 0)
		c.VersionGuards = nil
		f.requireConflict(c, queues.GuardEmpty, 0)
		c.EmptyGuards = nil
		f.requireConflict(c, queues.GuardDepth, 0)
		c.DepthGuards = nil
		f.requireConflict(c, queues.GuardBytes, 0)
	},
	"guards see the state before the commit": func(f *fixture) {
		item := newItem(workQueue)
		present := []queues.PresenceGuard{{ID: item.ID, Queue: workQueue}}
		f.requireConflict(queues.Commit{PresenceGuards: present, Puts: []queues.Item{item}}, queues.GuardPresence, 0)
		f.commit(queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: workQueue}}, Puts: []queues.Item{item}})
		f.requireConflict(queues.Commit{EmptyGuards: []queues.EmptyGuard{{Queue: workQueue}}, Removes: []queues.ID{item.ID}}, queues.GuardEmpty, 0)
		f.commit(queues.Commit{PresenceGuards: present, Removes: []queues.ID{item.ID}})
		f.requireEmptyTenant()
	},
	"a conflicting commit writes nothing": func(f *fixture) {
		items, listed, added, delayed := newItems(workQueue, 4), newItems(listQueue, 2), newItem(workQueue), newItem(workQueue)
		delayed.NotBefore = f.now().Add(longDuration)
		f.put(append(append(items, delayed), listed...)...)
		f.commit(queues.Commit{Sets: append(newRecords("a", "b"), queues.Record{Key: "c", Expires: delayed.NotBefore})})
		token, moved, size := f.requireClaim(items...).token, items[1], f.measureTenant().Bytes
		moved.Queue = listQueue
		watcher := f.watch()
		f.requireConflict(queues.Commit{
			LeaseGuards: newLeaseGuards(token, items...), MaxBytes: 1,
			Removes: collectIDs(items[:1]), Deletes: []string{"a"}, Clears: []string{"b"}, Sets: newRecords("d"), Persists: []string{"c"},
			Puts: []queues.Item{added}, Moves: []queues.Item{moved},
			MetadataUpdates: []queues.MetadataUpdate{{ID: items[2].ID, Metadata: []byte("metadata")}},
			Reschedules:     []queues.Reschedule{{ID: items[3].ID}}, Expedites: []queues.ID{delayed.ID},
			Renewals: []queues.Renewal{{Token: token, LeaseDuration: shortDuration}}, Trims: []queues.Trim{{Queue: listQueue, MaxEntries: 1}},
			WakeupTopics: []string{"topic"},
		}, queues.GuardBytes, 0)
		f.sleep(shortDuration)
		f.require(!watcher.hasReceived(queues.Wakeup{Tenant: f.tenant, Topic: "topic"}), "the topic was published")
		f.requireClaim()
		f.requireFound(items...)
		f.requireNotFound(added)
		f.requireListed(listQueue, listed...)
		f.requireStoredKeys("", "a", "b", "c")
		f.require(!f.getRecord("c").Expires.IsZero(), "the record's expiry was removed")
		f.requireEqual("bytes", f.measureTenant().Bytes, size)
		f.commit(queues.Commit{LeaseGuards: newLeaseGuards(token, items...)})
	},
}
