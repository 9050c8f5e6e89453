package model

import "time"

// Stats describe a tenant at one instant.
type Stats struct {
	// Node names the node whose runs are counted.
	Node        string         `json:"node"`
	Time        time.Time      `json:"time"`
	StoredBytes int64          `json:"storedBytes"`
	Channels    []ChannelStats `json:"channels"`
	// Sources lists the tenant's sources on that node.
	Sources []SourceStatus `json:"sources,omitempty"`
}

// ChannelStats describe one channel.
type ChannelStats struct {
	Name string `json:"name"`
	// Queues counts the entries of each non-empty queue, on all nodes. Running and Delayed are parts of the work queue.
	Queues  map[Queue]int64 `json:"queues,omitempty"`
	Running int64           `json:"running,omitzero"`
	Delayed int64           `json:"delayed,omitzero"`
	// Oldest is the time at which the longest-waiting message became ready.
	Oldest time.Time `json:"oldest,omitzero"`
	// Calls and Queued count this node's runs since it started.
	Calls  Runs `json:"calls,omitzero"`
	Queued Runs `json:"queued,omitzero"`
}

// Runs counts runs by how they ended, and by how long they took.
type Runs struct {
	// ByResult has the keys success, failure, retry, timeout and cancelled.
	ByResult map[string]uint64 `json:"byResult"`
	// ByLatency has a count for each of LatencyBounds, and one for the rest.
	ByLatency []uint64 `json:"byLatency"`
	Seconds   float64  `json:"seconds"`
}

// LatencyBounds are the upper bounds of the buckets of Runs.ByLatency.
var LatencyBounds = [...]time.Duration{
	10 * time.Microsecond, 100 * time.Microsecond, 300 * time.Microsecond, time.Millisecond, 3 * time.Millisecond, 10 * time.Millisecond,
	30 * time.Millisecond, 100 * time.Millisecond, 300 * time.Millisecond, time.Second, 3 * time.Second, 10 * time.Second, time.Minute,
}

// VersionInfo describes one of the modules that a channel keeps.
type VersionInfo struct {
	Version  string    `json:"version"`
	Entry    string    `json:"entry,omitzero"`
	Size     int64     `json:"size"`
	Deployed time.Time `json:"deployed"`
	Warnings []string  `json:"warnings,omitzero"`
	// Current is set for the one that new messages run on.
	Current bool `json:"current,omitzero"`
	// Kind is the form in which it was deployed. SourceHash is Script.HashSource, for a script.
	Kind       Kind   `json:"kind,omitzero"`
	SourceHash string `json:"sourceHash,omitzero"`
	// WarmupHash is Warmup.Hash, if it has samples.
	WarmupHash string `json:"warmupHash,omitzero"`
}
