package runtime_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/runtime"
)

func TestSecretsAreEncryptedInTheStoreAndInBackups(t *testing.T) {
	runOnBothPersistentStores(t, func(s storeFixture) {
		config := runtime.Config{Functions: secretFunctions}
		n := s.openNode(config)
		n.putSecrets("billing", map[string]string{"key": "replaced-plaintext"})
		n.putSecrets("billing", map[string]string{"key": "current-plaintext", "empty": ""})
		n.patchChannel("billing", `{"config":{"marker":"config-plaintext"}}`)
		n.closeNow()
		s.expectNoFileContains("replaced-plaintext", "current-plaintext")
		expectEqual(s, "the number of files with the config value", len(s.findFilesContaining("config-plaintext")), 1)

		var file bytes.Buffer
		summary, err := runtime.Backup(s.Context(), s.openStore(), &file)
		s.must(err)
		header, content := s.decompressBackup(file.Bytes())
		expectEqual(s, "the fingerprint's length", len(summary.KeyFingerprint), 16)
		expectEqual(s, "the header", header, "sluice backup 2\nsecret key: "+summary.KeyFingerprint+"\n")
		expectEqual(s, "the plaintext values in the backup", strings.Count(content, "-plaintext"), 1)
		s.expectResult(s.openNode(config).call("billing", "key"), "success", "current-plaintext")
	})
}

func TestCiphertextCopiedToAnotherChannelOrNameIsRejected(t *testing.T) {
	t.Parallel()
	s := newDiskFixture(t)
	n := s.mustOpenWithKey(fixtureSecretKey)
	n.putSecrets("source", map[string]string{"key": "value"})
	n.putSecrets("target", nil)
	n.closeNow()
	var ciphertext any
	s.editStoredChannel("source", func(record map[string]any) {
		ciphertext = record["encryptedSecrets"].(map[string]any)["key"]
		record["encryptedSecrets"] = map[string]any{"other": ciphertext}
	})
	s.editStoredChannel("target", func(record map[string]any) { record["encryptedSecrets"] = map[string]any{"key": ciphertext} })
	n = s.mustOpenWithKey(fixtureSecretKey)
	for _, channel := range []string{"source", "target"} {
		s.expectError(errorOf(n.rt.Call(t.Context(), channel, newMessage("key"))), runtime.ErrUnavailable, "failed authentication")
	}
}

func TestWrongOrMissingKeyIsRefusedAndLosesNothing(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		// A key that encrypts nothing may be replaced.
		s.mustOpenWithKey(runtime.GenerateSecretKey()).closeNow()
		n := s.mustOpenWithKey(fixtureSecretKey)
		n.putSecrets("billing", map[string]string{"key": "value"})
		n.closeNow()
		for _, secretKey := range []string{"", runtime.GenerateSecretKey()} {
			s.expectError(errorOf(s.openWithKey(secretKey)), runtime.ErrInvalid, "which is missing")
		}
		s.expectError(errorOf(s.openWithKey("hunter2")), runtime.ErrInvalid, "sluice key generate")
		s.expectResult(s.mustOpenWithKey(fixtureSecretKey).call("billing", "key"), "success", "value")
	})
}

