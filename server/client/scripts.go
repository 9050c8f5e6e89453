package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// DeployScript uploads a channel's JavaScript or TypeScript source. For a syntax error, model.PositionOf gives the position.
func (c *Client) DeployScript(ctx context.Context, name string, script model.Script, options ...model.DeployOptions) (model.ChannelInfo, error) {
	contentType, isScript := map[model.Kind]string{model.KindJavaScript: api.TypeJavaScript, model.KindTypeScript: api.TypeTypeScript}[script.Language]
	if !isScript {
		return model.ChannelInfo{}, script.CheckLanguage()
	}
	r, err := newUploadRequest(name, []byte(script.Source), contentType, options)
	if err != nil {
		return model.ChannelInfo{}, err
	}
	if script.FileName != "" {
		r.query.Set("fileName", script.FileName)
	}
	return c.fetchJSON[model.ChannelInfo](ctx, r)
}

// TryScript runs a script with the settings of the channel name, which need not exist, as runtime.Runtime.TryScript does.
func (c *Client) TryScript(ctx context.Context, name string, trial model.Trial) (model.TrialResult, error) {
	r := newPostRequest(channelPath(name)+"/trial", api.NewTrial(trial))
	r.query, r.isIdempotent = newBase64Query(), true
	result, err := c.fetchJSON[api.TrialResult](ctx, r)
	return result.ToRuntime(), err
}

// Source returns the script of the retained version that has the prefix version or, if that is empty, of the newest.
func (c Channels) Source(ctx context.Context, name, version string) (model.Script, error) {
	return c.client.fetchJSON[model.Script](ctx, request{method: http.MethodGet, path: channelPath(name) + "/source", query: url.Values{"version": {version}}})
}
