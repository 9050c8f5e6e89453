package client_test

import (
	"os/exec"
	"strings"
	"testing"
)

func TestClientDoesNotImportRuntimeOrStores(t *testing.T) {
	output, err := exec.CommandContext(t.Context(), "go", "list", "-deps", ".").CombinedOutput()
	if err != nil {
		t.Fatalf("go list -deps: %v\n%s", err, output)
	}
	dependencies := string(output)
	if !strings.Contains(dependencies, "/sluice/runtime/model\n") {
		t.Fatalf("the dependencies do not include runtime/model:\n%s", dependencies)
	}
	for dependency := range strings.Lines(dependencies) {
		for _, forbidden := range []string{"wazero", "redis", "bbolt", "/sluice/runtime\n", "/sluice/queues"} {
			if strings.Contains(dependency, forbidden) {
				t.Errorf("the client depends on %s, expected no package that matches %q", strings.TrimSpace(dependency), forbidden)
			}
		}
	}
}
