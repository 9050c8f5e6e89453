package redisqueue_test

import (
	"compress/gzip"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
)

// format1Node calls the library of the last format 1 release, as a node does that has not read sluice:format again.
type format1Node struct {
	t          *testing.T
	client     *redis.Client
	library    string
	batchCount int
}

func newFormat1Node(t *testing.T, master *redistest.Server) *format1Node {
	t.Helper()
	file, err := os.Open("testdata/format1.lua.gz")
	requireNoError(t, err)
	defer file.Close()
	reader, err := gzip.NewReader(file)
	requireNoError(t, err)
	library, err := io.ReadAll(reader)
	requireNoError(t, err)
	return &format1Node{t: t, client: master.AdminClient(), library: string(library)}
}

// callFunction loads the library first, as a node does after a FUNCTION FLUSH.
func (n *format1Node) callFunction(operation, tenant string, args ...any) error {
	name, err := n.client.FunctionLoadReplace(background, n.library).Result()
	requireNoError(n.t, err)
	return n.client.FCall(background, name+"_"+operation, []string{"sluice:{t:" + tenant + "}"}, args...).Err()
}

// commitEntry sets the record "key" and puts one entry in the work queue.
func (n *format1Node) commitEntry(tenant string, id queues.ID, body string) error {
	const steps = "\x00\x00\x00\x00\x02" + "\x0a\x00\x00\x00\x03" + "\x0c\x00\x00\x00\x03"
	head := append(append(id[:], id[15]), make([]byte, 1+8+8+1+4)...)
	head = binary.BigEndian.AppendUint32(head, uint32(len(body)))
	n.batchCount++
	return n.callFunction("commit", tenant, "session", n.batchCount, 0, "channel", "", steps, 0, "key", body, 0, "w:"+workQueue.Name, head, body)
}

func (n *format1Node) callEveryFunction(tenant string, id queues.ID) map[string]error {
	claimArgs := func(isRepeat int) []any {
		return []any{1, 1 << 20, 10, "\x00\x00\x00\x0a\x00", "12345678", isRepeat, "w:" + workQueue.Name}
	}
	return map[string]error{
		"commit":         n.commitEntry(tenant, id, "old"),
		"claim":          n.callFunction("claim", tenant, claimArgs(0)...),
		"repeated claim": n.callFunction("claim", tenant, claimArgs(1)...),
		"sweep":          n.callFunction("sweep", tenant),
		"browse":         n.callFunction("browse", tenant, "w:"+workQueue.Name, "", 0, 0, 10, 1<<20),
		"measure":        n.callFunction("measure", tenant),
		"get":            n.callFunction("get", tenant, "key"),
		"scan":           n.callFunction("scan", tenant, "-", "+", 10, 1<<20),
		"find":           n.callFunction("find", tenant, id[:]),
	}
}

func (n *format1Node) expectFenced(tenant string, id queues.ID) {
	n.t.Helper()
	countWrites := func() float64 { return getInfoNumber(n.t, n.client, "Persistence", "rdb_changes_since_last_save") }
	before := countWrites()
	errs := n.callEveryFunction(tenant, id)
	for operation, err := range errs {
		if !redis.HasErrorPrefix(err, "WRONGTYPE") {
			n.t.Errorf("format 1 %s on tenant %q: got %v, expected WRONGTYPE", operation, tenant, err)
		}
	}
	requireEqual(n.t, "writes other than library loads", countWrites()-before-float64(len(errs)), 0)
}

func expectMigration(t *testing.T, url string, getMaster func(tenant string) *redistest.Server) {
	t.Helper()
	id := queues.NewID()
	firstRequests := map[string]func(store storeFixture, tenant string) error{
		"committed": func(store storeFixture, tenant string) error {
			return store.Commit(background, tenant, &queues.Commit{WakeupTopics: []string{"topic"}})
		},
		"claimed": func(store storeFixture, tenant string) error {
			_, err := store.Claim(background, tenant, queues.Claim{LeaseDuration: time.Minute})
			return err
		},
	}
	for tenant := range firstRequests {
		for operation, err := range newFormat1Node(t, getMaster(tenant)).callEveryFunction(tenant, id) {
			requireEqual(t, "the error of a format 1 "+operation+" before the migration", err, nil)
		}
	}
	// Each store migrates one tenant and closes, so the next finds an interrupted migration.
	for tenant, sendRequest := range firstRequests {
		store := openStore(t, url)
		requireNoError(t, sendRequest(store, tenant))
		newFormat1Node(t, getMaster(tenant)).expectFenced(tenant, id)
		requireNoError(t, store.Close())
	}
	store := openStore(t, url)
	for tenant := range firstRequests {
		records, err := store.Scan(background, tenant, queues.ScanRequest{Limit: 10})
		requireNoError(t, err)
		requireEqual(t, "records", fmt.Sprintf("%d %s=%s", len(records), records[0].Key, records[0].Value), "1 key=old")
		var entries []queues.Entry
		waitUntil(t, "the format 1 lease to expire", func() bool {
			claimed, err := store.Claim(background, tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: 10}}, LeaseDuration: time.Minute})
			requireNoError(t, err)
			entries = claimed.Results[0].Entries
			return len(entries) > 0
		})
		requireEqual(t, "entries", fmt.Sprintf("%d %s %s", len(entries), entries[0].ID, entries[0].Body), fmt.Sprintf("1 %s old", id))
	}
	requireNoError(t, store.Commit(background, "new", &queues.Commit{
		Sets: []queues.Record{{Key: "key"}}, Puts: []queues.Item{{ID: id, Queue: workQueue}},
	}))
	newFormat1Node(t, getMaster("new")).expectFenced("new", id)
}

