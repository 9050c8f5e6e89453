package server

import (
	"mime"
	"net/http"
	"reflect"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var scriptRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/channels/{name}/source", summary: "Read the source of a channel's script",
		name: "getSource", handle: getSource, access: allowRoles(checkChannelScope, runtime.RoleDeploy), query: []string{"version"},
		responses: []responseSpec{newResponseSpec[runtime.Script](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/channels/{name}/trial", summary: "Run a script on a sample, without deploying it or performing its operations",
		name: "tryScript", handle: tryScript, access: allowRoles(checkChannelScope, runtime.RoleDeploy), query: []string{"base64"},
		request: reflect.TypeFor[api.Trial](), responses: []responseSpec{newResponseSpec[api.TrialResult](http.StatusOK)},
	},
}

// scriptLanguages maps the media type of an upload to its language.
var scriptLanguages = map[string]runtime.Kind{
	api.TypeJavaScript: runtime.KindJavaScript, "application/javascript": runtime.KindJavaScript,
	api.TypeTypeScript: runtime.KindTypeScript, "application/typescript": runtime.KindTypeScript,
}

// convertScriptUpload replaces channel.Module with a script, if contentType is a script's.
func (rc *requestContext) convertScriptUpload(channel *runtime.Channel, contentType string) {
	mediaType, _, _ := mime.ParseMediaType(contentType) // Any other value means a module.
	if language, isScript := scriptLanguages[mediaType]; isScript {
		channel.Script, channel.Module = &runtime.Script{Language: language, FileName: rc.query.Get("fileName"), Source: string(channel.Module)}, nil
	}
}

func getSource(rc *requestContext) error {
	return rc.sendResult(rc.rt.Channels().Source(rc.context(), rc.pathParam("name"), rc.query.Get("version")))
}

func tryScript(rc *requestContext) error {
	body, err := rc.readJSON[api.Trial]("trial", rc.rt.Limits().Module)
	if err != nil {
		return err
	}
	trial, err := body.ToRuntime()
	if err != nil {
		return err
	}
	trial.UploaderChannels = rc.Channels
	result, err := rc.rt.TryScript(rc.context(), rc.pathParam("name"), trial)
	return rc.sendResult(api.NewTrialResult(result, rc.getEncoding()), err)
}
