package server

import (
	"cmp"
	"context"
	"encoding/json/v2"
	"net/http"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func callChannel(rc *requestContext) error {
	asJSON := rc.getBool("json")
	if rc.query.Has("base64") && !rc.query.Has("json") {
		return runtime.ErrInvalid.Errorf("base64 applies only to a JSON response: add the query parameter json, or leave out base64")
	}
	options := runtime.CallOptions{Into: rc.query.Get(abi.OptionInto), Logs: asJSON, Timeout: rc.getDuration(abi.OptionTimeout, 0)}
	if options.Timeout == 0 && rc.query.Has(abi.OptionTimeout) {
		return runtime.ErrInvalid.Errorf("timeout is 0s: use a value from 1ns to 876000h, or leave it out for the default")
	}
	message, err := rc.readMessage()
	if err != nil {
		return err
	}
	// Call gets the context without the reservation, since the run accounts for the memory that it loads.
	result, err := rc.rt.Call(rc.request.Context(), rc.pathParam("name"), message, options)
	if err != nil {
		return err
	}
	rc.resizeReservation(len(result.Document))
	if asJSON {
		rc.filterLogs(&result)
		return rc.sendJSON(http.StatusOK, api.NewResult(result, rc.getEncoding()))
	}
	if rc.needsResultInBody(&result) {
		return rc.sendJSONAs(http.StatusOK, api.TypeResult, api.NewResult(result, api.EncodeExact))
	}
	response := rc.echo.Response()
	api.SetEdges(response.Header(), result.Edges)
	api.SetRegisters(response.Header(), result.Registers)
	if !result.Succeeded() {
		return runtime.Code(result.Edges[0]).Errorf("%s", result.ErrorDetail)
	}
	return rc.server.sendBytes(response, http.StatusOK, cmp.Or(result.ContentType, api.TypeBytes), result.Document)
}

func emitMessage(rc *requestContext) error {
	options := runtime.EmitOptions{IdempotencyKey: rc.idempotencyKey}
	metadata, err := rc.readMessageMetadata()
	if err != nil {
		return err
	}
	rc.query.Del(api.QueryRegistersLength)
	for name, values := range rc.query {
		if err := options.Set(name, values[0]); err != nil {
			return err
		}
	}
	id, err := rc.emitBody(rc.pathParam("name"), metadata, options)
	if err != nil {
		return err
	}
	rc.echo.Response().Header().Set("Location", "/v1/messages/"+id)
	return rc.sendJSON(http.StatusAccepted, api.Accepted{ID: id})
}

// emitBody emits the request body as message's document. It streams a body that may be a record file, and buffers a small one, which is faster.
func (rc *requestContext) emitBody(channel string, message runtime.Message, options runtime.EmitOptions) (id string, err error) {
	size := rc.request.ContentLength
	if size >= 0 && size <= min(maxBufferedEmitBytes, int64(rc.rt.Limits().Document)) {
		if message.Document, err = rc.readBody("document", rc.rt.Limits().Document); err != nil {
			return "", err
		}
		return rc.rt.Emit(rc.request.Context(), channel, message, options)
	}
	document, err := rc.openBody("document")
	if err != nil {
		return "", err
	}
	return rc.rt.EmitFrom(rc.request.Context(), channel, &document, size, message, options)
}

// readMessageMetadata returns the request's message without its document.
func (rc *requestContext) readMessageMetadata() (runtime.Message, error) {
	registers, err := rc.readRegisters()
	return runtime.Message{Registers: registers, ContentType: getHeader(rc.request, "Content-Type")}, err
}

// readMessage returns the request's message, with the body as its document.
func (rc *requestContext) readMessage() (runtime.Message, error) {
	message, err := rc.readMessageMetadata()
	if err != nil {
		return message, err
	}
	message.Document, err = rc.readBody("document", rc.rt.Limits().Document)
	return message, err
}

func emitAll(rc *requestContext) error {
	limits := rc.rt.Limits()
	body, err := rc.readBody("messages", max(2*limits.EffectBytes, rc.maxEnvelopeSize()))
	if err != nil {
		return err
	}
	// Count the messages first, which allocates nothing: a decoded "{}" takes far more than its two bytes.
	var outline struct{ Messages []struct{} }
	_ = json.Unmarshal(strictjson.TrimBOM(body), &outline, jsoncodec.Options, json.MatchCaseInsensitiveNames(true)) // decodeJSON reports malformed input.
	if len(outline.Messages) > limits.Effects {
		return runtime.ErrTooLarge.Errorf("a batch of %d messages exceeds the effects limit of %d: send fewer", len(outline.Messages), limits.Effects)
	}
	if err := rc.reserveDecoded(body); err != nil {
		return err
	}
	batch, err := decodeJSON[api.Emissions]("messages", body)
	if err != nil {
		return err
	}
	if len(batch.Messages) == 0 {
		return runtime.ErrInvalid.Errorf("there is nothing to emit: list at least one message in messages")
	}
	emissions := make([]runtime.Emission, len(batch.Messages))
	for i, emission := range batch.Messages {
		if err := rc.checkChannelAllowed(emission.Channel); err != nil {
			return err
		}
		if emissions[i], err = emission.ToRuntime(); err != nil {
			return runtime.ErrInvalid.Errorf("messages[%d]: %w", i, err)
		}
	}
	ids, err := rc.rt.EmitAll(rc.context(), emissions, rc.idempotencyKey)
	if err != nil {
		return err
	}
	return rc.sendJSON(http.StatusAccepted, api.AcceptedAll{IDs: ids})
}

func cancelMessage(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Cancel(rc.context(), rc.pathParam("id")))
}

