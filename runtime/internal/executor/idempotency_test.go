package executor

import (
	"testing"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/internal/egress"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func TestIdempotencyKeyIsStableAcrossAttempts(t *testing.T) {
	withFixture(t, func(t *testing.T, f *fixture) {
		channel, id := f.addChannel("pay", model.Settings{}, doNothing), storage.NewID()
		newAttempt := func(id storage.ID) *Run {
			run := f.NewRun(t.Context(), channel, RunMetadata{ID: id})
			t.Cleanup(run.Close)
			return run
		}
		identify := func(run *Run, body, credential string, hasResponse bool) string {
			identity := run.identifyRequest(egress.Request{Method: "POST", Header: abi.Header{"authorization": {credential}}, Body: []byte(body)})
			run.requests.recordResult(identity, hasResponse)
			return identity.IdempotencyKey
		}
		run := newAttempt(id)
		key := identify(run, "charge", "old", false)
		assertEqual(t, "repeat of an unanswered request", identify(run, "charge", "old", true), key)

		retry := newAttempt(id)
		otherBodyKey := identify(retry, "refund", "new", true)
		assertEqual(t, "next attempt, with a new credential", identify(retry, "charge", "new", true), key)

		for name, actual := range map[string]string{
			"other body":                    otherBodyKey,
			"other message":                 identify(newAttempt(storage.NewID()), "charge", "old", true),
			"repeat of an answered request": identify(run, "charge", "old", true),
		} {
			if actual == key {
				t.Errorf("%s: got the key %s again, expected a new one", name, actual)
			}
		}
	})
}
