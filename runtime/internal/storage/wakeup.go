package storage

import (
	"crypto/rand"
	"encoding/base64"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/sluice/sluice/queues"
)

const (
	// signalTopicPrefix starts a topic that lists the entries which one commit finished or signalled:
	// "finished/<sender>/<base64 of their ids>".
	signalTopicPrefix = "finished/"
	// offerTopicPrefix starts a topic that continues with an offer's binary id and its encoded body.
	offerTopicPrefix = "offer/"
)

// Subscription signals that the store may have changed. Subscribe before reading the store, so that no change is missed.
type Subscription struct {
	// C receives nil or, which saves a read, the entry itself: a small offer, or a message that this node has finished.
	C      chan *Entry
	router *wakeupRouter
	key    subscriptionKey
}

// subscriptionKey has a tenant and exactly one of topic, queue and id.
type subscriptionKey struct {
	tenant, topic, queue string
	id                   ID
}

// Listener receives a tenant's wake-ups: either a queue that has work, or a topic.
// Both are zero if wake-ups may have been lost. It must not block.
type Listener func(queue QueueRef, topic string)

// wakeupRouter distributes the driver's wake-ups to this node's subscriptions and listeners.
type wakeupRouter struct {
	// localTopicPrefix starts this node's signal topics. It ignores them, because signalLocalSubscribers handles those commits.
	localTopicPrefix string

	mu            sync.RWMutex
	subscriptions map[subscriptionKey]map[*Subscription]struct{}
	// listeners and activityFlags are indexed by tenant.
	listeners     map[string][]Listener
	activityFlags map[string]*atomic.Bool
}

func newWakeupRouter() *wakeupRouter {
	return &wakeupRouter{
		localTopicPrefix: signalTopicPrefix + rand.Text()[:10] + "/",
		subscriptions:    map[subscriptionKey]map[*Subscription]struct{}{},
		listeners:        map[string][]Listener{},
		activityFlags:    map[string]*atomic.Bool{},
	}
}

// AddListener registers listener until the Client is closed.
func (s *TenantStore) AddListener(listener Listener) {
	s.wakeups.mu.Lock()
	defer s.wakeups.mu.Unlock()
	s.wakeups.listeners[s.tenant] = append(s.wakeups.listeners[s.tenant], listener)
}

// SubscribeToTopic signals when a commit publishes topic.
func (s *TenantStore) SubscribeToTopic(topic string) *Subscription {
	return s.wakeups.subscribe(subscriptionKey{tenant: s.tenant, topic: topic})
}

// SubscribeToQueue signals when queue may have a claimable entry.
func (s *TenantStore) SubscribeToQueue(queue QueueRef) *Subscription {
	return s.wakeups.subscribe(subscriptionKey{tenant: s.tenant, queue: queue.toQueue().Name})
}

// SubscribeToEntry signals when the entry with this id finishes, becomes a notification offered to an in-memory waiter,
// or is passed to Batch.SignalSubscribers.
func (s *TenantStore) SubscribeToEntry(id ID) *Subscription {
	return s.wakeups.subscribe(subscriptionKey{tenant: s.tenant, id: id})
}

func (r *wakeupRouter) subscribe(key subscriptionKey) *Subscription {
	subscription := &Subscription{C: make(chan *Entry, 1), router: r, key: key}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.subscriptions[key] == nil {
		r.subscriptions[key] = map[*Subscription]struct{}{}
	}
	r.subscriptions[key][subscription] = struct{}{}
	return subscription
}

// Close ends the subscription.
func (s *Subscription) Close() {
	s.router.mu.Lock()
	defer s.router.mu.Unlock()
	delete(s.router.subscriptions[s.key], s)
	if len(s.router.subscriptions[s.key]) == 0 {
		delete(s.router.subscriptions, s.key)
	}
}

// sendSignal sends entry, which may be nil, to each subscription of key that has no unread signal. It requires r.mu.
func (r *wakeupRouter) sendSignal(key subscriptionKey, entry *Entry) {
	for subscription := range r.subscriptions[key] {
		select {
		case subscription.C <- entry:
		default:
		}
	}
}

