package client

import (
	"context"
	"net/http"
	"net/url"
	"strconv"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

func channelPath(name string) string { return "/v1/channels/" + url.PathEscape(name) }

// Deploy uploads a channel's module. An empty entry means "process".
func (c *Client) Deploy(ctx context.Context, name string, module []byte, entry string, options ...model.DeployOptions) (model.ChannelInfo, error) {
	r, err := newUploadRequest(name, module, api.TypeWasm, options)
	if err != nil {
		return model.ChannelInfo{}, err
	}
	if entry != "" {
		r.query.Set("entry", entry)
	}
	return c.fetchJSON[model.ChannelInfo](ctx, r)
}

func newDeployQuery(options []model.DeployOptions) url.Values {
	if variadic.Merge(options).Force {
		return url.Values{"force": {"true"}}
	}
	return url.Values{}
}

// Channels administers channels, as runtime.Channels does.
type Channels struct {
	client    *Client
	revisions []string
}

// Channels returns the handle that administers channels.
func (c *Client) Channels() Channels { return Channels{client: c} }

// List returns all channels, sorted by name.
func (c Channels) List(ctx context.Context) ([]model.ChannelInfo, error) {
	return c.client.fetchList[model.ChannelInfo](ctx, "/v1/channels")
}

// Get describes one channel.
func (c Channels) Get(ctx context.Context, name string) (model.ChannelInfo, error) {
	return c.client.fetchJSON[model.ChannelInfo](ctx, request{method: http.MethodGet, path: channelPath(name)})
}

// Put replaces a channel's settings, and creates the channel if there is none.
func (c Channels) Put(ctx context.Context, name string, settings model.Settings) (model.ChannelInfo, error) {
	settings.Schema = strictjson.TrimBOM(settings.Schema)
	return c.client.putResource[model.ChannelInfo](ctx, channelPath(name), settings, c.revisions)
}

// Patch changes a channel's settings by a JSON merge patch, in which null restores a default.
func (c Channels) Patch(ctx context.Context, name string, patch []byte) (model.ChannelInfo, error) {
	return c.client.fetchJSON[model.ChannelInfo](ctx, request{method: http.MethodPatch, path: channelPath(name), header: newContentTypeHeader(api.TypeJSON), body: patch}.withPrecondition(c.revisions))
}

// Delete removes a channel. It fails if the channel has messages, unless force is true.
func (c Channels) Delete(ctx context.Context, name string, force bool) error {
	query := url.Values{"force": {strconv.FormatBool(force)}}
	return c.client.execute(ctx, request{method: http.MethodDelete, path: channelPath(name), query: query}.withPrecondition(c.revisions))
}

// Pause stops the channel from starting queued messages.
func (c Channels) Pause(ctx context.Context, name string) (model.ChannelInfo, error) {
	return c.client.fetchJSON[model.ChannelInfo](ctx, request{method: http.MethodPost, path: channelPath(name) + "/pause"})
}

// Resume undoes Pause.
func (c Channels) Resume(ctx context.Context, name string) (model.ChannelInfo, error) {
	return c.client.fetchJSON[model.ChannelInfo](ctx, request{method: http.MethodPost, path: channelPath(name) + "/resume"})
}

// State reads one page of the channel's state: the keys that start with prefix, in order.
func (c Channels) State(ctx context.Context, name, prefix string, options ...model.PageOptions) (model.Page[model.StateItem], error) {
	query := addPageOptions(newBase64Query(), variadic.Merge(options))
	query.Set("prefix", prefix)
	return c.client.fetchPage(ctx, channelPath(name)+"/state", query, api.StateItem.ToRuntime)
}

// Versions lists the channel's retained module versions, newest first.
func (c Channels) Versions(ctx context.Context, name string) ([]model.VersionInfo, error) {
	return c.client.fetchList[model.VersionInfo](ctx, channelPath(name)+"/versions")
}

// Rollback redeploys the retained version that has the prefix version or, if that is empty, the previous version.
func (c Channels) Rollback(ctx context.Context, name, version string, options ...model.DeployOptions) (model.ChannelInfo, error) {
	query := newDeployQuery(options)
	query.Set("version", version)
	return c.client.fetchJSON[model.ChannelInfo](ctx, request{method: http.MethodPost, path: channelPath(name) + "/rollback", query: query})
}

// CancelDeployment ensures that the upload with this DeployOptions.DeploymentID is never committed. It returns ErrConflict if it already was.
func (c Channels) CancelDeployment(ctx context.Context, name, id string) error {
	return c.client.execute(ctx, request{method: http.MethodPost, path: channelPath(name) + "/deployments/" + url.PathEscape(id) + "/cancel"})
}

func newContentTypeHeader(contentType string) http.Header {
	if contentType == "" {
		return http.Header{}
	}
	return http.Header{"Content-Type": {contentType}}
}
