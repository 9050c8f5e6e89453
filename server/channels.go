package server

import (
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const maxSettingsSize = runtime.MiB

func listChannels(rc *requestContext) error {
	channels, err := rc.rt.Channels().List(rc.context())
	return rc.sendList(rc.filterByChannel(channels, func(c runtime.ChannelInfo) string { return c.Name }), err)
}

func getChannel(rc *requestContext) error {
	return rc.sendChannel(rc.rt.Channels().Get(rc.context(), rc.pathParam("name")))
}

func putChannel(rc *requestContext) error {
	settings, err := rc.readJSON[runtime.Settings]("settings", maxSettingsSize)
	if err != nil {
		return err
	}
	if rc.isRestricted() {
		return rc.sendChannel(rc.putRestricted(settings))
	}
	return rc.sendChannel(rc.rt.Channels().IfMatch(rc.precondition...).Put(rc.context(), rc.pathParam("name"), settings))
}

func patchChannel(rc *requestContext) error {
	patch, err := rc.readBody("settings", maxSettingsSize)
	if err != nil {
		return err
	}
	if err := rc.checkPatch(patch); err != nil {
		return err
	}
	return rc.sendChannel(rc.rt.Channels().IfMatch(rc.precondition...).Patch(rc.context(), rc.pathParam("name"), patch))
}

func deleteChannel(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Channels().IfMatch(rc.precondition...).Delete(rc.context(), rc.pathParam("name"), rc.getBool("force")))
}

func pauseChannel(rc *requestContext) error {
	return rc.sendChannel(rc.rt.Channels().Pause(rc.context(), rc.pathParam("name")))
}

func resumeChannel(rc *requestContext) error {
	return rc.sendChannel(rc.rt.Channels().Resume(rc.context(), rc.pathParam("name")))
}

func putModule(rc *requestContext) error {
	force, err := rc.parseDeployForce()
	if err != nil {
		return err
	}
	channel := runtime.Channel{
		Name: rc.pathParam("name"), Entry: rc.query.Get("entry"), Force: force, UploaderChannels: rc.Channels, DeploymentID: rc.query.Get("deployment"),
	}
	if err := rc.readUpload(&channel); err != nil {
		return err
	}
	if channel.Settings, err = rc.loadInitialSettings(); err != nil {
		return err
	}
	return rc.sendChannel(rc.rt.Deploy(rc.context(), channel))
}

func cancelDeployment(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Channels().CancelDeployment(rc.context(), rc.pathParam("name"), rc.pathParam("id")))
}

func listVersions(rc *requestContext) error {
	versions, err := rc.rt.Channels().Versions(rc.context(), rc.pathParam("name"))
	return rc.sendList(versions, err)
}

func rollBackModule(rc *requestContext) error {
	force, err := rc.parseDeployForce()
	if err != nil {
		return err
	}
	return rc.sendChannel(rc.rt.Channels().Rollback(rc.context(), rc.pathParam("name"), rc.query.Get("version"), runtime.DeployOptions{Force: force}))
}

func listState(rc *requestContext) error {
	page, err := rc.rt.Channels().State(rc.context(), rc.pathParam("name"), rc.query.Get("prefix"), rc.getPageOptions())
	return rc.sendResult(api.NewState(page, rc.getEncoding()), err)
}

func (rc *requestContext) sendChannel(info runtime.ChannelInfo, err error) error {
	return rc.sendRevision(info, info.Revision, err)
}
