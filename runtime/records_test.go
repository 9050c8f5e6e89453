package runtime_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/iotest"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

func (n testNode) putImportChannel(to string) {
	n.Helper()
	fields := []runtime.Field{{Name: "sku", Type: "string"}, {Name: "qty", Type: "integer"}}
	n.must(errorOf(n.rt.Channels().Put(n.Context(), "import", runtime.Settings{Processor: "csv", Retry: quickRetry, Records: &runtime.Records{Fields: fields, To: to}})))
}

// generateCSV returns a file in which every hundredth record is invalid, and the valid records as JSON Lines.
func generateCSV(count, width int) (file, accepted string) {
	var in, out strings.Builder
	in.WriteString("sku,qty\n")
	for i := range count {
		sku := fmt.Sprintf("s%0*d", width, i)
		if i%100 == 99 {
			fmt.Fprintf(&in, "%s,many\n", sku)
		} else {
			fmt.Fprintf(&in, "%s,%d\n", sku, i)
			fmt.Fprintf(&out, `{"sku":"%s","qty":%d}`+"\n", sku, i)
		}
	}
	return in.String(), out.String()
}

func (n testNode) readPayload(ref string) string {
	n.Helper()
	payload, err := n.rt.Outcomes().Payload(n.Context(), ref)
	n.must(err)
	content, err := io.ReadAll(payload)
	n.must(err)
	return string(content)
}

func formatRecordCounts(result runtime.Result) string {
	return result.Registers["called.records"] + "=" + result.Registers["called.accepted"] + "+" + result.Registers["called.rejected"]
}

func TestRecordFileIsReadInBatches(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Limits: runtime.Limits{Document: 6 * runtime.MiB}})
		n.putImportChannel("")
		for _, count := range []int{50, 200, 5_000, 7_000} {
			file, accepted := generateCSV(count, 1000)
			key := runtime.EmitOptions{IdempotencyKey: fmt.Sprint(count)}
			id, err := n.rt.EmitFrom(s.Context(), "import", strings.NewReader(file), -1, runtime.Message{}, key)
			s.must(err)
			expectEqual(s, "the duplicate's id", n.emit("import", file, key), id)
			status := n.await(id)
			expectEqual(s, "counts", formatRecordCounts(status.Result), fmt.Sprintf("%d=%d+%d", count, count-count/100, count/100))
			if count == 7_000 {
				status.Document = []byte(n.readPayload(status.DocumentRef))
			} else {
				expectBytes(s, "the result of a call", string(n.call("import", file).Document), accepted)
			}
			if count < 100 {
				n.expectResult(status.Result, "success", accepted)
				continue
			}
			n.expectResult(status.Result, "success,partial", accepted)
			expectEqual(s, "lines of the results file", strings.Count(n.readPayload(status.PayloadRef), "\n"), 1+count/100)
		}
		expectEqual(s, "outcomes", fmt.Sprint(n.countQueue("import", runtime.QueueSuccess), n.countQueue("import", runtime.QueueFailure)), "1 3")
	})
}

func TestRetryableErrorRejectsNoRecordAndRedriveRunsOnlyRejected(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var isFixed atomic.Bool
		var attemptedLines sync.Map
		done := newSink()
		n := s.openNode(runtime.Config{Limits: runtime.Limits{Effects: 40}, Functions: functions{"done": done.newFunction(), "line": newFunction(func(c *guest.Context) error {
			line := c.Register("record.line")
			if err := c.Emit("done", []byte(line)); err != nil {
				return err
			}
			if _, isRetry := attemptedLines.LoadOrStore(line, true); !isRetry && strings.HasSuffix(line, "3") {
				return guest.Retry(errors.New("outage"))
			}
			if line == "7" && !isFixed.Load() {
				return errors.New("unknown sku")
			}
			return nil
		})}})
		n.putImportChannel("line")
		file, _ := generateCSV(300, 3)
		status := n.await(n.emit("import", file))
		expectEqual(s, "counts", formatRecordCounts(status.Result), "300=296+4")
		expectContains(s, "the results file", n.readPayload(status.PayloadRef), "unknown sku")
		var expected []string
		for line := 2; line <= 301; line++ {
			if line != 7 && line%100 != 1 {
				expected = append(expected, fmt.Sprint(line))
			}
		}
		done.expectDocuments(n, "done", expected...)

		isFixed.Store(true)
		s.must(n.rt.Outcomes().Redrive(s.Context(), status.ID))
		expectEqual(s, "counts", formatRecordCounts(n.await(status.ID).Result), "300=297+3")
		done.expectDocuments(n, "done", "7")
	})
}

