package main

import "github.com/sluice/sluice/internal/benchswitch"

func init() {
	// The target allows for the noise between two rounds of the same call.
	register(scenario{name: "target/call/metered", subject: echo.onSluice, peer: "the same call, not metered", baseline: callWithoutMetering, target: 0.95})
}

func callWithoutMetering(e *env) round {
	runRound := echo.onSluice(e)
	return func() sample {
		benchswitch.SkipMetering.Store(true)
		defer benchswitch.SkipMetering.Store(false)
		return runRound()
	}
}
