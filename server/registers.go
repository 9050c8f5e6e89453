package server

import (
	"io"
	"strconv"
	"strings"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

// maxRegisterExpansion bounds the encoded bytes for each byte of the registers: a percent escape, an equals sign and a comma.
const maxRegisterExpansion = 5

// readRegisters reads the registers of a call or an emit from its headers or, with registersLength,
// from the start of its body. It leaves x.request with the document as its body.
func (rc *requestContext) readRegisters() (runtime.Registers, error) {
	if !rc.query.Has(api.QueryRegistersLength) {
		return api.GetRegisters(rc.request.Header)
	}
	text := rc.query.Get(api.QueryRegistersLength)
	length, err := strconv.ParseInt(text, 10, 64)
	if err != nil || length < 0 {
		return nil, runtime.ErrInvalid.Errorf("%s is %.64q: use the number of bytes that precede the document", api.QueryRegistersLength, text)
	}
	limit := rc.rt.Limits().Registers
	if length/maxRegisterExpansion > int64(limit) {
		return nil, newTooLargeError("registers", limit)
	}
	prefix, remainder := *rc.request, *rc.request
	prefix.Body, prefix.ContentLength = io.NopCloser(io.LimitReader(rc.request.Body, length)), length
	rc.request = &prefix
	encoded, err := rc.readBody("registers", runtime.Size(length))
	rc.request = &remainder
	if err != nil {
		return nil, err
	}
	if int64(len(encoded)) < length {
		return nil, runtime.ErrInvalid.Errorf("%s is %d, but the body has only %d bytes", api.QueryRegistersLength, length, len(encoded))
	}
	if remainder.ContentLength > 0 {
		remainder.ContentLength -= length
	}
	return api.ParseRegisters(append([]string{string(encoded)}, remainder.Header[api.HeaderRegister]...))
}

// needsResultInBody reports whether a call's outcome is too large for headers, and its client accepts it as JSON.
func (rc *requestContext) needsResultInBody(result *runtime.Result) bool {
	return !api.FitInHeaders(result.Registers) && strings.Contains(rc.request.Header.Get("Accept"), api.TypeResult)
}
