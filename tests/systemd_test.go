package tests

import (
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/testprograms"
	"github.com/sluice/sluice/tests/harness"
)

func TestDocumentedSystemdUnitIsValid(t *testing.T) {
	t.Parallel()
	testprograms.Require(t, "systemd-analyze")
	page, err := os.ReadFile("../docs/operations/production.md")
	harness.RequireNoError(t, err)
	match := regexp.MustCompile("(?s)```ini\n(.*?)```").FindSubmatch(page)
	if match == nil {
		t.Fatal("production.md has no ini block, expected the unit")
	}
	// systemd-analyze checks that the executable exists.
	unit := strings.ReplaceAll(string(match[1]), "/usr/local/bin/sluice", harness.BuildBinary(t))
	output, err := exec.CommandContext(harness.NewContext(t), "systemd-analyze", "verify", "--man=no", writeTempFile(t, "sluice.service", []byte(unit))).CombinedOutput()
	// An unknown setting is only a warning.
	if err != nil || strings.Contains(string(output), "sluice.service") {
		t.Fatalf("got %v and the output %s, expected no finding", err, output)
	}
}
