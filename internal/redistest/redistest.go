// Package redistest runs private Redis servers, standalone, under Sentinel or as a Cluster, for a test or a benchmark.
package redistest

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"

	"github.com/redis/go-redis/v9"
)

const (
	waitTimeout     = 30 * time.Second
	maxPortAttempts = 10
)

var errPortTaken = errors.New("the port is taken")

// TB is the part of testing.TB that a Server uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Server is one redis-server on a loopback port. Its methods are for one
// goroutine at a time, and fail the test on an error.
type Server struct {
	t       TB
	options Options
	dir     string
	port    int
	// roleArgs returns the first command-line arguments. It is called before each launch.
	roleArgs func(*Server) []string
	admin    *redis.Client

	process *os.Process // nil while stopped
	exited  chan struct{}
}

// Start runs a server until the test ends. It has no persistence unless args, which override the defaults, enable it.
func Start(t TB, args ...string) *Server {
	t.Helper()
	return StartWithOptions(t, Options{Args: args})
}

// StartWithOptions is Start with Options.
func StartWithOptions(t TB, options Options) *Server {
	t.Helper()
	return startServer(t, options, standaloneArgs)
}

func standaloneArgs(*Server) []string { return nil }

func startServer(t TB, options Options, roleArgs func(*Server) []string) *Server {
	t.Helper()
	s := &Server{t: t, options: options, dir: t.TempDir(), roleArgs: roleArgs}
	t.Cleanup(s.Kill)
	// Another process can take a port after findFreePort returns it and before Redis binds it.
	err := errPortTaken
	for attempt := 0; attempt < maxPortAttempts && errors.Is(err, errPortTaken); attempt++ {
		s.port, err = findFreePort()
		if err == nil {
			err = s.launch()
		}
	}
	s.requireSuccess("start", err)
	s.admin = redis.NewClient(&redis.Options{
		Addr: joinAddresses([]*Server{s}), TLSConfig: options.TLS.clientConfig(options.CertificateHost), Protocol: 2, DisableIdentity: true, ReadTimeout: waitTimeout,
	})
	t.Cleanup(func() { _ = s.admin.Close() })
	return s
}

// Addr is the server's host and port.
func (s *Server) Addr() string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(s.port)) }

// URL is the server's redis:// address, with durability=relaxed unless the server is Durable.
func (s *Server) URL() string { return s.ProxyURL(s.Addr()) }

// ProxyURL is URL for a proxy at address that forwards to the server.
func (s *Server) ProxyURL(address string) string { return s.options.buildURL("", address) }

// Start runs a stopped or killed server again, on the same port and files.
func (s *Server) Start() {
	s.t.Helper()
	if s.process != nil {
		s.requireSuccess("restart", errors.New("it is still running"))
	}
	err := s.launch()
	for deadline := time.Now().Add(waitTimeout); errors.Is(err, errPortTaken) && time.Now().Before(deadline); {
		time.Sleep(50 * time.Millisecond)
		err = s.launch()
	}
	s.requireSuccess("restart", err)
}

// Restart kills the server and starts it again.
func (s *Server) Restart() {
	s.t.Helper()
	s.Kill()
	s.Start()
}

// Stop shuts the server down gracefully, and waits for it.
func (s *Server) Stop() {
	s.t.Helper()
	s.Resume()
	s.sendSignal(os.Interrupt)
	select {
	case <-s.exited:
		s.process = nil
	case <-time.After(waitTimeout):
		s.requireSuccess("stop", errors.New("it did not exit"))
	}
}

// Kill ends the server as a crash would, if it is running, and waits for it.
func (s *Server) Kill() {
	if s.process != nil {
		_ = s.process.Kill() // It fails only when the process has already exited.
		<-s.exited
		s.process = nil
	}
}

// Pause suspends the server: its connections stay open, and it sends no replies.
func (s *Server) Pause() {
	s.t.Helper()
	s.sendSignal(pauseSignal)
}

// Resume undoes Pause.
func (s *Server) Resume() {
	s.t.Helper()
	s.sendSignal(resumeSignal)
}

func (s *Server) sendSignal(signal os.Signal) {
	s.t.Helper()
	if s.process == nil {
		s.requireSuccess("signal", errors.New("it is not running"))
	}
	s.requireSuccess("signal", s.process.Signal(signal))
}

func (s *Server) requireSuccess(action string, err error) {
	s.t.Helper()
	if err != nil {
		s.t.Fatalf("cannot %s redis-server: %v", action, err)
	}
}

func (s *Server) launch() error {
	log, err := os.Create(filepath.Join(s.dir, "redis.log"))
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(cmp.Or(s.options.Program, "redis-server"), append(s.roleArgs(s), s.options.buildArgs(s)...)...)
	cmd.Stdout, cmd.Stderr = log, log
	killOnParentExit(cmd)

	started, exited := make(chan error), make(chan struct{})
	go func() {
		// Linux signals the child when the thread that started it ends, so keep that thread.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		defer close(exited)
		err := cmd.Start()
		started <- err
		if err == nil {
			_ = cmd.Wait() // The log says more than the exit status.
		}
	}()
	if err := <-started; err != nil {
		return fmt.Errorf("%w (`make tools` installs it)", err)
	}
	s.process, s.exited = cmd.Process, exited

	for deadline := time.Now().Add(waitTimeout); !isReady(log.Name()); {
		select {
		case <-time.After(2 * time.Millisecond):
			if time.Now().Before(deadline) {
				continue
			}
		case <-exited:
		}
		s.Kill()
		output, _ := os.ReadFile(log.Name())
		if strings.Contains(string(output), "already in use") {
			return errPortTaken
		}
		return fmt.Errorf("it never became ready:\n%s", output)
	}
	return nil
}

// isReady reads the log, since a reply on the port could come from another process that bound it first.
func isReady(logPath string) bool {
	output, _ := os.ReadFile(logPath)
	return strings.Contains(string(output), "Ready to accept connections") || strings.Contains(string(output), "+monitor master")
}

func findFreePort() (int, error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port, nil
}
