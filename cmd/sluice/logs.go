package main

import (
	"cmp"
	"fmt"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

const (
	followWait  = 20 * time.Second
	followLimit = 1000
	// logTimeLayout is RFC 3339 with milliseconds.
	logTimeLayout = "2006-01-02T15:04:05.000Z07:00"
)

func (a *app) newLogsCommand() *cobra.Command {
	var follow bool
	var options runtime.LogOptions
	cmd := a.newClientCommand("logs [CHANNEL]", "Print recent guest log lines and failures from all nodes", func(cmd *cobra.Command, c *client.Client, args []string) error {
		if len(args) > 0 {
			options.Channels = args
		}
		for {
			page, err := c.Logs(cmd.Context(), options)
			for index := 0; err == nil && index < len(page.Items); index++ {
				err = a.printLogEntry(page.Items[index])
			}
			if err != nil || !follow {
				return err
			}
			options.Cursor, options.Wait, options.Limit = page.Next, followWait, followLimit
		}
	})
	cmd.Example = "  sluice logs pricing --follow"
	cmd.Flags().BoolVarP(&follow, "follow", "f", false, "keep printing new lines")
	cmd.Flags().IntVar(&options.Limit, "limit", 0, "the number of recent lines to print, up to 1000 (default 100)")
	return cmd
}

// printLogEntry prints entry on one line, except for indented lines such as stack frames. The text comes last, so a guest cannot imitate the other fields.
func (a *app) printLogEntry(entry runtime.LogEntry) error {
	if a.json {
		line, err := jsoncodec.Marshal(entry)
		if err == nil {
			_, err = os.Stdout.Write(append(line, '\n'))
		}
		return err
	}
	_, err := fmt.Println(escapeError(fmt.Sprintf("%s %-5s %-7s %s %s %s %s", entry.Time.Local().Format(logTimeLayout), entry.Level, entry.Kind,
		cmp.Or(entry.Node, "-"), cmp.Or(entry.Channel, "-"), cmp.Or(entry.ID, "-"), entry.Text)))
	return err
}