func TestLostKeyFileKeepsMessagesUntilSecretsAreSetAgain(t *testing.T) {
	t.Parallel()
	s, ctx, config := newDiskFixture(t), t.Context(), runtime.Config{Functions: secretFunctions}
	n := s.openNode(runtime.Config{Functions: secretFunctions, NoWorkers: true})
	for _, channel := range []string{"reset", "recovered"} {
		n.putSecrets(channel, map[string]string{"key": "original"})
	}
	ids := map[string]string{"reset": n.emit("reset", "key"), "recovered": n.emit("recovered", "key")}
	n.closeNow()
	keyFile := filepath.Join(s.dir, "secret.key")
	lostKey, err := os.ReadFile(keyFile)
	s.must(err)
	s.must(os.Remove(keyFile))
	s.expectError(errorOf(runtime.Open(ctx, runtime.Config{Store: s.openStore()})), runtime.ErrInvalid, keyFile)
	s.expectError(errorOf(runtime.RotateSecretKey(ctx, s.openStore())), runtime.ErrInvalid, "--force")
	if _, err := os.Stat(keyFile); !os.IsNotExist(err) {
		t.Fatalf("got %v for the key file, expected that none was generated", err)
	}

	summary, err := runtime.RotateSecretKey(ctx, s.openStore(), runtime.RotateOptions{Force: true})
	s.must(err)
	expectEqual(t, "the unreadable channels", fmt.Sprint(summary.UnreadableChannels), "[default/recovered default/reset]")
	n = s.openNode(config)
	s.expectError(errorOf(n.rt.Call(ctx, "reset", newMessage("key"))), runtime.ErrUnavailable, "cannot decrypt secrets.key")
	info, err := n.rt.Channels().Get(ctx, "reset")
	s.must(err)
	for _, warnings := range [][]string{info.Warnings, n.getStatus(ids["reset"]).Warnings} {
		if len(warnings) != 1 || !strings.Contains(warnings[0], "cannot decrypt secrets.key") {
			t.Fatalf("got the warnings %q, expected one about secrets.key", warnings)
		}
	}
	n.patchChannel("recovered", `{"timeout":"5s"}`)
	n.patchChannel("reset", `{"secrets":{"key":"new"}}`)
	s.expectResult(n.await(ids["reset"]).Result, "success", "new")
	expectEqual(t, "the attempts of the unreadable channel's message", n.getStatus(ids["recovered"]).Attempts, 0)
	n.closeNow()
	config.SecretKey = string(lostKey)
	s.expectResult(s.openNode(config).await(ids["recovered"]).Result, "success", "original")
}

func TestNodeWithoutKeyUsesFormat1SecretsAndRefusesNewOnes(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	s.mustOpenWithKey("").closeNow()
	s.storePlaintextSecrets("reveal", map[string]string{"key": "format1", "other": "deleted"})
	keyless := s.mustOpenWithKey("")
	s.expectError(errorOf(keyless.rt.Channels().Patch(t.Context(), "reveal", []byte(`{"secrets":{"key":"new"}}`))), runtime.ErrConflict, "SLUICE_SECRET_KEY")
	keyless.patchChannel("reveal", `{"timeout":"5s","secrets":{"key":"format1","other":null}}`)
	s.expectResult(keyless.call("reveal", "key"), "success", "format1")
	summary, err := runtime.Backup(t.Context(), s.openStore(), new(bytes.Buffer))
	s.must(err)
	expectEqual(t, "PlaintextSecrets", summary.PlaintextSecrets, true)

	// While the key is rolled out, the node without it leaves the channel's messages to the other.
	keyed := s.mustOpenWithKey(fixtureSecretKey)
	keyless.patchChannel("reveal", `{"timeout":"6s"}`)
	s.expectError(errorOf(keyless.rt.Call(t.Context(), "reveal", newMessage("key"))), runtime.ErrUnavailable, "SLUICE_SECRET_KEY")
	s.expectResult(keyed.await(keyless.emit("reveal", "key")).Result, "success", "format1")
}

func TestMigrationErasesPlaintextAfterAnyInterruption(t *testing.T) {
	runOnBothPersistentStores(t, func(s storeFixture) {
		s.mustOpenWithKey("").closeNow()
		// The padding gives each value pages of its own on disk.
		padding := strings.Repeat("x", 40_000)
		s.storePlaintextSecrets("reveal", map[string]string{"key": strings.Repeat(padding+"replaced-plaintext", 5)})
		if s.redis != nil {
			s.must(s.newRedisClient().Save(s.Context()).Err())
		}
		s.storePlaintextSecrets("reveal", map[string]string{"key": "current-plaintext"})
		if len(s.findFilesContaining("replaced-plaintext")) == 0 {
			s.Fatal("no file contains the replaced secret before the migration, expected at least one")
		}
		for commitLimit := range 4 {
			store := &commitLimitStore{s.openStore(), commitLimit}
			n := s.openNode(runtime.Config{Store: store, SecretKey: fixtureSecretKey, Functions: secretFunctions, NoWorkers: true})
			s.expectResult(n.call("reveal", "key"), "success", "current-plaintext")
			n.closeNow()
		}
		s.waitUntil("Redis has deleted its previous files", func() bool { return len(s.findFilesContaining("current-plaintext")) == 0 })
		s.expectNoFileContains("replaced-plaintext")
	})
}

