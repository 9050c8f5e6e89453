package main

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/server/api"
)

const (
	// deliveryTimeout ends a run whose channels never stop emitting.
	deliveryTimeout  = 30 * time.Second
	deliveryInterval = 10 * time.Millisecond
)

// runReport is the output of sluice run --json.
type runReport struct {
	api.Result
	Emitted []api.Item                 `json:"emitted,omitempty"`
	State   map[string][]api.StateItem `json:"state,omitempty"`
}

// awaitDelivery returns once no message is ready to run. The total must be equal in two consecutive polls,
// which shows that no message moved to a channel that had already been counted.
func awaitDelivery(ctx context.Context, rt *runtime.Runtime, channels []localChannel) error {
	ctx, cancel := context.WithTimeout(ctx, deliveryTimeout)
	defer cancel()
	for previousTotal := int64(-1); ctx.Err() == nil; time.Sleep(deliveryInterval) {
		var readyCount, total int64
		for _, channel := range channels {
			counts, err := rt.Outcomes().Count(ctx, channel.name)
			if err != nil {
				return cmp.Or(ctx.Err(), err)
			}
			if channel.source != nil {
				readyCount += counts[runtime.QueueWork]
			}
			for _, count := range counts {
				total += count
			}
		}
		if readyCount == 0 && total == previousTotal {
			return nil
		}
		previousTotal = total
	}
	return ctx.Err()
}

// printReport prints result, and the messages and state that the run left in the store.
func (r *localRun) printReport(ctx context.Context, rt *runtime.Runtime, channels []localChannel, result runtime.Result) error {
	report := runReport{Result: api.NewResult(result, api.EncodeReadable), State: map[string][]api.StateItem{}}
	var emitted []runtime.Item
	for _, channel := range channels {
		for _, queue := range model.Queues {
			items, err := readAllPages(func(options runtime.PageOptions) (runtime.Page[runtime.Item], error) {
				return rt.Outcomes().List(ctx, channel.name, queue, options)
			})
			if err != nil {
				return err
			}
			emitted = append(emitted, items.Items...)
		}
		state, err := readAllPages(func(options runtime.PageOptions) (runtime.Page[runtime.StateItem], error) {
			return rt.Channels().State(ctx, channel.name, "", options)
		})
		if err != nil {
			return err
		}
		if !r.json {
			for _, item := range state.Items {
				printField("state", fmt.Sprintf("%s: %s=%s", channel.name, item.Key, truncateValue(item.Value)))
			}
		} else if len(state.Items) > 0 {
			report.State[channel.name] = api.NewState(state, api.EncodeReadable).Items
		}
	}
	slices.SortFunc(emitted, func(a, b runtime.Item) int { return cmp.Compare(a.ID, b.ID) })
	for i, item := range emitted {
		if item.Omitted {
			var err error
			if emitted[i], err = rt.Outcomes().Get(ctx, item.ID); err != nil {
				return err
			}
		}
	}
	if r.json {
		report.Emitted = api.NewPage(runtime.Page[runtime.Item]{Items: emitted}, api.EncodeReadable).Items
		return getExitError(result, printJSON(report))
	}
	for _, item := range emitted {
		if item.State.Final() {
			printField("delivered", fmt.Sprintf("%s: %s: %s", item.Channel, strings.Join(item.Edges, ", "), cmp.Or(item.ErrorDetail, truncateValue(item.Document))))
		} else {
			printField("emitted", item.Channel+": "+truncateValue(item.Input.Document))
			printField("last attempt", item.ErrorDetail)
		}
	}
	return r.printResult(result)
}

func readAllPages[T any](readPage func(runtime.PageOptions) (runtime.Page[T], error)) (merged runtime.Page[T], err error) {
	for {
		page, err := readPage(runtime.PageOptions{Cursor: merged.Next})
		merged.Items, merged.Next = append(merged.Items, page.Items...), page.Next
		if err != nil || merged.Next == "" {
			return merged, err
		}
	}
}

// guestLogHandler is a slog.Handler that prints each line that a guest logs, and the runtime's warnings.
type guestLogHandler struct{}

func (guestLogHandler) Enabled(context.Context, slog.Level) bool { return true }
func (l guestLogHandler) WithAttrs([]slog.Attr) slog.Handler     { return l }
func (l guestLogHandler) WithGroup(string) slog.Handler          { return l }

func (guestLogHandler) Handle(_ context.Context, record slog.Record) error {
	level, fields, details := strings.ToLower(record.Level.String()), map[string]string{}, record.Message
	for attr := range record.Attrs {
		fields[attr.Key] = attr.Value.String()
		details += " " + attr.String()
	}
	if text, fromGuest := fields["text"]; fromGuest {
		for line := range strings.Lines(text) {
			printField("log", fmt.Sprintf("%s %s: %s", level, cmp.Or(fields["channel"], "(init)"), strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
	} else if record.Level >= slog.LevelWarn {
		printField(level, details)
	}
	return nil
}
