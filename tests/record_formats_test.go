package tests

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice/sluice/tests/harness"
)

func TestCLIReadsFixedLengthFiles(t *testing.T) {
	node := harness.Start(t, harness.Options{})
	shell, path := node.Shell(), filepath.Join(t.TempDir(), "payments.txt")
	emit := func(content string, flags ...string) harness.Output {
		harness.RequireNoError(t, os.WriteFile(path, []byte(content), 0o600))
		return shell.Run(t, append([]string{"emit", "bank", path}, flags...)...)
	}
	const fields = `records.fields=[{"name": "name", "start": 1, "length": 10},
		{"name": "amount", "start": 11, "length": 8, "type": "decimal", "decimals": 2, "sign": "overpunch"}]`
	const annJSON, joseJSON = `{"name":"Ann Lee","amount":-123.41}` + "\n", `{"name":"José Lim","amount":1250.00}` + "\n"
	expectOutput(t, shell.Run(t, "channel", "set", "bank", "--replace", "processor=fixed-length", fields), 0, "", "")
	expectOutput(t, emit("Jos\xe9 Lim  00125000\n", "--wait", "--content-type", "text/plain; charset=windows-1252"), 0, joseJSON, "")
	expectOutput(t, emit("\x1f\x8b\x08", "--wait"), 3, "", "compressed")

	id := strings.TrimSpace(emit("Ann Lee   0001234J\nJosé Lim 00125000\n").Stdout)
	expectOutput(t, shell.Run(t, "status", "--wait", id), 0, annJSON, "records.unit")
	expectOutput(t, shell.Run(t, "channel", "set", "bank", "records.unit=bytes", "records.recordLength=18"), 0, "", "")
	expectOutput(t, shell.Run(t, "queue", "redrive", id), 0, "", "")
	expectOutput(t, shell.Run(t, "status", "--wait", id), 0, annJSON+joseJSON, "")
	expectOutput(t, emit("Ann Lee   0001234JJosé Lim 00125000", "--wait"), 0, annJSON+joseJSON, "")
}
