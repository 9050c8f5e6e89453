package server

import (
	"cmp"
	"encoding/json/jsontext"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice/sluice/runtime"
)

// restrictedSettings give a channel access to other resources. A token that is restricted to channels cannot change them.
var restrictedSettings = []string{"routes", "receive", "handleResults", "allow"}

var errRestrictedSetting = runtime.ErrForbidden.Errorf("a token that is limited to channels cannot change %s: leave them out, or use a token without a limit", strings.Join(restrictedSettings, ", "))

// checkPatch rejects a patch that contains a setting which the caller may not change.
func (rc *requestContext) checkPatch(patch []byte) error {
	if rc.Role == runtime.RoleAdmin && !rc.isRestricted() {
		return nil
	}
	fields, err := decodeJSON[map[string]jsontext.Value]("settings", patch)
	if fields == nil || err != nil {
		return cmp.Or(err, runtime.ErrInvalid.Errorf("settings: the patch is null: send an object"))
	}
	for name := range fields {
		if rc.Role != runtime.RoleAdmin && name != "config" {
			return runtime.ErrForbidden.Errorf("the role %q may change only config: use an admin token for %.64q", rc.Role, name)
		}
		// The decoder matches names case-insensitively.
		if slices.ContainsFunc(restrictedSettings, func(setting string) bool { return strings.EqualFold(setting, name) }) {
			return errRestrictedSetting
		}
	}
	if rc.Role != runtime.RoleAdmin {
		return nil
	}
	requested, err := decodeJSON[runtime.Settings]("settings", patch)
	if err != nil {
		return err
	}
	current, _, err := rc.loadBaseSettings()
	return cmp.Or(err, checkProcessorChange(requested.Processor, current.Processor), rc.checkRecordsTarget(&requested, &current))
}

// checkProcessorChange stops a restricted caller from running another channel's Go function in one of its own channels.
func checkProcessorChange(requested, current string) error {
	if requested == "" || requested == current || runtime.IsBuiltIn(requested) {
		return nil
	}
	return runtime.ErrForbidden.Errorf("a token that is limited to channels cannot change the processor to the function %.140q: use a token without a limit", requested)
}

// checkRecordsTarget rejects a change of records.to to a channel that the caller may not use.
func (rc *requestContext) checkRecordsTarget(requested, current *runtime.Settings) error {
	if requested.Records == nil || requested.Records.To == "" || current.Records != nil && requested.Records.To == current.Records.To {
		return nil
	}
	return rc.checkChannelAllowed(requested.Records.To)
}

// loadBaseSettings returns the channel's settings. For a new channel, it returns settings that restrict the guest to the caller's channels.
func (rc *requestContext) loadBaseSettings() (settings runtime.Settings, exists bool, err error) {
	info, err := rc.rt.Channels().Get(rc.context(), rc.pathParam("name"))
	if errors.Is(err, runtime.ErrChannelNotFound) {
		return runtime.Settings{Allow: runtime.Allow{Channels: rc.Channels, Notifications: []string{}}}, false, nil
	}
	return info.Settings, true, err
}

// loadInitialSettings returns the settings for a channel that a restricted caller creates by uploading a module, and otherwise nil.
func (rc *requestContext) loadInitialSettings() (*runtime.Settings, error) {
	if !rc.isRestricted() {
		return nil, nil
	}
	settings, exists, err := rc.loadBaseSettings()
	if exists {
		return nil, err
	}
	return &settings, nil
}

// parseDeployForce reads the force parameter of an upload or a rollback. It changes the processor, so it needs an admin.
func (rc *requestContext) parseDeployForce() (bool, error) {
	force := rc.getBool("force")
	if force && rc.Role != runtime.RoleAdmin {
		return false, runtime.ErrForbidden.Errorf("force changes the channel's processor, which the role %q may not: use an admin token", rc.Role)
	}
	return force, nil
}

// putRestricted is Put for a restricted caller. The write is conditional, so that it cannot revert a concurrent change of restrictedSettings.
func (rc *requestContext) putRestricted(requested runtime.Settings) (runtime.ChannelInfo, error) {
	channels, name := rc.rt.Channels(), rc.pathParam("name")
	for {
		current, err := channels.Get(rc.context(), name)
		if err != nil && !errors.Is(err, runtime.ErrChannelNotFound) {
			return current, err
		}
		settings, revisions := requested, rc.precondition
		if err := rc.preserveRestrictedSettings(&settings); err != nil {
			return current, err
		}
		if revisions == nil {
			revisions = []string{current.Revision}
		}
		info, err := channels.IfMatch(revisions...).Put(rc.context(), name, settings)
		if rc.precondition != nil || !errors.Is(err, runtime.ErrPreconditionFailed) {
			return info, err
		}
	}
}

// preserveRestrictedSettings copies the channel's restrictedSettings into settings, which must omit them or repeat them unchanged.
func (rc *requestContext) preserveRestrictedSettings(settings *runtime.Settings) error {
	current, _, err := rc.loadBaseSettings()
	return cmp.Or(err, checkProcessorChange(settings.Processor, current.Processor), rc.checkRecordsTarget(settings, &current),
		preserveField(&settings.Routes, current.Routes), preserveField(&settings.Receive, current.Receive),
		preserveField(&settings.HandleResults, current.HandleResults), preserveField(&settings.Allow, current.Allow),
	)
}

// preserveField sets *requested to current. It fails if *requested is neither zero nor equal to current.
func preserveField[T any](requested *T, current T) error {
	if !reflect.ValueOf(*requested).IsZero() && !reflect.DeepEqual(*requested, current) {
		return errRestrictedSetting
	}
	*requested = current
	return nil
}
