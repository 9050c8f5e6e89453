package runtime_test

import (
	"cmp"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/sluice/sluice/guest-sdk/guest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/runtime"
)

func listFlow(s storeFixture, messages runtime.Messages, id string, limit int) []runtime.FlowNode {
	s.Helper()
	return listAllPages(s, limit, func(options runtime.PageOptions) (runtime.Page[runtime.FlowNode], error) {
		return messages.Flow(s.Context(), id, options)
	})
}

func formatFlow(nodes []runtime.FlowNode) string {
	var lines []string
	for _, node := range nodes {
		state := cmp.Or(string(node.State), "pending")
		if node.Missing {
			state = "missing"
		}
		lines = append(lines, fmt.Sprintf("%d:%s:%s:%s", node.Depth, node.Via, node.Channel, state))
	}
	return strings.Join(lines, " ")
}

func TestFlowListsEmitsRoutesRequestsAndNotifications(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		n := s.openNode(runtime.Config{Functions: functions{
			"leaf": newEchoFunction(),
			"root": newFunction(func(c *guest.Context) error {
				return errors.Join(c.Emit("middle", nil), c.Request("stock", nil).Err(), c.Notify("approval", "k", nil), c.Notify("unread", "k", nil))
			}),
		}})
		ctx := s.Context()
		for _, config := range []string{"approval", "unread"} {
			s.must(errorOf(n.rt.Notifications().Put(ctx, config, runtime.NotifyConfig{})))
		}
		for name, settings := range map[string]runtime.Settings{
			"root": {Processor: "root"}, "stock": {Processor: "leaf"}, "last": {Processor: "leaf"},
			"middle":   {Processor: "leaf", Routes: map[string][]string{"success": {"last"}}},
			"approved": {Processor: "leaf", Receive: runtime.Receive{Config: "approval"}},
		} {
			s.must(errorOf(n.rt.Channels().Put(ctx, name, settings)))
		}
		root, messages := n.emit("root", ""), n.rt.Messages()
		s.expectResult(n.await(root).Result, "success", "")
		s.waitUntil("five messages have succeeded", func() bool { return len(n.searchAllPages(runtime.Filter{State: runtime.Succeeded}, 10)) == 5 })

		const expected = "0::root:succeeded 1:emit:middle:succeeded 2:route:last:succeeded 1:request:stock:succeeded 1:notification:approved:succeeded 1:notification::pending"
		nodes := listFlow(s, messages, root, 100)
		expectEqual(s, "the flow", formatFlow(nodes), expected)
		for _, node := range nodes[:5] {
			expectEqual(s, "the flow of "+node.Channel, formatFlow(listFlow(s, messages, node.ID, 1)), expected)
		}
		children := listAllPages(s, 3, func(options runtime.PageOptions) (runtime.Page[runtime.FlowNode], error) {
			return messages.Children(ctx, root, options)
		})
		expectEqual(s, "the children", formatFlow(children), "1:emit:middle:succeeded 1:request:stock:succeeded 1:notification:approved:succeeded 1:notification::pending")
		middle, last := nodes[1].ID, nodes[2].ID
		limited := messages.LimitTo([]string{"root", "last"})
		expectEqual(s, "the limited flow", formatFlow(listFlow(s, limited, last, 1)), "0::root:succeeded 2:route:last:succeeded")
		s.expectError(errorOf(limited.Flow(ctx, middle)), runtime.ErrNotFound, "no such message")

		s.must(n.rt.Outcomes().Delete(ctx, middle))
		expectContains(s, "the flow without a child", formatFlow(listFlow(s, messages, root, 100)), "0::root:succeeded 1:::missing 1:request:stock")
		expectEqual(s, "the flow without a parent", formatFlow(listFlow(s, messages, last, 100)), "0:::missing 1:route:last:succeeded")
	})
}

func TestFlowPagesThroughAllChildren(t *testing.T) {
	runOnBothStores(t, func(s storeFixture) {
		store := s.openStore()
		n := s.openNode(runtime.Config{Store: store, Limits: runtime.Limits{Effects: 20_000}, Functions: functions{"fan": newFunction(func(c *guest.Context) (err error) {
			count, _ := strconv.Atoi(string(c.Document()))
			for i := 0; i < count && err == nil; i++ {
				err = c.Emit("child", nil)
			}
			return err
		})}})
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "fan", runtime.Settings{Processor: "fan"})))
		s.must(errorOf(n.rt.Channels().Put(s.Context(), "child", runtime.Settings{Processor: "external"})))
		for _, count := range []int{150, 10_000} {
			root := n.finishMessage("fan", fmt.Sprint(count))
			nodes, distinct := listFlow(s, n.rt.Messages(), root, 777), map[string]bool{}
			for _, node := range nodes[1:] {
				distinct[node.ID] = node.Parent == root && node.Channel == "child" && node.State == runtime.Queued
				expectEqual(s, fmt.Sprintf("%+v is a queued child", node), distinct[node.ID], true)
			}
			expectEqual(s, "nodes, distinct children and childCount", fmt.Sprint(len(nodes), len(distinct), nodes[0].ChildCount), fmt.Sprint(count+1, count, count))
			expectEqual(s, "nodes in the last child's flow", len(listFlow(s, n.rt.Messages(), nodes[count].ID, 1000)), count+1)

			s.must(errorOf(n.rt.Outcomes().Purge(s.Context(), "fan", runtime.QueueSuccess)))
			attachments, err := store.Scan(s.Context(), runtime.DefaultTenant, queues.ScanRequest{Prefix: "@" + root, Limit: 100})
			s.must(err)
			expectEqual(s, "attachments of the purged message", len(attachments), 0)
		}
	})
}
