package server

import (
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func listHooks(rc *requestContext) error {
	hooks, err := rc.rt.Hooks().List(rc.context())
	return rc.sendList(rc.filterByChannel(hooks, func(h runtime.Hook) string { return h.Channel }), err)
}

func createHook(rc *requestContext) error {
	settings, err := rc.readJSON[runtime.HookSettings]("webhook", maxSettingsSize)
	if err != nil {
		return err
	}
	if err := rc.checkChannelAllowed(settings.Channel); err != nil {
		return err
	}
	hook, secret, err := rc.rt.Hooks().Create(rc.context(), settings)
	return rc.sendSecret(api.CreatedHook{Hook: hook, Path: api.HookPath + secret}, err)
}

func revokeHook(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Hooks().Revoke(rc.context(), rc.pathParam("id")))
}
