package runtime_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/internal/storage"
)

// deployWaitingScript deploys "script" with secrets, the notify configuration "go", and "sink" as a target.
func (n testNode) deployWaitingScript(secrets map[string]string, hosts ...string) {
	n.Helper()
	n.deployScript(runtime.Settings{Secrets: secrets, Allow: runtime.Allow{Hosts: hosts}}, "script")
	n.must(errorOf(n.rt.Notifications().Put(n.Context(), "go", runtime.NotifyConfig{})))
	n.putSecrets("sink", nil)
}

func (n testNode) patchSecrets(secrets map[string]any) {
	n.Helper()
	patch, err := json.Marshal(map[string]any{"secrets": secrets})
	n.must(err)
	n.patchChannel("script", string(patch))
}

func (s storeFixture) countRecordsContaining(prefix, value string) (recordCount int) {
	s.withTenantStore(func(tenantStore *storage.TenantStore) {
		for record, err := range tenantStore.ScanRecords(s.Context(), prefix) {
			s.must(err)
			if bytes.Contains(record.Value, []byte(value)) {
				recordCount++
			}
		}
	})
	return recordCount
}

func TestReplayResumesAfterSecretsChange(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var requestCount atomic.Int64
		host := startHTTPServer(s.T, func(http.ResponseWriter, *http.Request) { requestCount.Add(1) })
		longer := strings.Repeat("n", 60_000)
		cases := []struct{ name, before, after, expected string }{
			{"longer value in 50 requests", "secrets poll long http://" + host, "secrets print long", longer},
			{"new value where the replay allows", "secrets cache a", "secrets print-cached a", "new-a"},
			{"emitted", "secrets cache a\nsecrets emit-cached a sink", "secrets print-cached a\nsecrets print a", "old-a\nnew-a"},
			{"passed to a call", "secrets cache a\nsecrets call-cached a sink", "secrets print-cached a\nsecrets print a", "old-a\nnew-a"},
			{"only the one that diverges is old", "secrets cache a\nsecrets cache b\nsecrets emit-cached b sink", "secrets print-cached a\nsecrets print-cached b", "new-a\nold-b"},
			{"two diverge", "secrets cache a\nsecrets emit-cached a sink\nsecrets cache b\nsecrets emit-cached b sink", "secrets print-cached a\nsecrets print-cached b", "old-a\nold-b"},
			{"deleted", "secrets require deleted", "secrets print deleted\nprint end", "end"},
			{"added", "secrets cache added\nsecrets emit-cached added sink", "secrets print-cached added\nsecrets print added", "new-added"},
		}
		config := runtime.Config{Functions: secretFunctions}
		n := s.openNode(config)
		n.deployWaitingScript(map[string]string{"long": "short", "a": "old-a", "b": "old-b", "deleted": "old-deleted"}, host)
		ids := make([]string, len(cases))
		for index, test := range cases {
			ids[index] = n.emit("script", fmt.Sprintf("%s\nwait go k%d 1h\n%s", test.before, index, test.after))
			n.waitUntilParked(ids[index], fmt.Sprint("k", index))
		}
		n.patchSecrets(map[string]any{"long": longer, "a": "new-a", "b": "new-b", "deleted": nil, "added": "new-added"})
		n.closeNow()
		expectEqual(s, "the pins with plaintext", s.countRecordsContaining(storage.PinPrefix, "old-"), 0)

		n = s.openNode(config)
		for index, test := range cases {
			n.sendEmptyNotification("go", fmt.Sprint("k", index))
			status := n.await(ids[index])
			if got := string(status.Document); got != "got \n"+test.expected || status.Attempts != 1 {
				s.Errorf("%s: got %.60q after %d attempts (%s), expected %.60q after 1", test.name, got, status.Attempts, status.ErrorDetail, "got \n"+test.expected)
			}
		}
		n.closeNow()
		expectEqual(s, "the request count", requestCount.Load(), 50)
		expectEqual(s, "the pins of finished messages", s.countRecordsContaining(storage.PinPrefix, ""), 0)
	})
}

func TestReplayUsesTheValueOfEachSegmentAcrossKeyRotation(t *testing.T) {
	t.Parallel()
	s, oldKey, newKey := newDiskFixture(t), runtime.GenerateSecretKey(), runtime.GenerateSecretKey()
	n := s.mustOpenWithKey(oldKey)
	n.deployWaitingScript(map[string]string{"a": "v0"})
	var script string
	for segment := range 3 {
		script += fmt.Sprintf("secrets cache a\nsecrets emit-cached a sink\nsecrets print-cached a\nwait go k%d 1h\n", segment)
	}
	id := n.emit("script", script+"secrets print a")
	for segment := range 3 {
		n.waitUntilParked(id, fmt.Sprint("k", segment))
		n.patchSecrets(map[string]any{"a": fmt.Sprint("v", segment+1)})
		if segment == 2 {
			n.closeNow()
			s.must(errorOf(runtime.RotateSecretKey(t.Context(), s.openStore(), runtime.RotateOptions{SecretKey: newKey + "," + oldKey})))
			n = s.mustOpenWithKey(newKey)
		}
		n.sendEmptyNotification("go", fmt.Sprint("k", segment))
	}
	s.expectResult(n.await(id).Result, "success", "v0\ngot \nv1\ngot \nv2\ngot \nv3")
}

