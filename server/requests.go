package server

import (
	"errors"
	"net/http"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func submitRequest(rc *requestContext) error {
	body, err := rc.readJSON[api.Request]("request", rc.maxEnvelopeSize())
	if err != nil {
		return err
	}
	if err := rc.checkChannelAllowed(body.Channel); err != nil {
		return err
	}
	emission, err := body.ToRuntime()
	if err != nil {
		return err
	}
	options := runtime.RequestOptions{Sync: body.IsSync, Timeout: time.Duration(body.Timeout), TTL: time.Duration(body.TTL), EmitOptions: emission.Options}
	options.IdempotencyKey = rc.idempotencyKey
	status, err := rc.rt.Request(rc.context(), emission.Channel, emission.Message, options)
	if fallout := getFalloutID(err); fallout != "" || errors.Is(err, runtime.ErrInvalidDocument) {
		return rc.sendJSON(http.StatusBadRequest, api.NewRejection(err, fallout))
	}
	// If there is an ID, the request is stored, and err has only interrupted the wait for its outcome.
	if status.ID == "" {
		return err
	}
	rc.filterLogs(&status.Result)
	code := http.StatusOK
	if !status.State.Final() {
		code = http.StatusAccepted
		rc.echo.Response().Header().Set("Location", "/v1/messages/"+status.ID)
	}
	return rc.sendJSON(code, api.NewResponse(status, rc.getEncoding()))
}

func submitReply(rc *requestContext) error {
	body, err := rc.readJSON[api.Reply]("reply", rc.maxEnvelopeSize())
	if err != nil {
		return err
	}
	reply, err := body.ToRuntime(rc.pathParam("service"), rc.pathParam("id"))
	if err != nil {
		return err
	}
	return rc.sendNoContent(rc.rt.Reply(rc.context(), reply))
}
