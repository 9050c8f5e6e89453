package server

import (
	"cmp"
	"net/http"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
)

func countQueues(rc *requestContext) error {
	counts, err := rc.rt.Outcomes().Count(rc.context(), rc.pathParam("name"))
	return rc.sendResult(counts, err)
}

// parseQueuePath returns the queue in the request path. Without a channel, it is the tenant's fallout queue.
func (rc *requestContext) parseQueuePath() (channel string, queue runtime.Queue) {
	return rc.pathParam("name"), cmp.Or(runtime.Queue(rc.pathParam("queue")), runtime.QueueFallout)
}

func listQueue(rc *requestContext) error {
	channel, queue := rc.parseQueuePath()
	page, err := rc.rt.Outcomes().List(rc.context(), channel, queue, rc.getPageOptions())
	if err != nil {
		return err
	}
	for i := range page.Items {
		rc.filterLogs(&page.Items[i].Result)
	}
	return rc.sendJSON(http.StatusOK, api.NewPage(page, rc.getEncoding()))
}

func purgeQueue(rc *requestContext) error {
	channel, queue := rc.parseQueuePath()
	return rc.sendCount(rc.rt.Outcomes().Purge(rc.context(), channel, queue))
}

func redriveFailures(rc *requestContext) error {
	return rc.sendCount(rc.rt.Outcomes().RedriveAll(rc.context(), rc.pathParam("name"), runtime.RedriveOptions{Restart: rc.getBool("restart")}))
}

func redriveMessage(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Outcomes().Redrive(rc.context(), rc.pathParam("id"), runtime.RedriveOptions{Restart: rc.getBool("restart")}))
}

func upgradeMessage(rc *requestContext) error {
	return rc.sendNoContent(rc.rt.Outcomes().Upgrade(rc.context(), rc.pathParam("id")))
}

func upgradeMessages(rc *requestContext) error {
	result, err := rc.rt.Outcomes().UpgradeAll(rc.context(), rc.pathParam("name"))
	return rc.sendResult(result, err)
}

func (rc *requestContext) sendCount(count int, err error) error {
	return rc.sendResult(api.Count{Count: count}, err)
}
