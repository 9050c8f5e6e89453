package main

import (
	"cmp"
	"context"
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/internal/contenttype"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newEmitCommand() *cobra.Command {
	var (
		input   messageFlags
		wait    waitFlags
		options runtime.EmitOptions
	)
	cmd := a.newClientCommand("emit CHANNEL[,CHANNEL]... [FILE]", "Queue a message and print its id", func(cmd *cobra.Command, c *client.Client, args []string) error {
		channels := strings.Split(args[0], ",")
		if len(channels) > 1 && wait.isRequested() {
			return newUsageError(cmd, errors.New("--wait and --timeout take one channel"))
		}
		if len(channels) > 1 {
			message, err := input.readMessage(args[1:])
			if err != nil {
				return err
			}
			return a.emitAll(cmd.Context(), c, channels, message, options)
		}
		message, err := input.readMetadata()
		if err != nil {
			return err
		}
		id, err := emitFile(cmd.Context(), c, args[0], args[1:], message, options)
		switch {
		case err != nil:
			return err
		case wait.isRequested():
			printField("id", id)
			return a.awaitStatus(cmd.Context(), c, id, wait.timeout)
		}
		return a.printLine(api.Accepted{ID: id}, id)
	})
	cmd.Example = "  sluice emit pricing order.json --wait\n  sluice emit pricing,audit order.json"
	flags := cmd.Flags()
	input.addFlags(flags)
	wait.addFlags(flags)
	addEmitFlags(flags, &options)
	return cmd
}

func addEmitFlags(flags *pflag.FlagSet, options *runtime.EmitOptions) {
	options.Priority = flags.Int("priority", options.EffectivePriority(), "0 to 9; 9 runs first")
	flags.DurationVar(&options.Delay, "delay", 0, "the minimum time before the message runs")
	flags.StringVar(&options.OrderKey, "order-key", "", "messages that share this `key` run one at a time, in order")
	flags.StringVar(&options.IdempotencyKey, "idempotency-key", "", "deduplicate messages that have this `key`, for 24 hours")
	flags.DurationVar(&options.WaitForRoom, "wait-for-room", 0, "how long to wait while the channel is at its maxDepth")
}

// emitFile buffers a document within the default size limit, so that its type can be detected and a pipe's content resent. It streams a larger one.
func emitFile(ctx context.Context, c *client.Client, channel string, file []string, message runtime.Message, options runtime.EmitOptions) (id string, err error) {
	input, err := openInput(file...)
	if err != nil {
		return "", err
	}
	defer input.Close()
	maxBufferedBytes := int64(runtime.Limits{}.WithDefaults().Document)
	head, err := io.ReadAll(io.LimitReader(input, maxBufferedBytes+1))
	if err != nil {
		return "", err
	}
	if int64(len(head)) <= maxBufferedBytes {
		return c.Emit(ctx, channel, withDocument(message, head, file), options)
	}
	message.ContentType = cmp.Or(message.ContentType, contenttype.FindByExtension(cmp.Or(file...)))
	document, size := rewindInput(input, head)
	return c.EmitFrom(ctx, channel, document, size, message, options)
}

func (a *app) emitAll(ctx context.Context, c *client.Client, channels []string, message runtime.Message, options runtime.EmitOptions) error {
	key := options.IdempotencyKey
	options.IdempotencyKey = ""
	emissions := make([]runtime.Emission, len(channels))
	for i, channel := range channels {
		emissions[i] = runtime.Emission{Channel: channel, Message: message, Options: options}
	}
	ids, err := c.EmitAll(ctx, emissions, key)
	if err != nil {
		return err
	}
	return a.printLine(api.AcceptedAll{IDs: ids}, strings.Join(ids, "\n"))
}
