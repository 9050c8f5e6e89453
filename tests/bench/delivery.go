package main

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

const idlePickups = 5

func init() {
	const polling = "Asynq, default polling"
	register(scenario{name: "pickup/redis", subject: pickupOnSluice(onRedis), peer: polling, baseline: pickupOnAsynq, target: 100, byLatency: true})
	register(scenario{name: "pickup/disk", subject: pickupOnSluice(onDisk), peer: polling, baseline: pickupOnAsynq, byLatency: true})
	register(scenario{name: "request/redis", subject: requestOnSluice, peer: "Redis PING", baseline: pingRedis, target: 1.0 / 8, byLatency: true})
}

// newIdlePauses returns random pauses, which spread messages evenly over a poller's cycle.
func newIdlePauses() func() time.Duration {
	random := rand.New(rand.NewPCG(seed, 1))
	return func() time.Duration { return time.Duration(random.Int64N(int64(time.Second))) }
}

func pickupOnSluice(open func(*env) (queues.Store, error)) setupFunc {
	return func(e *env) round {
		p, pause := newProbe(e, open), newIdlePauses()
		return func() sample { return p.measurePickups(idlePickups, pause, p.emit) }
	}
}

func pickupOnAsynq(e *env) round {
	address := asynq.RedisClientOpt{Addr: e.getRedis().Addr()}
	client, server := asynq.NewClient(address), asynq.NewServer(address, asynq.Config{LogLevel: asynq.ErrorLevel})
	e.Cleanup(func() { _ = client.Close() })
	a, pause := newArrivals(e), newIdlePauses()
	e.check(server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		a.recordArrival(task.Payload())
		return nil
	})))
	e.Cleanup(server.Shutdown)
	return func() sample {
		return a.measurePickups(idlePickups, pause, func(document []byte) error {
			_, err := client.EnqueueContext(e.ctx, asynq.NewTask("probe", document))
			return err
		})
	}
}

func requestOnSluice(e *env) round {
	rt, inputs := e.openRuntime(onRedis, "echo"), generateOrders(e)
	return e.newSerialRound(func(i int) ([]byte, error) {
		status, err := rt.Request(e.ctx, "echo", runtime.Message{Document: inputs.at(i)}, runtime.RequestOptions{Sync: true})
		return status.Document, err
	}, inputs.check)
}

func pingRedis(e *env) round {
	client := redis.NewClient(&redis.Options{Addr: e.getRedis().Addr()})
	e.Cleanup(func() { _ = client.Close() })
	return e.newSerialRound(func(int) ([]byte, error) {
		answer, err := client.Ping(e.ctx).Result()
		return []byte(answer), err
	}, documents{[]byte("PONG")}.check)
}
