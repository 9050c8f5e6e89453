package model

import (
	"cmp"
	"unicode/utf8"

	"github.com/sluice/sluice/internal/fieldpath"
)

// Allow lists the resources that a channel's processor may use.
type Allow struct {
	// Hosts lists where it may send HTTP requests: "api.example.com", "*.example.com"
	// or "*", an address, each with an optional port, or a network. Default none.
	Hosts []string `json:"hosts,omitempty"`
	// Channels lists those that it may call, emit, send a request or reply to. Nil means all of its tenant's.
	Channels []string `json:"channels,omitzero"`
	// Notifications lists the configurations that it may notify or wait on. Nil means all.
	Notifications []string `json:"notifications,omitzero"`
	// Functions lists the embedder's host functions that it may use. Default none.
	Functions []string `json:"functions,omitempty"`
	// State lets it keep keyed state.
	State bool `json:"state,omitzero"`
}

// Hidden is the placeholder that is returned in place of a secret's value.
const Hidden = "[hidden]"

const (
	maxListed     = 1000
	maxValueBytes = 256 * KiB
)

func (a Allow) check() error {
	for field, names := range map[string][]string{"channels": a.Channels, "notifications": a.Notifications, "functions": a.Functions} {
		for _, name := range names {
			if err := CheckName("resource", name); err != nil {
				return fieldpath.Wrap(field, ErrInvalid.Errorf("allow.%s: %w", field, err))
			}
		}
	}
	return checkRange("the number of entries in allow", len(a.Hosts)+len(a.Channels)+len(a.Notifications)+len(a.Functions), 0, maxListed)
}

func checkValues(field string, values map[string]string) error {
	total := 0
	for name, value := range values {
		if total += len(name) + len(value); name == "" || !utf8.ValidString(name) || !utf8.ValidString(value) {
			return fieldpath.Wrap(name, ErrInvalid.Errorf("%s.%.64s needs a name and a value that are UTF-8 text: encode other bytes, as Base64 for one", field, name))
		}
	}
	return cmp.Or(checkRange("the number of entries in "+field, len(values), 0, maxListed), checkRange("the size of "+field, Size(total), 0, maxValueBytes))
}
