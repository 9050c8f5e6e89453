package model

// SnapshotMode selects whether a message starts from a snapshot of the initialised module.
type SnapshotMode string

const (
	// SnapshotAuto uses a snapshot unless the module would then repeat its random values.
	SnapshotAuto SnapshotMode = "auto"
	// SnapshotAlways uses a snapshot even if the module seeds a generator while initialising.
	SnapshotAlways SnapshotMode = "always"
	// SnapshotNever initialises the module for each message.
	SnapshotNever SnapshotMode = "never"
	// SnapshotWithoutWarmup is what a journal records if its version's samples were not used. It is not a valid setting.
	SnapshotWithoutWarmup SnapshotMode = "without-warmup"
	// SnapshotFormat1 is the sandbox behaviour that a format 1 journal recorded. It is not a valid setting.
	SnapshotFormat1 SnapshotMode = "format1"
)

// IsExplicit reports whether the mode overrides the host's own choice.
func (m SnapshotMode) IsExplicit() bool { return m == SnapshotAlways || m == SnapshotNever }

// IsForced reports whether a snapshot is used even if it repeats random values.
func (m SnapshotMode) IsForced() bool { return m == SnapshotAlways || m == SnapshotWithoutWarmup }
