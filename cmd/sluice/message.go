package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net/url"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newMessageCommand() *cobra.Command {
	return newCommandGroup("message", "Search, trace and repair stored messages",
		a.newSearchCommand(), a.newErrorGroupsCommand(), a.newFlowCommand(), a.newEditCommand(),
		a.newRepairCommand("redrive", "Queue the failed messages that match a filter again, and print how many", client.Messages.Redrive),
		a.newRepairCommand("cancel", "Cancel the messages that match a filter, and print how many", client.Messages.Cancel),
		a.newRepairCommand("purge", "Delete the finished messages that match a filter, and print how many", client.Messages.Purge),
		a.newResourceCommand("delete ID", "Delete a finished message", func(ctx context.Context, c *client.Client, id string) error {
			return c.Outcomes().Delete(ctx, id)
		}))
}

// filterFlags lists the flag for each of api.FilterParameters.
var filterFlags = []struct{ parameter, name, usage string }{
	{"channel", "channel", "only this `channel`"},
	{"state", "state", "only this `state`: queued, running, waiting, succeeded, failed or cancelled"},
	{"queue", "queue", "only this `queue`: work, deferred, success, failure, fallout or cancelled"},
	{"since", "since", "only messages that finished, or were accepted, at or after this UTC date, `time` or age, such as 90m or 7d"},
	{"until", "until", "only messages before this UTC date, `time` or age"},
	{"error", "error", "only errors that contain this `text`"},
	{"errorGroup", "error-group", "only errors of this `group`, as listed by sluice message errors"},
	{"text", "text", "only messages whose input, registers or error contain this `text`"},
	{"key", "key", "only messages in which an indexed field has this `value`"},
}

// newFilterCommand returns a command without arguments that passes its filter flags to run.
func (a *app) newFilterCommand(use, summary string, run func(context.Context, client.Messages, runtime.Filter) error) *cobra.Command {
	cmd := a.newClientCommand(use, summary, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		filter, err := parseFilterFlags(cmd.Flags())
		if err != nil {
			return newUsageError(cmd, err)
		}
		return run(cmd.Context(), c.Messages(), filter)
	})
	for _, flag := range filterFlags {
		cmd.Flags().StringArray(flag.name, nil, flag.usage) // ParseFilter rejects a repeated flag.
	}
	return cmd
}

func parseFilterFlags(flags *pflag.FlagSet) (runtime.Filter, error) {
	query := url.Values{}
	for _, flag := range filterFlags {
		if flags.Changed(flag.name) {
			query[flag.parameter] = flags.Lookup(flag.name).Value.(pflag.SliceValue).GetSlice()
		}
	}
	return api.ParseFilter(query)
}

func (a *app) newSearchCommand() *cobra.Command {
	var options runtime.PageOptions
	cmd := a.newFilterCommand("search", "List the messages that match a filter, newest first", func(ctx context.Context, messages client.Messages, filter runtime.Filter) error {
		limit, err := options.Size()
		if err != nil {
			return err
		}
		// The server bounds the work for a page, so filling one may take several requests.
		page := runtime.Page[runtime.Item]{Next: options.Cursor}
		for hasMore := true; hasMore; hasMore = page.Next != "" && len(page.Items) < limit {
			part, err := messages.Search(ctx, filter, runtime.PageOptions{Cursor: page.Next, Limit: limit - len(page.Items)})
			if err != nil {
				return err
			}
			page.Items, page.Next = append(page.Items, part.Items...), part.Next
		}
		return a.printTable(api.NewPage(page, api.EncodeReadable), page, "ID\tCHANNEL\tSTATE\tCREATED\tINPUT\tERROR", func(item runtime.Item) []string {
			return []string{item.ID, item.Channel, string(item.State), formatTime(item.Created), truncateCell(item.Preview), truncateCell(item.ErrorDetail)}
		})
	})
	cmd.Example = "  sluice message search --key A-1042\n  sluice message search --channel pricing --state failed --since 2h --text EUR"
	addPageFlags(cmd.Flags(), &options)
	return cmd
}

