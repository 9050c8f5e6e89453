//go:build linux

package faults

import (
	"context"
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
	"github.com/sluice/sluice/tests/faults/checker"
	"github.com/sluice/sluice/tests/faults/plan"
	"github.com/sluice/sluice/tests/harness"
)

// briefApprovalTimeout is the shortest timer for which a message parks.
const briefApprovalTimeout = time.Second

// checkoutScenario is an order, and the notifications that follow it.
type checkoutScenario struct {
	channel string
	// lastSKU is the last item's. Only IN-STOCK has stock.
	lastSKU string
	// meanDelay is the mean time from the order to its first notification.
	meanDelay            time.Duration
	sent, allowedResults []string
}

var checkoutScenarios = []checkoutScenario{
	{plan.Checkout, "IN-STOCK", lease, []string{checker.Approved}, []string{checker.Approved}},
	{plan.Checkout, "IN-STOCK", lease, []string{checker.Withdrawn}, []string{checker.Withdrawn}},
	{plan.Checkout, "IN-STOCK", lease / 4, []string{checker.Approved, checker.Withdrawn}, []string{checker.Approved}},
	{plan.Checkout, "IN-STOCK", lease / 4, []string{checker.Withdrawn, checker.Approved}, []string{checker.Withdrawn}},
	{plan.Checkout, "SOLD-OUT", 0, []string{checker.Approved}, []string{checker.OutOfStock}},
	{plan.BriefCheckout, "IN-STOCK", 0, nil, []string{checker.Expired}},
	{plan.BriefCheckout, "IN-STOCK", briefApprovalTimeout, []string{checker.Approved}, []string{checker.Approved, checker.Expired}},
}

var decisionConfigs = map[string]string{checker.Approved: plan.Approval, checker.Withdrawn: plan.Cancellation}

func TestCheckoutSurvivesKills(t *testing.T) {
	const killCount = 10
	cache := t.TempDir()
	for _, kind := range []storeKind{disk, standalone} {
		t.Run(kind.name, func(t *testing.T) {
			t.Parallel()
			f, trialSeed := startCheckoutFleet(t, kind, cache), chooseSeed(t)
			ctx, stop := context.WithCancelCause(t.Context())
			l := &loadGenerator{clients: f.newClients(), ctx: ctx, fail: stop}
			defer l.senders.Wait()
			defer stop(nil)
			injector := newInjector(f, rand.New(rand.NewPCG(trialSeed, 0)))
			for round := range killCount {
				l.startCheckouts(round, injector.random)
				// Half of the kills come soon after the orders, while their requests are running.
				injector.sleepRandomly(0, []time.Duration{lease / 8, 3 * lease}[round%2])
				injector.kill()
				// A node that is killed before it has loaded the modules would interrupt no order.
				var probe sync.WaitGroup
				probe.Go(func() { l.runProbeCheckout(round) })
				l.waitForGroup(t, "an order to end", &probe)
			}
			l.waitForGroup(t, "the clients to finish", &l.senders)
			//nolint:staticcheck // one pass can miss a message that moves to a queue which it has already read
			l.waitFor(t, "the work queues to drain", func() bool { return l.areQueuesEmpty() && l.areQueuesEmpty() })
			l.collectCheckouts()
			harness.RequireNoError(t, context.Cause(ctx))
			for _, violation := range checker.Check(&l.history) {
				t.Errorf("%s: %s", violation.Kind, violation.Detail)
			}
			resultCounts := map[string]int{}
			for _, order := range l.history.Checkouts {
				resultCounts[order.Result]++
			}
			t.Logf("%d kills: %v", killCount, resultCounts)
			for _, result := range []string{checker.Approved, checker.Withdrawn, checker.Expired, checker.OutOfStock} {
				if resultCounts[result] < killCount/2 {
					t.Errorf("got %d orders with the result %q, expected at least %d", resultCounts[result], result, killCount/2)
				}
			}
		})
	}
}

func (f *fleet) configureCheckout() {
	compileMutex.Lock()
	defer compileMutex.Unlock()
	t, n := f.t, f.nodes[0]
	checkout, warehouse := guestbuild.BuildGo(t, "../../modules/checkout"), guestbuild.BuildGo(t, "../../modules/warehouse")
	deploy := func(name string, module []byte, config map[string]string) {
		n.Deploy(name, module)
		_, err := n.Client.Channels().Put(harness.NewContext(t), name, runtime.Settings{Config: config, Allow: runtime.Allow{State: true}, Retry: persistentRetry})
		harness.RequireNoError(t, err)
	}
	deploy(plan.Checkout, checkout, nil)
	deploy(plan.BriefCheckout, checkout, map[string]string{"approvalTimeout": briefApprovalTimeout.String()})
	deploy(plan.Warehouse, warehouse, map[string]string{"IN-STOCK": "1000000000"})
	for _, config := range decisionConfigs {
		_, err := n.Client.Notifications().Put(harness.NewContext(t), config, runtime.NotifyConfig{Schema: json.RawMessage(`{"type":"string"}`)})
		harness.RequireNoError(t, err)
	}
}

