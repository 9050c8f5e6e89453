package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/server/client"
)

func (a *app) newEndpointCommand() *cobra.Command {
	return newCommandGroup("endpoint", "Serve channels as HTTP APIs",
		a.newEndpointPutCommand(),
		a.newListCommand("List the endpoints", listEndpoints, "NAME\tCHANNEL\tAUTH\tHEADERS\tCORS\tPATH", func(e runtime.EndpointInfo) []string {
			printWarnings(e.Name, e.Warnings)
			return []string{e.Name, e.Channel, string(e.Auth), strings.Join(e.Headers, ","), strings.Join(e.CORS, ","), e.Path}
		}),
		a.newShowCommand("show ENDPOINT", "Print an endpoint, as JSON", func(ctx context.Context, c *client.Client, name string) (runtime.EndpointInfo, error) {
			return c.Endpoints().Get(ctx, name)
		}),
		a.newResourceCommand("delete ENDPOINT", "Delete an endpoint", func(ctx context.Context, c *client.Client, name string) error {
			return c.Endpoints().Delete(ctx, name)
		}))
}

func listEndpoints(ctx context.Context, c *client.Client) ([]runtime.EndpointInfo, error) {
	return c.Endpoints().List(ctx)
}

func (a *app) newEndpointPutCommand() *cobra.Command {
	var endpoint runtime.Endpoint
	cmd := a.newClientCommand("put ENDPOINT CHANNEL", "Create or replace an endpoint, and print its URL", func(cmd *cobra.Command, c *client.Client, args []string) error {
		endpoint.Channel = args[1]
		info, err := c.Endpoints().Put(cmd.Context(), args[0], endpoint)
		if err != nil {
			return err
		}
		return a.printLine(info, c.Endpoints().URL(info))
	})
	cmd.Example = "  sluice endpoint put orders order-api --auth none --header X-Api-Key --cors https://shop.example.com"
	flags := cmd.Flags()
	flags.StringVar((*string)(&endpoint.Auth), "auth", string(runtime.AuthToken), "the authentication `mode`: token or none")
	flags.StringSliceVar(&endpoint.Headers, "header", nil, "copy the headers of these `names` to the registers http.header.*")
	flags.StringSliceVar(&endpoint.CORS, "cors", nil, "the `origins` whose pages may call the endpoint, or *")
	flags.IntVar(&endpoint.AnonymousRate, "anonymous-rate", 0, "with --auth none, the `number` of calls that each node admits in a second (default 100)")
	return cmd
}
