package runtime_test

import (
	"bytes"
	"compress/gzip"
	"encoding/gob"
	"flag"
	"io"
	"os"
	"path"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// Every later release must open each stored format, so a directory under testdata/formats never changes once released.
var writeFormat = flag.String("write-format", "", "write the stores of this release to this new directory")

const longDelay = 50 * 365 * 24 * time.Hour

// waiterWAT writes its document to state, waits on go/k, and returns the notification's data.
const waiterWAT = `(module
	(import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
	(import "sluice_v1" "document_write" (func $write (param i32 i32)))
	(import "sluice_v1" "option_set" (func $option (param i32 i32 i32 i32)))
	(import "sluice_v1" "answer_read" (func $answer (param i32 i32 i32) (result i32)))
	(import "sluice_v1" "state_set" (func $set (param i32 i32 i32 i32) (result i32)))
	(import "sluice_v1" "wait" (func $wait (param i32 i32 i32 i32) (result i32)))
	(memory (export "memory") 1) (data (i32.const 0) "gokeytimeout438000h")
	(func (export "process") (result i32)
		(drop (call $set (i32.const 2) (i32.const 1) (i32.const 64) (call $read (i32.const 64) (i32.const 64))))
		(call $option (i32.const 2) (i32.const 3) (i32.const 2) (i32.const 1))
		(call $option (i32.const 5) (i32.const 7) (i32.const 12) (i32.const 7))
		(call $wait (i32.const 0) (i32.const 2) (i32.const 0) (i32.const 0))
		(call $write (i32.const 64) (call $answer (i32.const 0) (i32.const 64) (i32.const 64)))))`

var largeDocument = strings.Repeat("0123456789", 60_000)

// populateStore stores data of every kind. Only the outcomes can expire.
func populateStore(s storeFixture) {
	ctx := s.Context()
	defaultNode := s.openNode(runtime.Config{Functions: functions{"ordered": newSink().newFunction()}})
	s.must(errorOf(defaultNode.rt.Channels().Pause(ctx, "ordered")))
	for _, document := range []string{"first", largeDocument, "third"} {
		message := runtime.Message{Document: []byte(document), ContentType: "text/plain", Registers: runtime.Registers{"a.b": "c"}}
		s.must(errorOf(defaultNode.rt.Emit(ctx, "ordered", message, runtime.EmitOptions{OrderKey: "key", Priority: new(len(document) % 9)})))
	}
	defaultNode.emit("ordered", "late", runtime.EmitOptions{Delay: longDelay})
	s.must(errorOf(defaultNode.rt.Schedules().Put(ctx, "rare", runtime.Schedule{Cron: "@every 438000h", Channel: "ordered"})))
	_, _, err := defaultNode.rt.Hooks().Create(ctx, runtime.HookSettings{Channel: "ordered", Headers: []string{"X-Signature"}})
	s.must(err)

	n := defaultNode.putAcmeTenant(runtime.Caps{Concurrency: 3})
	_, secret, err := n.rt.Tokens().Issue(ctx, runtime.Grant{Role: runtime.RoleSend})
	s.must(err)
	s.must(errorOf(n.rt.Notifications().Put(ctx, "go", runtime.NotifyConfig{Schema: []byte("{}")})))
	s.must(errorOf(n.rt.Notify(ctx, "go", "other", []byte(`"pending"`))))
	n.deploy("waiter", guestbuild.AssembleWAT(s, waiterWAT), runtime.Settings{Allow: runtime.Allow{State: true}, Config: map[string]string{"token": secret}, Secrets: map[string]string{"s": "value"}})
	id := n.emit("waiter", "kept")
	n.waitUntil("the message is waiting", func() bool { return n.getStatus(id).State == runtime.Waiting })
	s.must(errorOf(n.rt.Channels().Put(ctx, "rows", runtime.Settings{Processor: "csv", Records: &runtime.Records{Fields: []runtime.Field{{Name: "qty", Type: "integer"}}}})))
	n.await(n.emit("rows", "qty\n1\n"))
	n.await(n.emit("rows", "qty\n2\nmany\n"))
	defaultNode.closeNow()
}

// checkPopulatedStore verifies what populateStore stored. It reads the outcomes without workers, which would expire them.
func checkPopulatedStore(s storeFixture) {
	ctx := s.Context()
	defaultNode := s.openNode(runtime.Config{NoWorkers: true})
	n := testNode{s, defaultNode.rt.Tenant("acme")}
	s.expectResult(n.listQueue("rows", runtime.QueueSuccess)[0].Result, "success", `{"qty":1}`+"\n")
	results, err := n.rt.Outcomes().Payload(ctx, n.listQueue("rows", runtime.QueueFailure)[0].PayloadRef)
	s.must(err)
	resultsFile, err := io.ReadAll(results)
	s.must(err)
	expectContains(s, "the results file", string(resultsFile), "many")
	info, err := n.rt.Channels().Get(ctx, "waiter")
	s.must(err)
	token, err := n.rt.Tokens().Find(ctx, info.Config["token"])
	s.must(err)
	tenant, err := n.rt.Tenants().Get(ctx, token.Tenant)
	s.must(err)
	expectEqual(s, "the cap", tenant.Concurrency, 3)
	expectEqual(s, "the secret", info.Secrets["s"], runtime.Hidden)
	expectEqual(s, "the state", n.getStateSizes("waiter")["k"], len("kept"))
	hooks, err := defaultNode.rt.Hooks().List(ctx)
	s.must(err)
	expectEqual(s, "the webhook count", len(hooks), 1)
	expectEqual(s, "the webhook's header", hooks[0].Headers[0], "X-Signature")
	s.must(errorOf(defaultNode.rt.Schedules().Get(ctx, "rare")))
	parked := n.listQueue("waiter", runtime.QueueWork)[0].ID
	defaultNode.closeNow()

	seen := newSink()
	defaultNode = s.openNode(runtime.Config{Functions: functions{"ordered": seen.newFunction()}})
	n = testNode{s, defaultNode.rt.Tenant("acme")}
	s.must(errorOf(n.rt.Notify(ctx, "go", "k", []byte(`"now"`))))
	s.expectResult(n.await(parked).Result, "success", `"now"`)
	notification, err := n.rt.Wait(ctx, "go", "other", waitTimeout)
	s.must(err)
	expectEqual(s, "the pending notification", string(notification.Data), `"pending"`)
	s.must(errorOf(defaultNode.rt.Channels().Resume(ctx, "ordered")))
	for _, expected := range []string{"first", largeDocument, "third"} {
		got := receive(s, seen)
		expectBytes(s, "the next document", string(got.Document), expected)
		expectEqual(s, "its content type", got.ContentType, "text/plain")
		expectEqual(s, "its register", got.Registers["a.b"], "c")
	}
	defaultNode.waitUntil("the delayed message is left", func() bool { return defaultNode.countQueue("ordered", runtime.QueueWork) == 1 })
}

const (
	diskFile   = "sluice.db"
	redisFile  = "redis.gob"
	backupFile = "sluice.backup"
)

// redisDump holds each key as DUMP gives it.
type redisDump map[string][]byte

func (s storeFixture) newRedisClient() *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: s.redis.Addr()})
	s.Cleanup(func() { client.Close() })
	return client
}

