package abi

import (
	"fmt"
	"slices"
)

// The built-in edges. A custom edge is the value of EdgeRegister, and follows EdgeSuccess.
const (
	EdgeSuccess   = "success"
	EdgeFail      = "fail_operation"
	EdgeNotFound  = "notfound"
	EdgeTimeout   = "timeout"
	EdgeCancelled = "cancelled"
)

// EdgePartial is the edge of a document with record errors, unless its processor sets a custom edge.
const EdgePartial = "partial"

// Edges lists the labels of an outcome: a built-in edge, optionally followed by a custom edge.
type Edges []string

// Took reports whether e contains edge.
func (e Edges) Took(edge string) bool { return slices.Contains(e, edge) }

// SuccessEdges returns the edges of a successful step whose EdgeRegister holds customEdge.
// It returns an error if customEdge is a built-in failure edge or is longer than MaxNameBytes.
func SuccessEdges(customEdge string) (Edges, error) {
	switch customEdge {
	case "", EdgeSuccess:
		return Edges{EdgeSuccess}, nil
	case EdgeFail, EdgeNotFound, EdgeTimeout, EdgeCancelled:
		return nil, fmt.Errorf("%s cannot be %q, which only the host may take: choose another name, or fail", EdgeRegister, customEdge)
	}
	if len(customEdge) > MaxNameBytes {
		return nil, fmt.Errorf("%s is %d bytes long: use at most %d", EdgeRegister, len(customEdge), MaxNameBytes)
	}
	return Edges{EdgeSuccess, customEdge}, nil
}

// Status converts e to the status and the custom edge of an Answer.
func (e Edges) Status() (status Status, customEdge string) {
	if len(e) > 1 {
		customEdge = e[1]
	}
	for _, status := range []Status{StatusOK, StatusNotFound, StatusTimeout, StatusCancelled} {
		if e.Took(status.Edge()) {
			return status, customEdge
		}
	}
	return StatusFailed, ""
}
