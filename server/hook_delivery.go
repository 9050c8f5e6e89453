package server

import (
	"bytes"
	"compress/gzip"
	"crypto/sha256"
	"encoding/hex"
	"net/http"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/jsonpointer"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

const (
	// hookQueryRegister holds the raw query string of a webhook delivery.
	hookQueryRegister = "hook.query"
	// hookEncodingRegister is "gzip" if the document is a body that was kept compressed.
	hookEncodingRegister = "hook.encoding"
)

var errNoHook = runtime.ErrNotFound.Errorf("there is no such webhook: its URL is mistyped, or it has been revoked")

func receiveHook(rc *requestContext) error {
	hook, err := rc.rt.Hooks().Find(rc.context(), rc.pathParam("secret"))
	if err != nil {
		return redactLookupError(err, errNoHook)
	}
	rc.caller = rc.server.newCaller(Identity{Tenant: hook.Tenant, Principal: "hook:" + hook.ID})
	header := rc.request.Header
	message := runtime.Message{ContentType: header.Get("Content-Type"), Registers: runtime.Registers{}}
	rc.copyHeaders(message.Registers, "http.", hook.Headers)
	if query := rc.request.URL.RawQuery; query != "" {
		message.Registers[hookQueryRegister] = query
	}
	if hook.KeepCompressed && hasGzipEncoding(header) {
		message.Registers[hookEncodingRegister] = "gzip"
		rc.removeContentEncoding()
	}
	rc.decodeContent()
	emit := rc.emitWithHeaderKey
	if hook.IdempotencyPointer != "" {
		emit = rc.emitWithBodyKey
	}
	id, err := emit(&hook, message)
	if err != nil {
		return err
	}
	return rc.sendJSON(http.StatusAccepted, api.Accepted{ID: id})
}

// newHookOptions returns the options of a delivery with this idempotency key, which may be empty.
func newHookOptions(hook *runtime.Hook, key string) runtime.EmitOptions {
	if key == "" {
		return runtime.EmitOptions{}
	}
	// A header cannot contain a line break, so this key cannot collide with an API client's.
	// A redelivery may have a new signature or timestamp, so only the key identifies a duplicate.
	return runtime.EmitOptions{IdempotencyKey: hook.ID + "\n" + key, KeyAlone: true, IdempotencyTTL: time.Duration(hook.IdempotencyTTL)}
}

// emitWithHeaderKey emits the body with the key in hook.IdempotencyHeader, if there is one.
func (rc *requestContext) emitWithHeaderKey(hook *runtime.Hook, message runtime.Message) (id string, err error) {
	key := rc.request.Header.Get(hook.IdempotencyHeader)
	if strings.EqualFold(hook.IdempotencyHeader, api.HeaderIdempotencyKey) {
		if key, err = api.ParseIdempotencyKey(rc.request.Header); err != nil {
			return "", err
		}
	}
	return rc.emitBody(hook.Channel, message, newHookOptions(hook, key))
}

// emitWithBodyKey emits the body with the key at hook.IdempotencyPointer, if there is one.
func (rc *requestContext) emitWithBodyKey(hook *runtime.Hook, message runtime.Message) (id string, err error) {
	if message.Document, err = rc.readBody("document", rc.rt.Limits().Document); err != nil {
		return "", err
	}
	content := message.Document
	if message.Registers[hookEncodingRegister] != "" {
		if content, err = rc.decompressDocument(content); err != nil {
			return "", err
		}
	}
	key, _ := jsonpointer.FindText(content, hook.IdempotencyPointer)
	if key != "" {
		// The value may be longer than a key.
		digest := sha256.Sum256([]byte(key))
		key = hex.EncodeToString(digest[:])
	}
	return rc.rt.Emit(rc.request.Context(), hook.Channel, message, newHookOptions(hook, key))
}

// decompressDocument returns the content of a gzip stream, which must be within the document limit.
func (rc *requestContext) decompressDocument(compressed []byte) (content []byte, err error) {
	limit := rc.rt.Limits().Document
	reader, err := gzip.NewReader(bytes.NewReader(compressed))
	if err == nil {
		content, err = rc.getReservation().ReadAll(reader, -1, int64(limit)+1)
	}
	switch {
	case int64(len(content)) > int64(limit):
		return nil, newTooLargeError("document", limit)
	case err != nil && runtime.CodeOf(err) == "":
		return nil, runtime.ErrInvalid.Errorf("the body is not valid gzip (%w): send it again", err)
	}
	return content, err
}
