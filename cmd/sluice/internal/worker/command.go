package worker

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// exitRetry is EX_TEMPFAIL of sysexits.h.
	exitRetry       = 75
	stderrTailBytes = 2 << 10
	// outputCloseTimeout is how long the command's child processes may keep its output open after it exits.
	outputCloseTimeout = 5 * time.Second
)

func isRetryExit(err error) bool {
	exit, ok := errors.AsType[*exec.ExitError](err)
	return ok && exit.ExitCode() == exitRetry
}

// runCommand runs w.Command with job's document as standard input, and kills it when ctx is done.
func (w *Worker) runCommand(ctx context.Context, job *runtime.Job) (result runtime.Completion, err error) {
	dir, err := os.MkdirTemp("", "sluice-job-")
	if err != nil {
		return result, err
	}
	defer os.RemoveAll(dir)
	registersFile, returnFile := filepath.Join(dir, "registers.json"), filepath.Join(dir, "return")
	if err := writeRegisters(registersFile, job.Message.Registers); err != nil {
		return result, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	stdout, stderr := &limitedBuffer{data: []byte{}, limit: int(w.MaxOutput), onOverflow: stop}, new(tailBuffer)
	cmd := exec.CommandContext(ctx, w.Command[0], w.Command[1:]...) //nolint:gosec // Running the user's command is the purpose.
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(job.Message.Document), stdout, stderr
	cmd.Env, cmd.WaitDelay = buildEnvironment(os.Environ(), job.Message, registersFile, returnFile), outputCloseTimeout
	setProcessGroup(cmd)
	err = cmd.Run()
	switch {
	case stdout.overflowed:
		return result, fmt.Errorf("the command printed more than %s: print less, or raise --max-output", w.MaxOutput)
	case err != nil && !errors.Is(err, exec.ErrWaitDelay):
		return result, fmt.Errorf("%w%s", err, stderr.formatErrorSuffix())
	}
	result.Document = stdout.data
	if jsoncodec.IsValid(result.Document) {
		result.ContentType = api.TypeJSON
	}
	result.Returned, err = readReturnFile(returnFile)
	return result, err
}

// limitedBuffer buffers up to limit bytes. A write past limit calls onOverflow and fails.
type limitedBuffer struct {
	data       []byte
	limit      int
	onOverflow func()
	overflowed bool
}

func (b *limitedBuffer) Write(p []byte) (int, error) {
	if len(b.data)+len(p) > b.limit {
		b.overflowed = true
		b.onOverflow()
		return 0, runtime.ErrTooLarge
	}
	b.data = append(b.data, p...)
	return len(p), nil
}

// tailBuffer keeps the last stderrTailBytes written to it.
type tailBuffer struct{ data []byte }

func (t *tailBuffer) Write(p []byte) (int, error) {
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-stderrTailBytes):]
	return len(p), nil
}

// formatErrorSuffix returns ": " and the buffered text, or "" if there is none.
func (t *tailBuffer) formatErrorSuffix() string {
	if text := strings.TrimSpace(strings.ToValidUTF8(string(t.data), "?")); text != "" {
		return ": " + text
	}
	return ""
}
