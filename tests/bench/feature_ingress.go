package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/sources/directory"
	"github.com/sluice/sluice/sources/redisstream"
)

// post returns the body of the response, which must be a success.
func (t trial) post(path, contentEncoding string, body []byte) []byte {
	request := must(http.NewRequestWithContext(t.ctx, http.MethodPost, t.url+path, bytes.NewReader(body)))
	request.Header.Set("Authorization", "Bearer "+benchToken)
	request.Header.Set("Content-Type", "application/json")
	if contentEncoding != "" {
		request.Header.Set("Content-Encoding", contentEncoding)
	}
	response, err := http.DefaultClient.Do(request)
	t.check(err)
	defer response.Body.Close()
	content := must(io.ReadAll(response.Body))
	if response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("POST %s returned %s: %s", path, response.Status, content)
	}
	return content
}

func (t trial) callEndpoint() operation {
	endpoint := must(t.rt.Endpoints().Put(t.ctx, "echo", runtime.Endpoint{Channel: "echo"}))
	return t.newEchoOperation(endpoint.Path, func(path string, document []byte) runtime.Result {
		return runtime.Result{Document: t.post(path, "", document)}
	})
}

// newDeliveryOperation times input i from the call of send until the probe's channel starts on it.
func (t trial) newDeliveryOperation(send func(i int)) operation {
	return func(i int, timed func(func())) {
		var received arrival
		timed(func() {
			send(i)
			received = t.probe.next()
		})
		t.check(t.inputs.check(i, received.document))
	}
}

func (t trial) postCompressedWebhook() operation {
	_, secret, err := t.rt.Hooks().Create(t.ctx, runtime.HookSettings{Channel: probeChannel})
	t.check(err)
	var bodies documents
	for _, input := range t.inputs {
		var body bytes.Buffer
		writer := gzip.NewWriter(&body)
		must(writer.Write(input))
		t.check(writer.Close())
		bodies = append(bodies, body.Bytes())
	}
	return t.newDeliveryOperation(func(i int) { t.post(api.HookPath+secret, "gzip", bodies.at(i)) })
}

func (t trial) readDirectorySource() operation {
	inbox, stagedPath := t.TempDir(), filepath.Join(t.TempDir(), "order.json")
	// Each file arrives by a rename, so it is complete when it is first seen.
	source := must(directory.New(directory.Config{Path: inbox, MinAge: runtime.Duration(time.Millisecond)}))
	t.check(t.rt.StartSource("inbox", probeChannel, source))
	t.Cleanup(func() { _ = t.rt.Close(t.ctx) }) // The source must stop before its directory is removed.
	deliver := t.newDeliveryOperation(func(i int) { t.check(os.Rename(stagedPath, filepath.Join(inbox, fmt.Sprint(i, ".json")))) })
	return func(i int, timed func(func())) {
		t.check(os.WriteFile(stagedPath, t.inputs.at(i), 0o600))
		deliver(i, timed)
	}
}

func (t trial) readStreamSource() operation {
	server := redistest.Start(t.env)
	source := must(redisstream.New(redisstream.Config{URL: server.URL(), Stream: "orders", Group: "bench", Field: "order"}))
	t.check(t.rt.StartSource("orders", probeChannel, source))
	t.Cleanup(func() { _ = t.rt.Close(t.ctx) }) // The source must stop before its server does.
	return t.newDeliveryOperation(func(i int) {
		t.check(server.AdminClient().XAdd(t.ctx, &redis.XAddArgs{Stream: "orders", MaxLen: 1, Values: []any{"order", t.inputs.at(i)}}).Err())
	})
}
