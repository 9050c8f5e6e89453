package main

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newChannelCommand() *cobra.Command {
	return newCommandGroup("channel", "List, show, set, pause, roll back and delete channels",
		a.newChannelVersionsCommand(), a.newChannelRollbackCommand(), a.newChannelSetCommand(), a.newChannelStateCommand(), a.newChannelDeleteCommand(),
		a.newListCommand("List the channels", listChannels, "NAME\tPROCESSOR\tVERSION\tTIMEOUT\tMEMORY\tPAUSED", func(info runtime.ChannelInfo) []string {
			printWarnings(info.Name, info.Warnings)
			return []string{info.Name, info.Processor, fmt.Sprintf("%.12s", info.Version), info.Timeout.String(), info.Memory.String(), strconv.FormatBool(info.Paused)}
		}),
		a.newShowCommand("show CHANNEL", "Print a channel's version and settings, as JSON", func(ctx context.Context, c *client.Client, name string) (runtime.ChannelInfo, error) {
			return c.Channels().Get(ctx, name)
		}),
		a.newChannelToggleCommand("pause", "Stop a channel from starting queued messages", client.Channels.Pause),
		a.newChannelToggleCommand("resume", "Resume a paused channel", client.Channels.Resume))
}

func listChannels(ctx context.Context, c *client.Client) ([]runtime.ChannelInfo, error) {
	return c.Channels().List(ctx)
}

func (a *app) newChannelToggleCommand(name, short string, toggle func(client.Channels, context.Context, string) (runtime.ChannelInfo, error)) *cobra.Command {
	return a.newResourceCommand(name+" CHANNEL", short, func(ctx context.Context, c *client.Client, channel string) error {
		info, err := toggle(c.Channels(), ctx, channel)
		if err != nil || !a.json {
			return err
		}
		return printJSON(info)
	})
}

func (a *app) newChannelStateCommand() *cobra.Command {
	var options runtime.PageOptions
	cmd := a.newClientCommand("state CHANNEL [PREFIX]", "List a page of a channel's keyed state", func(cmd *cobra.Command, c *client.Client, args []string) error {
		page, err := c.Channels().State(cmd.Context(), args[0], strings.Join(args[1:], ""), options)
		if err != nil {
			return err
		}
		return a.printTable(api.NewState(page, api.EncodeReadable), page, "KEY\tEXPIRES\tVALUE", func(item runtime.StateItem) []string {
			return []string{item.Key, formatTime(item.Expires), truncateValue(item.Value)}
		})
	})
	addPageFlags(cmd.Flags(), &options)
	return cmd
}

func (a *app) newChannelDeleteCommand() *cobra.Command {
	var force bool
	cmd := a.newResourceCommand("delete CHANNEL", "Delete a channel", func(ctx context.Context, c *client.Client, name string) error {
		return c.Channels().Delete(ctx, name, force)
	})
	cmd.Flags().BoolVar(&force, "force", false, "delete its unfinished and failed messages too")
	return cmd
}

func (a *app) newChannelVersionsCommand() *cobra.Command {
	return a.newResourceCommand("versions CHANNEL", "List a channel's retained module versions, newest first", func(ctx context.Context, c *client.Client, name string) error {
		versions, err := c.Channels().Versions(ctx, name)
		if err != nil {
			return err
		}
		return a.printList(versions, "VERSION\tDEPLOYED\tSIZE\tENTRY\tCURRENT", func(v runtime.VersionInfo) []string {
			return []string{fmt.Sprintf("%.12s", v.Version), formatTime(v.Deployed), humanize.IBytes(uint64(v.Size)), v.Entry, strconv.FormatBool(v.Current)}
		})
	})
}

func (a *app) newChannelRollbackCommand() *cobra.Command {
	var options runtime.DeployOptions
	cmd := a.newClientCommand("rollback CHANNEL [VERSION]", "Redeploy a retained module version (default: the previous one)", func(cmd *cobra.Command, c *client.Client, args []string) error {
		info, err := c.Channels().Rollback(cmd.Context(), args[0], strings.Join(args[1:], ""), options)
		if err != nil {
			return err
		}
		return a.printDeployed(info)
	})
	addForceFlag(cmd, &options)
	return cmd
}
