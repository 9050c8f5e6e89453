// Package demoshell builds Sluice and runs its commands for a demonstration, printing each of them.
package demoshell

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"syscall"
)

// Shell prints and runs commands in the repository root.
type Shell struct {
	Root string
	// TempDirectory has the binary, and the server's data in DataDirectory.
	TempDirectory, DataDirectory string
	// ServerURL is set by Serve.
	ServerURL string

	ctx    context.Context
	binary string
}

// Main calls run with a context that Ctrl-C cancels, and exits with 1 if it fails.
func Main(run func(ctx context.Context) error) {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx)
	stop()
	if err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

// Run builds the sluice binary in a temporary directory, calls steps, and removes the directory.
func Run(ctx context.Context, steps func(*Shell) error) error {
	root, err := exec.CommandContext(ctx, "go", "list", "-m", "-f", "{{.Dir}}", "github.com/sluice/sluice").Output()
	if err != nil {
		return fmt.Errorf("cannot find the source (%w): run the demo inside a clone", err)
	}
	tempDirectory, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(tempDirectory)
	sh := &Shell{
		Root: strings.TrimSpace(string(root)), TempDirectory: tempDirectory, DataDirectory: filepath.Join(tempDirectory, "data"),
		// Windows needs the .exe suffix, which is harmless elsewhere.
		ctx: ctx, binary: filepath.Join(tempDirectory, "sluice.exe"),
	}
	if err := sh.build(); err != nil {
		return err
	}
	return steps(sh)
}

// PrintHeading prints the title of a step.
func PrintHeading(text string) { fmt.Printf("\n# %s\n", text) }

func (sh *Shell) build() error {
	PrintHeading("Build the binary")
	fmt.Println("$ go build ./cmd/sluice")
	cmd := exec.CommandContext(sh.ctx, "go", "build", "-buildvcs=false", "-o", sh.binary, "./cmd/sluice")
	cmd.Dir, cmd.Stderr = sh.Root, os.Stderr
	return cmd.Run()
}

// newCommand prints and returns a sluice command, without the user's SLUICE_* and OTEL_* variables, which may name real servers.
func (sh *Shell) newCommand(args ...string) *exec.Cmd {
	fmt.Println("$ sluice", strings.Join(args, " "))
	cmd := exec.CommandContext(sh.ctx, sh.binary, args...)
	cmd.Dir = sh.Root
	cmd.Env = slices.DeleteFunc(os.Environ(), func(entry string) bool {
		return strings.HasPrefix(entry, "SLUICE_") || strings.HasPrefix(entry, "OTEL_")
	})
	cmd.Env = append(cmd.Env, "SLUICE_DATA="+sh.DataDirectory)
	return cmd
}

// RunSluice runs a command, checks that it exits with expectedStatus, and returns its standard output.
func (sh *Shell) RunSluice(expectedStatus int, args ...string) (string, error) {
	cmd := sh.newCommand(args...)
	cmd.Stderr = os.Stdout
	output, err := cmd.Output()
	text := strings.TrimSpace(string(output))
	if text != "" {
		fmt.Println(text)
	}
	if got := cmd.ProcessState.ExitCode(); got != expectedStatus {
		return "", errors.Join(fmt.Errorf("sluice %s exited with %d, not %d", args[0], got, expectedStatus), err)
	}
	return text, nil
}

// Serve runs sluice serve with flags, on a free loopback port, until steps returns.
func (sh *Shell) Serve(steps func() error, flags ...string) error {
	stop, err := sh.startServer(flags)
	if err != nil {
		return err
	}
	return errors.Join(steps(), stop())
}

var listeningLine = regexp.MustCompile(`msg=listening .*url=(\S+)`)

// startServer starts the server and waits until it listens. stop prints the rest of its log.
func (sh *Shell) startServer(flags []string) (stop func() error, err error) {
	PrintHeading("Start a server on the disk store")
	cmd := sh.newCommand(append([]string{"serve", "--listen", "127.0.0.1:0"}, flags...)...)
	pipe, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	lines := bufio.NewScanner(pipe)
	for sh.ServerURL == "" {
		if !lines.Scan() {
			return nil, errors.Join(errors.New("the server did not start"), cmd.Wait())
		}
		fmt.Println(lines.Text())
		if match := listeningLine.FindStringSubmatch(lines.Text()); match != nil {
			sh.ServerURL = match[1]
		}
	}
	return func() error {
		PrintHeading("Stop the server. Its log:")
		if runtime.GOOS == "windows" { // Windows has no SIGTERM.
			defer func() { _ = cmd.Wait() }()
			return cmd.Process.Kill()
		}
		err := cmd.Process.Signal(syscall.SIGTERM)
		for lines.Scan() {
			fmt.Println(lines.Text())
		}
		return errors.Join(err, cmd.Wait())
	}, nil
}
