package catalog

import (
	"fmt"
	"slices"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/runtime/model"
)

// CheckReferences returns a warning for each reference that does not resolve. It reads only this node's cache.
func (c *Catalog) CheckReferences(references []model.Reference) (warnings []string) {
	for _, reference := range references {
		if problem := c.explainUnresolved(reference); problem != "" {
			warnings = append(warnings, fmt.Sprintf("%s names %q, %s", reference.Field, reference.Name, problem))
		}
	}
	return warnings
}

// explainUnresolved returns "" for a reference that resolves.
func (c *Catalog) explainUnresolved(reference model.Reference) string {
	switch reference.Kind {
	case model.ReferenceFunction:
		if c.Functions[reference.Name] == nil {
			return "which is not wasm, external, csv, fixed-length or a Go function of this node: correct it, or queued messages wait for a node that registers it"
		}
	case model.ReferenceNotifyConfig:
		if c.GetConfig(reference.Name) == nil {
			return "which is not a notify configuration: correct the name, or create the configuration"
		}
	case model.ReferenceChannel, model.ReferenceResultHandler:
		channel := c.GetChannel(reference.Name)
		if channel == nil {
			return "which is not a channel: correct the name, or create the channel"
		}
		if reference.Kind == model.ReferenceResultHandler && !channel.HasStep(abi.StepHandleResults) {
			return "which has no handle_results step on this node, so outcomes are not handled: deploy a module that has one"
		}
	}
	return ""
}

// AddWarnings appends to info.Warnings the warnings that depend on the tenant's other resources or on this node's keys.
func (c *Catalog) AddWarnings(info *model.ChannelInfo) {
	// Clip, since the slice is shared with the cached release.
	info.Warnings = append(slices.Clip(info.Warnings), c.CheckReferences(info.References())...)
	if channel := c.GetChannel(info.Name); channel != nil && channel.DecryptionError() != nil {
		info.Warnings = append(info.Warnings, channel.DecryptionError().Error())
	}
	if receiver := c.findReceiver(info.Receive); receiver != nil && receiver.Name != info.Name {
		info.Warnings = append(info.Warnings, "receive is the same as that of a channel whose name sorts first, which gets every notification: change one, or route from that channel")
	}
}

// ListQueueWarnings returns the reasons why a channel's queued messages cannot start, or will fail to be routed.
func (c *Catalog) ListQueueWarnings(name string) []string {
	channel := c.GetChannel(name)
	if channel == nil {
		return nil
	}
	warnings := c.CheckReferences(channel.Settings.References())
	if channel.Settings.Processor == model.ProcessorWasm && channel.Processor == nil || channel.DecryptionError() != nil {
		warnings = append(warnings, channel.NewNotCallableError().Error())
	}
	if channel.Paused {
		warnings = append(warnings, fmt.Sprintf("the channel %q is paused: resume it", name))
	}
	return warnings
}
