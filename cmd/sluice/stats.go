package main

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newStatsCommand() *cobra.Command {
	return a.newClientCommand("stats", "Show each channel's queue depths, and its runs on the responding node", func(cmd *cobra.Command, c *client.Client, _ []string) error {
		stats, err := c.Stats(cmd.Context())
		if err != nil {
			return err
		}
		if a.json {
			return printJSON(api.NewStats(stats))
		}
		printField("node", stats.Node)
		printField("stored", humanize.IBytes(uint64(max(stats.StoredBytes, 0))))
		const heading = "CHANNEL\tWORK\tRUNNING\tDEFERRED\tFAILURE\tFALLOUT\tOLDEST\tRUNS\tERRORS\tMEAN"
		return a.printList(stats.Channels, heading, func(channel runtime.ChannelStats) []string { return formatStatsRow(channel, stats.Time) })
	})
}

func formatStatsRow(channel runtime.ChannelStats, now time.Time) []string {
	var runCount, errorCount uint64
	for _, modeRuns := range []runtime.Runs{channel.Calls, channel.Queued} {
		for _, count := range modeRuns.ByResult {
			runCount += count
		}
		errorCount += modeRuns.ByResult["failure"] + modeRuns.ByResult["retry"] + modeRuns.ByResult["timeout"]
	}
	var oldest, mean string
	if !channel.Oldest.IsZero() {
		oldest = max(now.Sub(channel.Oldest), 0).Round(time.Second).String()
	}
	if runCount > 0 {
		seconds := (channel.Calls.Seconds + channel.Queued.Seconds) / float64(runCount)
		mean = time.Duration(seconds * float64(time.Second)).Round(time.Microsecond).String()
	}
	formatDepth := func(queue runtime.Queue) string { return fmt.Sprint(channel.Queues[queue]) }
	return []string{
		channel.Name, formatDepth(runtime.QueueWork), fmt.Sprint(channel.Running), formatDepth(runtime.QueueDeferred),
		formatDepth(runtime.QueueFailure), formatDepth(runtime.QueueFallout), oldest, fmt.Sprint(runCount), fmt.Sprint(errorCount), mean,
	}
}

func (a *app) newHealthCommand() *cobra.Command {
	return a.newClientCommand("health", "Check that the server can accept messages, and print the store's durability", func(cmd *cobra.Command, c *client.Client, _ []string) error {
		health, err := c.StoreHealth(cmd.Context())
		if err != nil {
			return err
		}

		output := health.Status + ": " + escapeControls(health.Durability)
		if health.DataLoss != "" {
			output += "\ndata loss: " + escapeControls(health.DataLoss)
		}
		return cmp.Or(a.printLine(health, output+formatSources(health.Sources)), health.Err(), checkSources(health.Sources))
	})
}

// checkSources returns an error that names the first failing source, if there is one.
func checkSources(sources []runtime.SourceStatus) error {
	for _, source := range sources {
		if source.State == runtime.SourceFailing {
			return fmt.Errorf("the source %q is failing: %s", source.Name, escapeControls(source.Detail))
		}
	}
	return nil
}

// formatSources returns a line for each source, each preceded by a line break.
func formatSources(sources []runtime.SourceStatus) string {
	var out strings.Builder
	for _, source := range sources {
		fmt.Fprintf(&out, "\nsource %s: %s, %d emitted, %d rejected", source.Name, source.State, source.Emitted, source.Rejected)
		if source.Detail != "" {
			out.WriteString(": " + escapeControls(source.Detail))
		}
	}
	return out.String()
}

// newDocumentCommand returns a command that prints the result of get unchanged.
func (a *app) newDocumentCommand(name, short string, get func(*client.Client, context.Context) ([]byte, error)) *cobra.Command {
	return a.newClientCommand(name, short, func(cmd *cobra.Command, c *client.Client, _ []string) error {
		document, err := get(c, cmd.Context())
		if err != nil {
			return err
		}
		return printDocument(document)
	})
}