func (a *app) newErrorGroupsCommand() *cobra.Command {
	return a.newFilterCommand("errors", "Group failures by their errors", func(ctx context.Context, messages client.Messages, filter runtime.Filter) error {
		groups, err := messages.GroupErrors(ctx, filter)
		if err != nil {
			return err
		}
		return a.printTable(api.NewList(groups), runtime.Page[runtime.ErrorGroup]{Items: groups}, "GROUP\tCOUNT\tLAST\tCHANNELS\tERROR", func(group runtime.ErrorGroup) []string {
			return []string{group.ID, fmt.Sprint(group.Count), formatTime(group.Last), truncateCell(strings.Join(group.Channels, ",")), truncateCell(group.Pattern)}
		})
	})
}

func (a *app) newRepairCommand(verb, summary string, repair func(client.Messages, context.Context, runtime.Filter, ...runtime.RepairOptions) (runtime.RepairResult, error)) *cobra.Command {
	var options runtime.RepairOptions
	cmd := a.newFilterCommand(verb, summary, func(ctx context.Context, messages client.Messages, filter runtime.Filter) error {
		result, err := repair(messages, ctx, filter, options)
		if err != nil {
			return err
		}
		if result.Skipped > 0 && !a.json {
			printField("skipped", fmt.Sprint(result.Skipped))
		}
		return a.printLine(result, fmt.Sprint(result.Count))
	})
	cmd.Example = "  sluice message " + verb + " --channel pricing --error timeout --dry-run"
	cmd.Flags().BoolVar(&options.DryRun, "dry-run", false, "count the matches and change nothing")
	cmd.Flags().BoolVar(&options.All, "all", false, "allow a filter that has only --channel, --state and --queue")
	if verb == "redrive" {
		cmd.Flags().BoolVar(&options.Restart, "restart", false, "run from the start on the current version, instead of resuming from the last wait")
	}
	return cmd
}

func (a *app) newFlowCommand() *cobra.Command {
	var options runtime.PageOptions
	cmd := a.newResourceCommand("flow ID", "Show the tree of messages to which one belongs", func(ctx context.Context, c *client.Client, id string) error {
		page, err := c.Messages().Flow(ctx, id, options)
		if err != nil {
			return err
		}
		return a.printTable(api.NewFlowPage(page), page, "CHANNEL\tID\tVIA\tSTATE\tCREATED\tFINISHED\tERROR", func(node runtime.FlowNode) []string {
			state := cmp.Or(string(node.State), "pending")
			if node.Missing {
				state = "not stored"
			}
			name := strings.Repeat("  ", node.Depth) + cmp.Or(node.Channel, node.NotifyConfig, "-")
			return []string{name, node.ID, string(node.Via), state, formatTime(node.Created), formatTime(node.Finished), truncateCell(node.Error)}
		})
	})
	addPageFlags(cmd.Flags(), &options)
	return cmd
}

func (a *app) newEditCommand() *cobra.Command {
	var (
		flags            messageFlags
		removedRegisters []string
	)
	cmd := a.newClientCommand("edit ID [FILE]", "Replace a failed message's document or registers, and queue it again", func(cmd *cobra.Command, c *client.Client, args []string) error {
		message, err := flags.readMetadata()
		if err != nil {
			return err
		}
		edit := runtime.InputEdit{ContentType: message.ContentType}
		if len(args) == 2 {
			if edit.Document, err = readInput(args[1]); err != nil {
				return err
			}
		}
		if len(message.Registers)+len(removedRegisters) > 0 {
			item, err := c.Outcomes().Get(cmd.Context(), args[0])
			if err != nil {
				return err
			}
			edit.Registers = runtime.Registers{}
			maps.Copy(edit.Registers, item.Input.Registers)
			for _, name := range removedRegisters {
				if _, exists := edit.Registers[name]; !exists {
					return fmt.Errorf("--remove-register %.64q: the message has no such register", name)
				}
				delete(edit.Registers, name)
			}
			maps.Copy(edit.Registers, message.Registers)
		}
		if edit.Document == nil && edit.ContentType == "" && edit.Registers == nil {
			return newUsageError(cmd, errors.New("name a file with the new document, or a register to change"))
		}
		return c.Outcomes().Redrive(cmd.Context(), args[0], runtime.RedriveOptions{Edit: &edit})
	})
	cmd.Example = "  sluice message edit ID order.json\n  sluice message edit ID -r order.currency=EUR"
	flags.addFlags(cmd.Flags())
	cmd.Flags().Lookup("content-type").Usage = "the document's media `type` (default: unchanged)"
	cmd.Flags().StringArrayVar(&removedRegisters, "remove-register", nil, "remove the register with this `name`; may be repeated")
	return cmd
}
