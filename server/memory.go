package server

import (
	"bytes"
	"context"
	"encoding/json/jsontext"
	"errors"
	"io"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime"
)

// getReservation returns the memory that this request has charged to its tenant.
// It is nil, which counts nothing, if the tenant does not exist.
func (rc *requestContext) getReservation() *runtime.MemoryReservation {
	// A webhook's tenant is known only once its secret has been looked up.
	if rc.memory.Size() == 0 && rc.memoryOwner != rc.rt {
		rc.memory, rc.memoryOwner = rc.rt.NewMemoryReservation(rc.request.Context()), rc.rt
	}
	return rc.memory
}

func (rc *requestContext) releaseMemory() { rc.memory.Release() }

// mayWaitForMemory reports whether the body may be large enough to be charged.
func (rc *requestContext) mayWaitForMemory() bool {
	return rc.request.ContentLength < 0 || rc.request.ContentLength > runtime.UnchargedBytes
}

// reserveHeader charges a large header to the tenant, and returns nil for a small one.
// It does not wait, since the header is in memory already.
func (rc *requestContext) reserveHeader() (*runtime.MemoryReservation, error) {
	const unchargedHeaderBytes = 64 << 10
	headerBytes := len(rc.request.RequestURI)
	for name, values := range rc.request.Header {
		for _, value := range values {
			headerBytes += len(name) + len(value)
		}
	}
	if headerBytes <= unchargedHeaderBytes {
		return nil, nil
	}
	cancelledCtx, cancel := context.WithCancel(context.Background())
	cancel()
	memory := rc.rt.NewMemoryReservation(cancelledCtx)
	return memory, memory.Grow(int64(headerBytes))
}

// resizeReservation replaces the charge for the request's body with one for a response of responseBytes.
func (rc *requestContext) resizeReservation(responseBytes int) {
	if rc.memory != nil || responseBytes > runtime.UnchargedBytes {
		rc.getReservation().Resize(int64(responseBytes))
	}
}

// discardRejectedBody reads the rest of a large body after ErrBusy. Otherwise the connection would be
// reset while the client is still sending, and many clients would report the reset instead of the 429.
func (rc *requestContext) discardRejectedBody(cause error) {
	if !rc.mayWaitForMemory() || rc.isBodyEnded || !errors.Is(cause, runtime.ErrBusy) {
		return
	}
	if !rc.isBodyStarted && strings.EqualFold(rc.request.Header.Get("Expect"), "100-continue") {
		return
	}
	rc.releaseMemory()
	limits := rc.rt.Limits()
	_, _ = io.CopyN(io.Discard, new(rc.newBodyReader()), int64(max(limits.Module, limits.RecordFile, 2*limits.EffectBytes))) // cause is the error to report
}

// decodedTokenBytes estimates the memory of one decoded name or value, apart from its text.
const decodedTokenBytes = 40

// reserveDecoded reserves the maps and slices that decoding body will allocate,
// which for many short registers are several times larger than body.
func (rc *requestContext) reserveDecoded(body []byte) error {
	if len(body) <= runtime.UnchargedBytes {
		return nil
	}
	decodedBytes := int64(countDecodedTokens(body)) * decodedTokenBytes
	return rc.getReservation().GrowWithinLimit(decodedBytes)
}

// countDecodedTokens counts the JSON tokens in body outside documents, which are never decoded.
// It stops at a syntax error, as the decoder will.
func countDecodedTokens(body []byte) (count int) {
	decoder := jsontext.NewDecoder(bytes.NewBuffer(strictjson.TrimBOM(body)), jsoncodec.Options)
	for ; ; count++ {
		kind, length := decoder.StackIndex(decoder.StackDepth())
		var err error
		if isName := kind == jsontext.KindBeginObject && length%2 == 0; isName && decoder.PeekKind() == jsontext.KindString {
			var name jsontext.Value
			if name, err = decoder.ReadValue(); string(name) == `"document"` || string(name) == `"data"` {
				err = decoder.SkipValue()
			}
		} else {
			_, err = decoder.ReadToken()
		}
		if err != nil {
			return count
		}
	}
}
