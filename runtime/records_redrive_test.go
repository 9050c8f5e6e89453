package runtime_test

import (
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/runtime"
)

const stringQuantities = `{"records": {"fields": [{"name": "sku"}, {"name": "qty"}]}}`

func (n testNode) redriveAndAwait(id string, options ...runtime.RedriveOptions) runtime.Status {
	n.Helper()
	n.must(n.rt.Outcomes().Redrive(n.Context(), id, options...))
	status := n.await(id)
	if status.DocumentRef != "" {
		status.Document = []byte(n.readPayload(status.DocumentRef))
	}
	return status
}

func TestRedriveKeepsAcceptedRecords(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Limits: runtime.Limits{Document: runtime.MiB}})
		// The output is inline, in chunks, and larger than the document limit.
		for _, rowCount := range []int{100, 600, 3000} {
			n.putImportChannel("")
			file, expected := generateCSV(rowCount, 1000)
			id := n.await(n.emit("import", file)).ID
			for _, restart := range []bool{false, true} {
				status := n.redriveAndAwait(id, runtime.RedriveOptions{Restart: restart})
				n.expectResult(status.Result, "success,partial", expected)
				expectEqual(s, "counts", formatRecordCounts(status.Result), fmt.Sprintf("%d=%d+%d", rowCount, rowCount-rowCount/100, rowCount/100))
			}

			n.patchChannel("import", `{"records": {"fields": [{"name": "absent", "required": true}]}}`)
			status := n.redriveAndAwait(id)
			n.expectResult(status.Result, "fail_operation", "required column")
			expectEqual(s, "size of the failure's document", len(status.Document), len(expected))

			n.patchChannel("import", stringQuantities)
			for i := 99; i < rowCount; i += 100 {
				expected += fmt.Sprintf(`{"sku":"s%01000d","qty":"many"}`+"\n", i)
			}
			status = n.redriveAndAwait(id, runtime.RedriveOptions{Restart: true})
			n.expectResult(status.Result, "success", expected)
			expectEqual(s, "counts", formatRecordCounts(status.Result), fmt.Sprintf("%d=%[1]d+0", rowCount))
		}
	})
}

func TestRedriveRoutesOnlyNewlyAcceptedRecords(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction()}})
		// With 2,500 rejected rows the redrive takes several batches.
		for _, rejectedCount := range []int{1, 2500} {
			n.putImportChannel("")
			n.patchChannel("import", `{"routes": {"success": ["next"]}}`)
			sku := strings.Repeat("x", 1000)
			first, second := `{"sku":"a","qty":1}`+"\n", strings.Repeat(`{"sku":"`+sku+`","qty":"many"}`+"\n", rejectedCount)
			id := n.await(n.emit("import", "sku,qty\na,1\n"+strings.Repeat(sku+",many\n", rejectedCount))).ID
			next.expectDocuments(n, "next", first)

			n.patchChannel("import", stringQuantities)
			s.must(errorOf(n.rt.Outcomes().RedriveAll(s.Context(), "import")))
			n.expectResult(n.await(id).Result, "success", first+second)
			next.expectDocuments(n, "next", second)
		}
	})
}

