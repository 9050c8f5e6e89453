package model

// BackupSummary describes the content of a backup.
type BackupSummary struct {
	Entries int64 `json:"entries"`
	Records int64 `json:"records"`
	Bytes   int64 `json:"bytes"`
	// KeyFingerprint names the key that the secrets need, or several with commas. It is empty if none is encrypted.
	KeyFingerprint string `json:"keyFingerprint,omitzero"`
	// KeyFile is the store's key file, if it holds that key.
	KeyFile string `json:"keyFile,omitzero"`
	// PlaintextSecrets is set if there was no key to encrypt format 1 secrets with.
	PlaintextSecrets bool `json:"plaintextSecrets,omitzero"`
}

// CheckReport is the result of runtime.CheckStore. Its BackupSummary counts the readable items.
type CheckReport struct {
	BackupSummary
	// Damage describes each part of the store that is unreadable or unreliable. It is empty for a healthy store.
	Damage []string `json:"damage,omitempty"`
}

// RotationSummary describes a finished rotation.
type RotationSummary struct {
	// Fingerprint identifies the active key, and KeyFile is the file that holds it, if any.
	Fingerprint string `json:"fingerprint"`
	KeyFile     string `json:"keyFile,omitzero"`
	// Records counts the channels and parked messages that were encrypted again.
	Records int `json:"records"`
	// UnreadableChannels lists, as TENANT/CHANNEL, those with a secret that could not be decrypted, and was left unchanged.
	UnreadableChannels []string `json:"unreadableChannels,omitempty"`
	// Warning describes a manual step that is needed to erase old ciphertexts from the store's files.
	Warning string `json:"warning,omitzero"`
}
