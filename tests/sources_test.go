package tests

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/internal/testwait"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// killCount is the number of times that a source's process is killed while it has items to emit.
const killCount = 20

// killDuringIntake adds itemsPerRound items killCount times. Each time, it kills the node at a random
// point after countConsumed has passed a random share of them. It leaves the node running.
func killDuringIntake(t *testing.T, node *harness.Node, itemsPerRound int, addItems func(first int), countConsumed func() int) {
	random := rand.New(rand.NewPCG(17, uint64(itemsPerRound)))
	for round := range killCount {
		node.Start()
		addItems(round * itemsPerRound)
		threshold := round*itemsPerRound + random.IntN(itemsPerRound*3/4)
		testwait.Until(t, "the source has consumed items", func() bool { return countConsumed() > threshold })
		time.Sleep(time.Duration(random.IntN(5000)) * time.Microsecond)
		node.Kill()
	}
	node.Start()
}

func TestEachFileBecomesOneMessageAcrossKills(t *testing.T) {
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		const fileCount, filesPerRound = 1000, 1000 / killCount
		directory := t.TempDir()
		options.Args = []string{"--lease", "1s", "--apply", writeTempFile(t, "sluice.yaml", fmt.Appendf(nil,
			"channels: {echo: {module: %q}}\nsources: {files: {channel: echo, directory: {path: %q, marker: .ok}}}",
			writeTempFile(t, "echo.wasm", buildEchoModule(t)), directory))}
		listFiles := func(pattern string) []string {
			paths, err := filepath.Glob(filepath.Join(directory, pattern))
			harness.RequireNoError(t, err)
			return paths
		}
		node := harness.New(t, options)
		killDuringIntake(t, node, filesPerRound, func(first int) {
			for index := first; index < first+filesPerRound; index++ {
				path := filepath.Join(directory, fmt.Sprint(index, ".txt"))
				harness.RequireNoError(t, os.WriteFile(path, fmt.Append(nil, index), 0o600))
				harness.RequireNoError(t, os.WriteFile(path+".ok", nil, 0o600))
			}
		}, func() int { return len(listFiles(".sluice/emitted/*/*")) + len(listFiles("done/*.txt")) })

		testwait.Until(t, "every file is archived", func() bool { return len(listFiles("done/*.txt"))+len(listFiles("failed/*.txt")) >= fileCount })
		results := map[string]bool{}
		for _, path := range listFiles("done/*.txt") {
			result, err := os.ReadFile(path + ".result")
			if expected, _, _ := strings.Cut(filepath.Base(path), "."); err != nil || string(result) != expected {
				t.Errorf("%s has the result %q and the error %v, expected %q", path, result, err, expected)
			}
			results[string(result)] = true
		}
		counts, err := node.Client.Outcomes().Count(harness.NewContext(t), "echo")
		harness.RequireNoError(t, err)
		if len(results) != fileCount || counts[runtime.QueueSuccess] != fileCount || counts[runtime.QueueWork]+counts[runtime.QueueFailure] != 0 || len(listFiles("*.txt*")) != 0 {
			t.Errorf("got %d results, the queues %v and the remaining files %q, expected %d successes and nothing else", len(results), counts, listFiles("*.txt*"), fileCount)
		}
	})
}

func TestEachStreamEntryBecomesOneMessageAcrossKills(t *testing.T) {
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		const entryCount, entriesPerRound = 100_000, 100_000 / killCount
		server, ctx := redistest.Start(t), t.Context()
		stream := server.AdminClient()
		harness.RequireNoError(t, stream.XGroupCreateMkStream(ctx, "events", "sluice", "0").Err())
		getGroup := func() redis.XInfoGroup {
			groups, err := stream.XInfoGroups(ctx, "events").Result()
			harness.RequireNoError(t, err)
			return groups[0]
		}
		options.Env = []string{"EVENTS_URL=" + server.URL()}
		options.Args = []string{"--apply", writeTempFile(t, "sluice.yaml", []byte("channels: {inbox: {processor: external, maxDepth: 200000}}\n"+
			"sources: {events: {channel: inbox, redisStream: {urlFrom: {env: EVENTS_URL}, stream: events, group: sluice, field: n}}}"))}
		node := harness.New(t, options)
		killDuringIntake(t, node, entriesPerRound, func(first int) {
			transaction := stream.TxPipeline()
			for index := range entriesPerRound {
				transaction.XAdd(ctx, &redis.XAddArgs{Stream: "events", Values: []any{"n", first + index}})
			}
			_, err := transaction.Exec(ctx)
			harness.RequireNoError(t, err)
		}, func() int { return int(getGroup().EntriesRead) })

		testwait.Until(t, "every entry is acknowledged", func() bool {
			group := getGroup()
			return group.EntriesRead == entryCount && group.Pending == 0
		})
		items, documents := listQueue(t, node, "inbox", runtime.QueueWork), map[string]bool{}
		for _, item := range items {
			documents[string(item.Input.Document)] = true
		}
		if len(items) != entryCount || len(documents) != entryCount {
			t.Errorf("got %d messages with %d different documents, expected %d of each", len(items), len(documents), entryCount)
		}
	})
}