func TestRecordOutcomesFollowTargetRoutes(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		var callCount atomic.Int64
		var hasRetried atomic.Bool
		booked, large, failed := newSink(), newSink(), newSink()
		line := newFunction(func(c *guest.Context) error {
			callCount.Add(1)
			switch number := c.Register("record.line"); {
			case number == "3":
				c.SetEdge("large")
			case number == "4":
				return errors.New("unknown sku")
			case number == "5" && !hasRetried.Swap(true):
				return guest.Retry(errors.New("outage"))
			}
			c.SetDocument([]byte("line " + c.Register("record.line")))
			return nil
		})
		// The effects limit ends a batch after every few records.
		n := s.openNode(runtime.Config{Limits: runtime.Limits{Effects: 16}, Functions: functions{
			"line": line, "booked": booked.newFunction(), "large": large.newFunction(), "failed": failed.newFunction(),
		}})
		n.putImportChannel("line")
		n.patchChannel("import", `{"retry": {"maxAttempts": 2}}`)
		n.patchChannel("line", `{"routes": {"success": ["absent"]}}`)
		file, _ := generateCSV(30, 2)
		status := n.await(n.emit("import", file))
		n.expectResult(status.Result, "fail_operation", `cannot route to "absent"`)
		expectEqual(s, "calls while the route is broken", callCount.Load(), 0)

		n.patchChannel("line", `{"routes": {"success": ["booked"], "large": ["large"], "fail_operation": ["failed"]}}`)
		n.patchChannel("import", `{"retry": {"maxAttempts": 5}}`)
		expectEqual(s, "counts", formatRecordCounts(n.redriveAndAwait(status.ID).Result), "30=29+1")
		var expected []string
		for number := 2; number <= 31; number++ {
			if number != 4 {
				expected = append(expected, fmt.Sprint("line ", number))
			}
		}
		booked.expectDocuments(n, "booked", expected...)
		large.expectDocuments(n, "large", "line 3")
		failed.expectDocuments(n, "failed", `{"sku":"s02","qty":2}`)

		expectEqual(s, "counts of a call", formatRecordCounts(n.call("import", "sku,qty\na,1\n")), "1=1+0")
		booked.expectDocuments(n, "booked", "line 2")
	})
}

func TestTrailerIsVerifiedBeforeAnyRecordIsDelivered(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		paid := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"pay": paid.newFunction()}})
		amount := []runtime.Field{{Name: "amount", Type: "integer", Start: 2, Length: 6}}
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "bank", runtime.Settings{Processor: "fixed-length", Records: &runtime.Records{
			To: "pay", RecordLength: 20_000, RecordTypes: []runtime.RecordType{
				{Name: "payment", Code: "P", Fields: amount},
				{Name: "end", Code: "T", Role: "trailer", Fields: amount, Checks: []runtime.TrailerCheck{{Field: "amount", Sum: []string{"payment.amount"}}}},
			},
		}})))
		// 3 MB of records take two batches to verify.
		const paymentCount = 150
		payments := strings.Repeat(fmt.Sprintf("%-20000s", "P000002"), paymentCount)
		n.expectResult(n.await(n.emit("bank", payments)).Result, "fail_operation", "ends without the end")
		n.expectResult(n.call("bank", payments+fmt.Sprintf("%-20000s", "T000301")), "fail_operation", "end.amount is 301, but the sum of its records is 300")
		expectEqual(s, "payments from invalid files", len(paid), 0)

		n.expectResult(n.await(n.emit("bank", payments+fmt.Sprintf("%-20000s", "T000300"))).Result, "success", "")
		expectEqual(s, "payments", len(paid), paymentCount)
	})
}

func TestRecordIsRepeatedOnlyAfterSharedLimit(t *testing.T) {
	var rejectedCallCount atomic.Int64
	done := newSink()
	// Lines 3 and 5 emit enough to end their batch, and line 5 exceeds the limit unless it starts one.
	emitCounts := map[string]int{"2": 1, "3": 5, "4": 3, "5": 15}
	n := newDiskFixture(t).openNode(runtime.Config{Limits: runtime.Limits{Effects: 16}, Functions: functions{"done": done.newFunction(), "line": newFunction(func(c *guest.Context) error {
		line := c.Register("record.line")
		for range emitCounts[line] {
			if err := c.Emit("done", []byte(line)); err != nil {
				return err
			}
		}
		if line != "3" {
			return nil
		}
		rejectedCallCount.Add(1)
		return errors.New("unknown sku")
	})}})
	n.putImportChannel("line")
	file, _ := generateCSV(4, 1)
	expectEqual(t, "counts", formatRecordCounts(n.await(n.emit("import", file)).Result), "4=3+1")
	expectEqual(t, "calls for the rejected record", rejectedCallCount.Load(), 1)
	done.expectDocuments(n, "done", strings.Split("2444"+strings.Repeat("5", 15), "")...)
}
