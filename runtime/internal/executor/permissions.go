package executor

import (
	"cmp"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// checkPermission returns an error unless the channel's allow setting grants permission for name, the operation's target.
func (r *Run) checkPermission(permission abi.Permission, name string) error {
	allow, uploaderChannels := &r.channel.Settings.Allow, r.channel.Release.UploaderChannels
	switch permission {
	case abi.PermissionNone:
		return nil
	case abi.PermissionChannels:
		if allow.Channels != nil {
			return checkListed(permission, allow.Channels, name)
		}
		if uploaderChannels != nil && !slices.Contains(uploaderChannels, name) {
			return newUploaderLimitError(permission, name)
		}
		return nil
	case abi.PermissionNotifications:
		if allow.Notifications != nil {
			return checkListed(permission, allow.Notifications, name)
		}
		if uploaderChannels != nil {
			return newUploaderLimitError(permission, name)
		}
		return nil
	case abi.PermissionState:
		if !allow.State {
			return model.ErrForbidden.Errorf("the channel may not keep state: set its allow.state to true")
		}
		return nil
	case abi.PermissionHosts:
		// Package egress enforces allow.hosts, since it must also check each redirect and each resolved address.
		return nil
	case abi.PermissionFunctions:
		return cmp.Or(checkListed(permission, allow.Functions, name), r.Catalog.Caps().CheckFunction(name))
	default:
		return model.ErrForbidden.Errorf("no setting grants the permission %q", permission)
	}
}

func checkListed(permission abi.Permission, allowed []string, name string) error {
	if !slices.Contains(allowed, name) {
		return model.ErrForbidden.Errorf("the channel may not use %.140q: add it to the channel's allow.%s", name, permission)
	}
	return nil
}

func newUploaderLimitError(permission abi.Permission, name string) error {
	return model.ErrForbidden.Errorf("the module may not use %.140q, since a token that is limited to channels uploaded it: add the name to the channel's allow.%s", name, permission)
}
