package main

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newNotifyCommand() *cobra.Command {
	var options runtime.NotifyOptions
	cmd := a.newClientCommand("notify CONFIG KEY [FILE]", "Send a notification and print its id", func(cmd *cobra.Command, c *client.Client, args []string) error {
		data, err := readNotificationData(cmd.Context(), c, args[0], args[2:])
		if err != nil {
			return err
		}
		id, err := c.Notify(cmd.Context(), args[0], args[1], data, options)
		if err != nil {
			return err
		}
		return a.printLine(api.Accepted{ID: id}, id)
	})
	cmd.Long = "Send a notification and print its id.\nWithout FILE, the data is standard input if the configuration has a schema."
	cmd.Example = "  sluice notify approval order-17 decision.json"
	flags := cmd.Flags()
	flags.DurationVar(&options.TTL, "ttl", 0, "how long the notification stays pending (default: the configuration's ttl)")
	flags.BoolVar(&options.All, "all", false, "deliver it to every current waiter on the key")
	flags.StringVar(&options.IdempotencyKey, "idempotency-key", "", "deduplicate notifications that have this `key`, for 24 hours")
	return cmd
}

// readNotificationData reads file, or standard input. It does not read standard input if config has no schema, and so no data.
func readNotificationData(ctx context.Context, c *client.Client, config string, file []string) ([]byte, error) {
	if len(file) == 0 {
		if info, err := c.Notifications().Get(ctx, config); err != nil || len(info.Schema) == 0 {
			return nil, err
		}
	}
	return readInput(file...)
}

func (a *app) newWaitCommand() *cobra.Command {
	var (
		options runtime.WaitOptions
		timeout time.Duration
	)
	cmd := a.newClientCommand("wait CONFIG KEY", "Consume a notification and print its data", func(cmd *cobra.Command, c *client.Client, args []string) error {
		notification, err := c.Wait(cmd.Context(), args[0], args[1], timeout, options)
		switch {
		case err != nil:
			return err
		case notification == nil:
			return a.printResult(runtime.Result{Edges: abi.Edges{abi.EdgeTimeout}, ErrorDetail: fmt.Sprintf("no notification came within %s", timeout)})
		case a.json:
			return printJSON(api.NewNotification(*notification, api.EncodeReadable))
		}
		printField("id", notification.ID)
		return printDocument(notification.Data)
	})
	cmd.Example = "  sluice wait approval order-17 --timeout 1h"
	cmd.Flags().DurationVar(&timeout, "timeout", api.DefaultWaitTimeout, "how long to wait; 0 consumes only a pending notification")
	cmd.Flags().Lookup("timeout").Annotations = map[string][]string{zeroAllowed: {"true"}}
	cmd.Flags().StringVar(&options.IdempotencyKey, "idempotency-key", "", "a retry with this `key` within 24 hours gets the same notification")
	return cmd
}
