package tests

import (
	"bufio"
	"cmp"
	"encoding/csv"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/creack/pty"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/tests/harness"
)

// lineGuest emits each record's line number to "booked". The entry stall first loops forever at a sku that starts with "!".
const lineGuest = `(module
  (import "sluice_v1" "document_read" (func $read (param i32 i32) (result i32)))
  (import "sluice_v1" "register_get" (func $get (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "emit" (func $emit (param i32 i32 i32 i32) (result i32)))
  (import "sluice_v1" "log" (func $log (param i32 i32 i32)))
  (memory (export "memory") 1)
  (data (i32.const 0) "record.line")
  (data (i32.const 16) "booked")
  (data (i32.const 32) "stalled")
  (func $process (export "process") (result i32)
    (call $emit (i32.const 16) (i32.const 6) (i32.const 64) (call $get (i32.const 0) (i32.const 11) (i32.const 64) (i32.const 32))))
  (func (export "stall") (result i32)
    (drop (call $read (i32.const 1024) (i32.const 1024)))
    (if (i32.eq (i32.load8_u (i32.const 1032)) (i32.const 33))
      (then (call $log (i32.const 1) (i32.const 32) (i32.const 7)) (loop $forever (br $forever))))
    (call $process)))`

const (
	rowBytes    = 500
	orderFields = `records.fields=[{"name": "sku"}, {"name": "qty", "type": "integer"}]`
)

// writeOrderFile writes a CSV file of about size bytes, whose middle row stalls, and returns the line numbers of its valid and invalid rows.
func writeOrderFile(t *testing.T, size runtime.Size) (path string, valid, invalid []int) {
	t.Helper()
	file, err := os.Create(filepath.Join(t.TempDir(), "orders.csv"))
	harness.RequireNoError(t, err)
	defer file.Close()
	out, rows := bufio.NewWriter(file), int(size/rowBytes)
	fmt.Fprintln(out, "sku,qty")
	for line := 2; line < 2+rows; line++ {
		mark, qty := "s", "1234"
		switch {
		case line == rows/2:
			mark, valid = "!", append(valid, line)
		case line%97 == 0:
			qty, invalid = "many", append(invalid, line)
		default:
			valid = append(valid, line)
		}
		fmt.Fprintf(out, "%s%0*d,%s\n", mark, rowBytes-7, line, qty)
	}
	harness.RequireNoError(t, out.Flush())
	return file.Name(), valid, invalid
}

// SLUICE_TEST_FILE_SIZE, such as 200MB, sets the size of the file.
func TestRecordFileSurvivesKill(t *testing.T) {
	size, err := runtime.ParseSize(cmp.Or(os.Getenv("SLUICE_TEST_FILE_SIZE"), "3MiB"))
	harness.RequireNoError(t, err)
	path, valid, invalid := writeOrderFile(t, size)
	harness.ForEachStore(t, func(t *testing.T, options harness.Options) {
		options.Args = []string{"--lease", "1s"}
		node, module, ctx := harness.Start(t, options), guestbuild.AssembleWAT(t, lineGuest), t.Context()
		_, err := node.Client.Deploy(ctx, "line", module, "stall")
		harness.RequireNoError(t, err)
		shell := node.Shell()
		expectOutput(t, shell.Run(t, "channel", "set", "booked", "--replace", "processor=external"), 0, "", "")
		expectOutput(t, shell.Run(t, "channel", "set", "orders", "--replace", "processor=csv", "records.to=line", orderFields), 0, "", "")

		start := time.Now()
		id := strings.TrimSpace(shell.Run(t, "emit", "orders", path).Stdout)
		uploaded := time.Since(start)
		node.Log.WaitForMatch(t, "stalled")
		status, err := node.Client.Status(ctx, id)
		if p := status.Progress; err != nil || p == nil || p.Read == 0 || p.Read > p.Size/2 {
			t.Fatalf("before the kill: %+v, %v", p, err)
		}
		waitForProgressBar(t, shell, fmt.Sprintf("%d records, %d rejected", status.Progress.Records, status.Progress.Rejected), "status", "--wait", id)
		// The stalled call keeps its version, so only the next process gets past it.
		node.Deploy("line", module)
		node.Kill()

		node.Start()
		status, err = node.Client.Await(harness.NewContext(t), id)
		harness.RequireNoError(t, err)
		t.Logf("%d records: uploaded in %s, done in %s", len(valid)+len(invalid), uploaded, time.Since(start))
		got := fmt.Sprint(status.Edges, status.Registers["called.accepted"], "+", status.Registers["called.rejected"], "=", status.Registers["called.records"])
		if expected := fmt.Sprintf("[success partial]%d+%d=%d", len(valid), len(invalid), len(valid)+len(invalid)); got != expected {
			t.Fatalf("got %s %s, expected %s", got, status.ErrorDetail, expected)
		}
		if lines := downloadRejectedLines(t, node, status.PayloadRef); !slices.Equal(lines, invalid) {
			t.Errorf("the results file has %d rows, expected the %d invalid ones in order", len(lines), len(invalid))
		}
		if lines := listBookedLines(t, node); !slices.Equal(lines, valid) {
			t.Errorf("there are %d effects, expected one for each of the %d valid rows in order", len(lines), len(valid))
		}
	})
}

