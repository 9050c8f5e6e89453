package main

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/server/client"
)

func (a *app) newQueueUpgradeCommand() *cobra.Command {
	var all bool
	cmd := a.newResourceCommand("upgrade (ID | --all CHANNEL)", "Move waiting or failed messages to the current version, and print how many", func(ctx context.Context, c *client.Client, target string) error {
		if !all {
			return a.printCount(1, c.Outcomes().Upgrade(ctx, target))
		}
		result, err := c.Outcomes().UpgradeAll(ctx, target)
		if err != nil {
			return err
		}
		if err := a.printLine(result, fmt.Sprint(result.Count)); err != nil || result.Refused == 0 {
			return err
		}
		for _, refusal := range result.Refusals {
			printField("refused", refusal.Error)
		}
		return fmt.Errorf("%d of %d messages were not upgraded: let them finish, or redrive them with --restart", result.Refused, result.Refused+result.Count)
	})
	cmd.Flags().BoolVar(&all, "all", false, "upgrade every message of the channel that is on an older version")
	return cmd
}
