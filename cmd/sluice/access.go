package main

import (
	"cmp"
	"context"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/api"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newWhoamiCommand() *cobra.Command {
	return a.newClientCommand("whoami", "Show the token's tenant and role", func(cmd *cobra.Command, c *client.Client, _ []string) error {
		identity, err := c.WhoAmI(cmd.Context())
		if err != nil {
			return err
		}
		return a.printTable(identity, runtime.Page[api.Identity]{Items: []api.Identity{identity}}, "TENANT\tROLE\tCHANNELS\tPRINCIPAL\tFIRST TOKEN", func(i api.Identity) []string {
			return []string{i.Tenant, string(i.Role), formatChannels(i.Channels), i.Principal, strconv.FormatBool(i.Root)}
		})
	})
}

func formatChannels(channels []string) string {
	if channels == nil {
		return "*"
	}
	return strings.Join(channels, ",")
}

func (a *app) newTokenCommand() *cobra.Command {
	list := func(ctx context.Context, c *client.Client) ([]runtime.Token, error) { return c.Tokens().List(ctx) }
	return newCommandGroup("token", "Issue, list and revoke tokens",
		a.newTokenCreateCommand(),
		a.newListCommand("List the tenant's tokens", list, "ID\tTENANT\tROLE\tCHANNELS\tNAME\tCREATED", func(t runtime.Token) []string {
			return []string{t.ID, t.Tenant, string(t.Role), formatChannels(t.Channels), t.Name, formatTime(t.Created)}
		}),
		a.newResourceCommand("revoke ID", "Revoke a token", func(ctx context.Context, c *client.Client, id string) error { return c.Tokens().Revoke(ctx, id) }))
}

func (a *app) newTokenCreateCommand() *cobra.Command {
	var grant runtime.Grant
	cmd := a.newResourceCommand("create ROLE", "Issue a token, and print it once", func(ctx context.Context, c *client.Client, role string) error {
		grant.Role = runtime.Role(role)
		token, secret, err := c.Tokens().Issue(ctx, grant)
		if err != nil {
			return err
		}
		return a.printSecret(api.IssuedToken{Token: token, Secret: secret}, token.ID, secret)
	})
	cmd.Long = "Issue a token, and print it once. ROLE is admin, deploy, send, work or read."
	cmd.Example = "  sluice token create send --channels pricing --name shop\n  sluice token create admin --tenant acme    # creates the tenant too"
	cmd.Flags().StringSliceVar(&grant.Channels, "channels", nil, "restrict the token to these `channels`")
	cmd.Flags().StringVar(&grant.Name, "name", "", "a `label` that identifies the token's holder")
	return cmd
}

func (a *app) newTenantCommand() *cobra.Command {
	return newCommandGroup("tenant", "List, suspend and delete tenants, and set their caps",
		a.newTenantSetCommand(), a.newTenantSuspendCommand(), a.newTenantResumeCommand(), a.newTenantDeleteCommand(),
		a.newListCommand("List the tenants", listTenants, "NAME\tCONCURRENCY\tMEMORY\tSTORED BYTES\tHOSTS\tFUNCTIONS\tSTATE", func(t runtime.TenantInfo) []string {
			if t.Caps == nil {
				return []string{t.Name, "no cap", "no cap", "no cap", "any", "any", formatTenantState(t)}
			}
			return []string{t.Name, strconv.Itoa(t.Concurrency), t.Memory.String(), t.StoredBytes.String(), strings.Join(t.Hosts, ","), strings.Join(t.Functions, ","), formatTenantState(t)}
		}),
		a.newShowCommand("show TENANT", "Print a tenant's caps, as JSON", func(ctx context.Context, c *client.Client, name string) (runtime.TenantInfo, error) {
			return c.Tenants().Get(ctx, name)
		}))
}

func listTenants(ctx context.Context, c *client.Client) ([]runtime.TenantInfo, error) {
	return c.Tenants().List(ctx)
}

func (a *app) newTenantSetCommand() *cobra.Command {
	var changes runtime.Caps
	cmd := a.newShowCommand("set TENANT", "Change the given caps, and create the tenant if it does not exist",
		func(ctx context.Context, c *client.Client, name string) (runtime.TenantInfo, error) {
			for {
				if tenant, err := mergeCaps(ctx, c, name, changes); runtime.CodeOf(err) != runtime.ErrPreconditionFailed {
					return tenant, err
				}
			}
		})
	cmd.Example = "  sluice tenant set acme --concurrency 32 --stored-bytes 10GiB --hosts api.example.com"
	flags := cmd.Flags()
	flags.IntVar(&changes.Concurrency, "concurrency", 0, "the maximum number of the tenant's concurrent runs on each node")
	flags.Var(sizeFlag{&changes.Memory}, "memory", "the memory limit of the tenant's instances and in-flight messages on each node")
	flags.Var(sizeFlag{&changes.StoredBytes}, "stored-bytes", "the stored size at which the tenant's new messages are rejected")
	flags.StringSliceVar(&changes.Hosts, "hosts", nil, "the `hosts` that the tenant's channels may be allowed to reach; --hosts= allows none")
	flags.StringSliceVar(&changes.Functions, "functions", nil, "the embedding program's `functions` that the tenant may use")
	return cmd
}

// mergeCaps replaces the caps that are set in changes. It fails with ErrPreconditionFailed after a concurrent change.
func mergeCaps(ctx context.Context, c *client.Client, name string, changes runtime.Caps) (runtime.TenantInfo, error) {
	tenant, err := c.Tenants().Get(ctx, name)
	if err != nil && runtime.CodeOf(err) != runtime.ErrNotFound {
		return tenant, err
	}
	caps := *cmp.Or(tenant.Caps, new(runtime.Caps))
	caps.Concurrency = cmp.Or(changes.Concurrency, caps.Concurrency)
	caps.Memory, caps.StoredBytes = cmp.Or(changes.Memory, caps.Memory), cmp.Or(changes.StoredBytes, caps.StoredBytes)
	if changes.Hosts != nil {
		caps.Hosts = changes.Hosts
	}
	if changes.Functions != nil {
		caps.Functions = changes.Functions
	}
	return c.Tenants().IfMatch(tenant.Revision).Put(ctx, name, caps)
}

// printSecret prints credential if --json is set, and otherwise id on standard error and secret on standard output.
func (a *app) printSecret[T any](credential T, id, secret string) error {
	if !a.json {
		printField("id", id)
	}
	return a.printLine(credential, secret)
}
