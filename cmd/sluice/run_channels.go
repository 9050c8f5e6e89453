package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice/sluice/cmd/sluice/internal/project"
	"github.com/sluice/sluice/runtime"
)

// localChannel is a channel of a localRun. Its source is nil if it is a sink.
type localChannel struct {
	name, entry string
	source      *project.Source
	flags       settingsFlags
	settings    runtime.Settings
}

// buildChannelList returns the channel to call, followed by the --with and --sink channels.
func (r *localRun) buildChannelList(main project.Source) ([]localChannel, error) {
	channels := []localChannel{{name: sanitizeChannelName(main.Name), entry: r.entry, source: &main, flags: r.settings}}
	channels[0].flags.pairs = nil
	for _, other := range r.with {
		name, path, hasName := strings.Cut(other, "=")
		if !hasName {
			path = other
		}
		source, err := project.Open(path)
		if err != nil {
			return nil, fmt.Errorf("--with: %w", err)
		}
		if !hasName {
			name = sanitizeChannelName(source.Name)
		}
		channels = append(channels, localChannel{name: name, source: &source})
	}
	for _, name := range r.sinks {
		channels = append(channels, localChannel{name: name})
	}
	findIndex := func(name string) int {
		return slices.IndexFunc(channels, func(c localChannel) bool { return c.name == name })
	}
	for _, pair := range r.settings.pairs {
		owner := &channels[0]
		if name, setting, found := strings.Cut(pair, ":"); found && findIndex(name) >= 0 {
			owner, pair = &channels[findIndex(name)], setting
		}
		owner.flags.pairs = append(owner.flags.pairs, pair)
	}
	for i := range channels {
		channel := &channels[i]
		if findIndex(channel.name) != i {
			return nil, fmt.Errorf("two channels are called %.140q: rename one with --with NAME=PATH", channel.name)
		}
		patch, err := channel.flags.buildPatch()
		if err == nil {
			channel.settings, err = decodeSettings(patch)
		}
		if err != nil {
			return nil, err
		}
	}
	return channels, nil
}

// sanitizeChannelName derives a valid channel name from any file name, such as "plugin (1)".
func sanitizeChannelName(name string) string {
	words := strings.Join(channelNameSegment.FindAllString(name, -1), "-")
	return cmp.Or(words[:min(len(words), maxChannelNameLength)], "guest")
}

const maxChannelNameLength = 128

var channelNameSegment = regexp.MustCompile(`[A-Za-z0-9][A-Za-z0-9._-]*`)

func (c localChannel) create(ctx context.Context, rt *runtime.Runtime) error {
	if c.source == nil {
		_, err := rt.Channels().Put(ctx, c.name, c.settings)
		return err
	}
	code, err := c.source.Build(ctx, os.Stderr)
	if err != nil {
		return err
	}
	channel := code.NewChannel(c.name, c.entry)
	channel.Settings = &c.settings
	info, err := rt.Deploy(ctx, channel)
	if err != nil {
		return fmt.Errorf("%s: %w", c.name, err)
	}
	printWarnings(c.name, info.Warnings)
	return nil
}
