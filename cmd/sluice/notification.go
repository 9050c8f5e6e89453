package main

import (
	"context"
	"encoding/json/jsontext"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newNotificationCommand() *cobra.Command {
	return newCommandGroup("notification", "Manage notify configurations, and list their notifications and waiters",
		a.newNotificationPutCommand(), a.newNotificationDeleteCommand(),
		a.newListCommand("List the notify configurations", listNotifyConfigs, "NAME\tSCHEMA\tTTL\tON EXPIRE", func(info runtime.NotifyConfigInfo) []string {
			printWarnings(info.Name, info.Warnings)
			var ttl string
			if info.TTL != 0 {
				ttl = info.TTL.String()
			}
			return []string{info.Name, strconv.FormatBool(len(info.Schema) > 0), ttl, info.OnExpire}
		}),
		a.newShowCommand("show CONFIG", "Print a notify configuration, as JSON", func(ctx context.Context, c *client.Client, name string) (runtime.NotifyConfigInfo, error) {
			return c.Notifications().Get(ctx, name)
		}),
		a.newKeyedListCommand("pending", "List the notifications that no waiter has consumed", client.Notifications.Pending, a.printNotifications),
		a.newKeyedListCommand("taken", "List the notifications that waits outside queued messages consumed in the last 24 hours", client.Notifications.Taken, a.printNotifications),
		a.newKeyedListCommand("waiters", "List the waits that have no notification yet", client.Notifications.Waiters, a.printWaiters),
		a.newNotificationDiscardCommand())
}

func (a *app) newNotificationPutCommand() *cobra.Command {
	var (
		config runtime.NotifyConfig
		schema string
	)
	cmd := a.newClientCommand("put CONFIG", "Create or replace a notify configuration", func(cmd *cobra.Command, c *client.Client, args []string) (err error) {
		if schema != "" {
			if config.Schema, err = readJSONFile[jsontext.Value](schema); err != nil {
				return err
			}
		}
		info, err := c.Notifications().Put(cmd.Context(), args[0], config)
		if err != nil {
			return err
		}
		printWarnings("", info.Warnings)
		return printJSON(info)
	})
	cmd.Example = "  sluice notification put approval --schema decision.schema.json --ttl 72h"
	flags := cmd.Flags()
	flags.StringVar(&schema, "schema", "", "read the data's JSON Schema from this `file`; without one, notifications carry no data")
	flags.DurationVar((*time.Duration)(&config.TTL), "ttl", 0, "how long a notification stays pending (default: no limit)")
	flags.StringVar(&config.OnExpire, "on-expire", "", "the `channel` that receives expired notifications")
	return cmd
}

func listNotifyConfigs(ctx context.Context, c *client.Client) ([]runtime.NotifyConfigInfo, error) {
	return c.Notifications().List(ctx)
}

func (a *app) newNotificationDeleteCommand() *cobra.Command {
	var force bool
	cmd := a.newResourceCommand("delete CONFIG", "Delete a notify configuration", func(ctx context.Context, c *client.Client, name string) error {
		return c.Notifications().Delete(ctx, name, force)
	})
	cmd.Flags().BoolVar(&force, "force", false, "delete it even if it has notifications or waiters")
	return cmd
}

func (a *app) newNotificationDiscardCommand() *cobra.Command {
	return a.newClientCommand("discard CONFIG ID", "Delete a pending notification", func(cmd *cobra.Command, c *client.Client, args []string) error {
		return c.Notifications().Discard(cmd.Context(), args[0], args[1])
	})
}

// newKeyedListCommand returns a command that prints one page of list, optionally filtered by key.
func (a *app) newKeyedListCommand[T any](
	name, short string,
	list func(client.Notifications, context.Context, string, ...runtime.ListOptions) (runtime.Page[T], error),
	printPage func(runtime.Page[T]) error,
) *cobra.Command {
	var options runtime.ListOptions
	cmd := a.newClientCommand(name+" CONFIG [KEY]", short, func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) > 1 {
			options.Key = &args[1]
		}
		page, err := list(c.Notifications(), cmd.Context(), args[0], options)
		if err != nil {
			return err
		}

		return printPage(page)
	})
	addPageFlags(cmd.Flags(), &options.PageOptions)
	return cmd
}

func (a *app) printNotifications(page runtime.Page[runtime.Notification]) error {
	return a.printTable(api.NewNotifications(page, api.EncodeReadable), page, "ID\tKEY\tCREATED\tEXPIRES\tDATA", func(n runtime.Notification) []string {
		return []string{n.ID, n.Key, formatTime(n.Created), formatTime(n.Expires), truncateCell(strings.TrimSpace(string(n.Data)))}
	})
}

func (a *app) printWaiters(page runtime.Page[runtime.Waiter]) error {
	return a.printTable(api.NewWaiters(page), page, "KEY\tSINCE\tDEADLINE\tMESSAGE\tNODE", func(w runtime.Waiter) []string {
		return []string{w.Key, formatTime(w.Since), formatTime(w.Deadline), w.MessageID, w.Node}
	})
}
