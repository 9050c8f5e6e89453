// Package runtime embeds Sluice: it runs scripts, WebAssembly modules and Go functions
// as channels, which take calls and durably queued messages.
//
// A channel's outcome, failure included, is returned as a Result. An error means that
// the runtime rejected the request or could not execute it; see Code. The value
// types are aliases of those in package model, which documents their fields.
package runtime

import (
	"context"
	"slices"

	"github.com/sluice/sluice/internal/strictjson"
	"github.com/sluice/sluice/runtime/internal/auth"
	"github.com/sluice/sluice/runtime/internal/catalog"
)

// DefaultTenant owns everything that is not given to another tenant.
const DefaultTenant = auth.DefaultTenant

// Runtime is one node. It is safe for concurrent use.
type Runtime struct {
	node *node
	// tenant is nil if the tenant named tenantName could not be opened, and tenantErr is then the cause.
	tenant     *tenant
	tenantName string
	tenantErr  error
	principal  string
}

// Open starts a node on the store, and resumes the messages that it holds.
func Open(ctx context.Context, config Config) (*Runtime, error) {
	node, err := openNode(ctx, config)
	if err != nil {
		return nil, err
	}
	return &Runtime{node: node, tenant: node.defaultTenant, tenantName: DefaultTenant}, nil
}

// Close claims no more messages and lets running work finish until ctx ends. It then
// stops the remaining runs, returns their messages to the queue, and closes the store.
func (rt *Runtime) Close(ctx context.Context) error { return rt.node.close(ctx) }

// As returns the same runtime acting for principal, which channels see as sys.principal.
func (rt *Runtime) As(principal string) *Runtime {
	view := *rt
	view.principal = principal
	return &view
}

// Tenant returns the same runtime acting for another tenant. If that tenant does not
// exist, every operation fails with ErrNotFound, except Tokens.Issue, which creates it.
func (rt *Runtime) Tenant(name string) *Runtime {
	view := *rt
	view.tenantName = name
	view.tenant, view.tenantErr = rt.node.getOrOpenTenant(rt.node.running, name)
	return &view
}

// TenantName returns the name of the tenant for which rt acts.
func (rt *Runtime) TenantName() string { return rt.tenantName }

// Stats describes the tenant's channels: their queues, and this node's runs. If the store is down, it returns the runs with the error.
func (rt *Runtime) Stats(ctx context.Context) (Stats, error) {
	return rt.runOperation(func() (Stats, error) {
		stats, err := rt.tenant.catalog.GetStats(ctx)
		stats.Node = rt.node.config.Node
		stats.Sources = slices.DeleteFunc(rt.ListSources(), func(source SourceStatus) bool { return source.Tenant != rt.tenantName })
		return stats, err
	})
}

// MemoryUse returns the bytes that all tenants use of the node's memory budget, and the budget.
func (rt *Runtime) MemoryUse() (used, budget Size) {
	return Size(rt.node.budget.Used()), Size(rt.node.budget.Limit())
}

// Limits returns the node's limits, with their defaults filled in.
func (rt *Runtime) Limits() Limits { return rt.node.config.Limits }

// Channel is the argument of Deploy.
type Channel struct {
	Name string
	// Module is the WebAssembly binary.
	Module []byte
	// Script is JavaScript or TypeScript source, to deploy instead of Module.
	Script *Script
	// Entry names the export that processes a message. Default "process" or, for an Extism plug-in, its only function.
	Entry string
	// Warmup is sample documents that run before the snapshot, so that the caches they fill are part of it. They belong to the version.
	Warmup Warmup
	// Settings, unless nil, replaces the channel's settings.
	Settings *Settings
	// Force lets Module replace a processor other than "wasm". It is not needed with Settings, which replace the processor too.
	Force bool
	// UploaderChannels, unless nil, lists the channels to which the module's uploader is limited. The module
	// then reaches only those while Allow.Channels is nil, and no notifications while Allow.Notifications is nil.
	UploaderChannels []string
	// DeploymentID, unless empty, is a unique name by which Channels.CancelDeployment can cancel this deployment.
	DeploymentID string
}

// Deploy checks and compiles the module, then creates the channel or swaps its
// module, on every node. Running messages finish on the version they began with.
func (rt *Runtime) Deploy(ctx context.Context, channel Channel) (ChannelInfo, error) {
	if channel.Settings != nil {
		channel.Settings = new(*channel.Settings)
		channel.Settings.Schema = strictjson.TrimBOM(channel.Settings.Schema)
	}
	deployment := catalog.Deployment{
		ID: channel.DeploymentID, Warmup: channel.Warmup, Settings: channel.Settings, Force: channel.Force, UploaderChannels: channel.UploaderChannels,
	}
	return rt.loadResource(func() (ChannelInfo, error) {
		if channel.Script != nil {
			if channel.Module != nil || channel.Entry != "" {
				return ChannelInfo{}, ErrInvalid.Errorf("a script takes no module and no entry, since its handler is its default export: leave them out")
			}
			return rt.tenant.catalog.DeployScript(ctx, channel.Name, *channel.Script, deployment)
		}
		return rt.tenant.catalog.Deploy(ctx, channel.Name, channel.Module, channel.Entry, deployment)
	})
}
