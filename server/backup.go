package server

import (
	"io"
	"net/http"
	"time"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/server/api"
)

var backupRoutes = []route{{
	method: http.MethodGet, path: "/v1/backup", summary: "Download a consistent backup of a disk store",
	name: "getBackup", handle: getBackup, access: allowRootOnly, responses: []responseSpec{newResponseSpec[[]byte](http.StatusOK)},
}}

func getBackup(rc *requestContext) error {
	backup, err := rc.rt.CreateBackup(rc.request.Context())
	if err != nil {
		return err
	}
	defer backup.Close()
	summary, err := jsoncodec.Marshal(backup.Summary)
	if err != nil {
		return err
	}
	header := rc.echo.Response().Header()
	header.Set(api.HeaderBackupSummary, string(summary))
	header.Set("Cache-Control", "no-store")
	setBodyHeaders(header, "application/octet-stream", backup.Size)
	_, err = io.Copy(&bodyWriter{rc: rc, start: time.Now()}, backup)
	return err
}
