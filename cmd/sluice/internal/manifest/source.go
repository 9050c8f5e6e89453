package manifest

import (
	"context"
	"errors"

	"github.com/sluice/sluice/runtime"
	"github.com/sluice/sluice/runtime/model"
	"github.com/sluice/sluice/sources/directory"
	"github.com/sluice/sluice/sources/redisstream"
)

// Source is a channel, and one kind of source that feeds it.
type Source struct {
	Channel     string            `json:"channel"`
	Directory   *directory.Config `json:"directory"`
	RedisStream *RedisStream      `json:"redisStream"`
}

// RedisStream is a redisstream.Config whose URL may be a secret.
type RedisStream struct {
	redisstream.Config
	URLFrom Secret `json:"urlFrom"`
}

// planSource validates a source. Only a node's own manifest may start one, since it names the host's paths and servers.
func (p *planner) planSource(name string) {
	path, spec := joinPath("sources", name), p.Sources[name]
	if p.target.StartSource == nil {
		change := p.addChange("source", name, path, true, nil)
		change.Action, change.Warnings = Skipped, []string{"a source runs only on a node that is started with sluice serve --apply"}
		return
	}
	if err := model.CheckName("source", name); err != nil {
		p.addRuntimeError(path, err)
	}
	if spec.Channel == "" {
		p.addFieldError(path, "a source needs a channel: name the one that it emits to")
	} else {
		p.checkExists(joinPath(path, "channel"), "channel", spec.Channel, p.Channels, p.channels)
	}
	source := p.newSource(path, spec)
	change := p.addChange("source", name, path, true, nil)
	change.Action = Started
	p.plan.addStep(phaseStartSources, change, func(context.Context) error { return p.target.StartSource(name, spec.Channel, source) })
}

// newSource returns the source that spec describes, or records why it is invalid.
func (p *planner) newSource(path string, spec Source) (source runtime.Source) {
	var err error
	switch {
	case (spec.Directory == nil) == (spec.RedisStream == nil):
		p.addFieldError(path, "a source has one kind: give it directory or redisStream")
	case spec.Directory != nil:
		path = joinPath(path, "directory")
		if spec.Directory.Path != "" {
			spec.Directory.Path = p.resolvePath(spec.Directory.Path)
		}
		source, err = directory.New(*spec.Directory)
	default:
		path = joinPath(path, "redisStream")
		source, err = p.newRedisStream(*spec.RedisStream)
	}
	if err != nil {
		p.addRuntimeError(path, err)
	}
	return source
}

func (p *planner) newRedisStream(spec RedisStream) (source runtime.Source, err error) {
	if hasSecret := spec.URLFrom != (Secret{}); hasSecret == (spec.URL != "") {
		return nil, errors.New("give the server's address in one of url and urlFrom")
	}
	if spec.URL == "" {
		if spec.URL, err = p.readSecret("urlFrom", spec.URLFrom); err != nil {
			return nil, err
		}
	}
	return redisstream.New(spec.Config)
}