func TestFormat1FixturesKeepNoPlaintext(t *testing.T) {
	t.Parallel()
	const directory, secret = "testdata/formats/1/parked", "fixture-secret"
	// The guests' binaries contain the value too, but not as JSON.
	const storedForm = `"key":"` + secret
	disk := storeLoaders["disk"](t, directory)
	expectEqual(t, "the files with plaintext in format 1", fmt.Sprint(disk.findFilesContaining(storedForm)), "[sluice.db]")
	var file bytes.Buffer
	summary, err := runtime.Backup(t.Context(), disk.openStore(), &file)
	disk.must(err)
	_, content := disk.decompressBackup(file.Bytes())
	expectEqual(t, "the plaintext values in a backup of format 1", strings.Count(content, storedForm), 0)
	expectEqual(t, "the key file", summary.KeyFile, filepath.Join(disk.dir, "secret.key"))
	disk.openNode(runtime.Config{NoWorkers: true}).closeNow()
	disk.expectNoFileContains(storedForm)
	storeLoaders["backup-to-disk"](t, directory).expectNoFileContains(storedForm)
}

func TestRestoreNeedsTheKeyOfTheBackup(t *testing.T) {
	t.Parallel()
	origin, ctx, config := newDiskFixture(t), t.Context(), runtime.Config{Functions: secretFunctions}
	n := origin.openNode(config)
	n.putSecrets("billing", map[string]string{"key": "value"})
	n.closeNow()
	var buffer bytes.Buffer
	summary, err := runtime.Backup(ctx, origin.openStore(), &buffer)
	origin.must(err)
	key, err := os.ReadFile(summary.KeyFile)
	origin.must(err)
	file := bytes.NewReader(buffer.Bytes())

	for _, s := range []storeFixture{newDiskFixture(t), newRedisFixture(t)} {
		for _, wrongKey := range []string{"", runtime.GenerateSecretKey()} {
			s.expectError(errorOf(runtime.Restore(ctx, s.openStore(), file, runtime.RestoreOptions{SecretKey: wrongKey})), runtime.ErrInvalid, summary.KeyFingerprint)
		}
		// The first key is the one that the nodes then have: the fixture's on Redis, and the key file's on disk.
		s.must(errorOf(runtime.Restore(ctx, s.openStore(), file, runtime.RestoreOptions{SecretKey: fixtureSecretKey + "," + string(key)})))
		s.expectResult(s.openNode(config).call("billing", "key"), "success", "value")
	}

	forced := newDiskFixture(t)
	forced.must(errorOf(runtime.Restore(ctx, forced.openStore(), file, runtime.RestoreOptions{Force: true})))
	forced.expectError(errorOf(forced.openNode(config).rt.Call(ctx, "billing", newMessage("key"))), runtime.ErrUnavailable, summary.KeyFingerprint)
}

func TestRotationGeneratesAKeyOnDisk(t *testing.T) {
	t.Parallel()
	s, ctx := newDiskFixture(t), t.Context()
	n := s.openNode(runtime.Config{Functions: secretFunctions})
	n.putSecrets("billing", map[string]string{"key": "value"})
	n.closeNow()
	summary, err := runtime.RotateSecretKey(ctx, s.openStore())
	s.must(err)
	expectEqual(t, "the record count", summary.Records, 1)
	content, err := os.ReadFile(summary.KeyFile)
	s.must(err)
	keys := strings.Fields(string(content))
	expectEqual(t, "the number of keys in the file", len(keys), 2)
	s.expectError(errorOf(s.openWithKey(keys[1])), runtime.ErrInvalid, summary.Fingerprint)
	s.expectResult(s.mustOpenWithKey(keys[0]).call("billing", "key"), "success", "value")
}

