//go:build unix

package robot_test

import (
	"bytes"
	_ "embed"
	"errors"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sluice/sluice/modules/internal/filetest"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
)

//go:embed job.json
var sample []byte

func requireNoError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func runWorker(t *testing.T, job []byte) ([]byte, error) {
	t.Helper()
	worker := exec.CommandContext(t.Context(), "sh", "worker.sh")
	worker.Stdin = bytes.NewReader(job)
	return worker.Output()
}

func TestOnlyValidJobReachesWorker(t *testing.T) {
	ctx := t.Context()
	store, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	rt, err := runtime.Open(ctx, runtime.Config{Store: store})
	requireNoError(t, err)
	defer rt.Close(ctx)
	_, err = rt.Channels().Put(ctx, "robot", filetest.LoadSettings(t))
	requireNoError(t, err)

	_, err = rt.Emit(ctx, "robot", runtime.Message{Document: []byte(`{"from":"A3","to":"roof"}`)})
	if !errors.Is(err, runtime.ErrInvalidDocument) || !strings.Contains(err.Error(), "/to") {
		t.Errorf("a bad shelf gave %v", err)
	}
	_, err = rt.Emit(ctx, "robot", runtime.Message{Document: sample})
	requireNoError(t, err)
	job, err := rt.Workers().Claim(ctx, "robot", time.Minute)
	if job == nil {
		t.Fatalf("no job: %v", err)
	}
	if got, err := runWorker(t, job.Message.Document); string(got) != `{"moved":"A3 to C12"}`+"\n" {
		t.Errorf("got %q, error %v", got, err)
	}
}

func TestWorkerRejectsMoveToSameShelf(t *testing.T) {
	if got, err := runWorker(t, []byte(`{"from":"A3","to":"A3"}`)); err == nil {
		t.Errorf("got %q", got)
	}
}
