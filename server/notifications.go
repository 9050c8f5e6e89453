package server

import (
	"bytes"
	"context"
	"net/http"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func sendNotification(rc *requestContext) error {
	options := runtime.NotifyOptions{IdempotencyKey: rc.idempotencyKey, All: rc.getBool(abi.OptionAll), TTL: rc.getDuration(abi.OptionTTL, 0)}
	data, err := rc.readBody("document", rc.rt.Limits().Document)
	if err != nil {
		return err
	}
	id, err := rc.rt.Notify(rc.context(), rc.pathParam("config"), rc.query.Get(abi.OptionKey), data, options)
	if err != nil {
		return err
	}
	return rc.sendJSON(http.StatusAccepted, api.Accepted{ID: id})
}

func awaitNotification(rc *requestContext) error {
	timeout := rc.getDuration(abi.OptionTimeout, api.DefaultWaitTimeout)
	options := runtime.WaitOptions{IdempotencyKey: rc.idempotencyKey}
	notification, err := rc.rt.Wait(rc.context(), rc.pathParam("config"), rc.query.Get(abi.OptionKey), timeout, options)
	if err != nil || notification == nil {
		return rc.sendNoContent(err)
	}
	response, contentType := rc.echo.Response(), api.TypeJSON
	if len(notification.Data) == 0 {
		contentType = api.TypeBytes
	}
	response.Header().Set(api.HeaderNotification, notification.ID)
	return rc.server.sendBytes(response, http.StatusOK, contentType, notification.Data)
}

func listNotifyConfigs(rc *requestContext) error {
	configs, err := rc.rt.Notifications().List(rc.context())
	return rc.sendList(configs, err)
}

func getNotifyConfig(rc *requestContext) error {
	info, err := rc.rt.Notifications().Get(rc.context(), rc.pathParam("config"))
	return rc.sendRevision(info, info.Revision, err)
}

func putNotifyConfig(rc *requestContext) error {
	body, err := rc.readBody("configuration", maxSettingsSize)
	var config runtime.NotifyConfig
	if len(bytes.TrimSpace(strictjson.TrimBOM(body))) > 0 {
		config, err = decodeJSON[runtime.NotifyConfig]("configuration", body)
	}
	if err != nil {
		return err
	}
	info, err := rc.rt.Notifications().IfMatch(rc.precondition...).Put(rc.context(), rc.pathParam("config"), config)
	return rc.sendRevision(info, info.Revision, err)
}

func deleteNotifyConfig(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Notifications().IfMatch(rc.precondition...).Delete(rc.context(), rc.pathParam("config"), rc.getBool("force")))
}

func discardNotification(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Notifications().Discard(rc.context(), rc.pathParam("config"), rc.pathParam("id")))
}

func listPending(rc *requestContext) error {
	return rc.sendNotifications(rc.rt.Notifications().Pending)
}

func listTaken(rc *requestContext) error { return rc.sendNotifications(rc.rt.Notifications().Taken) }

func listWaiters(rc *requestContext) error {
	page, err := rc.readPage(rc.rt.Notifications().Waiters)
	return rc.sendResult(api.NewWaiters(page), err)
}

// listFunc returns one page of a notify configuration's notifications or waiters.
type listFunc[T any] func(ctx context.Context, config string, options ...runtime.ListOptions) (runtime.Page[T], error)

func (rc *requestContext) sendNotifications(list listFunc[runtime.Notification]) error {
	page, err := rc.readPage(list)
	return rc.sendResult(api.NewNotifications(page, rc.getEncoding()), err)
}

func (rc *requestContext) readPage[T any](list listFunc[T]) (runtime.Page[T], error) {
	options := runtime.ListOptions{PageOptions: rc.getPageOptions()}
	if rc.query.Has(abi.OptionKey) {
		options.Key = new(rc.query.Get(abi.OptionKey))
	}
	return list(rc.context(), rc.pathParam("config"), options)
}
