package compat

import (
	"slices"
	"time"

	"github.com/sluice/sluice/runtime"
)

// withPassedRegisters adds registers in two namespaces, of which one is passed on, and a content type.
func withPassedRegisters(pairs ...string) []string {
	return append(pairs, "order.id=1", "private.id=2", "option.pass=order", "option.contentType=text/sent")
}

func testCall(s suite) {
	s.expectResult(s.call("a", withPassedRegisters("process=call", "name=peer", "show=called.count")...),
		"status=success", "document=a|text/sent|1|", "type=text/peer", "edge=seen", "shown=7")
	s.expectResult(s.call("a", "process=call", "name=peer", "option.into=other", "show=other.count"), "shown=7")
	s.expectResult(s.call("fail", "process=call", "name=peer"), "status=fail_operation", "error~the peer failed")
	s.expectResult(s.call("hang", "process=call", "name=peer", "option.timeout=5ms"), "status=timeout")
	s.expectResult(s.call("a", "process=call", "name=nobody"), "status=notfound", "error~nobody")
}

func testEmit(s suite) {
	hasRun := func() bool {
		page := must(s.rt.Outcomes().List(s.Context(), "peer", runtime.QueueSuccess))
		return slices.ContainsFunc(page.Items, func(item runtime.Item) bool { return string(item.Document) == "emitted|text/sent|1|" })
	}
	s.expectResult(s.call("emitted", withPassedRegisters("process=emit", "name=peer", "option.delay=60000ms",
		"option.priority=9", "option.orderKey=k", "option.waitForRoom=1000ms")...), "status=success")
	s.rt.Advance(0)
	if hasRun() {
		s.Error("the message ran before its delay")
	}
	s.rt.Advance(time.Minute)
	if !hasRun() {
		s.Error("the message did not run")
	}
	s.expectResult(s.call("a", "process=emit", "name=peer", "option.priority=10"), "status=fail_operation", "error~priority")
}

func testRequest(s suite) {
	s.expectResult(s.call("a", withPassedRegisters("process=request", "name=peer", "option.isSync=true", "option.timeout=20000ms", "option.into=other", "show=other.count")...),
		"status=success", "document=a|text/sent|1|", "edge=seen", "shown=7")

	sent := s.call("b", "process=request", "name=peer")
	late := s.call("c", "process=request", "name=peer", "option.delay=60000ms", "option.ttl=30000ms")
	s.rt.Advance(time.Minute)
	s.expectResult(s.getStatus(sent.Registers["called.id"]).Result, "edges=success,seen", "document~b|")
	s.expectResult(s.getStatus(late.Registers["called.id"]).Result, "edges=cancelled")

	cancelled := s.emitAndRun("d", "process=request", "name=peer", "option.isSync=true", "option.delay=60000ms", "option.ttl=30000ms")
	s.rt.Advance(time.Minute)
	s.expectResult(s.getStatus(cancelled).Result, "status=cancelled")
}

func testDeferAndReply(s suite) {
	reply := func(id string, pairs ...string) runtime.Result {
		return s.call("the answer", append(pairs, "process=reply", "name=guest", "option.id="+id)...)
	}
	answered, failed := s.emitAndRun("", "process=defer"), s.emitAndRun("", "process=defer")
	expired := s.emitAndRun("", "process=defer", "option.timeout=60000ms")
	s.expectResult(reply(answered, "option.contentType=text/reply", "option.attempts=3",
		"option.sleepBetweenAttempts=10ms", "option.confirmationTimeout=20000ms"), "status=success")
	s.expectResult(reply(failed, "option.isSuccess=false", "option.errorMessage=out of paper"), "status=success")
	s.rt.Advance(time.Minute)
	s.expectResult(s.getStatus(answered).Result, "edges=success", "document=the answer", "contentType=text/reply")
	s.expectResult(s.getStatus(failed).Result, "edges=fail_operation", "detail~out of paper")
	s.expectResult(s.getStatus(expired).Result, "edges=timeout")
}

func testNotifyAndWait(s suite) {
	wait := func(key string) string {
		return s.emitAndRun("", "process=wait", "name=signals", "option.key="+key, "option.timeout=3600000ms")
	}
	first, second, other := wait("k"), wait("k"), wait("other")
	s.expectResult(s.call("[1]", "process=notify", "name=signals", "option.key=k", "option.all=true"), "status=success")
	s.expectResult(s.call("[2]", "process=notify", "name=signals", "option.key=late", "option.ttl=1000ms"), "status=success")
	s.rt.Advance(time.Minute)
	late := wait("late")
	s.rt.Advance(time.Hour)
	s.expectResult(s.getStatus(first).Result, "status=success", "document=[1]")
	s.expectResult(s.getStatus(second).Result, "status=success", "document=[1]")
	s.expectResult(s.getStatus(other).Result, "status=timeout")
	s.expectResult(s.getStatus(late).Result, "status=timeout")
}
