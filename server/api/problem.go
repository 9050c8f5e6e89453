package api

import "github.com/sluice/sluice/runtime/model"

// Error codes that are specific to HTTP. Any other code is a runtime error code
// or, for a failed call, the name of its edge.
const (
	ErrUnauthorized model.Code = "unauthorized"
	ErrNoRoute      model.Code = "no_route"
	ErrWrongMethod  model.Code = "wrong_method"
	ErrTooSlow      model.Code = "too_slow"
	ErrInternal     model.Code = "internal"
	// ErrInvalidResponse is a status or a header that an endpoint's channel returned, and that HTTP does not allow.
	ErrInvalidResponse model.Code = "invalid_response"
)

// Problem is an RFC 9457 error response. errors.Is matches its Code.
type Problem struct {
	Title  string     `json:"title"`
	Status int        `json:"status"`
	Code   model.Code `json:"code"`
	// Detail names the cause and the remedy.
	Detail string `json:"detail"`
	// FalloutID is the ID of the fallout entry that stores the rejected message, if there is one.
	FalloutID string `json:"falloutId,omitzero"`
	// Position is that of the error in a rejected script, if it is known.
	Position *model.SourcePosition `json:"position,omitzero"`
	// RetryAfter, with the code "limited", is how long to wait before repeating the request.
	RetryAfter model.Duration `json:"retryAfter,omitzero"`
}

func (p *Problem) Error() string { return p.Detail }

// As lets model.PositionOf find the Position.
func (p *Problem) As(target any) bool {
	scriptErr, ok := target.(**model.ScriptError)
	if ok && p.Position != nil {
		*scriptErr = &model.ScriptError{Message: p.Detail, Position: p.Position}
	}
	return ok && p.Position != nil
}

// Unwrap returns the code.
func (p *Problem) Unwrap() error { return p.Code }
