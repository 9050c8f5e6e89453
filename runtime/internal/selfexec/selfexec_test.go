package selfexec

import (
	"io"
	"os"
	"syscall"
	"testing"
)

const echoVariable = "SLUICE_TEST_ECHO"

func init() {
	RunIfChild(echoVariable, func() int {
		if _, err := io.Copy(os.Stdout, os.Stdin); err != nil {
			return 1
		}
		return 0
	})
}

func TestChildIgnoresShutdownSignals(t *testing.T) {
	checkError := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	command, err := NewCommand(t.Context(), echoVariable)
	checkError(err)
	stdin, err := command.StdinPipe()
	checkError(err)
	stdout, err := command.StdoutPipe()
	checkError(err)
	checkError(command.Start())
	checkEcho := func() {
		t.Helper()
		buffer := []byte{1}
		_, err := stdin.Write(buffer)
		checkError(err)
		_, err = io.ReadFull(stdout, buffer)
		checkError(err)
	}
	checkEcho()
	for _, signal := range []os.Signal{os.Interrupt, syscall.SIGTERM} {
		checkError(command.Process.Signal(signal))
		checkEcho()
	}
	checkError(stdin.Close())
	checkError(command.Wait())
}

func TestLibraryDoesNotStartItsHostProgram(t *testing.T) {
	for buildMode, isRefused := range map[string]bool{"exe": false, "pie": false, "": false, "c-shared": true, "c-archive": true} {
		if _, err := findExecutable(buildMode); (err != nil) != isRefused {
			t.Errorf("-buildmode=%s: got the error %v, expected one: %t", buildMode, err, isRefused)
		}
	}
}