// sendEntry decodes stored and sends it, only if it has a subscriber. It requires r.mu.
func (r *wakeupRouter) sendEntry(tenant string, stored *queues.Entry) {
	key := subscriptionKey{tenant: tenant, id: stored.ID}
	if len(r.subscriptions[key]) > 0 {
		entry := new(Entry)
		entry.load(stored)
		r.sendSignal(key, entry)
	}
}

// encodeSignalTopic returns the topic that makes other nodes signal the subscribers of the entries in batch.
func (r *wakeupRouter) encodeSignalTopic(batch *Batch) string {
	ids := make([]byte, 0, (len(batch.finished)+len(batch.signalledIDs))*len(ID{}))
	for _, message := range batch.finished {
		ids = append(ids, message.ID[:]...)
	}
	for _, id := range batch.signalledIDs {
		ids = append(ids, id[:]...)
	}
	return r.localTopicPrefix + base64.RawURLEncoding.EncodeToString(ids)
}

// signalLocalSubscribers signals this node's subscribers of the entries in batch, which has been committed.
func (r *wakeupRouter) signalLocalSubscribers(tenant string, batch *Batch) {
	if !batch.hasSignals() {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for _, message := range batch.finished {
		r.sendEntry(tenant, &queues.Entry{Item: *message.Item, Added: message.finishedAt})
	}
	for _, id := range batch.signalledIDs {
		r.sendSignal(subscriptionKey{tenant: tenant, id: id}, nil)
	}
}

// routeWakeup is the callback of queues.Store.Watch.
func (r *wakeupRouter) routeWakeup(wakeup queues.Wakeup) {
	if strings.HasPrefix(wakeup.Topic, r.localTopicPrefix) {
		return
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	if isActive := r.activityFlags[wakeup.Tenant]; isActive != nil {
		setFlag(isActive)
	}
	switch {
	case wakeup == queues.Wakeup{}:
		r.signalAll()
	case strings.HasPrefix(wakeup.Topic, signalTopicPrefix):
		r.routeSignalTopic(wakeup)
	case strings.HasPrefix(wakeup.Topic, offerTopicPrefix):
		r.routeOfferTopic(wakeup)
	default:
		r.sendSignal(subscriptionKey{tenant: wakeup.Tenant, topic: wakeup.Topic, queue: wakeup.Queue}, nil)
		for _, listener := range r.listeners[wakeup.Tenant] {
			listener(parseQueueName(wakeup.Queue), wakeup.Topic)
		}
	}
}

// signalAll handles the driver's report that wake-ups may have been lost.
func (r *wakeupRouter) signalAll() {
	for _, isActive := range r.activityFlags {
		setFlag(isActive)
	}
	for key := range r.subscriptions {
		r.sendSignal(key, nil)
	}
	for _, listeners := range r.listeners {
		for _, listener := range listeners {
			listener(QueueRef{}, "")
		}
	}
}

func (r *wakeupRouter) routeSignalTopic(wakeup queues.Wakeup) {
	if len(r.subscriptions) == 0 {
		return
	}
	// A topic that does not decode is equivalent to a lost wake-up, which subscribers recover from by polling.
	ids, _ := base64.RawURLEncoding.DecodeString(wakeup.Topic[strings.LastIndexByte(wakeup.Topic, '/')+1:])
	for ; len(ids) >= len(ID{}); ids = ids[len(ID{}):] {
		r.sendSignal(subscriptionKey{tenant: wakeup.Tenant, id: ID(ids)}, nil)
	}
}

func (r *wakeupRouter) routeOfferTopic(wakeup queues.Wakeup) {
	encoded := wakeup.Topic[len(offerTopicPrefix):]
	var id ID
	idSize := copy(id[:], encoded)
	r.sendEntry(wakeup.Tenant, &queues.Entry{ID: id, Queue: Offers.toQueue(), Body: []byte(encoded[idSize:])})
}
