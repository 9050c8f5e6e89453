package server

import (
	"strconv"
	"time"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// checkQueryValue returns an error if text is not valid for the type of the query parameter name.
// parseQuery calls it before the handler runs, so the getters in this file cannot fail.
func checkQueryValue(name, text string) error {
	switch {
	case queryTypes[name] == "boolean":
		if _, err := strconv.ParseBool(text); err != nil && text != "" {
			return runtime.ErrInvalid.Errorf("%s is %.64q: use true or false", name, text)
		}
	case name == "deployment" && text == "":
		return runtime.ErrInvalid.Errorf("deployment is empty: give a unique id, or leave it out")
	case name == "limit":
		if _, err := strconv.Atoi(text); err != nil {
			return runtime.ErrInvalid.Errorf("limit is %.64q: use a whole number", text)
		}
	case name == "wait", name == abi.OptionTimeout, name == abi.OptionTTL:
		if _, err := runtime.ParseDuration(text); err != nil {
			return runtime.ErrInvalid.Errorf("%s: %w", name, err)
		}
	}
	return nil
}

// getBool returns the boolean query parameter name. One that is present without a value is true.
func (rc *requestContext) getBool(name string) bool {
	text := rc.query.Get(name)
	if text == "" {
		return rc.query.Has(name)
	}
	value, _ := strconv.ParseBool(text)
	return value
}

// getDuration returns the query parameter name, or defaultValue if it is absent.
func (rc *requestContext) getDuration(name string, defaultValue time.Duration) time.Duration {
	if !rc.query.Has(name) {
		return defaultValue
	}
	value, _ := runtime.ParseDuration(rc.query.Get(name))
	return value
}

func (rc *requestContext) getPageOptions() runtime.PageOptions {
	limit, _ := strconv.Atoi(rc.query.Get("limit")) // An absent limit is 0, which selects the default.
	return runtime.PageOptions{Cursor: rc.query.Get("cursor"), Limit: limit}
}

// getEncoding returns the document encoding that the query parameter base64 selects.
func (rc *requestContext) getEncoding() api.Encoding {
	if rc.getBool("base64") {
		return api.EncodeExact
	}
	return api.EncodeReadable
}
