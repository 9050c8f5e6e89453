package main

import (
	"bytes"
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"time"

	natsserver "github.com/nats-io/nats-server/v2/server"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
)

func init() {
	for _, c := range []struct {
		name, peer string
		jetStream
		count  int
		target float64
	}{
		// With a sync for each message, a full round would take most of the run.
		{"synced", "JetStream, syncing every write", jetStream{sync: true}, roundMessages / 10, 10},
		{"unsynced", "JetStream, not syncing", jetStream{}, roundMessages, 0.5},
		{"unsynced-async", "JetStream, not syncing, producers not waiting", jetStream{async: true}, roundMessages, 0},
	} {
		name := "target/emit/disk/" + c.name
		register(scenario{name: name, peer: c.peer, baseline: emitOn(c.start, c.count), target: c.target, subject: func(e *env) round {
			reportSyncLatency(e, name)
			return emitOnSluice(onDisk)(e)
		}})
	}
}

// jetStream is an embedded server, reached without a socket, with one stream in files and a pull consumer.
type jetStream struct{ sync, async bool }

func (j jetStream) start(e *env, handle func(string, []byte)) func(string, []byte) error {
	server, err := natsserver.NewServer(&natsserver.Options{JetStream: true, StoreDir: e.TempDir(), SyncAlways: j.sync, DontListen: true, NoSigs: true, NoLog: true})
	e.check(err)
	server.Start()
	e.Cleanup(server.WaitForShutdown)
	e.Cleanup(server.Shutdown)
	if !server.ReadyForConnections(time.Minute) {
		e.Fatalf("the NATS server did not start")
	}
	connect := func() jetstream.JetStream {
		connection, err := nats.Connect("", nats.InProcessServer(server))
		e.check(err)
		e.Cleanup(connection.Close)
		js, err := jetstream.New(connection, jetstream.WithPublishAsyncMaxPending(roundMessages))
		e.check(err)
		return js
	}
	publisher := connect()
	stream, err := connect().CreateStream(e.ctx, jetstream.StreamConfig{Name: "work", Subjects: []string{"work"}, Storage: jetstream.FileStorage})
	e.check(err)
	consumer, err := stream.CreateConsumer(e.ctx, jetstream.ConsumerConfig{Durable: consumerGroup, AckPolicy: jetstream.AckExplicitPolicy, MaxAckPending: -1})
	e.check(err)
	// The number goes before the document, which costs the server less than a header or a subject for each.
	consuming, err := consumer.Consume(func(m jetstream.Msg) {
		number, document, _ := bytes.Cut(m.Data(), []byte(" "))
		handle(string(number), document)
		_ = m.Ack()
	})
	e.check(err)
	e.Cleanup(consuming.Stop)
	return func(number string, document []byte) (err error) {
		data := slices.Concat([]byte(number), []byte(" "), document)
		if j.async {
			_, err = publisher.PublishAsync("work", data)
		} else {
			_, err = publisher.Publish(e.ctx, "work", data)
		}
		return err
	}
}

// reportSyncLatency prints what it takes to append a document to a file beside the stores, and sync it.
func reportSyncLatency(e *env, name string) {
	file, err := os.Create(filepath.Join(e.TempDir(), "synced"))
	e.check(err)
	defer file.Close()
	inputs := generateOrders(e)
	syncs := summarise([]sample{e.newSerialRound(func(i int) (int, error) {
		n, err := file.Write(inputs.at(i))
		return n, cmp.Or(err, file.Sync())
	}, func(int, int) error { return nil })()})
	printFigure(name+"/fsync", fmt.Sprintf("a 1 KB append and fsync: median %s, p99 %s", roundToThreeDigits(syncs.median), roundToThreeDigits(syncs.p99)), "", true)
}
