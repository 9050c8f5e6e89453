package server

import (
	"bytes"
	"errors"
	"io"
	"mime"
	"mime/multipart"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/internal/openapi"
)

// maxFormOverhead is what an upload's form may hold besides the module: its samples, boundaries and headers.
const maxFormOverhead = model.MaxWarmupBytes + 64<<10

// uploadBody is the request type of a route that takes a module, either alone or in a form.
type uploadBody struct{}

func addUploadContent(body *openapi.Body) {
	module := &openapi.Schema{Type: "string", Format: "binary", Description: "The module, or a script if the part's content type is a script's"}
	samples := &openapi.Schema{Type: "array", Items: &openapi.Schema{Type: "string", Format: "binary"}, Description: "Sample documents that run before the snapshot"}
	body.Content["*/*"] = openapi.Media{}
	body.Content[api.TypeForm] = openapi.Media{Schema: &openapi.Schema{
		Type: "object", Required: []string{api.PartModule}, Properties: openapi.Schemas{api.PartModule: module, api.PartWarmup: samples},
	}}
}

// readUpload sets the module or script of channel, and its samples, from the request's body.
func (rc *requestContext) readUpload(channel *runtime.Channel) (err error) {
	contentType := rc.request.Header.Get("Content-Type")
	if mediaType, parameters, _ := mime.ParseMediaType(contentType); mediaType == api.TypeForm { // Any invalid value means a module.
		contentType, err = rc.readUploadForm(channel, parameters["boundary"])
	} else {
		channel.Module, err = rc.readBody("module", rc.rt.Limits().Module)
	}
	if err == nil {
		rc.convertScriptUpload(channel, contentType)
	}
	return err
}

// readUploadForm returns the content type of the form's module.
func (rc *requestContext) readUploadForm(channel *runtime.Channel, boundary string) (moduleType string, err error) {
	body, err := rc.readBody("module", rc.rt.Limits().Module+maxFormOverhead)
	if err != nil {
		return "", err
	}
	// Each part overwrites bytes that the reader has consumed, so the form needs no more memory than was reserved for body.
	form, free := multipart.NewReader(bytes.NewReader(body), boundary), body
	// The reader also reports io.EOF for a form that was truncated.
	hasFinalBoundary := bytes.Contains(body, []byte("--"+boundary+"--"))
	for {
		part, err := form.NextRawPart()
		if hasFinalBoundary && errors.Is(err, io.EOF) {
			return moduleType, nil
		}
		content := bytes.NewBuffer(free[:0])
		if err == nil {
			// Hiding Buffer.ReadFrom keeps it from reallocating near the end of body.
			_, err = io.Copy(struct{ io.Writer }{content}, part)
		}
		if err != nil {
			return "", runtime.ErrInvalid.Errorf("the body is not valid %s: %w", api.TypeForm, err)
		}
		size := content.Len()
		data, contentType := free[:size:size], part.Header.Get("Content-Type")
		free = free[size:]
		switch name := part.FormName(); {
		case name == api.PartModule && channel.Module == nil:
			channel.Module, moduleType = data, contentType
		case name == api.PartWarmup:
			channel.Warmup = append(channel.Warmup, runtime.Sample{Document: data, ContentType: contentType})
			if err := channel.Warmup.Check(); err != nil {
				return "", err
			}
		default:
			return "", runtime.ErrInvalid.Errorf("the form has an unexpected part %.64q: send one %q, and a %q for each sample", name, api.PartModule, api.PartWarmup)
		}
	}
}
