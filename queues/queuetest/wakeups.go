package queuetest

import (
	"sync"
	"time"

	"github.com/sluice/sluice/queues"
)

var wakeupCases = testCases{
	"a commit wakes the queues that it makes ready": func(f *fixture) {
		items := newKeyedItems(workQueue, "k", "k", "k")
		later, listed := f.now().Add(longDuration), f.put(newItem(listQueue))
		for _, step := range []struct {
			name   string
			change func()
		}{
			{"put", func() { f.put(items...) }},
			{"reschedule for now", func() {
				f.claim(1, longDuration)
				f.reschedule(items[0], time.Time{})
			}},
			{"reschedule for later", func() { f.reschedule(items[0], later) }},
			{"expedite", func() { f.commit(queues.Commit{Expedites: collectIDs(items[:1])}) }},
			{"removal that unblocks", func() { f.remove(items[0]) }},
			{"move that unblocks", func() { f.move(listQueue, items[1]) }},
			{"move in", func() { f.move(workQueue, listed...) }},
			{"delayed put", func() { f.put(queues.Item{ID: queues.NewID(), Queue: workQueue, NotBefore: later}) }},
		} {
			watcher := f.watch()
			step.change()
			f.require(watcher.hasReceived(queues.Wakeup{Tenant: f.tenant, Queue: workQueue.Name}), "no wake-up for a %s", step.name)
			watcher.stop()
		}
	},
	"every watcher receives the wake-ups of every tenant": func(f *fixture) {
		first, second, other := f.watch(), f.watch(), f.withTenant(f.tenant+"2")
		f.commit(queues.Commit{WakeupTopics: []string{"a", "b"}, Puts: []queues.Item{newItem(workQueue), newItem(otherWorkQueue), newItem(otherListQueue)}})
		other.commit(queues.Commit{WakeupTopics: []string{"c"}})
		for _, expected := range []queues.Wakeup{
			{Tenant: f.tenant, Topic: "a"}, {Tenant: f.tenant, Topic: "b"}, {Tenant: other.tenant, Topic: "c"},
			{Tenant: f.tenant, Queue: workQueue.Name}, {Tenant: f.tenant, Queue: otherWorkQueue.Name},
		} {
			f.require(first.hasReceived(expected) && second.hasReceived(expected), "a watcher missed %+v", expected)
		}
		f.require(!first.hasReceived(queues.Wakeup{Tenant: f.tenant, Queue: otherListQueue.Name}), "a list was woken")
	},
	"stop ends one watcher": func(f *fixture) {
		stopped, kept := f.watch(), f.watch()
		stopped.stop()
		f.commit(queues.Commit{WakeupTopics: []string{"topic"}})
		expected := queues.Wakeup{Tenant: f.tenant, Topic: "topic"}
		f.require(!stopped.hasReceived(expected), "a stopped watcher was woken")
		f.require(kept.hasReceived(expected), "the other watcher was stopped too")
	},
}

// watcher records the wake-ups that it receives.
type watcher struct {
	received sync.Map
	stop     func()
}

func (f *fixture) watch() *watcher {
	w := &watcher{}
	w.stop = sync.OnceFunc(f.store.Watch(func(wakeup queues.Wakeup) { w.received.Store(wakeup, true) }))
	f.t.Cleanup(w.stop)
	return w
}

func (w *watcher) hasReceived(wakeup queues.Wakeup) bool {
	_, seen := w.received.Load(wakeup)
	return seen
}