func TestSourceStateIsInHealthAndMetrics(t *testing.T) {
	missingPath := filepath.Join(t.TempDir(), "unmounted", "in")
	manifest := writeTempFile(t, "sluice.yaml", fmt.Appendf(nil, "channels: {inbox: {processor: external}}\nsources: {files: {channel: inbox, directory: {path: %q}}}", missingPath))
	node := harness.Start(t, harness.Options{Args: []string{"--apply", manifest}})
	node.Log.WaitForMatch(t, "the source failed")
	expectOutput(t, node.Shell().Run(t, "health"), 1, "source files: failing, 0 emitted, 0 rejected: reading the directory "+missingPath, `the source "files" is failing`)
	expectOutput(t, node.Shell().Run(t, "metrics"), 0, `sluice_source_state{channel="inbox",source="files",state="failing",tenant="default"} 1`, "")
	if status, body := getUnauthenticated(t, node, "/readyz"); status != 200 || strings.Contains(body, "files") {
		t.Errorf("got %d %s, expected 200 without sources", status, body)
	}
	_, secret, err := node.Client.Tokens().Issue(t.Context(), runtime.Grant{Role: runtime.RoleAdmin})
	harness.RequireNoError(t, err)
	tenantShell := harness.Shell{Env: []string{"SLUICE_TOKEN=" + secret}}
	expectOutput(t, tenantShell.Run(t, "stats", "--json", "--server", node.URL), 0, "ask with the first token", "")
}

func TestApplyDoesNotStartSources(t *testing.T) {
	directory := filepath.Join(t.TempDir(), "in")
	manifest := writeTempFile(t, "sluice.yaml", fmt.Appendf(nil, "channels: {inbox: {processor: external}}\nsources: {files: {channel: inbox, directory: {path: %q}}}", directory))
	node := harness.Start(t, harness.Options{})
	expectOutput(t, node.Shell().Run(t, "apply", "-f", manifest), 0, "source/files skipped", "")
	if stats, err := node.Client.Stats(t.Context()); err != nil || len(stats.Sources) != 0 {
		t.Errorf("got the sources %v and the error %v, expected none", stats.Sources, err)
	}
}

func TestServeReportsInvalidSources(t *testing.T) {
	manifest := writeTempFile(t, "sluice.yaml", []byte(`channels: {inbox: {processor: external}}
sources:
  a: {channel: absent, directory: {path: in}}
  b: {channel: inbox}
  c: {channel: inbox, directory: {path: in, pattern: "["}}
  d: {channel: inbox, redisStream: "redis://:hunter2@127.0.0.1"}
  e: {channel: inbox, redisStream: {url: "redis://:hunter2/@127.0.0.1", stream: s, group: g}}
`))
	output := harness.Shell{}.Run(t, "serve", "--listen", "127.0.0.1:0", "--data", t.TempDir(), "--apply", manifest)
	for _, expected := range []string{`:3: sources.a.channel: there is no channel "absent"`, ":4: sources.b: a source has one kind", ":5: sources.c.directory: pattern", ":6: sources.d.redisStream: must be", ":7: sources.e.redisStream: the Redis URL"} {
		expectOutput(t, output, 1, "", expected)
	}
	if strings.Contains(output.Stderr, "hunter2") {
		t.Errorf("got %s, expected no password", output.Stderr)
	}
}