func writeStores(t *testing.T, directory string, populate func(storeFixture)) {
	disk, server, dump := newDiskFixture(t), newRedisFixture(t), redisDump{}
	disk.writeFixtureKeyFile()
	populate(disk)
	populate(server)
	client := server.newRedisClient()
	for _, key := range client.Keys(t.Context(), "*").Val() {
		dump[key] = []byte(client.Dump(t.Context(), key).Val())
	}
	var keys bytes.Buffer
	disk.must(gob.NewEncoder(&keys).Encode(dump))
	file, err := os.ReadFile(filepath.Join(disk.dir, diskFile))
	disk.must(err)
	var backup bytes.Buffer
	disk.must(errorOf(runtime.Backup(t.Context(), disk.openStore(), &backup)))
	disk.must(os.MkdirAll(directory, 0o755))
	for name, content := range map[string][]byte{diskFile: file, redisFile: keys.Bytes(), backupFile: backup.Bytes()} {
		var zipped bytes.Buffer
		writer := gzip.NewWriter(&zipped)
		disk.must(errorOf(writer.Write(content)))
		disk.must(writer.Close())
		disk.must(os.WriteFile(filepath.Join(directory, name+".gz"), zipped.Bytes(), 0o644))
	}
}

func (s storeFixture) readGzipFile(directory, name string) []byte {
	zipped, err := os.ReadFile(filepath.Join(directory, name+".gz"))
	s.must(err)
	reader, err := gzip.NewReader(bytes.NewReader(zipped))
	s.must(err)
	content, err := io.ReadAll(reader)
	s.must(err)
	return content
}

// storeLoaders open each copy of the data in a fixture directory.
var storeLoaders = map[string]func(t *testing.T, directory string) storeFixture{
	"disk": func(t *testing.T, directory string) storeFixture {
		s := newDiskFixture(t)
		s.must(os.WriteFile(filepath.Join(s.dir, diskFile), s.readGzipFile(directory, diskFile), 0o600))
		if getFixtureKey(directory) != "" {
			s.writeFixtureKeyFile()
		}
		return s
	},
	"redis": func(t *testing.T, directory string) storeFixture {
		s, dump := newRedisFixture(t), redisDump{}
		s.must(gob.NewDecoder(bytes.NewReader(s.readGzipFile(directory, redisFile))).Decode(&dump))
		client := s.newRedisClient()
		for key, value := range dump {
			s.must(client.Restore(t.Context(), key, 0, string(value)).Err())
		}
		return s
	},
	"backup-to-disk":  func(t *testing.T, directory string) storeFixture { return newDiskFixture(t).restoreFixture(directory) },
	"backup-to-redis": func(t *testing.T, directory string) storeFixture { return newRedisFixture(t).restoreFixture(directory) },
}

func (s storeFixture) restoreFixture(directory string) storeFixture {
	s.must(errorOf(runtime.Restore(s.Context(), s.openStore(), bytes.NewReader(s.readGzipFile(directory, backupFile)), runtime.RestoreOptions{SecretKey: getFixtureKey(directory)})))
	return s
}

// fixtures are the data sets of each format, by subdirectory.
var fixtures = []struct {
	subdirectory    string
	populate, check func(storeFixture)
}{
	{".", populateStore, checkPopulatedStore},
	{"parked", parkMessages, checkParkedMessagesResume},
}

func TestStoredFormatsKeepOpening(t *testing.T) {
	t.Parallel()
	if *writeFormat != "" {
		if err := os.Mkdir(*writeFormat, 0o755); err != nil {
			t.Fatal(err)
		}
		for _, fixture := range fixtures {
			writeStores(t, filepath.Join(*writeFormat, fixture.subdirectory), fixture.populate)
		}
	}
	formats, err := filepath.Glob("testdata/formats/*")
	if err != nil || len(formats) == 0 {
		t.Fatalf("got the format directories %q and the error %v, expected at least one directory", formats, err)
	}
	for _, format := range formats {
		for _, fixture := range fixtures {
			for name, load := range storeLoaders {
				t.Run(path.Join(filepath.Base(format), fixture.subdirectory, name), func(t *testing.T) {
					fixture.check(load(t, filepath.Join(format, fixture.subdirectory)))
				})
			}
		}
	}
}
