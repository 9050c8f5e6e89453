package main

import (
	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newCallCommand() *cobra.Command {
	var (
		input   messageFlags
		options runtime.CallOptions
	)
	cmd := a.newClientCommand("call CHANNEL [FILE]", "Run a message now and print its outcome", func(cmd *cobra.Command, c *client.Client, args []string) error {
		message, err := input.readMessage(args[1:])
		if err != nil {
			return err
		}
		result, err := c.Call(cmd.Context(), args[0], message, options)
		if err != nil {
			return err
		}
		return a.printResult(result)
	})
	cmd.Example = "  sluice call pricing order.json -r order.source=web"
	input.addFlags(cmd.Flags())
	cmd.Flags().DurationVar(&options.Timeout, "timeout", 0, "shorten the channel's timeout")
	cmd.Flags().StringVar(&options.Into, "into", "", "the `namespace` of the returned registers (default called)")
	cmd.Flags().BoolVar(&options.Logs, "logs", false, "also print the channel's log lines")
	return cmd
}
