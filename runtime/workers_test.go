package runtime_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice/sluice/runtime"
)

func (n testNode) putExternalChannel(settings runtime.Settings) {
	n.Helper()
	settings.Processor = "external"
	n.must(errorOf(n.rt.Channels().Put(n.Context(), "robot", settings)))
}

func (n testNode) claimJob() *runtime.Job {
	n.Helper()
	job, err := n.rt.Workers().Claim(n.Context(), "robot", waitTimeout)
	if err != nil || job == nil {
		n.Fatalf("no job: %v", err)
	}
	return job
}

func (n testNode) expectNoJob() {
	n.Helper()
	if job, err := n.rt.Workers().Claim(n.Context(), "robot", 20*time.Millisecond); job != nil || err != nil {
		n.Fatalf("got the job %+v, %v", job, err)
	}
}

func TestExternalWorkerLifecycle(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		next := newSink()
		n := s.openNode(runtime.Config{Functions: functions{"next": next.newFunction()}})
		workers := n.rt.Workers()
		n.putExternalChannel(runtime.Settings{Retry: quickRetry, Routes: map[string][]string{"done": {"next"}}})
		n.expectNoJob()
		n.expectError(errorOf(n.rt.Call(s.Context(), "robot", newMessage(""))), runtime.ErrNotCallable, "request")
		n.expectError(errorOf(workers.Claim(s.Context(), "next", 0)), runtime.ErrConflict, "external")

		answered := n.startRequest(s.Context(), "robot", "weld")
		first := n.claimJob()
		expectEqual(s, "state", n.getStatus(first.ID).State, runtime.Running)
		s.must(workers.Fail(s.Context(), first.Lease.Token, runtime.Failure{Error: "jammed", Retry: true}))
		job := n.claimJob()
		expectEqual(s, "job", fmt.Sprintf("%s %d %s", job.Message.Document, job.Attempt, job.Lease.Duration), "weld 2 5m0s")
		for _, stale := range []string{first.Lease.Token, job.ID + "forged"} {
			n.expectError(workers.Complete(s.Context(), stale, runtime.Completion{}), runtime.ErrLeaseLost, "stop working")
		}
		n.expectError(workers.Complete(s.Context(), job.ID, runtime.Completion{}), runtime.ErrNotFound, "not a lease")
		n.expectError(workers.Complete(s.Context(), job.Lease.Token, runtime.Completion{Returned: runtime.Registers{"return.edgename": "timeout"}}), runtime.ErrInvalid, "only the host")
		for range 2 {
			s.must(workers.Complete(s.Context(), job.Lease.Token, runtime.Completion{Document: []byte("welded"), Returned: runtime.Registers{"return.edgename": "done"}}))
		}
		n.expectResult(receive(s, answered).Result, "success,done", "welded")
		next.expectDocuments(n, "next", "welded")

		n.emit("robot", "")
		job = n.claimJob()
		s.must(n.rt.Cancel(s.Context(), job.ID))
		n.expectError(errorOf(workers.Heartbeat(s.Context(), job.Lease.Token)), runtime.ErrLeaseLost, "cancelled")
	})
}

func TestExpiredJobLeaseFailsWithoutRedelivery(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Lease: time.Second})
		n.putExternalChannel(runtime.Settings{Lease: runtime.Duration(100 * time.Millisecond)})
		id := n.emit("robot", "")
		job := n.claimJob()
		n.expectResult(n.await(id).Result, "fail_operation", "went silent")
		n.expectNoJob()
		n.expectError(n.rt.Workers().Complete(s.Context(), job.Lease.Token, runtime.Completion{}), runtime.ErrLeaseLost, "went silent")
		s.must(n.rt.Outcomes().Redrive(s.Context(), id))
		expectEqual(s, "the redriven job", n.claimJob().ID, id)
	})
}

func TestHeartbeatsKeepALeaseUntilTheTimeout(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Lease: time.Second})
		n.putExternalChannel(runtime.Settings{Lease: runtime.Duration(2 * time.Second), Timeout: runtime.Duration(3 * time.Second)})
		id := n.emit("robot", "")
		job := n.claimJob()
		for errorOf(n.rt.Workers().Heartbeat(s.Context(), job.Lease.Token)) == nil {
			time.Sleep(50 * time.Millisecond) // The heartbeat interval.
		}
		n.expectResult(n.await(id).Result, "timeout", "timeout of 3s")
	})
}

func TestJobLeaseSurvivesRestart(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		first := s.openNode(runtime.Config{})
		first.putExternalChannel(runtime.Settings{})
		id := first.emit("robot", "")
		job := first.claimJob()
		first.closeNow()
		second := s.openNode(runtime.Config{})
		second.expectNoJob()
		s.must(second.rt.Workers().Complete(s.Context(), job.Lease.Token, runtime.Completion{}))
		expectEqual(s, "state", second.getStatus(id).State, runtime.Succeeded)
	})
}
