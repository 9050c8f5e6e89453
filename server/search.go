package server

import (
	"context"
	"net/http"
	"reflect"
	"slices"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

var (
	repairParameters = slices.Concat(api.FilterParameters, []string{"dryRun", "all"})
	repairResponses  = []responseSpec{newResponseSpec[runtime.RepairResult](http.StatusOK)}
)

var searchRoutes = []route{
	{
		method: http.MethodGet, path: "/v1/messages", summary: "Search the stored messages, newest first",
		name: "searchMessages", handle: searchMessages, access: allowRoles(checkFilterScope, runtime.RoleRead),
		query:     slices.Concat(api.FilterParameters, []string{"cursor", "limit", "base64"}),
		responses: []responseSpec{newResponseSpec[api.List[api.Item]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/messages/errors", summary: "Group failures by their errors",
		name: "groupErrors", handle: groupErrors, access: allowRoles(checkFilterScope, runtime.RoleRead), query: api.FilterParameters,
		responses: []responseSpec{newResponseSpec[api.List[runtime.ErrorGroup]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/messages/{id}/flow", summary: "List the tree of messages to which one belongs",
		name: "getFlow", handle: getFlow, access: allowRoles(checkMessageScope, runtime.RoleRead), query: []string{"cursor", "limit"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.FlowNode]](http.StatusOK)},
	},
	{
		method: http.MethodGet, path: "/v1/messages/{id}/children", summary: "List the messages and notifications that a message has sent",
		name: "listChildren", handle: listChildren, access: allowRoles(checkMessageScope, runtime.RoleRead), query: []string{"cursor", "limit"},
		responses: []responseSpec{newResponseSpec[api.List[runtime.FlowNode]](http.StatusOK)},
	},
	{
		method: http.MethodPost, path: "/v1/messages/redrive", summary: "Queue the failed messages that match a filter again",
		name: "redriveMessages", handle: newRepairHandler(runtime.Messages.Redrive), access: allowRoles(checkFilterScope),
		query: slices.Concat(repairParameters, []string{"restart"}), responses: repairResponses,
	},
	{
		method: http.MethodPost, path: "/v1/messages/cancel", summary: "Cancel the messages that match a filter",
		name: "cancelMessages", handle: newRepairHandler(runtime.Messages.Cancel), access: allowRoles(checkFilterScope),
		query: repairParameters, responses: repairResponses,
	},
	{
		method: http.MethodPost, path: "/v1/messages/purge", summary: "Delete the finished messages that match a filter",
		name: "purgeMessages", handle: newRepairHandler(runtime.Messages.Purge), access: allowRoles(checkFilterScope),
		query: repairParameters, responses: repairResponses,
	},
	{
		method: http.MethodPost, path: "/v1/messages/{id}/edit", summary: "Replace a failed message's document or registers, and queue it again",
		name: "editMessage", handle: editMessage, access: allowRoles(checkMessageScope),
		request: reflect.TypeFor[api.InputEdit](), responses: []responseSpec{noContent},
	},
	{
		method: http.MethodDelete, path: "/v1/messages/{id}", summary: "Delete a finished message",
		name: "deleteMessage", handle: deleteMessage, access: allowRoles(checkMessageScope), responses: []responseSpec{noContent},
	},
}

// checkFilterScope is the scope of a route that takes a filter. Without a channel, getMessages limits what it selects.
func checkFilterScope(rc *requestContext) error {
	if channel := rc.request.URL.Query().Get("channel"); channel != "" {
		return rc.checkChannelAllowed(channel)
	}
	return nil
}

// getMessages returns the handle that sees only the caller's channels.
func (rc *requestContext) getMessages() runtime.Messages {
	return rc.rt.Messages().LimitTo(rc.Channels)
}

func searchMessages(rc *requestContext) error {
	filter, err := api.ParseFilter(rc.query)
	if err != nil {
		return err
	}
	page, err := rc.getMessages().Search(rc.context(), filter, rc.getPageOptions())
	return rc.sendResult(api.NewPage(page, rc.getEncoding()), err)
}

func groupErrors(rc *requestContext) error {
	filter, err := api.ParseFilter(rc.query)
	if err != nil {
		return err
	}
	groups, err := rc.getMessages().GroupErrors(rc.context(), filter)
	return rc.sendResult(api.NewList(groups), err)
}

func getFlow(rc *requestContext) error {
	page, err := rc.getMessages().Flow(rc.context(), rc.pathParam("id"), rc.getPageOptions())
	return rc.sendResult(api.NewFlowPage(page), err)
}

func listChildren(rc *requestContext) error {
	page, err := rc.getMessages().Children(rc.context(), rc.pathParam("id"), rc.getPageOptions())
	return rc.sendResult(api.NewFlowPage(page), err)
}

func newRepairHandler(repair func(runtime.Messages, context.Context, runtime.Filter, ...runtime.RepairOptions) (runtime.RepairResult, error)) func(*requestContext) error {
	return func(rc *requestContext) error {
		filter, err := api.ParseFilter(rc.query)
		if err != nil {
			return err
		}
		// An empty value of all, as an unset variable gives, must not mean true as it does for other flags.
		if rc.query.Has("all") && rc.query.Get("all") == "" {
			return runtime.ErrInvalid.Errorf("all is empty: use all=true, or leave it out")
		}
		options := runtime.RepairOptions{DryRun: rc.getBool("dryRun"), All: rc.getBool("all"), Restart: rc.getBool("restart")}
		return rc.sendResult(repair(rc.getMessages(), rc.request.Context(), filter, options))
	}
}

func editMessage(rc *requestContext) error {
	body, err := rc.readJSON[api.InputEdit]("edit", rc.maxEnvelopeSize())
	if err != nil {
		return err
	}
	edit, err := body.ToRuntime()
	if err != nil {
		return err
	}
	return rc.sendNoContent(rc.rt.Outcomes().Redrive(rc.request.Context(), rc.pathParam("id"), runtime.RedriveOptions{Edit: edit}))
}

func deleteMessage(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Outcomes().Delete(rc.context(), rc.pathParam("id")))
}