// startCheckouts sends one order of each scenario.
func (l *loadGenerator) startCheckouts(round int, random *rand.Rand) {
	for index, scenario := range checkoutScenarios {
		itemCount, delay := 2+random.IntN(4), time.Duration(2*random.Float64()*float64(scenario.meanDelay))
		l.senders.Go(func() { l.sendCheckout(fmt.Sprintf("order-%d-%d", round, index), scenario, itemCount, delay) })
	}
}

// sendCheckout sends an order, and its notifications after delay. It returns the message's id.
func (l *loadGenerator) sendCheckout(orderID string, scenario checkoutScenario, itemCount int, delay time.Duration) string {
	order := checker.Checkout{OrderID: orderID, ItemCount: itemCount, Sent: scenario.sent, AllowedResults: scenario.allowedResults}
	items := strings.Repeat(`{"sku": "IN-STOCK", "quantity": 1}, `, itemCount-1)
	document := fmt.Appendf(nil, `{"id": %q, "items": [%s{"sku": %q, "quantity": 1}]}`, orderID, items, scenario.lastSKU)
	l.retryOnAnyNode("emit "+orderID, func(ctx context.Context, c *client.Client) (err error) {
		order.ID, err = c.Emit(ctx, scenario.channel, runtime.Message{Document: document}, runtime.EmitOptions{IdempotencyKey: orderID})
		return err
	})
	time.Sleep(delay)
	for _, edge := range scenario.sent {
		l.retryOnAnyNode("notify "+orderID, func(ctx context.Context, c *client.Client) error {
			_, err := c.Notify(ctx, decisionConfigs[edge], orderID, []byte(strconv.Quote(edge)), runtime.NotifyOptions{IdempotencyKey: orderID})
			return err
		})
		// Notifications of different configurations are ordered by their times, which are in milliseconds.
		time.Sleep(2 * time.Millisecond)
	}
	l.record(func(h *checker.History) { h.Checkouts = append(h.Checkouts, order) })
	return order.ID
}

// runProbeCheckout sends an approved order, and waits until it has ended.
func (l *loadGenerator) runProbeCheckout(round int) {
	id := l.sendCheckout("probe-"+strconv.Itoa(round), checkoutScenarios[0], 2, 0)
	l.retryOnAnyNode("await "+id, func(ctx context.Context, c *client.Client) error {
		_, err := c.Await(ctx, id)
		return err
	})
}

// listAllPages returns the items of every page that list returns.
func listAllPages[T any](l *loadGenerator, description string, list func(ctx context.Context, c *client.Client, cursor string) (runtime.Page[T], error)) (items []T) {
	var page runtime.Page[T]
	for cursor := ""; l.retryOnAnyNode(description, func(ctx context.Context, c *client.Client) (err error) {
		page, err = list(ctx, c, cursor)
		return err
	}); cursor = page.Next {
		items = append(items, page.Items...)
		if page.Next == "" {
			break
		}
	}
	return items
}

// collectCheckouts adds each order's outcome, its pending notifications and the warehouse's state to the history.
func (l *loadGenerator) collectCheckouts() {
	pending := map[string][]string{}
	for _, config := range decisionConfigs {
		for _, n := range l.listPendingNotifications(config) {
			pending[n.Key] = append(pending[n.Key], parseLabel(n.Data))
		}
	}
	l.history.WarehouseState = map[string]string{}
	for _, item := range listAllPages(l, "state of "+plan.Warehouse, func(ctx context.Context, c *client.Client, cursor string) (runtime.Page[runtime.StateItem], error) {
		return c.Channels().State(ctx, plan.Warehouse, "", runtime.PageOptions{Cursor: cursor})
	}) {
		l.history.WarehouseState[item.Key] = string(item.Value)
	}
	var crashedInputs strings.Builder
	for _, item := range listAllPages(l, "failures of "+plan.Warehouse, func(ctx context.Context, c *client.Client, cursor string) (runtime.Page[runtime.Item], error) {
		return c.Outcomes().List(ctx, plan.Warehouse, runtime.QueueFailure, runtime.PageOptions{Cursor: cursor})
	}) {
		if strings.Contains(item.ErrorDetail, crashError) {
			crashedInputs.Write(item.Input.Document)
		}
	}
	for index := range l.history.Checkouts {
		order := &l.history.Checkouts[index]
		var status runtime.Status
		l.retryOnAnyNode("status of "+order.OrderID, func(ctx context.Context, c *client.Client) (err error) {
			status, err = c.Status(ctx, order.ID)
			return err
		})
		switch {
		case status.Succeeded():
			order.Result = status.Edges[len(status.Edges)-1]
		case strings.Contains(status.ErrorDetail, checker.OutOfStock):
			order.Result = checker.OutOfStock
		default:
			order.Result = status.ErrorDetail
		}
		order.Decision, order.Pending = parseLabel([]byte(status.Registers["called.decision"])), pending[order.OrderID]
		order.HasCrashed = strings.Contains(status.ErrorDetail, crashError) || strings.Contains(crashedInputs.String(), `"`+order.OrderID+"/")
	}
}
