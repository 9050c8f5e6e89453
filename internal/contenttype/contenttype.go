// Package contenttype chooses the content type of a file that becomes a message.
package contenttype

import (
	"path/filepath"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/internal/strictjson"
)

const typeJSON = "application/json"

// typeByExtension is fixed, since the host's table differs between nodes. It declares no charset, which would override a channel's encoding.
var typeByExtension = map[string]string{
	".csv": "text/csv", ".tsv": "text/tab-separated-values", ".txt": "text/plain", ".html": "text/html",
	".json": typeJSON, ".jsonl": "application/jsonl", ".ndjson": "application/x-ndjson",
	".xml": "application/xml", ".yaml": "application/yaml", ".yml": "application/yaml",
	".pdf": "application/pdf", ".gz": "application/gzip", ".zip": "application/zip",
}

// FindByExtension returns the type for the extension of fileName, or "" if that is unknown.
func FindByExtension(fileName string) string {
	return typeByExtension[strings.ToLower(filepath.Ext(fileName))]
}

// Detect is FindByExtension, except that a JSON document with an unknown extension is application/json.
func Detect(fileName string, document []byte) string {
	contentType := FindByExtension(fileName)
	if contentType == "" && jsoncodec.IsValid(strictjson.TrimBOM(document)) {
		return typeJSON
	}
	return contentType
}