func getMessage(rc *requestContext) error {
	if rc.request.Method == http.MethodHead {
		return rc.sendMessageHeaders()
	}
	status, err := rc.awaitStatus()
	item := runtime.Item{Status: status}
	if err == nil && rc.getBool("input") {
		item, err = rc.getItem(rc.pathParam("id"))
	}
	if err != nil {
		return err
	}
	rc.filterLogs(&item.Result)
	return rc.sendJSON(http.StatusOK, api.NewItem(item, rc.getEncoding()))
}

// getItem returns a message with as much of its input as the caller's role may read.
func (rc *requestContext) getItem(id string) (runtime.Item, error) {
	item, err := rc.rt.Outcomes().Get(rc.context(), id)
	if rc.Role == runtime.RoleSend {
		// These two describe the whole input, even in a record file of which only the rejected records are kept.
		item.Preview, item.Indexed = "", nil
		if item.Queue == runtime.QueueSuccess || item.Queue == runtime.QueueCancelled {
			item = runtime.Item{Status: item.Status, Queue: item.Queue}
		}
	}
	return item, err
}

// sendMessageHeaders handles HEAD, which delivers no outcome and so must not release a request's unread copy.
func (rc *requestContext) sendMessageHeaders() error {
	if _, err := rc.rt.Outcomes().Describe(rc.context(), rc.pathParam("id")); err != nil {
		return err
	}
	setBodyHeaders(rc.echo.Response().Header(), api.TypeJSON, -1)
	return rc.echo.NoContent(http.StatusOK)
}

// awaitStatus returns the message's status, after waiting for its outcome for up to the wait query parameter.
func (rc *requestContext) awaitStatus() (runtime.Status, error) {
	if rc.query.Has("wait") {
		ctx, cancel := context.WithTimeout(rc.context(), rc.getDuration("wait", 0))
		defer cancel()
		if status, err := rc.rt.Await(ctx, rc.pathParam("id")); err == nil || ctx.Err() == nil {
			return status, err
		}
	}
	return rc.rt.Status(rc.context(), rc.pathParam("id"))
}
