package main

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newRequestCommand() *cobra.Command {
	var (
		input   messageFlags
		options runtime.RequestOptions
		async   bool
	)
	cmd := a.newClientCommand("request CHANNEL [FILE]", "Queue a request and print its outcome", func(cmd *cobra.Command, c *client.Client, args []string) error {
		message, err := input.readMessage(args[1:])
		if err != nil {
			return err
		}
		options.Sync = !async
		status, err := c.Request(cmd.Context(), args[0], message, options)
		if problem, ok := errors.AsType[*api.Problem](err); ok && a.json && problem.FalloutID != "" {
			return errors.Join(err, printJSON(api.NewRejection(err, problem.FalloutID)))
		}
		if err == nil {
			err = a.printResponse(cmd.Context(), c, status, async)
		}
		if err == nil && options.Sync && !status.State.Final() {
			return fmt.Errorf("no outcome yet: continue waiting with sluice status --wait %s", status.ID)
		}
		return err
	})
	cmd.Example = "  sluice request pricing order.json --timeout 5s"
	flags := cmd.Flags()
	input.addFlags(flags)
	addEmitFlags(flags, &options.EmitOptions)
	flags.BoolVar(&async, "async", false, "print its id, and do not wait")
	flags.DurationVar(&options.Timeout, "timeout", 0, "how long to wait; the request is not affected (default 30s)")
	flags.DurationVar(&options.TTL, "ttl", 0, "cancel the request if it has not started within this time")
	return cmd
}

func (a *app) printResponse(ctx context.Context, c *client.Client, status runtime.Status, async bool) error {
	switch {
	case a.json:
		return getExitError(status.Result, printJSON(api.NewResponse(status, api.EncodeReadable)))
	case async:
		_, err := fmt.Println(status.ID)
		return err
	}
	printField("id", status.ID)
	return a.printOutcome(ctx, c, status)
}

func (a *app) newReplyCommand() *cobra.Command {
	var reply runtime.Reply
	cmd := a.newClientCommand("reply SERVICE ID [FILE]", "Reply to a request that was sent to the channel SERVICE", func(cmd *cobra.Command, c *client.Client, args []string) error {
		reply.Service, reply.ID, reply.IsSuccess = args[0], args[1], !cmd.Flags().Changed("error")
		if reply.IsSuccess || len(args) > 2 {
			input := messageFlags{contentType: reply.ContentType}
			data, err := input.readMessage(args[2:])
			if err != nil {
				return err
			}
			reply.Data, reply.ContentType = data.Document, data.ContentType
		}
		return c.Reply(cmd.Context(), reply)
	})
	flags := cmd.Flags()
	flags.StringVar(&reply.ContentType, "content-type", "", "the data's media `type` (default: application/json if it is JSON)")
	flags.StringVar(&reply.ErrorMessage, "error", "", "report a failure with this `message`; data is then read only from FILE")
	flags.IntVar(&reply.Attempts, "attempts", 0, "the server's maximum number of attempts while its store is unavailable (default 100)")
	flags.DurationVar(&reply.SleepBetweenAttempts, "sleep-between-attempts", 0, "the delay between those attempts (default 5s)")
	flags.DurationVar(&reply.ConfirmationTimeout, "confirmation-timeout", 0, "how long the waiting caller has to confirm (default 30s)")
	return cmd
}
