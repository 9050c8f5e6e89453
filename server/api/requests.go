package api

import (
	"encoding/json/jsontext"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// Request is the body of POST /v1/requests: a message whose outcome is returned to its sender.
type Request struct {
	Emission
	IsSync  bool           `json:"isSync"`
	Timeout model.Duration `json:"timeout,omitzero" range:"1ns to 876000h"`
	TTL     model.Duration `json:"ttl,omitzero" range:"1ns to 876000h"`
}

// SubmissionStatus reports whether a channel accepted a request, regardless of the processing outcome.
type SubmissionStatus string

// The values of a Response's status.
const (
	SubmissionAccepted SubmissionStatus = "success"
	SubmissionRejected SubmissionStatus = "failure"
)

// Response is the response to a Request.
type Response struct {
	// ID identifies the message or, if it was rejected, its fallout entry.
	ID       string           `json:"id,omitzero"`
	Status   SubmissionStatus `json:"status"`
	State    model.State      `json:"state,omitzero"`
	Attempts int              `json:"attempts,omitzero"`
	Refs
	Result
	// Code and FalloutID are set for a rejection, as in a Problem.
	Code      model.Code `json:"code,omitzero"`
	FalloutID string     `json:"falloutId,omitzero"`
}

// NewResponse describes an accepted request.
func NewResponse(s model.Status, encode Encoding) Response {
	return Response{ID: s.ID, Status: SubmissionAccepted, State: s.State, Attempts: s.Attempts, Refs: Refs{s.PayloadRef, s.DocumentRef}, Result: NewResult(s.Result, encode)}
}

// NewRejection describes a request that failed validation.
func NewRejection(cause error, falloutID string) Response {
	return Response{ID: falloutID, Status: SubmissionRejected, ErrorDetail: cause.Error(), Code: model.CodeOf(cause), FalloutID: falloutID}
}

// Reply is a model.Reply in JSON, without the service and ID, which are path parameters.
type Reply struct {
	Data        jsontext.Value `json:"data,omitzero"`
	DataBase64  []byte         `json:"dataBase64,omitempty"`
	ContentType string         `json:"contentType,omitzero"`
	// IsSuccess defaults to true, unless there is an ErrorMessage.
	IsSuccess            *bool          `json:"isSuccess,omitzero"`
	ErrorMessage         string         `json:"errorMessage,omitzero"`
	Attempts             int            `json:"attempts,omitzero" range:"1 to 1000000"`
	SleepBetweenAttempts model.Duration `json:"sleepBetweenAttempts,omitzero" range:"1ns to 876000h"`
	ConfirmationTimeout  model.Duration `json:"confirmationTimeout,omitzero" range:"1ns to 876000h"`
}

// NewReply converts a reply.
func NewReply(r model.Reply) Reply {
	return Reply{
		DataBase64: r.Data, ContentType: r.ContentType, IsSuccess: &r.IsSuccess, ErrorMessage: r.ErrorMessage, Attempts: r.Attempts,
		SleepBetweenAttempts: model.Duration(r.SleepBetweenAttempts), ConfirmationTimeout: model.Duration(r.ConfirmationTimeout),
	}
}

// ToRuntime reverses NewReply.
func (r Reply) ToRuntime(service, id string) (reply model.Reply, err error) {
	reply = model.Reply{
		Service: service, ID: id, IsSuccess: r.ErrorMessage == "", ErrorMessage: r.ErrorMessage, Attempts: r.Attempts,
		SleepBetweenAttempts: time.Duration(r.SleepBetweenAttempts), ConfirmationTimeout: time.Duration(r.ConfirmationTimeout),
	}
	if r.IsSuccess != nil {
		reply.IsSuccess = *r.IsSuccess
	}
	reply.Data, reply.ContentType, err = Document{Value: r.Data, Base64: r.DataBase64, ContentType: r.ContentType}.Decode()
	return reply, err
}
