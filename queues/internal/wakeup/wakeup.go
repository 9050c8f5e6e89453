// Package wakeup is the registry behind queues.Store.Watch.
package wakeup

import (
	"slices"
	"sync"

	"github.com/sluice/sluice/queues"
)

// Registry holds the watchers of one store. The zero value is ready to use.
type Registry struct {
	mu       sync.RWMutex
	watchers []*watcher
}

type watcher struct{ notify func(queues.Wakeup) }

// Watch implements queues.Store.Watch. Once stop has returned, notify is not
// running and is never called again.
func (r *Registry) Watch(notify func(queues.Wakeup)) (stop func()) {
	added := &watcher{notify}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, added)
	return func() {
		r.mu.Lock()
		defer r.mu.Unlock()
		r.watchers = slices.DeleteFunc(r.watchers, func(w *watcher) bool { return w == added })
	}
}

// Broadcast passes each wake-up to every watcher before it returns.
func (r *Registry) Broadcast(wakeups ...queues.Wakeup) {
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, w := range r.watchers {
		for _, wakeup := range wakeups {
			w.notify(wakeup)
		}
	}
}
