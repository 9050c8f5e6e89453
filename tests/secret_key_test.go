package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/tests/harness"
)

// revealModule returns its secret "key".
const revealModule = `(module
  (import "sluice_v1" "secret_get" (func $secret (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "answer_read" (func $answer (param i32 i32 i32) (result i32)))
  (import "sluice_v1" "document_write" (func $write (param i32 i32)))
  (memory (export "memory") 1) (data (i32.const 0) "key")
  (func (export "process") (result i32)
    (call $secret (i32.const 0) (i32.const 3) (i32.const 0) (i32.const 0))
    (call $write (i32.const 64) (call $answer (i32.const 0) (i32.const 64) (i32.const 64)))))`

func withSecretKey(keys ...string) []string {
	return []string{"SLUICE_SECRET_KEY=" + strings.Join(keys, ",")}
}

func TestKeyCommandsMoveSecretsFromDiskToRedis(t *testing.T) {
	shell, disk := harness.Shell{}, harness.Start(t, harness.Options{})
	disk.Deploy("reveal", guestbuild.AssembleWAT(t, revealModule))
	expectOutput(t, disk.Shell().Run(t, "channel", "set", "reveal", "secrets.key=first-value"), 0, "", "")
	disk.Stop()

	keyFile, backupFile := filepath.Join(disk.DataDirectory, "store", "secret.key"), filepath.Join(t.TempDir(), "sluice.backup")
	expectOutput(t, shell.Run(t, "key", "rotate", "--data", disk.DataDirectory), 0, keyFile, "")
	expectOutput(t, shell.Run(t, "backup", backupFile, "--data", disk.DataDirectory), 0, "records", keyFile+". Keep a copy of it")
	content, err := os.ReadFile(keyFile)
	harness.RequireNoError(t, err)
	oldKey := strings.Fields(string(content))[0]

	redisURL := redistest.Start(t).URL()
	expectOutput(t, harness.Shell{Env: []string{"SLUICE_FORCE=true"}}.Run(t, "restore", backupFile, "--redis", redisURL), 1, "", "add it to SLUICE_SECRET_KEY")
	expectOutput(t, harness.Shell{Env: withSecretKey(oldKey)}.Run(t, "restore", backupFile, "--redis", redisURL), 0, "records", "Every node needs it")

	newKey := strings.TrimSpace(shell.Run(t, "key", "generate").Stdout)
	expectOutput(t, harness.Shell{Env: withSecretKey(newKey)}.Run(t, "serve", "--listen", "127.0.0.1:0", "--redis", redisURL), 1, "", "which is missing")
	node := harness.Start(t, harness.Options{Redis: redisURL, Env: withSecretKey(newKey, oldKey)})
	expectOutput(t, harness.Shell{Env: node.Env}.Run(t, "key", "rotate", "--redis", redisURL), 0, "The active key is", "")
	expectOutput(t, node.Shell().Run(t, "call", "reveal"), 0, "first-value", "")
	node.Stop()
	node.Env = withSecretKey(newKey)
	node.Start()
	expectOutput(t, node.Shell().Run(t, "call", "reveal"), 0, "first-value", "")
}

func TestServeOnRedisWithoutKeyRejectsNewSecret(t *testing.T) {
	node := harness.Start(t, harness.Options{Redis: redistest.Start(t).URL(), Env: withSecretKey()})
	node.Deploy("reveal", guestbuild.AssembleWAT(t, revealModule))
	expectOutput(t, node.Shell().Run(t, "channel", "set", "reveal", "secrets.key=value"), 1, "", "sluice key generate")
}
