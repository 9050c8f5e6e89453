package main

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/json/jsontext"
	"encoding/json/v2"
	"fmt"
	"io"
	"maps"
	"math"
	"os"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/mattn/go-isatty"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/printable"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

// escapeControls escapes the characters of text that could control a terminal or start a new line.
func escapeControls(text string) string { return printable.Escape(text) }

// escapeError is escapeControls, but keeps the line break before each indented line, such as a stack frame. An indented line
// cannot be mistaken for a field.
func escapeError(text string) string { return printable.EscapeExcept(text, "\n    ") }

// printField prints "label: text" on standard error, unless text is empty.
func printField(label, text string) {
	if text != "" {
		fmt.Fprintf(os.Stderr, "%s: %s\n", label, escapeError(text))
	}
}

// printWarnings prints warnings on standard error, prefixed with resource if that is not empty.
func printWarnings(resource string, warnings []string) {
	for _, warning := range warnings {
		printField("warning", strings.TrimPrefix(resource+": "+warning, ": "))
	}
}

func printJSON[T any](value T) error {
	return json.MarshalEncode(jsontext.NewEncoder(os.Stdout, jsoncodec.Options, jsontext.WithIndent("  ")), value)
}

func newTable() *tabwriter.Writer { return tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0) }

func printDocument(document []byte) error { return printStream(bytes.NewReader(document)) }

// printStream copies document to standard output. If that is a terminal, it escapes control characters.
func printStream(document io.Reader) error {
	if !isatty.IsTerminal(os.Stdout.Fd()) {
		_, err := io.Copy(os.Stdout, document)
		return err
	}
	lines := bufio.NewScanner(document)
	lines.Buffer(nil, math.MaxInt)
	for lines.Scan() {
		cells := strings.Split(lines.Text(), "\t")
		for i, cell := range cells {
			cells[i] = escapeControls(cell)
		}
		if _, err := fmt.Println(strings.Join(cells, "\t")); err != nil {
			return err
		}
	}
	return lines.Err()
}

// truncateValue returns the first 200 characters of value, and its size if it is longer.
func truncateValue(value []byte) string {
	start := fmt.Sprintf("%.200s", value)
	if len(start) < len(value) {
		return fmt.Sprintf("%s... (%d bytes)", start, len(value))
	}
	return start
}

func formatTime(t time.Time) string {
	if t.IsZero() {
		return "-"
	}
	return t.Format(time.RFC3339)
}

func (a *app) printResult(result runtime.Result) error {
	if a.json {
		return getExitError(result, printJSON(api.NewResult(result, api.EncodeReadable)))
	}
	for _, line := range result.Logs {
		printField("log", fmt.Sprintf("%s %s %s: %s", formatTime(line.Time), line.Level, line.Channel, line.Text))
	}
	printField("edges", strings.Join(result.Edges, ", "))
	for _, name := range slices.Sorted(maps.Keys(result.Registers)) {
		printField("register", name+"="+result.Registers[name])
	}
	printField("error", result.ErrorDetail)
	return getExitError(result, printDocument(result.Document))
}

func (a *app) printStatus(ctx context.Context, c *client.Client, status runtime.Status) error {
	if a.json {
		return getExitError(status.Result, printJSON(api.NewStatus(status, api.EncodeReadable)))
	}
	printField("channel", status.Channel)
	printField("state", string(status.State))
	printField("attempts", strconv.Itoa(status.Attempts))
	printField("version", status.Version)
	for _, wait := range status.Awaits {
		printField("waiting for", strings.TrimSpace(fmt.Sprintf("%s %s%s %s", wait.Kind, wait.Config, wait.Channel, wait.RequestID)))
		printField("key", wait.Key)
		printField("since", formatTime(wait.Since))
		printField("deadline", formatTime(wait.Deadline))
	}
	if status.WaitingFor == nil && !status.NotBefore.IsZero() {
		printField("not before", status.NotBefore.Format(time.RFC3339))
	}
	for _, attempt := range status.History {
		printField("earlier attempt", fmt.Sprintf("%s on %s: %s", formatTime(attempt.Ended), cmp.Or(attempt.Node, "-"), attempt.Error))
		if edit := attempt.Edit; edit != nil {
			printField("edited", fmt.Sprintf("%s by %s: %s", formatTime(edit.Time), cmp.Or(edit.Principal, "-"), strings.Join(edit.Replaced, ", ")))
		}
	}
	printField("parent", status.Parent)
	for _, child := range status.Children {
		printField("child", child)
	}
	printField("blocked by", status.BlockedBy)
	if limited := status.Limited; limited != nil {
		printField("limited by", string(limited.Reason))
		if !limited.Until.IsZero() {
			printField("until", formatTime(limited.Until))
		}
		if limited.Throttles > 0 {
			printField("throttles", fmt.Sprint(limited.Throttles))
		}
	}
	printWarnings("", status.Warnings)
	if p := status.Progress; p != nil {
		printField("progress", fmt.Sprintf("%d%%, %s", 100*p.Read/max(p.Size, 1), formatRecordCounts(p)))
	}
	return a.printOutcome(ctx, c, status)
}

// printOutcome is printResult for a stored message, which may have files.
func (a *app) printOutcome(ctx context.Context, c *client.Client, status runtime.Status) error {
	if status.PayloadRef != "" {
		printField("results file", "sluice download "+status.PayloadRef+" results.csv")
	}
	resultErr := a.printResult(status.Result)
	if status.DocumentRef == "" {
		return resultErr
	}
	return cmp.Or(downloadPayload(ctx, c, status.DocumentRef, "-"), resultErr)
}

// getExitError returns printErr or, if that is nil and result is a failure, errFailureEdge.
func getExitError(result runtime.Result, printErr error) error {
	if printErr == nil && len(result.Edges) > 0 && !result.Succeeded() {
		return errFailureEdge
	}
	return printErr
}

// printLine prints value if --json is set, and otherwise text and a newline.
func (a *app) printLine[T any](value T, text string) error {
	if a.json {
		return printJSON(value)
	}
	_, err := fmt.Println(text)
	return err
}

// truncateCell escapes text and returns its first 120 characters.
func truncateCell(text string) string { return fmt.Sprintf("%.120s", escapeControls(text)) }
