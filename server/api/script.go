package api

import (
	"cmp"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// The content types with which a script is uploaded.
const (
	TypeJavaScript = "text/javascript"
	TypeTypeScript = "text/typescript"
)

// Trial is a model.Trial in JSON.
type Trial struct {
	Script model.Script `json:"script"`
	Message
	Stubs []Stub `json:"stubs,omitempty"`
}

// Stub is a model.Stub in JSON.
type Stub struct {
	Operation abi.Op `json:"operation"`
	Name      string `json:"name,omitzero"`
	Document
	Edge       string `json:"edge,omitzero"`
	StatusCode int    `json:"statusCode,omitzero"`
	Error      string `json:"error,omitzero"`
}

// NewTrial converts a trial.
func NewTrial(t model.Trial) Trial {
	trial := Trial{Script: t.Script, Message: NewMessage(t.Message, EncodeExact)}
	for _, s := range t.Stubs {
		trial.Stubs = append(trial.Stubs, Stub{s.Operation, s.Name, EncodeExact(s.Document, s.ContentType), s.Edge, s.StatusCode, s.Error})
	}
	return trial
}

// ToRuntime reverses NewTrial.
func (t Trial) ToRuntime() (model.Trial, error) {
	message, err := t.Message.ToRuntime()
	trial := model.Trial{Script: t.Script, Message: message}
	for _, s := range t.Stubs {
		document, contentType, decodeErr := s.Decode()
		err = cmp.Or(err, decodeErr)
		trial.Stubs = append(trial.Stubs, model.Stub{
			Operation: s.Operation, Name: s.Name, Document: document, ContentType: contentType, Edge: s.Edge, StatusCode: s.StatusCode, Error: s.Error,
		})
	}
	return trial, err
}

// TrialResult is a model.TrialResult in JSON.
type TrialResult struct {
	Result
	Position *model.SourcePosition `json:"position,omitzero"`
	Effects  []Effect              `json:"effects,omitempty"`
	Warnings []string              `json:"warnings,omitempty"`
}

// Effect is an operation that a trial requested.
type Effect struct {
	Operation abi.Op `json:"operation"`
	Name      string `json:"name,omitzero"`
	Document
	Options []EffectOption `json:"options,omitempty"`
}

// EffectOption is an abi.Option in JSON.
type EffectOption struct {
	Name  string `json:"name"`
	Value string `json:"value"`
}

// NewTrialResult converts r, and encodes its documents with encode.
func NewTrialResult(r model.TrialResult, encode Encoding) TrialResult {
	result := TrialResult{Result: NewResult(r.Result, encode), Position: r.Position, Warnings: r.Warnings}
	for _, request := range r.Effects {
		effect := Effect{Operation: request.Op, Name: request.Name, Document: encode(request.Data, request.Option(abi.OptionContentType))}
		for _, option := range request.Options {
			effect.Options = append(effect.Options, EffectOption(option))
		}
		result.Effects = append(result.Effects, effect)
	}
	return result
}

// ToRuntime reverses NewTrialResult. It requires that EncodeExact was used.
func (r TrialResult) ToRuntime() model.TrialResult {
	result := model.TrialResult{Result: r.Result.ToRuntime(), Position: r.Position, Warnings: r.Warnings}
	for _, effect := range r.Effects {
		request := abi.Request{Op: effect.Operation, Name: effect.Name, Data: effect.Base64}
		for _, option := range effect.Options {
			request.Options = append(request.Options, abi.Option(option))
		}
		result.Effects = append(result.Effects, request)
	}
	return result
}
