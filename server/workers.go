package server

import (
	"net/http"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func claimJob(rc *requestContext) error {
	job, err := rc.rt.Workers().Claim(rc.context(), rc.pathParam("name"), rc.getDuration("wait", 0))
	if err != nil || job == nil {
		return rc.sendNoContent(err)
	}
	return rc.sendJSON(http.StatusOK, api.NewJob(job, rc.getEncoding()))
}

func renewLease(rc *requestContext) error {
	lease, err := rc.rt.Workers().Heartbeat(rc.context(), rc.pathParam("lease"))
	return rc.sendResult(api.NewLease(lease), err)
}

func completeJob(rc *requestContext) error {
	body, err := rc.readJSON[api.Message]("result", rc.maxEnvelopeSize())
	if err != nil {
		return err
	}
	result, err := body.ToRuntime()
	if err != nil {
		return err
	}
	completion := runtime.Completion{Document: result.Document, ContentType: result.ContentType, Returned: result.Registers}
	return rc.sendNoContent(rc.rt.Workers().Complete(rc.context(), rc.pathParam("lease"), completion))
}

func failJob(rc *requestContext) error {
	body, err := rc.readJSON[api.Failure]("failure", runtime.MiB)
	if err != nil {
		return err
	}
	failure := runtime.Failure{Error: body.Error, Retry: body.Retry, RetryAfter: time.Duration(body.RetryAfter), Throttle: body.Throttle}
	return rc.sendNoContent(rc.rt.Workers().Fail(rc.context(), rc.pathParam("lease"), failure))
}
