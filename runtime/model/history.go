package model

import "time"

// LogLine is one line that a processor logged.
type LogLine struct {
	Time time.Time `json:"time"`
	// Level is debug, info, warn or error.
	Level string `json:"level"`
	// Channel is the message's own, or one that it called.
	Channel string `json:"channel"`
	Text    string `json:"text"`
}

// Attempt is a run that did not succeed, and after which the message was queued again.
type Attempt struct {
	Ended time.Time `json:"ended"`
	Node  string    `json:"node,omitzero"`
	Error string    `json:"error"`
	// Edit is set if the redrive that followed the attempt replaced a part of the input.
	Edit *EditRecord `json:"edit,omitzero"`
}
