package main

import (
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"time"
)

const peerStartTimeout = time.Minute

// findFreePort returns a loopback port that was unused a moment ago.
func (e *env) findFreePort() int {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	e.check(err)
	defer listener.Close()
	return listener.Addr().(*net.TCPAddr).Port
}

// startPeerServer runs cmd until the scenario ends, and returns once checkReady succeeds.
func (e *env) startPeerServer(cmd *exec.Cmd, checkReady func() error) {
	log, err := os.Create(filepath.Join(e.TempDir(), "server.log"))
	e.check(err)
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	e.check(cmd.Start())
	e.Cleanup(func() {
		_ = cmd.Process.Signal(os.Interrupt) // It fails only if the process has exited.
		_ = cmd.Wait()
	})
	deadline := time.Now().Add(peerStartTimeout)
	for err = checkReady(); err != nil; err = checkReady() {
		if time.Now().After(deadline) {
			output, _ := os.ReadFile(log.Name())
			e.Fatalf("%s was not ready after %s: %v\n%s", cmd.Path, peerStartTimeout, err, output)
		}
		time.Sleep(100 * time.Millisecond)
	}
}
