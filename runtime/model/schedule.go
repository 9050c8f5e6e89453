package model

import (
	"time"

	"github.com/sluice/sluice/abi"
)

// Schedule emits a message at each tick of a cron expression.
type Schedule struct {
	// Cron has five fields, or six with seconds first, or is such as "@hourly" or "@every 90s".
	Cron string `json:"cron"`
	// TimeZone is such as "Europe/Berlin". Default UTC.
	TimeZone string `json:"timeZone,omitzero"`
	Channel  string `json:"channel"`
	// Document is text.
	Document    string        `json:"document,omitzero"`
	ContentType string        `json:"contentType,omitzero"`
	Registers   abi.Registers `json:"registers,omitempty"`
	// Overlap is "allow", the default, "skip" or "queue": what a tick does while the previous message is unfinished.
	Overlap Overlap `json:"overlap,omitzero"`
}

// ScheduleInfo describes a schedule.
type ScheduleInfo struct {
	Name string `json:"name"`
	// Revision changes whenever the schedule does. It is the value for IfMatch.
	Revision string `json:"revision,omitzero"`
	// Warnings is set while Channel does not exist, or a stored Cron is in a format that is now rejected.
	Warnings []string `json:"warnings,omitzero"`
	Schedule
	// Next is its next tick, and Last the latest for which it has emitted.
	Next time.Time `json:"next,omitzero"`
	Last time.Time `json:"last,omitzero"`
	// LastMessage is the id of the message of the tick at Last, which is in a fallout queue if it was rejected.
	LastMessage string `json:"lastMessage,omitzero"`
	// LastOutcome describes LastMessage while that is stored. Only Get and List set it.
	LastOutcome TickOutcome `json:"lastOutcome,omitzero"`
}

// TickOutcome is the current status of the message that a schedule emitted.
type TickOutcome struct {
	State State `json:"state"`
	Queue Queue `json:"queue"`
	// Error is the start of the message's latest error.
	Error string `json:"error,omitzero"`
}
