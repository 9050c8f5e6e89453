package queuetest

import (
	"context"
	"errors"

	"github.com/sluice/sluice/queues"
)

var lifecycleCases = testCases{
	"Health": func(f *fixture) {
		health, err := f.store.Health(f.t.Context())
		f.requireNoError(err)
		f.require(!health.Now.IsZero() && health.Durability != "", "Health is %+v", health)
	},
	"a canceled context is an error": func(f *fixture) {
		ctx, cancel := context.WithCancel(f.t.Context())
		cancel()
		f.requireEveryCallFails(ctx, context.Canceled)
		f.requireClaim(f.put(newItem(workQueue))...)
	},
	"Close": func(f *fixture) {
		f.put(newItem(workQueue))
		f.requireNoError(f.close())
		f.requireEveryCallFails(f.t.Context(), queues.ErrClosed)
	},
}

func (f *fixture) requireEveryCallFails(ctx context.Context, expected error) {
	f.Helper()
	errs := map[string]error{"Commit": f.store.Commit(ctx, f.tenant, &queues.Commit{Sets: newRecords("k")})}
	_, errs["Claim"] = f.store.Claim(ctx, f.tenant, queues.Claim{Requests: []queues.ClaimRequest{{Queue: workQueue.Name, MaxEntries: 1}}, LeaseDuration: longDuration})
	_, errs["Find"] = f.store.Find(ctx, f.tenant, queues.NewID())
	_, errs["Browse"] = f.store.Browse(ctx, f.tenant, queues.BrowseRequest{Queue: workQueue, Limit: 1})
	_, errs["Measure"] = f.store.Measure(ctx, f.tenant)
	_, errs["Get"] = f.store.Get(ctx, f.tenant, "k")
	_, errs["Scan"] = f.store.Scan(ctx, f.tenant, queues.ScanRequest{Limit: 1})
	_, errs["Health"] = f.store.Health(ctx)
	for method, err := range errs {
		f.require(errors.Is(err, expected), "%s: got %v, expected %v", method, err, expected)
	}
}
