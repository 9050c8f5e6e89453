package model

import "time"

// UsageRetention is how long an hour's usage is kept after the hour ends.
const UsageRetention = 62 * 24 * time.Hour

// UsageOptions selects usage.
type UsageOptions struct {
	// Channels, unless nil, lists the only channels to report.
	Channels []string
	// Since and Until select the hours that overlap the interval between them.
	// Until defaults to now, and Since to 24 hours before Until.
	Since, Until time.Time
	// Cursor is the Next of the previous page.
	Cursor string
}

// Usage is what a tenant or a channel consumed in one hour, on all nodes.
type Usage struct {
	// Runs counts calls and attempts. Failures counts those that failed, timed out or requested a retry.
	Runs     int64 `json:"runs"`
	Failures int64 `json:"failures"`
	// CPUSeconds is the time spent in guest code. It excludes waits, I/O and the channels that the guest calls.
	CPUSeconds float64 `json:"cpuSeconds"`
	// StoredBytes is the hour's last measurement. It stays in effect until a later hour reports another.
	StoredBytes int64 `json:"storedBytes"`
}

// ChannelUsage is the usage of one channel. Its StoredBytes counts the channel's messages.
type ChannelUsage struct {
	Name string `json:"name"`
	Usage
}

// HourlyUsage is the usage of one hour that had activity. Usage is that of the whole tenant,
// including its modules and state, or the sum of Channels if UsageOptions.Channels is set.
type HourlyUsage struct {
	// Hour is the start of the hour, in UTC.
	Hour time.Time `json:"hour"`
	Usage
	// Channels lists the channels that ran or changed size, by name.
	Channels []ChannelUsage `json:"channels"`
}
