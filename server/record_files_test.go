package server_test

import (
	"bytes"
	"compress/gzip"
	"encoding/base64"
	"encoding/json"
	"strings"
	"testing"

	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server"
	"github.com/sluice/sluice/server/api"
)

const gzipHeader = "Content-Encoding: gzip"

func compressText(t *testing.T, text string) string {
	t.Helper()
	var compressed bytes.Buffer
	writer := gzip.NewWriter(&compressed)
	_, err := writer.Write([]byte(text))
	requireNoError(t, err)
	requireNoError(t, writer.Close())
	return compressed.String()
}

// newImportFixture returns a server with the CSV channel "import", and the request line of a webhook for it.
func newImportFixture(t *testing.T) (f *fixture, hookLine string) {
	t.Helper()
	store, err := diskqueue.Open(t.TempDir())
	requireNoError(t, err)
	rt := openRuntimeWithConfig(t, runtime.Config{Store: store, Limits: runtime.Limits{Document: runtime.MiB, RecordFile: 3 * runtime.MiB}})
	f = startServer(t, rt, server.Config{Token: token})
	f.send("PUT /v1/channels/import", csvSettings).assert(t, 200, `"csv"`)
	_, secret, err := rt.Hooks().Create(t.Context(), runtime.HookSettings{Channel: "import"})
	requireNoError(t, err)
	return f, "POST " + api.HookPath + secret
}

// assertImported asserts that accepted is a 202 for a message whose result is expected.
func assertImported(t *testing.T, f *fixture, accepted testResponse, expected string) {
	t.Helper()
	accepted.assert(t, 202, `"id"`)
	var body api.Accepted
	requireNoError(t, json.Unmarshal([]byte(accepted.body), &body))
	status, err := f.client.Await(t.Context(), body.ID)
	requireNoError(t, err)
	if string(status.Document) != expected {
		t.Errorf("the result is %.100q (%s), expected %.100q", status.Document, status.ErrorDetail, expected)
	}
}

func TestRecordFileIsDecodedOnEveryRoute(t *testing.T) {
	f, hookLine := newImportFixture(t)
	const file, contentType, expected = "sku,qty\nZo\xeb,1\n", "text/csv; charset=windows-1252", `{"sku":"Zoë","qty":1}` + "\n"
	compressed, headers := compressText(t, file), []string{gzipHeader, "Content-Type: " + contentType}
	f.send("POST /v1/channels/import/call", compressed, headers...).assert(t, 200, expected)
	for _, line := range []string{"POST /v1/channels/import/emit", hookLine} {
		assertImported(t, f, f.send(line, compressed, headers...), expected)
		// This is streamed to the store. The blank lines keep the result small.
		assertImported(t, f, f.send(line, compressText(t, file+strings.Repeat("\n", 2<<20)), headers...), expected)
	}
	request := `{"channel": "import", "isSync": true, "contentType": "` + contentType + `", "documentBase64": "` + base64.StdEncoding.EncodeToString([]byte(file)) + `"}`
	f.send("POST /v1/requests", compressText(t, request), gzipHeader).assert(t, 200, "Zoë")

	if response := f.send("POST /v1/channels/import/call", compressed); !strings.Contains(response.body, "is compressed") {
		t.Errorf("without Content-Encoding the response is %s, expected an error that names compression", response.body)
	}
}

func TestInvalidOrOversizedGzipBodyQueuesNothing(t *testing.T) {
	f, hookLine := newImportFixture(t)
	valid, oversized := compressText(t, "sku,qty\na,1\n"), compressText(t, strings.Repeat("a,1\n", 1<<20))
	emptyMembers := strings.Repeat(compressText(t, ""), 55_000)
	for _, line := range []string{"POST /v1/channels/import/call", "POST /v1/channels/import/emit", hookLine} {
		f.send(line, oversized, gzipHeader).assertProblem(t, 413, runtime.ErrTooLarge, "limit")
		for _, body := range []string{"", "sku,qty\na,1\n", valid[:len(valid)-1], valid[:len(valid)-8] + "\x00\x00\x00\x00\x0c\x00\x00\x00", emptyMembers} {
			f.send(line, body, gzipHeader).assertProblem(t, 400, runtime.ErrInvalid, "gzip")
		}
	}
	counts, err := f.client.Outcomes().Count(t.Context(), "import")
	requireNoError(t, err)
	for queue, count := range counts {
		if count != 0 {
			t.Errorf("the queue %s has %d entries, expected none", queue, count)
		}
	}
}

func TestMultipartRecordFileIsRejected(t *testing.T) {
	f, hookLine := newImportFixture(t)
	const contentType = "Content-Type: multipart/form-data; boundary=x"
	const form = "--x\r\nContent-Disposition: form-data; name=\"file\"; filename=\"in.csv\"\r\n\r\nsku,qty\na,1\n\r\n--x--\r\n"
	for _, line := range []string{"POST /v1/channels/import/emit", hookLine} {
		f.send(line, form, contentType).assertProblem(t, 400, runtime.ErrInvalid, "multipart")
	}
	if response := f.send("POST /v1/channels/import/call", form, contentType); !strings.Contains(response.body, "is a multipart form") {
		t.Errorf("the call's response is %s, expected an error that names multipart", response.body)
	}
}
