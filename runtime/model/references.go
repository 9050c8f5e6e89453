package model

import (
	"fmt"
	"maps"
	"slices"
)

// ReferenceKind is what a Reference must name.
type ReferenceKind string

// The kinds, as error messages name them.
const (
	ReferenceChannel ReferenceKind = "channel"
	// ReferenceResultHandler is a channel that has a handle_results step.
	ReferenceResultHandler ReferenceKind = "channel with a handle_results step"
	ReferenceNotifyConfig  ReferenceKind = "notify configuration"
	// ReferenceFunction is a Go function that the embedder registered as a processor.
	ReferenceFunction ReferenceKind = "Go function"
)

// Reference is a setting that names another resource. The resource may be missing, so that resources can be created in any order.
type Reference struct {
	Kind ReferenceKind
	// Field is the setting's path, such as "routes.success[0]".
	Field string
	Name  string
}

// References lists the resources that the settings depend on. The allow lists only grant access, and are not included.
func (s Settings) References() (references []Reference) {
	if !IsBuiltIn(s.Processor) {
		references = appendReference(references, ReferenceFunction, "processor", s.Processor)
	}
	for _, edge := range slices.Sorted(maps.Keys(s.Routes)) {
		for index, channel := range s.Routes[edge] {
			references = appendReference(references, ReferenceChannel, fmt.Sprintf("routes.%s[%d]", edge, index), channel)
		}
	}
	if s.Records != nil {
		references = appendReference(references, ReferenceChannel, "records.to", s.Records.To)
	}
	references = appendReference(references, ReferenceResultHandler, "handleResults", s.HandleResults)
	return appendReference(references, ReferenceNotifyConfig, "receive.config", s.Receive.Config)
}

// References lists the resources that the configuration depends on.
func (c NotifyConfig) References() []Reference {
	return appendReference(nil, ReferenceChannel, "onExpire", c.OnExpire)
}

// References lists the resources that the schedule depends on.
func (s Schedule) References() []Reference {
	return appendReference(nil, ReferenceChannel, "channel", s.Channel)
}

// References lists the resources that the webhook depends on.
func (h HookSettings) References() []Reference {
	return appendReference(nil, ReferenceChannel, "channel", h.Channel)
}

// appendReference skips a setting that is not set.
func appendReference(references []Reference, kind ReferenceKind, field, name string) []Reference {
	if name == "" {
		return references
	}
	return append(references, Reference{Kind: kind, Field: field, Name: name})
}
