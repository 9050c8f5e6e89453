package redisqueue_test

import (
	"errors"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/faultproxy"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/redisqueue"
)

func waitForDurability(store storeFixture, text string) {
	store.t.Helper()
	waitUntil(store.t, "Health to report "+text, func() bool {
		health, _ := store.Health(background)
		return strings.Contains(health.Durability, text)
	})
}

func requireUnavailable(t *testing.T, err error, text string) {
	t.Helper()
	if !errors.Is(err, queues.ErrUnavailable) || !strings.Contains(err.Error(), text) {
		t.Fatalf("got %v, expected ErrUnavailable with %q", err, text)
	}
}

func startMasterAndReplica(t *testing.T, options redistest.Options) (master, replica *redistest.Server) {
	t.Helper()
	master = redistest.StartWithOptions(t, options)
	host, port, err := net.SplitHostPort(master.Addr())
	requireNoError(t, err)
	options.Args = []string{"--replicaof", host, port}
	replica = redistest.StartWithOptions(t, options)
	waitUntil(t, "the replica", func() bool {
		conn := master.AdminClient().Conn()
		defer conn.Close()
		conn.Set(background, "probe", 1, 0)
		return conn.Wait(background, 1, 100*time.Millisecond).Val() == 1
	})
	return master, replica
}

// From Redis 7.2, WAIT succeeds immediately on a connection that has written nothing, as that of a retry might have.
func testWaitTimeoutFailsCommit(t *testing.T) {
	master, replica := startMasterAndReplica(t, redistest.Options{Program: redistest.FindProgram(t, "redis-server")})
	proxy := faultproxy.Start(t, master.Addr())
	store := openStore(t, "redis://"+proxy.Addr()+"?replicas=1")
	store.put(20, largeBody)
	replica.Pause()
	lost := proxy.DropReply("_commit")
	requireUnavailable(t, putOne(store, tenant), "replicas")
	requireEqual(t, "replies lost", len(lost), 1)
	replica.Resume()
	requireEqual(t, "entries", store.measureQueue(workQueue).Entries, 21)
	expectSubstrings(t, requireOpenError(t, replica.URL()).Error(), "not a master")
}

func getWaitStats(server *redistest.Server) string {
	stats := server.AdminClient().InfoMap(background, "commandstats").Val()["Commandstats"]
	return stats["cmdstat_wait"] + stats["cmdstat_waitaof"]
}

func testCommitWaitsForFsync(t *testing.T) {
	server := redistest.StartWithOptions(t, redistest.Options{Program: redistest.FindProgram(t, "valkey-server"), Args: []string{"--appendonly", "yes"}})
	openStore(t, server.URL()).put(1, largeBody)
	requireEqual(t, "waits by default", getWaitStats(server), "")
	store := openStore(t, "redis://"+server.Addr()+"?fsync=true")
	waitForDurability(store, "WAITAOF")
	waitUntil(t, "a sync in time", func() bool { return putOne(store, tenant) == nil })
	expectSubstrings(t, getWaitStats(server), "calls=")

	volatile := redistest.Start(t)
	expectSubstrings(t, requireOpenError(t, volatile.URL()+"&fsync=true").Error(), "appendonly yes")
	openStore(t, volatile.URL()).put(20, largeBody)
	requireEqual(t, "waits on a server without persistence", getWaitStats(volatile), "")
}

func testSkippedSyncsAreReported(t *testing.T) {
	server := redistest.Start(t, "--appendonly", "yes", "--appendfsync", "always", "--no-appendfsync-on-rewrite", "yes")
	waitForDurability(openStore(t, server.URL()), "can lose recent commits")
	expectSubstrings(t, requireOpenError(t, server.URL()+"&fsync=true").Error(), "no-appendfsync-on-rewrite no")
}

func testFormatChangeIsDetected(t *testing.T) {
	server := redistest.Start(t)
	store := openStore(t, server.URL())
	requireNoError(t, server.AdminClient().Incr(background, "sluice:format").Err())
	waitUntil(t, "the newer format to be rejected", func() bool { return errors.Is(putOne(store, tenant), queues.ErrNewerFormat) })
}

func openWithClient(t *testing.T, client redis.UniversalClient, options redisqueue.Options) storeFixture {
	t.Helper()
	store, err := redisqueue.New(background, client, options)
	requireNoError(t, err)
	t.Cleanup(func() { requireNoError(t, store.Close()) })
	return storeFixture{store, t}
}

func TestCallerClientWithRetriesAppliesOnce(t *testing.T) {
	t.Parallel()
	proxy := faultproxy.Start(t, redistest.Start(t).Addr())
	client := redis.NewClient(&redis.Options{Addr: proxy.Addr(), MaxRetries: 5})
	defer client.Close()
	store := openWithClient(t, client, redisqueue.Options{Durability: redisqueue.Relaxed})
	lostCommit := proxy.DropReply("_commit")
	store.put(30, largeBody)
	lostClaim := proxy.DropReply("_claim")
	_, entries := store.claim(10, time.Minute)
	requireEqual(t, "replies lost", len(lostCommit)+len(lostClaim), 2)
	requireEqual(t, "claimed", len(entries), 10)
	requireEqual(t, "leased", store.measureQueue(workQueue).Leased, 10)
	requireEqual(t, "entries", store.measureQueue(workQueue).Entries, 30)
	requireNoError(t, store.Close())
	requireNoError(t, client.Ping(background).Err())
}

func TestTLSVerifiesServerAndClient(t *testing.T) {
	t.Parallel()
	authority := redistest.NewCertificateAuthority(t)
	server := redistest.StartWithOptions(t, redistest.Options{TLS: authority})
	for _, url := range []string{"rediss://" + server.Addr(), strings.Replace(server.URL(), "127.0.0.1", "localhost", 1)} {
		requireUnavailable(t, requireOpenError(t, url), "certificate")
	}
	requireNoError(t, server.AdminClient().ConfigSet(background, "tls-auth-clients", "yes").Err())
	requireUnavailable(t, requireOpenError(t, server.URL()), "Redis")
	openStore(t, server.URL()+"&cert="+authority.IssueCertificate("client")).put(1, largeBody)
}

func TestInvalidURLsAreRejected(t *testing.T) {
	t.Parallel()
	addr := redistest.Start(t).Addr()
	for _, url := range []string{
		"redis://A,A", "redis+sentinel://A", "redis+cluster://A/1", "redis+cluster://A,", "redis://A/-1", "redis://A?replicas=-1",
		"redis://A?fsync=maybe", "redis://A?ca=file", "redis://A?sentinel_password=x", "rediss://A?key=file", "redis://A?pool_size=0",
		"redis://user@A", "redis://user:@A", "redis://A?durability=", "redis://A?durability=always", "redis://A?server_name=host",
		"redis://A?durability=replicated&replicas=0",
	} {
		err := requireOpenError(t, strings.ReplaceAll(url, "A", addr))
		if !strings.Contains(err.Error(), "not valid") {
			t.Errorf("%s: got %q, expected an error with \"not valid\"", url, err)
		}
	}
}
