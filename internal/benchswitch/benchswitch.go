// Package benchswitch lets tests/bench measure the cost of a feature that users cannot disable.
package benchswitch

import "sync/atomic"

// SkipMetering stops runs from being counted in their tenant's usage.
var SkipMetering atomic.Bool
