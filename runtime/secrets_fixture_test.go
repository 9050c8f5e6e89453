package runtime_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"io"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// fixtureSecretKey is the key of nodes on Redis, unless a test gives another, and of the stored fixtures from format 2 on. It must not change.
const fixtureSecretKey = "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

func (s storeFixture) writeFixtureKeyFile() {
	s.Helper()
	s.must(os.WriteFile(filepath.Join(s.dir, "secret.key"), []byte(fixtureSecretKey), 0o600))
}

// getFixtureKey returns the key of the fixtures under directory. Format 1 has none.
func getFixtureKey(directory string) string {
	if strings.HasPrefix(filepath.ToSlash(directory)+"/", "testdata/formats/1/") {
		return ""
	}
	return fixtureSecretKey
}

// secretFunctions has "reveal", which returns the secret that its document names.
var secretFunctions = functions{"reveal": newFunction(func(c *guest.Context) error {
	c.SetDocument([]byte(c.Secret(string(c.Document()))))
	return nil
})}

// runOnBothPersistentStores is onBothStores with a Redis that writes an uncompressed append-only file and snapshot to the fixture's directory.
func runOnBothPersistentStores(t *testing.T, test func(storeFixture)) {
	t.Parallel()
	t.Run("disk", func(t *testing.T) { test(newDiskFixture(t)) })
	t.Run("redis", func(t *testing.T) {
		s := newDiskFixture(t)
		s.redis = redistest.StartWithOptions(t, redistest.Options{Durable: true, Args: []string{"--dir", s.dir, "--rdbcompression", "no", "--save", "3600 1"}})
		test(s)
	})
}

// openWithKey opens a node with exactly this key, and no key file.
func (s storeFixture) openWithKey(secretKey string) (testNode, error) {
	config := runtime.Config{Store: struct{ queues.Store }{s.openStore()}, SecretKey: secretKey, Functions: secretFunctions, CacheDir: cacheDir, Logger: slog.New(slog.DiscardHandler)}
	rt, err := runtime.Open(s.Context(), config)
	n := testNode{s, rt}
	if err == nil {
		s.Cleanup(n.closeNow)
	}
	return n, err
}

func (s storeFixture) mustOpenWithKey(secretKey string) testNode {
	s.Helper()
	n, err := s.openWithKey(secretKey)
	s.must(err)
	return n
}

func (n testNode) putSecrets(channel string, secrets map[string]string) {
	n.Helper()
	n.must(errorOf(n.rt.Channels().Put(n.Context(), channel, runtime.Settings{Processor: "reveal", Secrets: secrets})))
}

// withTenantStore gives direct access to the default tenant's records. On disk, no node may be open.
func (s storeFixture) withTenantStore(use func(*storage.TenantStore)) {
	s.Helper()
	store, err := storage.Open(s.Context(), s.openStore())
	s.must(err)
	use(store.NewTenantStore(runtime.DefaultTenant))
	s.must(store.Close())
}

// editStoredChannel modifies the JSON of a channel's record.
func (s storeFixture) editStoredChannel(channel string, edit func(record map[string]any)) {
	s.Helper()
	s.withTenantStore(func(tenantStore *storage.TenantStore) {
		stored, err := tenantStore.GetRecord(s.Context(), "channel/"+channel)
		s.must(err)
		var record map[string]any
		s.must(json.Unmarshal(stored.Value, &record))
		edit(record)
		encoded, err := json.Marshal(record)
		s.must(err)
		var batch storage.Batch
		batch.SetRecord("channel/"+channel, encoded, time.Time{})
		s.must(tenantStore.Commit(s.Context(), &batch))
	})
}

// storePlaintextSecrets writes a channel's secrets as format 1 did.
func (s storeFixture) storePlaintextSecrets(channel string, secrets map[string]string) {
	s.Helper()
	s.editStoredChannel(channel, func(record map[string]any) { record["settings"].(map[string]any)["secrets"] = secrets })
}

// findFilesContaining lists the files under the fixture's directory that contain value.
func (s storeFixture) findFilesContaining(value string) (names []string) {
	s.Helper()
	s.must(filepath.WalkDir(s.dir, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		content, err := os.ReadFile(path)
		if bytes.Contains(content, []byte(value)) {
			names = append(names, entry.Name())
		}
		if os.IsNotExist(err) {
			return nil // Redis deletes the previous append-only file in the background.
		}
		return err
	}))
	return names
}

func (s storeFixture) expectNoFileContains(values ...string) {
	s.Helper()
	for _, value := range values {
		expectEqual(s, "the files that contain "+value, strings.Join(s.findFilesContaining(value), ","), "")
	}
}

// decompressBackup returns a format 2 backup's two header lines and its content.
func (s storeFixture) decompressBackup(file []byte) (header, content string) {
	s.Helper()
	parts := bytes.SplitAfterN(file, []byte("\n"), 3)
	reader, err := gzip.NewReader(bytes.NewReader(parts[2]))
	s.must(err)
	data, err := io.ReadAll(reader)
	s.must(err)
	return string(parts[0]) + string(parts[1]), string(data)
}

// commitLimitStore fails every commit after the first remainingCommits, and keeps the store's optional interfaces but for its key file.
type commitLimitStore struct {
	queues.Store
	remainingCommits int
}

func (s *commitLimitStore) Commit(ctx context.Context, tenant string, commit *queues.Commit) error {
	s.remainingCommits--
	if s.remainingCommits < 0 {
		return queues.ErrUnavailable
	}
	return s.Store.Commit(ctx, tenant, commit)
}

func (s *commitLimitStore) EraseDeleted(ctx context.Context) error {
	s.remainingCommits--
	if s.remainingCommits < 0 {
		return queues.ErrUnavailable
	}
	return s.Store.(queues.Eraser).EraseDeleted(ctx)
}
