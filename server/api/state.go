package api

import (
	"encoding/json/jsontext"
	"time"

	"github.com/sluice/sluice/runtime/model"
)

// StateItem is a model.StateItem in JSON. An empty value has neither of its fields.
type StateItem struct {
	Key         string         `json:"key"`
	Value       jsontext.Value `json:"value,omitzero"`
	ValueBase64 []byte         `json:"valueBase64,omitempty"`
	Expires     time.Time      `json:"expires,omitzero"`
}

// NewState converts one page of a channel's state. Values have no content type, so UTF-8 is always encoded as a string.
func NewState(page model.Page[model.StateItem], encode Encoding) List[StateItem] {
	return newPage(page, func(item model.StateItem) StateItem {
		value := encode(item.Value, TypeText)
		return StateItem{Key: item.Key, Value: value.Value, ValueBase64: value.Base64, Expires: item.Expires.UTC()}
	})
}

// ToRuntime reverses NewState for one item. It requires that EncodeExact was used.
func (s StateItem) ToRuntime() model.StateItem {
	return model.StateItem{Key: s.Key, Value: s.ValueBase64, Expires: s.Expires}
}
