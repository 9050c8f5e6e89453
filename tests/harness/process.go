package harness

import (
	"context"
	"os"
	"os/exec"
	"testing"
	"time"
)

// Process is a sluice command that runs in the background.
type Process struct {
	Log *Log

	t   testing.TB
	cmd *exec.Cmd
}

// Start runs a command until the test ends. A test that fails shows its log.
func (s Shell) Start(t testing.TB, args ...string) *Process {
	t.Helper()
	cmd := s.newCommand(context.Background(), t, args)
	log := newLog()
	cmd.Stderr = log
	RequireNoError(t, cmd.Start())
	go func() {
		_ = cmd.Wait() // Wait reports the status
		close(log.ended)
	}()
	t.Cleanup(func() {
		_ = cmd.Process.Kill() // it may have exited
		<-log.ended
		if t.Failed() {
			t.Logf("the log of process %d:\n%s", cmd.Process.Pid, log)
		}
	})
	return &Process{Log: log, t: t, cmd: cmd}
}

// PID returns the process id.
func (p *Process) PID() int { return p.cmd.Process.Pid }

// Signal sends the process a signal, and does not wait.
func (p *Process) Signal(signal os.Signal) {
	p.t.Helper()
	RequireNoError(p.t, p.cmd.Process.Signal(signal))
}

// Wait returns the exit status once the process has ended: -1 if a signal ended it.
func (p *Process) Wait() int {
	p.t.Helper()
	select {
	case <-p.Log.ended:
	case <-time.After(Timeout):
		p.t.Fatal("the process did not exit")
	}
	return p.cmd.ProcessState.ExitCode()
}

// Kill sends SIGKILL and waits for the process to exit.
func (p *Process) Kill() {
	p.t.Helper()
	p.Signal(os.Kill)
	p.Wait()
}
