package records

import (
	"bytes"
	"errors"
	"fmt"
	"mime"
	"regexp"
	"strings"

	"golang.org/x/text/encoding"
)

var errMultipart = errors.New("the body is a multipart form, not a record file: send the file itself as the body, as curl --data-binary @FILE does")

// CheckContentType returns an error if a document of this content type cannot be read as a record file.
func CheckContentType(contentType string) error {
	_, err := parseCharset(contentType)
	return err
}

// parseCharset returns the encoding that contentType declares, or nil if it declares none.
func parseCharset(contentType string) (encoding.Encoding, error) {
	// A content type is free text, so one that does not parse declares nothing.
	mediaType, parameters, _ := mime.ParseMediaType(contentType)
	if strings.HasPrefix(mediaType, "multipart/") {
		return nil, errMultipart
	}
	if parameters["charset"] == "" {
		return nil, nil
	}
	declared, err := lookupEncoding(parameters["charset"])
	if err != nil {
		return nil, fmt.Errorf("the content type's charset %w", err)
	}
	return declared, nil
}

var (
	errCompressed = errors.New("the file is compressed: decompress it, or send gzip over HTTP with Content-Encoding: gzip")
	errWorkbook   = errors.New("the file is a workbook or a compressed ZIP archive, not text: save the workbook as CSV, or extract the file")

	// errorsBySignature has the leading bytes of gzip, bzip2, xz, Zstandard, ZIP and OLE files.
	errorsBySignature = map[string]error{
		"\x1f\x8b": errCompressed, "BZh91AY&SY": errCompressed, "\xfd7zXZ\x00": errCompressed, "\x28\xb5\x2f\xfd": errCompressed,
		"PK\x03\x04": errWorkbook, "\xd0\xcf\x11\xe0": errWorkbook,
	}
	multipartStart = regexp.MustCompile(`^--[!-~]{1,70}\r?\n(?i:content-disposition: *form-data)`)
)

// checkSignature returns an error if prefix, the first bytes of a file, shows a container format instead of records.
func checkSignature(prefix []byte) error {
	for signature, err := range errorsBySignature {
		if bytes.HasPrefix(prefix, []byte(signature)) {
			return err
		}
	}
	if multipartStart.Match(prefix[:min(len(prefix), 128)]) {
		return errMultipart
	}
	return nil
}
