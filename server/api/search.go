package api

import (
	"net/url"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// FilterParameters are the query parameters that make up a model.Filter.
var FilterParameters = []string{"channel", "state", "queue", "since", "until", "error", "errorGroup", "text", "key"}

func getTextFields(filter *model.Filter) map[string]*string {
	return map[string]*string{
		"channel": &filter.Channel, "state": (*string)(&filter.State), "queue": (*string)(&filter.Queue),
		"error": &filter.Error, "errorGroup": &filter.ErrorGroup, "text": &filter.Text, "key": &filter.Key,
	}
}

func getTimeFields(filter *model.Filter) map[string]*time.Time {
	return map[string]*time.Time{"since": &filter.Since, "until": &filter.Until}
}

// ParseFilter reads FilterParameters from query. It rejects an empty or repeated value, which would select more than its sender intended.
func ParseFilter(query url.Values) (filter model.Filter, err error) {
	texts, times := getTextFields(&filter), getTimeFields(&filter)
	for _, name := range FilterParameters {
		switch value := query.Get(name); {
		case !query.Has(name):
		case len(query[name]) > 1:
			return filter, model.ErrInvalid.Errorf("%s is given %d times: give it once", name, len(query[name]))
		case value == "":
			return filter, model.ErrInvalid.Errorf("%s is empty: give it a value, or leave it out", name)
		case texts[name] != nil:
			*texts[name] = value
		default:
			if *times[name], err = ParseTime(name, value); err != nil {
				return filter, err
			}
		}
	}
	return filter, nil
}

// FormatFilter reverses ParseFilter.
func FormatFilter(filter model.Filter) url.Values {
	query := url.Values{}
	for name, value := range getTextFields(&filter) {
		if *value != "" {
			query.Set(name, *value)
		}
	}
	for name, value := range getTimeFields(&filter) {
		if !value.IsZero() {
			query.Set(name, value.UTC().Format(time.RFC3339Nano))
		}
	}
	return query
}

// InputEdit is a model.InputEdit in JSON. An absent member keeps its part of the input.
type InputEdit struct {
	Document
	Registers abi.Registers `json:"registers,omitzero"`
}

// NewInputEdit converts edit.
func NewInputEdit(edit *model.InputEdit) InputEdit {
	return InputEdit{Document: EncodeExact(edit.Document, edit.ContentType), Registers: edit.Registers}
}

// ToRuntime reverses NewInputEdit.
func (e InputEdit) ToRuntime() (*model.InputEdit, error) {
	document, contentType, err := e.Decode()
	return &model.InputEdit{Document: document, ContentType: contentType, Registers: e.Registers}, err
}

// NewFlowPage converts one page of a flow.
func NewFlowPage(page model.Page[model.FlowNode]) List[model.FlowNode] {
	return newPage(page, func(node model.FlowNode) model.FlowNode { return node })
}
