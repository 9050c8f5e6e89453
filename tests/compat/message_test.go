package compat

import (
	"bytes"
	"encoding/binary"
	"errors"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
)

func testDocument(s suite) {
	for _, text := range []string{"", "\x00\xff é", strings.Repeat("x", 64), strings.Repeat("y", 65), strings.Repeat("z", 200_000)} {
		input := newMessage(text, "process=echo", "name=text/out")
		input.ContentType = "text/in"
		s.expectResult(must(s.rt.Call(s.Context(), "guest", input)), "edges=success", "document="+text+"!", "contentType=text/out", "type=text/in")
	}
	s.expectResult(s.call("untouched"), "edges=success", "document=untouched")
}

func testRegisters(s suite) {
	long := strings.Repeat("é", 1500)
	s.expectResult(s.call(long, "process=set", "name=a.b", "show=a.b"), "shown="+long)
	s.expectResult(s.call("", "process=echo", "a.b=1", "show=sys.channel"), "shown=guest", "names~a.b\nprocess\n", "names~\nsys.id\n")
	s.expectResult(s.call("x", "process=set", "name=sys.id"), "edges=fail_operation", "detail~sys.id")

	absent, empty := s.call("", "process=echo", "show=a.b"), s.call("", "process=echo", "show=a.b", "a.b=")
	if len(empty.Registers) != len(absent.Registers)+1 {
		s.Errorf("an empty register gave %q, and an absent one %q", empty.Registers, absent.Registers)
	}
}

func testEdges(s suite) {
	s.expectResult(s.call("review", "process=set", "name=return.edgename"), "edges=success,review")
	s.expectResult(s.call("notfound", "process=set", "name=return.edgename"), "edges=fail_operation", "detail~return.edgename")
}

func testFailure(s suite) {
	status := s.getStatus(s.emitAndRun("no such part", "process=fail"))
	s.expectResult(status.Result, "edges=fail_operation", "detail=no such part")
	if status.Attempts != 1 {
		s.Errorf("%d attempts, expected 1", status.Attempts)
	}
}

func testRetry(s suite) {
	id := s.emitAndRun("busy", "process=retry")
	s.rt.Advance(time.Second) // Far less than the channel's back-off.
	if status := s.getStatus(id); status.State != runtime.Failed || status.Attempts != 2 || !strings.Contains(status.ErrorDetail, "busy") {
		s.Errorf("got %+v, expected two failed attempts", status)
	}
}

func testPanic(s suite) {
	s.expectResult(s.call("panic message", "process=panic"), "edges=fail_operation", "detail~panic message")
	s.expectResult(s.call("next", "process=echo"), "edges=success", "document=next!")
}

func testLog(s suite) {
	s.expectResult(s.call(logMark, "process=log"), "edges=success")
	if len(s.log) != 1 {
		s.Fatalf("%d lines were logged, expected 1", len(s.log))
	}
	if line := <-s.log; !strings.Contains(line, "level=WARN") {
		s.Errorf("got %s, expected a warning", line)
	}
}

func testWASI(s suite) {
	before := s.rt.Now()
	first, second := s.call("", "process=wasi").Document, s.call("", "process=wasi").Document
	if len(first) != 24 || len(second) != 24 || bytes.Equal(first[8:], second[8:]) {
		s.Fatalf("got %x and %x, expected a time and 16 random bytes in each", first, second)
	}
	wakeTime := time.Unix(0, int64(binary.LittleEndian.Uint64(first)))
	if wakeTime.Sub(before) < 19*time.Millisecond || wakeTime.After(s.rt.Now()) {
		s.Errorf("the guest resumed at %v from a sleep of 20 ms that began after %v", wakeTime, before)
	}
}

func testValidate(s suite) {
	_, err := s.rt.Emit(s.Context(), "guest", newMessage("not an order", "validate=fail"))
	if !errors.Is(err, runtime.ErrInvalidDocument) || !strings.Contains(err.Error(), "not an order") {
		s.Errorf("got %v, expected the guest's rejection", err)
	}
	s.expectResult(s.getStatus(s.emitAndRun("kept", "validate=echo", "process=echo")).Result, "edges=success", "document=kept!")
}

func testHandleResults(s suite) {
	s.expectResult(s.getStatus(s.emitAndRun("a", "process=echo", "results=task_result", "name=")).Result, "document=a!", "status=success")
	s.expectResult(s.getStatus(s.emitAndRun("why", "process=fail", "results=task_result")).Result, "edges=fail_operation", "status=fail_operation", "error~why")
	s.expectResult(s.getStatus(s.emitAndRun("why", "process=fail", "results=outcome_set", "name=success")).Result, "edges=success")
	s.expectResult(s.getStatus(s.emitAndRun("why", "results=outcome_set", "name=fail_operation")).Result, "edges=fail_operation", "detail~why")
}

func testRecordErrors(s suite) {
	// The name is both the reason for the rejection and what asks for the results file.
	id := s.emitAndRun(`{"sku":"A-1"}`, "process=record_error", "results=task_result", "name=results", "option.line=42")
	s.expectResult(s.getStatus(id).Result, "document~sku", "document~A-1", "document~42", "document~results")
}
