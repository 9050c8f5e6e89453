// Package testprograms lets `make test` pass, and name the tests that it skipped, on a machine where it could not install a program.
package testprograms

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

// Require skips the test if `make test` reported program as missing, and appends the test's name
// to the report that it prints. Outside `make test` nothing is skipped, so a missing program fails the test.
func Require(t testing.TB, program string) {
	t.Helper()
	if !slices.Contains(strings.Fields(os.Getenv("SLUICE_MISSING_PROGRAMS")), program) {
		return
	}
	directory, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	report, err := os.OpenFile(os.Getenv("SLUICE_SKIP_REPORT"), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer report.Close()
	if _, err := fmt.Fprintf(report, "%s: %s (needs %s)\n", filepath.Base(directory), t.Name(), program); err != nil {
		t.Fatal(err)
	}
	t.Skipf("%s is not installed", program)
}