func TestRedriveResumesRecordFileAtFailedRecord(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var isFixed atomic.Bool
		done := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"done": done.newFunction(), "line": newFunction(func(c *guest.Context) error {
			if c.Register("record.line") == "4" && !isFixed.Load() {
				return guest.Retry(errors.New("outage"))
			}
			return c.Emit("done", []byte(c.Register("record.line")))
		})}})
		n.putImportChannel("line")
		n.patchChannel("import", `{"retry": {"maxAttempts": 2}}`)
		status := n.await(n.emit("import", "sku,qty\na,1\nb,x\nc,3\nd,4\n"))
		n.expectResult(status.Result, "fail_operation", "outage")
		expectEqual(s, "progress", fmt.Sprint(status.Progress.Records, status.Progress.Rejected), "2 1")
		isFixed.Store(true)
		s.must(n.rt.Outcomes().Redrive(s.Context(), status.ID))
		status = n.await(status.ID)
		expectEqual(s, "counts", formatRecordCounts(status.Result), "4=3+1")
		expectEqual(s, "lines of the results file", strings.Count(n.readPayload(status.PayloadRef), "\n"), 2)
		done.expectDocuments(n, "done", "2", "4", "5")
	})
}

func TestFailedUploadStoresNothing(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n := s.openNode(runtime.Config{Store: store, Limits: runtime.Limits{RecordFile: 4 * runtime.MiB}})
		n.putImportChannel("")
		file := bytes.Repeat([]byte("a,1\n"), 800_000)
		emit := func(r io.Reader, size int64) error {
			return errorOf(n.rt.EmitFrom(s.Context(), "import", r, size, runtime.Message{}))
		}
		n.expectError(emit(iotest.ErrReader(io.ErrClosedPipe), 5<<20), runtime.ErrTooLarge, "record file limit")
		n.expectError(emit(io.MultiReader(bytes.NewReader(file), bytes.NewReader(file)), -1), runtime.ErrTooLarge, "record file limit")
		if err := emit(io.MultiReader(bytes.NewReader(file), iotest.ErrReader(io.ErrUnexpectedEOF)), -1); !errors.Is(err, io.ErrUnexpectedEOF) {
			s.Fatalf("got %v for a truncated stream, expected %v", err, io.ErrUnexpectedEOF)
		}
		usage, err := store.Measure(s.Context(), runtime.DefaultTenant)
		s.must(err)
		if usage.Bytes >= 10_000 {
			s.Fatalf("got %d stored bytes, expected fewer than 10000", usage.Bytes)
		}
	})
}

func TestAnyProcessorCanRejectRecords(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		reviewer := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"reviewer": reviewer.newFunction(), "f": {
			Process: func(_ context.Context, c *guest.Context) error {
				if err := c.RejectRecord(3, []byte(`{"sku": "=cmd"}`), "unknown sku"); err != nil || string(c.Document()) != "fail" {
					return err
				}
				return errors.New("broken")
			},
			HandleResults: func(_ context.Context, c *guest.Context) error {
				file, err := c.ResultsFile()
				if string(c.Document()) == "override" {
					c.MarkSucceeded()
				}
				return errors.Join(err, c.Emit("reviewer", file))
			},
		}}})
		for document, edges := range map[string]string{"": "success,partial", "fail": "fail_operation"} {
			status := n.await(n.emit("f", document))
			expectEqual(s, "edges", strings.Join(status.Edges, ","), edges)
			file := n.readPayload(status.PayloadRef)
			expectEqual(s, "the handler's file", string(receive(s, reviewer).Document), file)
			expectContains(s, "the results file", file, "unknown sku")
			expectEqual(s, "unescaped formulas", strings.Count(file, "\n=cmd"), 0)
		}
		expectEqual(s, "payload reference after MarkSucceeded", n.await(n.emit("f", "override")).PayloadRef, "")
		expectEqual(s, "outcomes", fmt.Sprint(n.countQueue("f", runtime.QueueSuccess), n.countQueue("f", runtime.QueueFailure)), "1 2")
	})
}
