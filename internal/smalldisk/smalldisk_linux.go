package smalldisk

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"testing"
)

const directoryVariable = "SLUICE_TEST_SMALL_DISK"

// Run calls test with the directory of an empty tmpfs of sizeBytes. It
// runs t, a top-level test, again in a child process with a private mount namespace.
func Run(t *testing.T, sizeBytes int, test func(directory string)) {
	if directory := os.Getenv(directoryVariable); directory != "" {
		if err := syscall.Mount("none", directory, "tmpfs", 0, fmt.Sprint("size=", sizeBytes)); err != nil {
			t.Skipf("this system lets no user mount a tmpfs: %v", err)
		}
		test(directory)
		return
	}
	child := exec.CommandContext(t.Context(), "/proc/self/exe", "-test.run=^"+t.Name()+"$", "-test.v")
	child.Env = append(os.Environ(), directoryVariable+"="+t.TempDir())
	child.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	output, err := child.CombinedOutput()
	if child.Process == nil || bytes.Contains(output, []byte("--- SKIP")) {
		t.Skipf("a small disk needs user namespaces: %v\n%s", err, output)
	}
	if err != nil {
		t.Fatalf("%v\n%s", err, output)
	}
}

// Fill takes all the free space of the file system, with a new file in directory.
func Fill(t *testing.T, directory string) {
	t.Helper()
	file, err := os.CreateTemp(directory, "filler-*")
	if err != nil {
		t.Fatal(err)
	}
	defer file.Close()
	for block := make([]byte, 1<<20); err == nil; {
		_, err = file.Write(block)
	}
	if !errors.Is(err, syscall.ENOSPC) {
		t.Fatalf("filling the disk: error = %v, expected ENOSPC", err)
	}
}
