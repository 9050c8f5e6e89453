package search

import (
	"bytes"
	"compress/flate"
	"encoding/base64"
	"io"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// maxCursorBytes bounds a cursor after decompression.
const maxCursorBytes = 256 << 10

// encodeCursor returns state as URL-safe text. It is compressed, since proxies limit the length of a URL.
func encodeCursor(state any) (string, error) {
	encoded, err := jsoncodec.Marshal(state)
	if err != nil {
		return "", err
	}
	var compressed bytes.Buffer
	writer, _ := flate.NewWriter(&compressed, flate.BestSpeed) // The level is valid, and a bytes.Buffer cannot fail.
	_, _ = writer.Write(encoded)
	_ = writer.Close()
	return base64.RawURLEncoding.EncodeToString(compressed.Bytes()), nil
}

// decodeCursor reverses encodeCursor.
func decodeCursor(cursor string, state any) error {
	compressed, err := base64.RawURLEncoding.DecodeString(cursor)
	if err != nil {
		return errBadCursor
	}
	encoded, err := io.ReadAll(io.LimitReader(flate.NewReader(bytes.NewReader(compressed)), maxCursorBytes))
	if err != nil || jsoncodec.Unmarshal(encoded, state) != nil {
		return errBadCursor
	}
	return nil
}
