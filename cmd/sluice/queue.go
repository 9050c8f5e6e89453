package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newQueueCommand() *cobra.Command {
	return newCommandGroup("queue", "List, count and purge a channel's queues; redrive and upgrade its messages",
		a.newQueueListCommand(), a.newQueueCountCommand(), a.newQueuePurgeCommand(), a.newQueueRedriveCommand(), a.newQueueUpgradeCommand())
}

// parseQueueArgs parses "[CHANNEL] QUEUE". Only the fallout queue exists without a channel.
func parseQueueArgs(cmd *cobra.Command, args []string) (channel string, queue runtime.Queue, err error) {
	if len(args) == 2 && args[0] != "" {
		return args[0], runtime.Queue(args[1]), nil
	}
	if runtime.Queue(args[0]) != runtime.QueueFallout {
		err = newUsageError(cmd, errors.New("name a channel and a queue, or fallout alone"))
	}
	return "", runtime.QueueFallout, err
}

func (a *app) newQueueListCommand() *cobra.Command {
	var options runtime.PageOptions
	cmd := a.newClientCommand("list [CHANNEL] QUEUE", "List a page of work, deferred, success, failure, fallout or cancelled", func(cmd *cobra.Command, c *client.Client, args []string) error {
		channel, queue, err := parseQueueArgs(cmd, args)
		if err != nil {
			return err
		}
		page, err := c.Outcomes().List(cmd.Context(), channel, queue, options)
		if err != nil {
			return err
		}
		return a.printTable(api.NewPage(page, api.EncodeReadable), page, "ID\tSTATE\tATTEMPTS\tCREATED\tEDGES\tINPUT\tERROR", func(item runtime.Item) []string {
			return []string{item.ID, string(item.State), fmt.Sprint(item.Attempts), formatTime(item.Created), strings.Join(item.Edges, ","), truncateCell(item.Preview), truncateCell(item.ErrorDetail)}
		})
	})
	cmd.Example = "  sluice queue list pricing failure\n  sluice queue list fallout    # messages sent to unknown channels"
	addPageFlags(cmd.Flags(), &options)
	return cmd
}

func addPageFlags(flags *pflag.FlagSet, options *runtime.PageOptions) {
	flags.StringVar(&options.Cursor, "cursor", "", "continue from the page that returned this `cursor`")
	flags.IntVar(&options.Limit, "limit", 0, "the maximum number of entries, up to 1000 (default 100)")
}

func (a *app) newQueueCountCommand() *cobra.Command {
	return a.newResourceCommand("count CHANNEL", "Count the entries of each queue", func(ctx context.Context, c *client.Client, channel string) error {
		counts, err := c.Outcomes().Count(ctx, channel)
		if err != nil {
			return err
		}
		return a.printTable(counts, runtime.Page[runtime.Queue]{Items: slices.Sorted(maps.Keys(counts))}, "QUEUE\tENTRIES", func(queue runtime.Queue) []string {
			return []string{string(queue), fmt.Sprint(counts[queue])}
		})
	})
}

func (a *app) newQueuePurgeCommand() *cobra.Command {
	return a.newClientCommand("purge [CHANNEL] QUEUE", "Empty an outcome queue, and print how many entries it held", func(cmd *cobra.Command, c *client.Client, args []string) error {
		channel, queue, err := parseQueueArgs(cmd, args)
		if err != nil {
			return err
		}
		return a.printCount(c.Outcomes().Purge(cmd.Context(), channel, queue))
	})
}

func (a *app) newQueueRedriveCommand() *cobra.Command {
	var (
		all     bool
		options runtime.RedriveOptions
	)
	cmd := a.newResourceCommand("redrive (ID | --all CHANNEL)", "Queue failed messages again, and print how many", func(ctx context.Context, c *client.Client, target string) error {
		if all {
			return a.printCount(c.Outcomes().RedriveAll(ctx, target, options))
		}
		return a.printCount(1, c.Outcomes().Redrive(ctx, target, options))
	})
	cmd.Flags().BoolVar(&all, "all", false, "redrive every failure of the channel")
	cmd.Flags().BoolVar(&options.Restart, "restart", false, "run from the start on the current version, instead of resuming; also for a waiting or cancelled message")
	return cmd
}

func (a *app) printCount(count int, err error) error {
	if err != nil {
		return err
	}
	return a.printLine(api.Count{Count: count}, fmt.Sprint(count))
}