func TestMessageParkedDuringKeyRolloutResumesWithEitherKey(t *testing.T) {
	t.Parallel()
	s, oldKey, newKey := newDiskFixture(t), runtime.GenerateSecretKey(), runtime.GenerateSecretKey()
	n := s.mustOpenWithKey(oldKey)
	n.deployWaitingScript(map[string]string{"a": "old"})
	n.closeNow()
	n = s.mustOpenWithKey(newKey + "," + oldKey)
	var ids [2]string
	for index := range ids {
		ids[index] = n.emit("script", fmt.Sprintf("secrets cache a\nsecrets emit-cached a sink\nwait go k%d 1h\nsecrets print-cached a", index))
		n.waitUntilParked(ids[index], fmt.Sprint("k", index))
	}
	n.patchSecrets(map[string]any{"a": "new"})
	n.closeNow()
	for index, secretKey := range []string{oldKey, newKey} {
		n = s.mustOpenWithKey(secretKey)
		n.sendEmptyNotification("go", fmt.Sprint("k", index))
		s.expectResult(n.await(ids[index]).Result, "success", "got \nold")
		n.closeNow()
		s.must(errorOf(runtime.RotateSecretKey(t.Context(), s.openStore(), runtime.RotateOptions{SecretKey: newKey + "," + oldKey})))
	}
}

func TestReadAfterBriefWaitGivesTheNewValue(t *testing.T) {
	t.Parallel()
	var n testNode
	replace := newFunction(func(*guest.Context) error {
		return errorOf(n.rt.Channels().Patch(t.Context(), "script", []byte(`{"secrets":{"a":"new"}}`)))
	})
	n = newDiskFixture(t).openNode(runtime.Config{Functions: functions{"replace": replace, "reveal": secretFunctions["reveal"]}})
	n.deployWaitingScript(map[string]string{"a": "old"})
	// A pending notification answers the wait at once, so the same instance continues.
	n.sendEmptyNotification("go", "k")
	n.expectResult(n.await(n.emit("script", "secrets print a\nmust replace\nwait go k 1h\nsecrets print a")).Result, "success", "old\ngot \nnew")
}

func TestOldValueIsRedactedAndEchoedValueIsEncrypted(t *testing.T) {
	host := startHTTPServer(t, func(w http.ResponseWriter, r *http.Request) { _, _ = io.WriteString(w, r.Header.Get("Authorization")) })
	runOnBothPersistentStores(t, func(s storeFixture) {
		var log bytes.Buffer
		config := runtime.Config{Functions: secretFunctions, Logger: slog.New(slog.NewTextHandler(&log, nil))}
		n := s.openNode(config)
		n.deployWaitingScript(map[string]string{"a": "old-plaintext"}, host)
		id := n.emit("script", "secrets poll a http://"+host+"\nsecrets cache a\nsecrets call-cached a sink\nwait go k0 1h\nwait go k1 1h\nsecrets log-cached a")
		n.waitUntilParked(id, "k0")
		n.patchSecrets(map[string]any{"a": "new-plaintext"})
		for _, key := range []string{"k0", "k1"} {
			n.waitUntilParked(id, key)
			n.closeNow()
			n = s.openNode(config)
			n.sendEmptyNotification("go", key)
		}
		s.expectResult(n.await(id).Result, "fail_operation", "value [hidden]")
		n.closeNow()
		expectEqual(s, "the redacted log lines", strings.Count(log.String(), `text="value [hidden]"`), 1)
		expectEqual(s, "the plaintext values in the log", strings.Count(log.String(), "-plaintext"), 0)
		s.expectNoFileContains("old-plaintext", "new-plaintext")
	})
}

func TestMessageParkedWithFormat1SecretResumesAfterItIsReplaced(t *testing.T) {
	t.Parallel()
	s := newRedisFixture(t)
	n := s.mustOpenWithKey("")
	n.deployWaitingScript(nil)
	n.closeNow()
	s.storePlaintextSecrets("script", map[string]string{"a": "old"})
	n = s.mustOpenWithKey("")
	id := n.emit("script", "secrets cache a\nsecrets emit-cached a sink\nwait go k 1h\nsecrets print-cached a\nsecrets print a")
	n.waitUntilParked(id, "k")
	n.closeNow()

	n = s.mustOpenWithKey(fixtureSecretKey)
	n.patchSecrets(map[string]any{"a": "new"})
	expectEqual(t, "the channels with format 1 values", s.countRecordsContaining("channel/", "format1Secrets"), 1)
	n.sendEmptyNotification("go", "k")
	s.expectResult(n.await(id).Result, "success", "got \nold\nnew")
	s.withTenantStore(func(tenantStore *storage.TenantStore) {
		s.waitUntil("the format 1 value is deleted", func() bool {
			record, err := tenantStore.GetRecord(t.Context(), "channel/script")
			s.must(err)
			return !bytes.Contains(record.Value, []byte("format1Secrets"))
		})
	})
}
