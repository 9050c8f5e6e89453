package compat

import "time"

func testRace(s suite) {
	const key = "race"
	s.expectResult(s.call("a", "process=race", "name=peer", "show=called.count"), "status=success", "document=a|||", "own=7", "shown=7")
	s.expectResult(s.getStatus(s.emitAndRun("fail", "process=race", "name=peer")).Result, "status=fail_operation", "error~the peer failed")
	if waiters := must(s.rt.Notifications().Waiters(s.Context(), "signals")).Items; len(waiters) != 0 {
		s.Errorf("got the waiters %+v, expected the waits to be cancelled", waiters)
	}
	must(s.rt.Notify(s.Context(), "signals", key, []byte("[3]")))
	s.expectResult(s.getStatus(s.emitAndRun("hang", "process=race", "name=peer")).Result, "status=success", "document=[3]", "own=")
}

func testCheckpoint(s suite) {
	s.expectResult(s.call("a", "process=checkpoint"), "status=success")
	id := s.emitAndRun("a", "process=checkpoint")
	s.rt.Advance(time.Second)
	s.expectResult(s.getStatus(id).Result, "edges=success", "status=success")
}
