package api

import (
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// Message is a model.Message in JSON. It is also a job's result, whose registers are return.*.
type Message struct {
	Document
	Registers abi.Registers `json:"registers,omitempty"`
}

// NewMessage converts a message.
func NewMessage(m model.Message, encode Encoding) Message {
	return Message{Document: encode(m.Document, m.ContentType), Registers: m.Registers}
}

// ToRuntime reverses NewMessage.
func (m Message) ToRuntime() (model.Message, error) {
	document, contentType, err := m.Decode()
	return model.Message{Document: document, ContentType: contentType, Registers: m.Registers}, err
}

// Emission is a model.Emission in JSON.
type Emission struct {
	Channel string `json:"channel"`
	Message
	Priority    *int           `json:"priority,omitzero"`
	Delay       model.Duration `json:"delay,omitzero"`
	OrderKey    string         `json:"orderKey,omitzero"`
	WaitForRoom model.Duration `json:"waitForRoom,omitzero"`
}

// NewEmission converts e, except for its idempotency key, which is sent as a header.
func NewEmission(e model.Emission) Emission {
	return Emission{
		Channel: e.Channel, Message: NewMessage(e.Message, EncodeExact), Priority: e.Options.Priority, OrderKey: e.Options.OrderKey,
		Delay: model.Duration(e.Options.Delay), WaitForRoom: model.Duration(e.Options.WaitForRoom),
	}
}

// ToRuntime reverses NewEmission.
func (e Emission) ToRuntime() (model.Emission, error) {
	message, err := e.Message.ToRuntime()
	options := model.EmitOptions{Priority: e.Priority, Delay: time.Duration(e.Delay), OrderKey: e.OrderKey, WaitForRoom: time.Duration(e.WaitForRoom)}
	return model.Emission{Channel: e.Channel, Message: message, Options: options}, err
}

// Emissions is the body of POST /v1/emit: messages to emit atomically.
type Emissions struct {
	Messages []Emission `json:"messages"`
}

// AcceptedAll is the response to Emissions. IDs are in the order of the messages.
type AcceptedAll struct {
	IDs []string `json:"ids"`
}

// Item is a model.Item in JSON.
type Item struct {
	Status
	Queue model.Queue `json:"queue,omitzero"`
	Input Message     `json:"input,omitzero"`
	// InputTruncated is true if Input has only the start of the InputSize bytes.
	InputSize      int64             `json:"inputSize,omitzero"`
	InputTruncated bool              `json:"inputTruncated,omitzero"`
	Preview        string            `json:"preview,omitzero"`
	Indexed        map[string]string `json:"indexed,omitempty"`
	SentTo         string            `json:"sentTo,omitzero"`
	// InputRef replaces an input document that exceeds the document size limit.
	InputRef string `json:"inputRef,omitzero"`
	// Omitted is true if a document was too large to include in a list.
	Omitted bool `json:"omitted,omitzero"`
}

// NewItem converts an entry of a queue.
func NewItem(item model.Item, encode Encoding) Item {
	converted := Item{
		Status: NewStatus(item.Status, encode), Queue: item.Queue, Input: NewMessage(item.Input, encode), InputRef: item.InputRef, Omitted: item.Omitted,
		InputSize: item.InputSize, InputTruncated: item.InputTruncated, Preview: item.Preview, Indexed: item.Indexed, SentTo: item.SentTo,
	}
	if len(item.Input.Registers) == 0 {
		converted.Input.Registers = nil
	}
	return converted
}

// ToRuntime reverses NewItem. It requires that EncodeExact was used.
func (i Item) ToRuntime() model.Item {
	input := model.Message{Document: i.Input.Base64, ContentType: i.Input.ContentType, Registers: i.Input.Registers}
	return model.Item{
		Status: i.Status.ToRuntime(), Queue: i.Queue, Input: input, InputRef: i.InputRef, Omitted: i.Omitted,
		InputSize: i.InputSize, InputTruncated: i.InputTruncated, Preview: i.Preview, Indexed: i.Indexed, SentTo: i.SentTo,
	}
}

// NewPage converts one page of a queue.
func NewPage(page model.Page[model.Item], encode Encoding) List[Item] {
	return newPage(page, func(item model.Item) Item { return NewItem(item, encode) })
}

// Count is the number of entries that were purged or redriven.
type Count struct {
	Count int `json:"count"`
}
