package main

import (
	"context"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newTenantSuspendCommand() *cobra.Command {
	return a.newShowCommand("suspend TENANT", "Refuse a tenant's new work, and stop its queued work", func(ctx context.Context, c *client.Client, name string) (runtime.TenantInfo, error) {
		return c.Tenants().Suspend(ctx, name)
	})
}

func (a *app) newTenantResumeCommand() *cobra.Command {
	return a.newShowCommand("resume TENANT", "End a tenant's suspension", func(ctx context.Context, c *client.Client, name string) (runtime.TenantInfo, error) {
		return c.Tenants().Resume(ctx, name)
	})
}

func (a *app) newTenantDeleteCommand() *cobra.Command {
	var force bool
	cmd := a.newResourceCommand("delete TENANT", "Delete a tenant with everything that it owns", func(ctx context.Context, c *client.Client, name string) error {
		return c.Tenants().Delete(ctx, name, force)
	})
	cmd.Flags().BoolVar(&force, "force", false, "also delete its unfinished and failed messages")
	return cmd
}

func formatTenantState(tenant runtime.TenantInfo) string {
	switch {
	case tenant.Deleting:
		return "deleting"
	case tenant.Suspended:
		return "suspended"
	default:
		return "active"
	}
}
