package main

import (
	"fmt"
	"strconv"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice/sluice/runtime"
)

const (
	signalConfig = "signal"
	fewKeys      = 10
	// keyStride is a prime, so that successive waits use distant keys and reach every key.
	keyStride = 7919
	// waiterKey is the key of the first message that a waiterFixture parks.
	waiterKey = "0"
)

func init() {
	for _, waiter := range []struct {
		name  string
		count int
		begin func(waiterFixture)
	}{{"caller", 200, waiterFixture.waitInMemory}, {"parked", 20, func(l waiterFixture) { l.park(1) }}} {
		for _, from := range []string{"start", "ack"} {
			register(scenario{
				name: "notify/wake/" + waiter.name + "/" + from, subject: wakeOtherNode(waiter.begin, waiter.count, from == "ack"),
				peer: "Redis PING", baseline: pingRedis, target: 1.0 / 10, byLatency: true,
			})
		}
	}
	for _, store := range stores {
		register(scenario{
			name: "notify/keys/" + store.name, peer: "Sluice, 10 keys", target: 0.8,
			subject:  func(e *env) round { return measureNotifyAndWait(e, e.openRuntime(store.open), backlog) },
			baseline: func(e *env) round { return measureNotifyAndWait(e, e.openRuntime(store.open), fewKeys) },
		})
	}
}

func putSignal(e *env, rt *runtime.Runtime) {
	_, err := rt.Notifications().Put(e.ctx, signalConfig, runtime.NotifyConfig{Schema: []byte("{}")})
	e.check(err)
}

// wakeOtherNode times notifications until the waiter that begin starts on another node has the data.
func wakeOtherNode(begin func(waiterFixture), count int, fromAck bool) setupFunc {
	return func(e *env) round {
		l := newWaiterFixture(e, onRedis)
		store, err := onRedis(e)
		e.check(err)
		sender, err := runtime.Open(e.ctx, runtime.Config{Store: store, NoWorkers: true})
		e.check(err)
		e.Cleanup(func() { _ = sender.Close(e.ctx) })
		return func() (s sample) {
			for i := range count {
				begin(l)
				data := []byte(strconv.Itoa(i))
				var start, acknowledged time.Time
				var got arrival
				s.allocations += countAllocations(func() {
					start = time.Now()
					_, err := sender.Notify(e.ctx, signalConfig, waiterKey, data)
					acknowledged = time.Now()
					e.check(err)
					got = l.next()
				})
				e.check(documents{data}.check(0, got.document))
				if fromAck {
					start = acknowledged
				}
				// The waiter may receive the notification before the sender gets its acknowledgement.
				elapsed := max(got.at.Sub(start), time.Microsecond)
				s.elapsed, s.latencies = s.elapsed+elapsed, append(s.latencies, elapsed)
			}
			return s
		}
	}
}

// waitInMemory returns once a caller's wait is registered. Its data, or its error, is recorded as an arrival.
func (fixture waiterFixture) waitInMemory() {
	go func() {
		notification, err := fixture.rt.Wait(fixture.ctx, signalConfig, waiterKey, time.Minute)
		if notification == nil {
			notification = &runtime.Notification{Data: fmt.Appendf(nil, "no notification: %v", err)}
		}
		fixture.recordArrival(notification.Data)
	}()
	for listed := 0; listed == 0; {
		page, err := fixture.rt.Notifications().Waiters(fixture.ctx, signalConfig)
		fixture.check(err)
		listed = len(page.Items)
	}
}

// measureNotifyAndWait keeps one notification pending on each key, whose data is the key.
func measureNotifyAndWait(e *env, rt *runtime.Runtime, keys int) round {
	putSignal(e, rt)
	notify := func(key string) error {
		_, err := rt.Notify(e.ctx, signalConfig, key, []byte(key))
		return err
	}
	fill, filling := errgroup.WithContext(e.ctx)
	fill.SetLimit(fillBatchSize)
	for i := 0; i < keys && filling.Err() == nil; i++ {
		fill.Go(func() error { return notify(strconv.Itoa(i)) })
	}
	e.check(fill.Wait())
	keyIndex := 0
	return e.newSerialRound(func(int) (*runtime.Notification, error) {
		keyIndex = (keyIndex + keyStride) % keys
		if err := notify(strconv.Itoa(keyIndex)); err != nil {
			return nil, err
		}
		return rt.Wait(e.ctx, signalConfig, strconv.Itoa(keyIndex), time.Minute)
	}, func(_ int, notification *runtime.Notification) error {
		if notification == nil || string(notification.Data) != strconv.Itoa(keyIndex) {
			return fmt.Errorf("the wait on key %d got %+v", keyIndex, notification)
		}
		return nil
	})
}
