package main

import (
	"strconv"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newUsageCommand() *cobra.Command {
	var options runtime.UsageOptions
	cmd := a.newClientCommand("usage [CHANNEL]", "Show runs, failures, CPU time and stored bytes for each hour", func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) > 0 {
			options.Channels = args
		}
		var hours []runtime.HourlyUsage
		for hasMore := true; hasMore; hasMore = options.Cursor != "" {
			page, err := c.Usage(cmd.Context(), options)
			if err != nil {
				return err
			}
			hours, options.Cursor = append(hours, page.Items...), page.Next
		}
		var rows runtime.Page[[]string]
		for _, hour := range hours {
			if options.Channels == nil {
				rows.Items = append(rows.Items, formatUsage(hour.Hour, "*", hour.Usage))
			}
			for _, channel := range hour.Channels {
				rows.Items = append(rows.Items, formatUsage(hour.Hour, channel.Name, channel.Usage))
			}
		}
		return a.printTable(api.NewList(hours), rows, "HOUR\tCHANNEL\tRUNS\tFAILURES\tCPU\tSTORED", func(row []string) []string { return row })
	})
	cmd.Example = "  sluice usage --tenant acme --since 2027-01-01 --until 2027-02-01 --json"
	addTimeFlag := func(bound *time.Time, name, usage string) {
		cmd.Flags().Func(name, usage, func(value string) (err error) {
			*bound, err = api.ParseTime(name, value)
			return err
		})
	}
	addTimeFlag(&options.Since, "since", "the start, as a UTC date, a `time` or an age such as 7d (default: 24 hours before the end)")
	addTimeFlag(&options.Until, "until", "the end, as a UTC date, a `time` or an age (default: now)")
	return cmd
}

func formatUsage(hour time.Time, channel string, usage runtime.Usage) []string {
	cpuTime := time.Duration(usage.CPUSeconds * float64(time.Second)).Round(time.Microsecond)
	return []string{
		hour.Format(time.RFC3339), channel, strconv.FormatInt(usage.Runs, 10), strconv.FormatInt(usage.Failures, 10),
		cpuTime.String(), humanize.IBytes(uint64(usage.StoredBytes)),
	}
}
