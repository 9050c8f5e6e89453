// Package queuetest checks a driver against the contract in package queues.
package queuetest

import (
	"crypto/rand"
	"sync"
	"testing"

	"github.com/sluice/sluice/queues"
)

// testCases holds the tests of one topic, by name.
type testCases map[string]func(*fixture)

// Run runs the conformance suite, in parallel subtests.
//
// Each case calls open once, and closes the Store that it gets. Each uses
// tenants of its own, so the Stores may share a server. The store's clock must
// advance by itself.
//
// The model test replays fixed seeds. With RAPID_CHECKS=n in the environment it
// tries n new scripts instead, and shrinks one that fails.
func Run(t *testing.T, open func(t *testing.T) queues.Store) {
	for topic, all := range map[string]testCases{
		"guards": guardCases, "writes": writeCases, "claims": claimCases, "keys": keyCases,
		"leases": leaseCases, "lists": listCases, "browse": browseCases, "measure": measureCases,
		"records": recordCases, "wakeups": wakeupCases, "tenants": tenantCases,
		"concurrency": concurrencyCases, "lifecycle": lifecycleCases, "model": modelCases, "tags": tagCases,
	} {
		for name, run := range all {
			t.Run(topic+"/"+name, func(t *testing.T) {
				t.Parallel()
				f := &fixture{reporter: t, t: t, store: open(t), tenant: rand.Text()}
				f.close = sync.OnceValue(f.store.Close)
				t.Cleanup(func() {
					if err := f.close(); err != nil {
						t.Errorf("Close: %v", err)
					}
				})
				if _, isTagFinder := f.store.(queues.TagFinder); topic == "tags" && !isTagFinder {
					t.Skip("the store does not implement queues.TagFinder, so it does not support a search by key")
				}
				run(f)
			})
		}
	}
}