func TestInterruptedRotationCanBeRepeated(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		const channelCount = 40
		ctx, oldKey, newKey := s.Context(), runtime.GenerateSecretKey(), runtime.GenerateSecretKey()
		checkChannels := func(secretKey string) {
			n := s.mustOpenWithKey(secretKey)
			acme := testNode{s, n.rt.Tenant("acme")}
			for index := range channelCount {
				s.expectResult([]testNode{n, acme}[index%2].call(fmt.Sprint("c", index), "key"), "success", fmt.Sprint(index))
			}
			n.closeNow()
		}
		n := s.mustOpenWithKey(oldKey)
		acme := n.putAcmeTenant(runtime.Caps{Functions: []string{"reveal"}})
		for index := range channelCount {
			[]testNode{n, acme}[index%2].putSecrets(fmt.Sprint("c", index), map[string]string{"key": fmt.Sprint(index)})
		}
		n.closeNow()
		options := runtime.RotateOptions{SecretKey: newKey + "," + oldKey}
		for commitLimit := 0; errorOf(runtime.RotateSecretKey(ctx, &commitLimitStore{s.openStore(), commitLimit}, options)) != nil; commitLimit++ {
			if commitLimit == 3 {
				s.expectError(errorOf(s.openWithKey(newKey)), runtime.ErrInvalid, "which is missing")
			}
			if commitLimit > 20 {
				s.Fatalf("the rotation fails with %d commits, expected it to need fewer", commitLimit)
			}
			checkChannels(options.SecretKey)
		}
		checkChannels(newKey)
	})
}

func TestRotationOnARunningFleet(t *testing.T) {
	t.Parallel()
	s, oldKey, newKey := newRedisFixture(t), runtime.GenerateSecretKey(), runtime.GenerateSecretKey()
	bothKeys := newKey + "," + oldKey
	notRestarted, restarted := s.mustOpenWithKey(oldKey), s.mustOpenWithKey(bothKeys)
	// Until the rotation, a node with both keys encrypts with the one that every node has.
	restarted.putSecrets("early", map[string]string{"key": "early"})
	s.expectResult(notRestarted.call("early", "key"), "success", "early")
	notRestarted.closeNow()

	rotated := make(chan error, 1)
	go func() {
		rotated <- errorOf(runtime.RotateSecretKey(t.Context(), s.openStore(), runtime.RotateOptions{SecretKey: bothKeys}))
	}()
	const channelCount = 50
	for index := range channelCount {
		restarted.putSecrets(fmt.Sprint("c", index), map[string]string{"key": fmt.Sprint(index)})
		s.expectResult(restarted.call("early", "key"), "success", "early")
	}
	s.must(receive(t, rotated))
	final := s.mustOpenWithKey(newKey)
	s.expectResult(final.call("early", "key"), "success", "early")
	for index := range channelCount {
		s.expectResult(final.call(fmt.Sprint("c", index), "key"), "success", fmt.Sprint(index))
	}
}

func TestMigrationWarnsIfRedisForbidsRewritingItsFiles(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	s.mustOpenWithKey("").closeNow()
	s.storePlaintextSecrets("reveal", map[string]string{"key": "value"})
	client := s.newRedisClient()
	s.must(client.Save(t.Context()).Err())
	s.must(client.Do(t.Context(), "acl", "setuser", "default", "-bgsave").Err())
	for _, expectedWarnings := range []int{1, 0} {
		var log bytes.Buffer
		n := s.openNode(runtime.Config{Functions: secretFunctions, Logger: slog.New(slog.NewTextHandler(&log, nil))})
		s.expectResult(n.call("reveal", "key"), "success", "value")
		n.closeNow()
		expectEqual(t, "the warning count", strings.Count(log.String(), "run BGREWRITEAOF and BGSAVE"), expectedWarnings)
	}
}
