// Package api defines the wire format of the HTTP API: the JSON bodies, and
// the headers that carry registers and edges.
package api

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Media types.
const (
	TypeJSON    = "application/json"
	TypeProblem = "application/problem+json"
	// TypeResult in a call's Accept header lets the server respond with a Result if the registers do not fit in headers.
	TypeResult = "application/vnd.sluice.result+json"
	TypeBytes  = "application/octet-stream"
	TypeText   = "text/plain; charset=utf-8"
	TypeWasm   = "application/wasm"
)

// Health is the response of the liveness probe, and part of Readiness.
type Health struct {
	Status string `json:"status"`
	// Durability describes the failures that an acknowledged message survives.
	Durability string `json:"durability,omitzero"`
}

// List is a collection of resources.
type List[T any] struct {
	Items []T `json:"items"`
	// Next is the cursor of the next page, if there is one.
	Next string `json:"next,omitzero"`
}

// NewList returns a List whose Items encode as an array even if items is nil.
func NewList[T any](items []T) List[T] { return List[T]{Items: append([]T{}, items...)} }

func newPage[T, Wire any](page model.Page[T], convert func(T) Wire) List[Wire] {
	list := List[Wire]{Items: make([]Wire, len(page.Items)), Next: page.Next}
	for i, item := range page.Items {
		list.Items[i] = convert(item)
	}
	return list
}

// Accepted is the response to an emit or a notify.
type Accepted struct {
	ID string `json:"id"`
}

// Result is a model.Result in JSON.
type Result struct {
	Edges []string `json:"edges,omitempty"`
	Document
	Registers   abi.Registers   `json:"registers,omitempty"`
	ErrorDetail string          `json:"errorDetail,omitzero"`
	Logs        []model.LogLine `json:"logs,omitempty"`
}

// NewResult converts r, and encodes its document with encode.
func NewResult(r model.Result, encode Encoding) Result {
	return Result{Edges: r.Edges, Document: encode(r.Document, r.ContentType), Registers: r.Registers, ErrorDetail: r.ErrorDetail, Logs: r.Logs}
}

// ToRuntime reverses NewResult. It requires that EncodeExact was used.
func (r Result) ToRuntime() model.Result {
	return model.Result{Edges: r.Edges, Document: r.Base64, ContentType: r.ContentType, Registers: r.Registers, ErrorDetail: r.ErrorDetail, Logs: r.Logs}
}

// Refs holds an outcome's file references, for GET /v1/payloads/{ref}.
type Refs struct {
	// PayloadRef is the results file, if there are record errors.
	PayloadRef string `json:"payloadRef,omitzero"`
	// DocumentRef replaces a document that exceeds the document size limit.
	DocumentRef string `json:"documentRef,omitzero"`
}

// Status is a model.Status in JSON.
type Status struct {
	ID         string          `json:"id"`
	Channel    string          `json:"channel"`
	State      model.State     `json:"state"`
	Attempts   int             `json:"attempts"`
	Created    time.Time       `json:"created,omitzero"`
	Finished   time.Time       `json:"finished,omitzero"`
	NotBefore  time.Time       `json:"notBefore,omitzero"`
	Parent     string          `json:"parent,omitzero"`
	Children   []string        `json:"children,omitempty"`
	History    []model.Attempt `json:"history,omitempty"`
	BlockedBy  string          `json:"blockedBy,omitzero"`
	Limited    *model.Limited  `json:"limited,omitzero"`
	Warnings   []string        `json:"warnings,omitempty"`
	WaitingFor *model.Wait     `json:"waitingFor,omitzero"`
	Awaits     []model.Wait    `json:"awaits,omitempty"`
	Version    string          `json:"version,omitzero"`
	Progress   *model.Progress `json:"progress,omitzero"`
	Refs
	Result
}

// NewStatus converts the status of a stored message.
func NewStatus(s model.Status, encode Encoding) Status {
	return Status{
		ID: s.ID, Channel: s.Channel, State: s.State, Attempts: s.Attempts,
		Created: s.Created.UTC(), Finished: s.Finished.UTC(), NotBefore: s.NotBefore.UTC(),
		Parent: s.Parent, BlockedBy: s.BlockedBy, Limited: s.Limited, Warnings: s.Warnings, WaitingFor: convertWaitToUTC(s.WaitingFor), Result: NewResult(s.Result, encode),
		Awaits: convertWaitsToUTC(s.Awaits), Version: s.Version,
		Children: s.Children, History: s.History, Progress: s.Progress, Refs: Refs{s.PayloadRef, s.DocumentRef},
	}
}

func convertWaitsToUTC(waits []model.Wait) (converted []model.Wait) {
	for i := range waits {
		converted = append(converted, *convertWaitToUTC(&waits[i]))
	}
	return converted
}

func convertWaitToUTC(wait *model.Wait) *model.Wait {
	if wait == nil {
		return nil
	}
	converted := *wait
	converted.Since, converted.Deadline = wait.Since.UTC(), wait.Deadline.UTC()
	return &converted
}

// ToRuntime reverses NewStatus. It requires that EncodeExact was used.
func (s Status) ToRuntime() model.Status {
	return model.Status{
		ID: s.ID, Channel: s.Channel, State: s.State, Attempts: s.Attempts,
		Created: s.Created, Finished: s.Finished, NotBefore: s.NotBefore,
		Parent: s.Parent, BlockedBy: s.BlockedBy, Limited: s.Limited, Warnings: s.Warnings, WaitingFor: s.WaitingFor, Result: s.Result.ToRuntime(),
		Awaits: s.Awaits, Version: s.Version,
		Children: s.Children, History: s.History, Progress: s.Progress, PayloadRef: s.PayloadRef, DocumentRef: s.DocumentRef,
	}
}

// Readiness is the response of a node whose store is reachable. Its Status is "ready", or "degraded" while new messages are rejected.
type Readiness struct {
	Health
	// WriteRefusal is the reason that new messages are rejected, or "".
	WriteRefusal string `json:"writeRefusal,omitzero"`
	// DataLoss is set if the store has lost acknowledged commits.
	DataLoss string `json:"dataLoss,omitzero"`
	// Sources describes the node's sources, for the first token only. They do not affect Status.
	Sources []model.SourceStatus `json:"sources,omitempty"`
}

// Err returns model.ErrUnavailable if new messages are rejected.
func (r Readiness) Err() error { return model.StoreHealth{WriteRefusal: r.WriteRefusal}.Err() }
