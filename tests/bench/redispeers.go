package main

import (
	"context"
	"crypto/rand"
	"sync"
	"time"

	"github.com/ThreeDotsLabs/watermill-redisstream/pkg/redisstream"
	"github.com/ThreeDotsLabs/watermill/message"
	"github.com/hibiken/asynq"
	"github.com/redis/go-redis/v9"
)

const consumerGroup = "workers"

// startAsynqQueue has a worker for each producer, a connection for each of both, and a 1 ms polling interval on an empty queue.
func startAsynqQueue(e *env, handle func(string, []byte)) func(string, []byte) error {
	address := asynq.RedisClientOpt{Addr: e.getRedis().Addr(), PoolSize: 2 * producers}
	client := asynq.NewClient(address)
	e.Cleanup(func() { _ = client.Close() })
	server := asynq.NewServer(address, asynq.Config{Concurrency: producers, TaskCheckInterval: time.Millisecond, LogLevel: asynq.ErrorLevel})
	e.check(server.Start(asynq.HandlerFunc(func(_ context.Context, task *asynq.Task) error {
		handle(task.Type(), task.Payload())
		return nil
	})))
	e.Cleanup(server.Shutdown)
	return func(number string, document []byte) error {
		_, err := client.EnqueueContext(e.ctx, asynq.NewTask(number, document))
		return err
	}
}

// newStream creates a stream with a consumer group, and a client with a connection for every user of it.
func newStream(e *env) (client *redis.Client, stream string) {
	client, stream = redis.NewClient(&redis.Options{Addr: e.getRedis().Addr(), PoolSize: 4 * producers}), rand.Text()
	e.check(client.XGroupCreateMkStream(e.ctx, stream, consumerGroup, "0").Err())
	e.Cleanup(func() {
		client.Del(e.ctx, stream)
		_ = client.Close()
	})
	return client, stream
}

// startWatermillQueue has a subscription for each producer, since each takes one message at a time. It uses no router.
func startWatermillQueue(e *env, handle func(string, []byte)) func(string, []byte) error {
	client, stream := newStream(e)
	ctx, stop := context.WithCancel(e.ctx)
	var consumers sync.WaitGroup
	e.Cleanup(consumers.Wait)
	e.Cleanup(stop)
	for range producers {
		subscriber, err := redisstream.NewSubscriber(redisstream.SubscriberConfig{Client: client, ConsumerGroup: consumerGroup, DisableIndefiniteInitialBlock: true}, nil)
		e.check(err)
		messages, err := subscriber.Subscribe(ctx, stream)
		e.check(err)
		consumers.Go(func() {
			for m := range messages {
				handle(m.UUID, m.Payload)
				m.Ack()
			}
		})
	}
	publisher, err := redisstream.NewPublisher(redisstream.PublisherConfig{Client: client}, nil)
	e.check(err)
	return func(number string, document []byte) error {
		return publisher.Publish(stream, message.NewMessage(number, document))
	}
}

// startBatchedStream sends the XADDs of all waiting producers in one pipeline, and reads and acknowledges many entries at a time.
func startBatchedStream(e *env, handle func(string, []byte)) func(string, []byte) error {
	client, stream := newStream(e)
	ctx, stop := context.WithCancel(e.ctx)
	var loops sync.WaitGroup
	e.Cleanup(loops.Wait)
	e.Cleanup(stop)
	type addition struct {
		number   string
		document []byte
		done     chan error
	}
	additions := make(chan addition, producers)
	e.Cleanup(func() { close(additions) })
	loops.Go(func() {
		for first := range additions {
			batch, pipeline := []addition{first}, client.Pipeline()
			for len(additions) > 0 {
				batch = append(batch, <-additions)
			}
			for _, a := range batch {
				pipeline.Do(ctx, "XADD", stream, "*", a.number, a.document)
			}
			_, err := pipeline.Exec(ctx)
			for _, a := range batch {
				a.done <- err
			}
		}
	})
	loops.Go(func() {
		// A read that fails leaves messages unhandled, which fails the round.
		for ctx.Err() == nil {
			var ids []string
			for _, read := range client.XReadGroup(ctx, &redis.XReadGroupArgs{
				Group: consumerGroup, Consumer: "only", Streams: []string{stream, ">"}, Count: 512, Block: 100 * time.Millisecond,
			}).Val() {
				for _, entry := range read.Messages {
					for number, document := range entry.Values {
						handle(number, []byte(document.(string)))
					}
					ids = append(ids, entry.ID)
				}
			}
			if len(ids) > 0 {
				client.XAck(ctx, stream, consumerGroup, ids...)
			}
		}
	})
	return func(number string, document []byte) error {
		done := make(chan error, 1)
		additions <- addition{number, document, done}
		return <-done
	}
}
