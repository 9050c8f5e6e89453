package main

import "time"

// must ends the scenario on an error.
func must[T any](value T, err error) T {
	if err != nil {
		panic(failure{err})
	}
	return value
}

// waitUntil polls isSatisfied, and ends the scenario at its timeout.
func (e *env) waitUntil(isSatisfied func() bool) {
	for !isSatisfied() {
		e.check(e.ctx.Err())
		time.Sleep(200 * time.Microsecond)
	}
}
