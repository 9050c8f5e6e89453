package catalog

import (
	"encoding/json/jsontext"
	"errors"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime/model"
)

// members are those of one JSON object.
type members map[string]jsontext.Value

// applyPatch returns old with a JSON merge patch (RFC 7386) applied. patch must decode as model.Settings.
// The schema is replaced and not merged, since two schemas merged would be neither, and null means something in one.
// Every other setting is only a few levels deep, so the time and memory are linear in the size of patch.
func applyPatch(old model.Settings, patch []byte) (settings model.Settings, err error) {
	var changes members
	if err := strictjson.Decode(patch, &changes); err != nil {
		return settings, err
	}
	if changes == nil {
		return settings, errors.New("the patch is null: send an object")
	}
	schema := old.Schema
	if replacement, isGiven := changes["schema"]; isGiven {
		schema = replacement
		if isNull(replacement) {
			schema = nil
		}
		delete(changes, "schema")
	}
	old.Schema = nil
	merged, err := jsoncodec.Marshal(old)
	if err == nil {
		merged, err = mergeMembers(merged, changes)
	}
	if err == nil {
		err = strictjson.Decode(merged, &settings)
	}
	settings.Schema = schema
	return settings, err
}

// mergeMembers applies changes to target, which counts as an empty object unless it is an object.
func mergeMembers(target jsontext.Value, changes members) (jsontext.Value, error) {
	merged, err := decodeMembers(target)
	if err != nil {
		return nil, err
	}
	for name, value := range changes {
		switch {
		case isNull(value):
			delete(merged, name)
		case isObject(value):
			nested, err := decodeMembers(value)
			if err == nil {
				merged[name], err = mergeMembers(merged[name], nested)
			}
			if err != nil {
				return nil, err
			}
		default:
			merged[name] = value
		}
	}
	return jsoncodec.Marshal(merged)
}

func decodeMembers(value jsontext.Value) (members, error) {
	decoded := members{}
	if !isObject(value) {
		return decoded, nil
	}
	err := jsoncodec.Unmarshal(value, &decoded)
	return decoded, err
}

func isNull(value jsontext.Value) bool { return string(value) == "null" }

func isObject(value jsontext.Value) bool { return len(value) > 0 && value[0] == '{' }
