package main

import (
	"encoding/json/jsontext"
	"encoding/json/v2"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	jsonpatch "github.com/evanphx/json-patch/v5"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/cmd/sluice/internal/secret"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
)

// settingsFlags are the flags that specify a channel's settings. Their errors never include a value, which may be a secret.
type settingsFlags struct {
	file, schema                        string
	pairs, secretFiles, secretVariables []string
}

func (s *settingsFlags) addFlags(flags *pflag.FlagSet) {
	flags.StringVarP(&s.file, "file", "f", "", "read settings from this JSON `file`; - is standard input")
	flags.StringVar(&s.schema, "schema", "", "read the documents' JSON Schema from this `file`")
	flags.StringArrayVar(&s.secretFiles, "secret-file", nil, "read a secret from a file, as `name=FILE`; - is standard input; may be repeated")
	flags.StringArrayVar(&s.secretVariables, "secret-env", nil, "read a secret from the environment, as `name=VARIABLE`; may be repeated")
}

func (s *settingsFlags) isEmpty() bool {
	return s.file == "" && s.schema == "" && len(s.pairs)+len(s.secretFiles)+len(s.secretVariables) == 0
}

// buildPatch returns the JSON merge patch that results from the file, the pairs, the secrets and the schema, in that order.
func (s *settingsFlags) buildPatch() (patch []byte, err error) {
	patch = []byte("{}")
	if s.file != "" {
		if patch, err = readJSONFile[jsontext.Value](s.file); err != nil {
			return nil, err
		}
	}
	for _, source := range []struct {
		pairs     []string
		usageHint string
		parse     func(name, value string) (path []string, _ jsontext.Value, _ error)
	}{
		{s.pairs, "write a setting as timeout=5s, or name a file with --file", parseSettingPair},
		{s.secretFiles, "write --secret-file name=FILE", readSecretFile},
		{s.secretVariables, "write --secret-env name=VARIABLE", readSecretVariable},
	} {
		for _, pair := range source.pairs {
			name, value, found := strings.Cut(pair, "=")
			if !found {
				return nil, fmt.Errorf("an argument has no '=': %s", source.usageHint)
			}
			path, setting, err := source.parse(name, value)
			if err != nil {
				return nil, err
			}
			if patch, err = jsonpatch.MergeMergePatches(patch, nestValue(path, setting)); err != nil {
				return nil, fmt.Errorf("%.64q does not fit the settings before it: %w", name, err)
			}
		}
	}
	if s.schema != "" {
		return withSchema(patch, s.schema)
	}
	return patch, nil
}

func decodeSettings(patch []byte) (settings runtime.Settings, err error) {
	if err := strictjson.Decode(patch, &settings); err != nil {
		return settings, fmt.Errorf("settings: %w", err)
	}
	return settings, nil
}

var (
	// textSettings are the settings whose value is a string even if it looks like JSON, such as 17.
	textSettings = []string{"handleResults", "receive.config", "receive.key", "rateLimit.key", "concurrencyLimit.key", "records.to", "records.encoding", "records.separator"}
	listSettings = []string{"allow.hosts", "allow.channels", "allow.notifications", "allow.functions"}
)

// parseSettingPair parses the name and value of a pair such as retry.backoff=2s. A value that is not JSON is a string,
// or a comma-separated list. A config value or a secret is always a string, except for null.
func parseSettingPair(name, value string) (path []string, setting jsontext.Value, err error) {
	path = strings.Split(name, ".")
	group, key, hasKey := strings.Cut(name, ".")
	isText := hasKey && (group == "config" || group == "secrets")
	isRoute := hasKey && group == "routes"
	if isText || isRoute {
		path = []string{group, key}
	}
	isJSON := jsoncodec.IsValid([]byte(value))
	switch {
	case value == "null":
	case (isRoute || slices.Contains(listSettings, name)) && (!isJSON || value[0] != '['):
		setting, err = json.Marshal(append([]string{}, strings.FieldsFunc(value, func(r rune) bool { return r == ',' })...), jsoncodec.Options)
		return path, setting, err
	case isText, !isJSON, slices.Contains(textSettings, name) && value[0] != '"':
		return encodeTextSetting(path, value)
	}
	return path, jsontext.Value(value), nil
}

func encodeTextSetting(path []string, text string) ([]string, jsontext.Value, error) {
	if !utf8.ValidString(text) {
		return nil, nil, fmt.Errorf("%.64q is not UTF-8 text: encode other bytes, as Base64 for one", strings.Join(path, "."))
	}
	setting, err := json.Marshal(text)
	return path, setting, err
}

func readSecretFile(name, file string) ([]string, jsontext.Value, error) {
	text, err := secret.ReadFile(name, func() ([]byte, error) { return readInput(file) })
	if err != nil {
		return nil, nil, err
	}
	return encodeTextSetting([]string{"secrets", name}, text)
}

func readSecretVariable(name, variable string) ([]string, jsontext.Value, error) {
	text, err := secret.ReadEnv(name, variable)
	if err != nil {
		return nil, nil, err
	}
	return encodeTextSetting([]string{"secrets", name}, text)
}

// nestValue wraps value, which must be valid JSON, in one object for each element of path.
func nestValue(path []string, value jsontext.Value) jsontext.Value {
	for _, field := range slices.Backward(path) {
		value, _ = json.Marshal(map[string]jsontext.Value{field: value}, jsoncodec.Options)
	}
	return value
}

func readJSONFile[T any](file string) (value T, err error) {
	data, err := readInput(file)
	if err != nil {
		return value, err
	}
	if err := strictjson.Decode(data, &value); err != nil {
		return value, fmt.Errorf("%s: %w", file, err)
	}
	return value, nil
}

func withSchema(patch []byte, file string) (_ []byte, err error) {
	fields := map[string]jsontext.Value{}
	if err := strictjson.Decode(patch, &fields); err != nil || fields == nil {
		return nil, errors.New("the settings are not a JSON object: write them between { and }")
	}
	if fields["schema"], err = readJSONFile[jsontext.Value](file); err != nil {
		return nil, err
	}
	return json.Marshal(fields, jsoncodec.Options)
}
