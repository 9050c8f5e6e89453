package client

import (
	"context"
	"fmt"
	"io"
	"net/http"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

// Backup writes a consistent backup of a running disk server to file. It requires the first token. After an error, file is incomplete.
func (c *Client) Backup(ctx context.Context, file io.Writer) (summary model.BackupSummary, err error) {
	response, err := c.sendWithRetries(ctx, request{method: http.MethodGet, path: "/v1/backup", isDownload: true})
	if err == nil {
		err = response.err()
	}
	if err != nil {
		return summary, err
	}
	if response.payload != nil {
		defer response.payload.Close()
	}
	if err := jsoncodec.Unmarshal([]byte(response.header.Get(api.HeaderBackupSummary)), &summary); err != nil || response.payload == nil {
		return summary, fmt.Errorf("the response is not a backup, since it has no valid %s header: check the URL and any proxy", api.HeaderBackupSummary)
	}
	_, err = io.Copy(file, response.payload)
	return summary, err
}
