package guesttest

import (
	"cmp"
	"strconv"

	"github.com/sluice/sluice/abi"
)

// HTTP is the name in Channels of the stub for outbound requests. It gets the
// body as its document, with the registers http.method, http.url and http.header.<name in lower case>.
// Its document is the response's body, and return.status the status code, 200 by default.
const HTTP = "http/"

// HostFunction is the name in Channels of the stub for an embedder's function.
func HostFunction(name string) string { return "host/" + name }

func lookupValue[T string | []byte](values map[string]T, name string) abi.Answer {
	value, ok := values[name]
	if !ok {
		return abi.Answer{Status: abi.StatusNotFound, Error: "there is no such value"}
	}
	return abi.Answer{Data: []byte(value)}
}

func (t *task) sendHTTP(request abi.Request) abi.Answer {
	server, failure := t.newStubTask(abi.Request{Name: HTTP, Data: request.Data})
	if server == nil {
		return failure
	}
	server.message.Registers = abi.Registers{"http.method": cmp.Or(request.Option(abi.OptionMethod), "GET"), "http.url": request.Name}
	for name, values := range abi.ParseHeader(request.Values(abi.OptionHeader)) {
		server.message.Registers["http.header."+name] = values[0]
	}
	result := server.run(t.channels[HTTP])
	answer := result.toAttemptAnswer()
	if result.Err == nil {
		status, _ := strconv.Atoi(result.Returned["return.status"])
		answer.Head = abi.FormatHead(cmp.Or(status, 200), abi.Header{"content-type": {result.ContentType}})
	}
	return answer
}