func TestMigrationFencesFormat1Nodes(t *testing.T) {
	t.Parallel()
	runConcurrently(t, map[string]func(*testing.T){
		"one server": func(t *testing.T) {
			server := redistest.Start(t)
			requireNoError(t, server.AdminClient().Set(background, "sluice:format", 1, 0).Err())
			expectMigration(t, server.URL(), func(string) *redistest.Server { return server })
			requireEqual(t, "sluice:format", server.AdminClient().Get(background, "sluice:format").Val(), "2")
		},
		"Valkey Cluster": func(t *testing.T) {
			cluster := redistest.StartCluster(t, redistest.Options{Program: redistest.FindProgram(t, "valkey-server")})
			expectMigration(t, cluster.URL(), cluster.FindMaster)
		},
	})
}

func TestReadOnlyStoreReadsFormat1WithoutMigrating(t *testing.T) {
	t.Parallel()
	server, id := redistest.Start(t), queues.NewID()
	oldNode := newFormat1Node(t, server)
	requireNoError(t, server.AdminClient().Set(background, "sluice:format", 1, 0).Err())
	requireNoError(t, oldNode.commitEntry(tenant, id, "old"))

	// The server has no persistence, and the URL has the default durability.
	store, err := redisqueue.OpenWith(background, "redis://"+server.Addr(), redisqueue.Options{ReadOnly: true})
	requireNoError(t, err)
	defer store.Close()
	records, err := store.Get(background, tenant, "key")
	requireNoError(t, err)
	requireEqual(t, "Get", string(records[0].Value), "old")
	records, err = store.Scan(background, tenant, queues.ScanRequest{Limit: 10})
	requireNoError(t, err)
	requireEqual(t, "Scan", len(records), 1)
	entry, err := store.Find(background, tenant, id)
	requireNoError(t, err)
	requireEqual(t, "Find", string(entry.Body), "old")
	page, err := store.Browse(background, tenant, queues.BrowseRequest{Queue: workQueue, Limit: 10})
	requireNoError(t, err)
	requireEqual(t, "Browse", len(page.Entries), 1)
	requireEqual(t, "Measure", storeFixture{store, t}.measureQueue(workQueue).Entries, 1)

	_, claimError := store.Claim(background, tenant, queues.Claim{LeaseDuration: time.Minute})
	for _, err := range []error{claimError, putOne(storeFixture{store, t}, tenant)} {
		if !errors.Is(err, errors.ErrUnsupported) {
			t.Errorf("got %v, expected ErrUnsupported", err)
		}
	}
	requireEqual(t, "sluice:format", server.AdminClient().Get(background, "sluice:format").Val(), "1")
	for operation, err := range oldNode.callEveryFunction(tenant, queues.NewID()) {
		requireEqual(t, "the error of a format 1 "+operation, err, nil)
	}
}

func TestMigrationRunsOnFullServer(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	requireNoError(t, server.AdminClient().Set(background, "sluice:format", 1, 0).Err())
	requireNoError(t, newFormat1Node(t, server).commitEntry(tenant, queues.NewID(), "old"))
	requireNoError(t, server.AdminClient().ConfigSet(background, "maxmemory", "1").Err())
	requireEqual(t, "finished", drain(openStore(t, server.URL())), 1)
}

func TestTenantOfNewerFormatIsRejected(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	store := openStore(t, server.URL())
	requireNoError(t, server.AdminClient().Set(background, tenantKey, 3, 0).Err())
	if err := putOne(store, tenant); !errors.Is(err, queues.ErrNewerFormat) {
		t.Fatalf("got %v, expected ErrNewerFormat", err)
	}
	requireEqual(t, "keys", strings.Join(server.AdminClient().Keys(background, tenantKey+"*").Val(), " "), tenantKey)
}
