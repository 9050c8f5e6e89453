package compat

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"time"
)

// unchangedDocument is the input document, which a guest leaves unchanged if it finds no value.
const unchangedDocument = "nothing"

func testConfigAndSecrets(s suite) {
	s.expectResult(s.call(unchangedDocument, "process=config_get", "name=region"), "document=eu")
	s.expectResult(s.call(unchangedDocument, "process=config_get", "name=token"), "document="+unchangedDocument)
	s.expectResult(s.call(unchangedDocument, "process=secret_get", "name=token"), "document="+secret)
	s.expectResult(s.call(unchangedDocument, "process=secret_get", "name=region"), "document="+unchangedDocument)
}

func testState(s suite) {
	expectState := func(key, value string) {
		s.Helper()
		s.expectResult(s.call(unchangedDocument, "process=state_get", "name="+key), "edges=success", "document="+value)
	}
	expectState("kept", unchangedDocument)
	s.expectResult(s.call("\x00\xff", "process=state_set", "name=kept"), "status=success")
	s.expectResult(s.call("soon gone", "process=state_set", "name=brief", "option.ttl=60000ms"), "status=success")
	expectState("brief", "soon gone")
	s.rt.Advance(time.Minute)
	expectState("brief", unchangedDocument)
	expectState("kept", "\x00\xff")
	s.expectResult(s.call("", "process=state_delete", "name=kept"), "status=success")
	expectState("kept", unchangedDocument)
}

func testOutboundHTTP(s suite) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/hang" {
			<-r.Context().Done()
			return
		}
		w.Header()["X-Seen"] = []string{"a: b", "c"}
		w.WriteHeader(http.StatusTeapot)
		fmt.Fprintf(w, "%s %s %s", r.Method, r.Header.Get("X-Part"), must(io.ReadAll(r.Body)))
	}))
	defer server.Close()
	s.expectResult(s.call("body", "process=http", "name="+server.URL, "option.method=PUT", "option.header=X-Part: 7"),
		"status=success", "document=PUT 7 body", "head~418\n", "head~\nx-seen: a: b\nx-seen: c")
	s.expectResult(s.call("", "process=http", "name="+server.URL+"/hang", "option.timeout=5ms"), "status=retry")
}

func testHostFunction(s suite) {
	s.expectResult(s.call("abc", "process=host_call", "name=upper"), "status=success", "document=ABC")
	s.expectResult(s.call("abc", "process=host_call", "name=other"), "status=fail_operation", "error~allow.functions")
}
