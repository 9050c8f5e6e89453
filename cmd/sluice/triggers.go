package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newScheduleCommand() *cobra.Command {
	return newCommandGroup("schedule", "Emit messages on a cron schedule",
		a.newSchedulePutCommand(),
		a.newListCommand("List the schedules", listSchedules, "NAME\tCRON\tTIME ZONE\tCHANNEL\tLAST\tOUTCOME\tNEXT", func(s runtime.ScheduleInfo) []string {
			printWarnings(s.Name, s.Warnings)
			return []string{s.Name, s.Cron, cmp.Or(s.TimeZone, "UTC"), s.Channel, formatTime(s.Last), formatTickOutcome(s.LastOutcome), formatTime(s.Next)}
		}),
		a.newShowCommand("show SCHEDULE", "Print a schedule, as JSON", func(ctx context.Context, c *client.Client, name string) (runtime.ScheduleInfo, error) {
			return c.Schedules().Get(ctx, name)
		}),
		a.newResourceCommand("delete SCHEDULE", "Delete a schedule", func(ctx context.Context, c *client.Client, name string) error {
			return c.Schedules().Delete(ctx, name)
		}))
}

// formatTickOutcome names the queue of a finished message, which tells a rejection from a failure, and otherwise its state.
func formatTickOutcome(outcome runtime.TickOutcome) string {
	if outcome.Queue == runtime.QueueWork || outcome.Queue == runtime.QueueDeferred {
		return string(outcome.State)
	}
	return cmp.Or(string(outcome.Queue), "-")
}

func listSchedules(ctx context.Context, c *client.Client) ([]runtime.ScheduleInfo, error) {
	return c.Schedules().List(ctx)
}

func (a *app) newSchedulePutCommand() *cobra.Command {
	var (
		input    messageFlags
		timeZone string
		overlap  string
	)
	cmd := a.newClientCommand("put SCHEDULE CRON CHANNEL [FILE]", "Create or replace a schedule", func(cmd *cobra.Command, c *client.Client, args []string) error {
		message, err := input.readMetadata()
		if len(args) == 4 {
			message, err = input.readMessage(args[3:])
		}
		if err != nil {
			return err
		}
		if !utf8.Valid(message.Document) {
			return errors.New("a schedule's document must be UTF-8 text: save it as that, or encode it as Base64")
		}
		info, err := c.Schedules().Put(cmd.Context(), args[0], runtime.Schedule{
			Cron: args[1], TimeZone: timeZone, Channel: args[2], Overlap: runtime.Overlap(overlap),
			Document: string(message.Document), ContentType: message.ContentType, Registers: message.Registers,
		})
		if err != nil {
			return err
		}
		return a.printLine(info, fmt.Sprintf("scheduled %s, next at %s", info.Name, formatTime(info.Next)))
	})
	cmd.Long = "Create or replace a schedule. FILE is the document of each message; - is standard input."
	cmd.Example = "  sluice schedule put morning '30 6 * * mon-fri' report --time-zone Europe/Berlin"
	input.addFlags(cmd.Flags())
	cmd.Flags().StringVar(&timeZone, "time-zone", "", "a `zone` such as Europe/Berlin (default UTC)")
	cmd.Flags().StringVar(&overlap, "overlap", "", "the `mode` of a tick while the previous message is unfinished: allow (default), skip or queue")
	return cmd
}

func (a *app) newHookCommand() *cobra.Command {
	list := func(ctx context.Context, c *client.Client) ([]runtime.Hook, error) { return c.Hooks().List(ctx) }
	return newCommandGroup("hook", "Manage webhooks, which emit to a channel without a token",
		a.newHookCreateCommand(),
		a.newListCommand("List the webhooks", list, "ID\tCHANNEL\tHEADERS\tIDEMPOTENCY KEY\tCREATED", func(h runtime.Hook) []string {
			printWarnings(h.ID, h.Warnings)
			return []string{h.ID, h.Channel, strings.Join(h.Headers, ","), cmp.Or(h.IdempotencyHeader, h.IdempotencyPointer), formatTime(h.Created)}
		}),
		a.newResourceCommand("revoke ID", "Revoke a webhook", func(ctx context.Context, c *client.Client, id string) error { return c.Hooks().Revoke(ctx, id) }))
}

func (a *app) newHookCreateCommand() *cobra.Command {
	var settings runtime.HookSettings
	cmd := a.newResourceCommand("create CHANNEL", "Create a webhook, and print its secret URL once", func(ctx context.Context, c *client.Client, channel string) error {
		settings.Channel = channel
		hook, secret, err := c.Hooks().Create(ctx, settings)
		if err != nil {
			return err
		}
		url := c.Hooks().URL(secret)
		return a.printSecret(struct {
			api.CreatedHook
			URL string `json:"url"`
		}{api.CreatedHook{Hook: hook, Path: api.HookPath + secret}, url}, hook.ID, url)
	})
	cmd.Example = "  sluice hook create pushes --header X-Hub-Signature-256 --idempotency-header X-GitHub-Delivery"
	cmd.Flags().StringSliceVar(&settings.Headers, "header", nil, "copy the headers of these `names` to the registers http.*")
	cmd.Flags().StringVar(&settings.IdempotencyHeader, "idempotency-header", "", "the `header` that holds the idempotency key")
	cmd.Flags().StringVar(&settings.IdempotencyPointer, "idempotency-pointer", "", "the JSON `pointer` to the idempotency key in the body, such as /id")
	cmd.Flags().DurationVar((*time.Duration)(&settings.IdempotencyTTL), "idempotency-ttl", 0, "how long a key is remembered (default 24h)")
	cmd.Flags().BoolVar(&settings.KeepCompressed, "keep-compressed", false, "queue a gzip body as it was sent, for a signature that covers the compressed bytes")
	return cmd
}
