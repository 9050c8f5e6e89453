package records

import (
	"errors"
	"hash/crc32"
	"strings"

	"github.com/sluice/sluice/internal/jsoncodec"
)

// A position keeps the version with which its file was started, so that the whole file is decoded one way.
const (
	// versionWithoutCharset is that of store format 1, which ignored the charset of the content type.
	versionWithoutCharset = 1
	currentVersion        = 2
)

// cursor locates the next row to read.
type cursor struct {
	Offset int64 `json:"offset"`
	Line   int64 `json:"line"`
}

// position is the state that is stored between batches.
type position struct {
	Version int `json:"version"`
	cursor
	Records  int64 `json:"records"`
	Rejected int64 `json:"rejected"`
	// ColumnsChecksum is that of the column names, with which the results file starts.
	ColumnsChecksum uint32 `json:"columns"`
	// Errors are the reasons for the first maxReportedErrors rejected records.
	Errors []string `json:"errors,omitempty"`
	// Headers maps the name of each inherited header type to the cells of its latest record, by field name.
	Headers map[string]map[string]string `json:"headers,omitempty"`
	// Verification is nil for a file that needs none.
	Verification *verification `json:"verification,omitzero"`
}

// decodePosition reads the stored position of a file of fileSize bytes. For the first batch, stored is empty and Line is 0.
func decodePosition(stored []byte, fileSize int64) (p position, err error) {
	if len(stored) == 0 {
		return position{Version: currentVersion}, nil
	}
	if jsoncodec.Unmarshal(stored, &p) != nil || p.Version < versionWithoutCharset || p.Version > currentVersion || p.Offset < 0 || p.Offset > fileSize || p.Line < 1 {
		return p, errors.New("this version of Sluice cannot read the file's stored position: redrive it on the version that started it")
	}
	return p, nil
}

// checkColumns returns an error if columns conflict with what earlier batches wrote. namesMembers says that they are
// also the names of the JSON members, as when records.fields is not set.
func (p *position) checkColumns(columns []string, namesMembers bool) error {
	checksum := crc32.ChecksumIEEE([]byte(strings.Join(columns, "\n")))
	if p.ColumnsChecksum != checksum && (p.Rejected > 0 || namesMembers && p.Records > 0) {
		return errors.New("the file's columns differ from those that its earlier batches used: restore the settings and redrive it, or redrive it with restart")
	}
	p.ColumnsChecksum = checksum
	return nil
}
