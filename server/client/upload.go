package client

import (
	"bytes"
	"mime/multipart"
	"net/http"
	"net/textproto"

	"github.com/sluice/sluice/internal/variadic"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// newUploadRequest returns the request that deploys code to the channel name. Its body is a form if options have samples.
func newUploadRequest(name string, code []byte, contentType string, options []model.DeployOptions) (request, error) {
	r := request{method: http.MethodPut, path: channelPath(name) + "/module", header: newContentTypeHeader(contentType), body: code, query: newDeployQuery(options)}
	option := variadic.Merge(options)
	if option.DeploymentID != "" {
		r.query.Set("deployment", option.DeploymentID)
	}
	samples := option.Warmup
	if len(samples) == 0 {
		return r, nil
	}
	// A content type becomes a part's header, so it is checked before it is sent.
	if err := samples.Check(); err != nil {
		return r, err
	}
	var body bytes.Buffer
	form := multipart.NewWriter(&body)
	addPart := func(partName string, content []byte, contentType string) {
		header := newContentTypeHeader(contentType)
		header.Set("Content-Disposition", multipart.FileContentDisposition(partName, partName))
		part, _ := form.CreatePart(textproto.MIMEHeader(header)) // Writing to a buffer never fails.
		_, _ = part.Write(content)
	}
	addPart(api.PartModule, code, contentType)
	for _, sample := range samples {
		addPart(api.PartWarmup, sample.Document, sample.ContentType)
	}
	err := form.Close()
	r.header, r.body = newContentTypeHeader(form.FormDataContentType()), body.Bytes()
	return r, err
}
