package model

// MaxListedRefusals bounds UpgradeResult.Refusals.
const MaxListedRefusals = 100

// UpgradeResult describes the upgrade of a channel's messages.
type UpgradeResult struct {
	// Count is the number of messages that moved to the current version, and Refused of those that stay on theirs.
	Count   int `json:"count"`
	Refused int `json:"refused"`
	// Refusals has the reasons for up to MaxListedRefusals messages.
	Refusals []UpgradeRefusal `json:"refusals,omitzero"`
}

// UpgradeRefusal is the reason that one message stays on its version.
type UpgradeRefusal struct {
	ID    string `json:"id"`
	Error string `json:"error"`
}

// AddRefusal counts the message id as refused because of cause.
func (r *UpgradeResult) AddRefusal(id string, cause error) {
	r.Refused++
	if len(r.Refusals) < MaxListedRefusals {
		r.Refusals = append(r.Refusals, UpgradeRefusal{id, cause.Error()})
	}
}
