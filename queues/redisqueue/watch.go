package redisqueue

import (
	"context"
	"encoding/binary"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/backoff"
	"github.com/sluice/sluice/queues"
)

const (
	// heartbeatInterval is how long the subscription may be idle before it is pinged, and also the timeout of that ping.
	heartbeatInterval = 2 * time.Second
	reconnectDelay    = 250 * time.Millisecond
)

// Watch implements queues.Store.
func (s *Store) Watch(notify func(queues.Wakeup)) (stop func()) { return s.watchers.Watch(notify) }

// runSubscriber maintains a subscription on m, for the wake-ups of other Stores.
func (s *Store) runSubscriber(m *master) {
	for first := true; first || backoff.Sleep(m.lifetimeCtx, reconnectDelay); first = false {
		subscription, runID, err := s.subscribe(m)
		if err == nil {
			s.watchers.Broadcast(queues.Wakeup{})
		}
		if first {
			m.subscribed <- err
		}
		if err == nil {
			s.receiveWakeups(m, subscription, runID)
		}
	}
}

// subscribe waits for the confirmation, and returns the run_id of the server that it inspected.
func (s *Store) subscribe(m *master) (subscription *redis.PubSub, runID string, err error) {
	ctx, cancel := context.WithTimeout(m.lifetimeCtx, callTimeout)
	defer cancel()
	server, err := s.inspect(ctx, m, false)
	if err != nil {
		return nil, "", err
	}
	// Nothing is published on the second channel; see publish in lua/commit.lua.
	channels := []string{server.channel, server.channel + ":" + s.session}
	subscription = m.client.Subscribe(ctx, channels...)
	for range channels {
		if _, err := subscription.Receive(ctx); err != nil {
			_ = subscription.Close() // The first error is the one that matters.
			return nil, "", err
		}
	}
	return subscription, server.runID, nil
}

// receiveWakeups delivers wake-ups until the connection fails, or another server has become the master.
func (s *Store) receiveWakeups(m *master, subscription *redis.PubSub, runID string) {
	closeSubscription := func() { _ = subscription.Close() } // It fails only on a connection that is already broken.
	defer closeSubscription()
	defer context.AfterFunc(m.lifetimeCtx, closeSubscription)()
	for m.info.Load().runID == runID {
		received, err := subscription.ReceiveTimeout(m.lifetimeCtx, heartbeatInterval)
		if errors.Is(err, os.ErrDeadlineExceeded) {
			err = subscription.Ping(m.lifetimeCtx)
			if err == nil {
				received, err = subscription.ReceiveTimeout(m.lifetimeCtx, heartbeatInterval)
			}
		}
		if err != nil {
			if m.lifetimeCtx.Err() == nil {
				s.invalidateMaster(m)
			}
			return
		}
		// go-redis resubscribes automatically if a write fails.
		if _, resubscribed := received.(*redis.Subscription); s.mayHaveMissedWakeups.Swap(false) || resubscribed {
			s.watchers.Broadcast(queues.Wakeup{})
		}
		if message, ok := received.(*redis.Message); ok && !strings.HasPrefix(message.Payload, s.session) {
			s.broadcastWakeups(cutField(message.Payload[min(len(s.session), len(message.Payload)):]))
		}
	}
}

// encodeWakeupHeader returns the start of a published message. The script appends the wake-ups.
func (s *Store) encodeWakeupHeader(tenant string) []byte {
	return append(binary.BigEndian.AppendUint32([]byte(s.session), uint32(len(tenant))), tenant...)
}

// broadcastWakeups decodes and delivers the output of encodeWakeups in lua/entries.lua.
func (s *Store) broadcastWakeups(tenant, encoded string) {
	for encoded != "" {
		var field string
		field, encoded = cutField(encoded)
		if queue, ok := strings.CutPrefix(field, workPrefix); ok {
			s.watchers.Broadcast(queues.Wakeup{Tenant: tenant, Queue: queue})
		} else if topic, ok := strings.CutPrefix(field, "t"); ok {
			s.watchers.Broadcast(queues.Wakeup{Tenant: tenant, Topic: topic})
		}
	}
}

// cutField splits off a length-prefixed field. Any client can publish, so malformed input returns empty strings.
func cutField(encoded string) (field, rest string) {
	if len(encoded) < 4 {
		return "", ""
	}
	size, rest := binary.BigEndian.Uint32([]byte(encoded[:4])), encoded[4:]
	if uint64(size) > uint64(len(rest)) {
		return "", ""
	}
	return rest[:size], rest[size:]
}
