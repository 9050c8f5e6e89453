package model

import "time"

// MaxStateBytes bounds one value of a channel's state.
const MaxStateBytes = 256 * KiB

// StateItem is one key of a channel's state.
type StateItem struct {
	Key   string
	Value []byte
	// Expires is zero if the key never expires.
	Expires time.Time
}