// waitForProgressBar runs a command on a terminal until it shows a progress bar that contains text.
func waitForProgressBar(t *testing.T, shell harness.Shell, text string, args ...string) {
	t.Helper()
	cmd := exec.CommandContext(harness.NewContext(t), harness.BuildBinary(t), args...)
	cmd.Env, cmd.Stdout = append([]string{"SLUICE_DATA=" + t.TempDir()}, shell.Env...), new(strings.Builder)
	terminal, err := pty.Start(cmd)
	harness.RequireNoError(t, err)
	defer func() { _, _, _ = cmd.Process.Kill(), cmd.Wait(), terminal.Close() }()
	for screen := bufio.NewReader(terminal); ; {
		frame, err := screen.ReadString('|')
		harness.RequireNoError(t, err)
		if strings.Contains(frame, text) && strings.HasSuffix(frame, "% |") {
			return
		}
	}
}

func parseLineNumber(t *testing.T, text string) int {
	t.Helper()
	line, err := strconv.Atoi(text)
	harness.RequireNoError(t, err)
	return line
}

func downloadRejectedLines(t *testing.T, node *harness.Node, ref string) (lines []int) {
	t.Helper()
	got := node.Shell().Run(t, "download", ref)
	rows, err := csv.NewReader(strings.NewReader(strings.TrimPrefix(got.Stdout, "\ufeff"))).ReadAll()
	if err != nil || got.ExitCode != 0 {
		t.Fatalf("download: %v %s", err, got.Stderr)
	}
	for _, row := range rows[1:] {
		lines = append(lines, parseLineNumber(t, row[slices.Index(rows[0], "_line")]))
	}
	return lines
}

func listBookedLines(t *testing.T, node *harness.Node) (lines []int) {
	t.Helper()
	for options := (runtime.PageOptions{Limit: 1000}); ; {
		page, err := node.Client.Outcomes().List(harness.NewContext(t), "booked", runtime.QueueWork, options)
		harness.RequireNoError(t, err)
		for _, item := range page.Items {
			lines = append(lines, parseLineNumber(t, string(item.Input.Document)))
		}
		options.Cursor = page.Next
		if page.Next == "" {
			return lines
		}
	}
}

func TestRecordFileCommands(t *testing.T) {
	shell := harness.Start(t, harness.Options{Args: []string{"--max-document", "1KiB", "--max-record-file", "17MiB"}}).Shell()
	expectOutput(t, shell.Run(t, "channel", "set", "orders", "--replace", "processor=csv", "records.to=17", orderFields), 0, `"to": "17"`, "")
	expectOutput(t, shell.Run(t, "channel", "set", "orders", "records.to=null", "records.separator=;", "records.decimalMark=,"), 0, `"qty"`, "")

	shell.Stdin = "sku;qty\nb;many\n" + strings.Repeat("a;1\n", 500)
	records := strings.Repeat(`{"sku":"a","qty":1}`+"\n", 500)
	got := shell.Run(t, "emit", "orders", "--wait")
	expectOutput(t, got, 0, records, "results file: sluice download ")
	_, hint, _ := strings.Cut(got.Stderr, "sluice download ")
	ref, saved := strings.Fields(hint)[0], filepath.Join(t.TempDir(), "results.csv")
	expectOutput(t, shell.Run(t, "download", ref, saved), 0, "", "")
	expectOutput(t, shell.Run(t, "download", ref, saved), 1, "", "exists")
	expectOutput(t, shell.Run(t, "emit", "orders", saved, "--wait"), 0, "", "called.rejected=1")
	expectOutput(t, shell.Run(t, "download", ref+"x"), 1, "", "no payload")
	expectOutput(t, shell.Run(t, "request", "orders"), 0, records, "results file: ")

	// Streamed from a pipe or a file, the input must hash the same, or the idempotency key would be rejected.
	expectOutput(t, shell.Run(t, "channel", "pause", "orders"), 0, "", "")
	shell.Stdin = "sku;qty\n" + strings.Repeat("a;1\n", 4<<20)
	id := shell.Run(t, "emit", "orders", "--idempotency-key", "large").Stdout
	expectOutput(t, shell.Run(t, "emit", "orders", writeTempFile(t, "large", []byte(shell.Stdin)), "--idempotency-key", "large"), 0, cmp.Or(id, "an id"), "")
	expectOutput(t, shell.Run(t, "emit", "orders", writeTempFile(t, "larger.csv", make([]byte, 18<<20))), 1, "", "record file limit of 17MiB")
}
