// Package runtimetest gives a test its own runtime, whose clock it can advance by days.
package runtimetest

import (
	"context"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime"
)

// closeTimeout is how long a run that is in progress when the test ends may continue.
const closeTimeout = time.Second

// TB is the part of testing.TB that this package uses.
type TB interface {
	Helper()
	Fatalf(format string, args ...any)
	Cleanup(func())
	TempDir() string
}

// Runtime is a real runtime on a temporary disk store, whose outcomes do not
// expire with age. Call the methods that it adds from the test's goroutine.
type Runtime struct {
	*runtime.Runtime
	t      TB
	store  *store
	config runtime.Config
}

// New opens a runtime that is closed when the test ends. It takes at most one
// Config, which must leave out Store and NoWorkers.
func New(t TB, config ...runtime.Config) *Runtime {
	t.Helper()
	rt := &Runtime{t: t}
	for _, rt.config = range config {
		if len(config) > 1 || rt.config.Store != nil || rt.config.NoWorkers {
			t.Fatalf("runtimetest: pass at most one Config, without Store or NoWorkers")
		}
	}
	var err error
	rt.store, err = openStore(t.TempDir())
	rt.requireNoError(err)
	rt.config.Store = rt.store
	rt.Runtime, err = runtime.Open(context.Background(), rt.config)
	rt.requireNoError(err)
	t.Cleanup(func() {
		ctx, cancel := context.WithTimeout(context.Background(), closeTimeout)
		defer cancel()
		rt.requireNoError(rt.Close(ctx))
	})
	return rt
}

// DeployGo builds the Go guest in dir and deploys it as the channel. It takes at most one Settings.
func (rt *Runtime) DeployGo(name, dir string, settings ...runtime.Settings) {
	rt.t.Helper()
	module, err := guestbuild.CompileGo(context.Background(), dir)
	rt.requireNoError(err)
	channel := runtime.Channel{Name: name, Module: module}
	if len(settings) > 0 {
		channel.Settings = &settings[0]
	}
	_, err = rt.Deploy(context.Background(), channel)
	rt.requireNoError(err)
}

func (rt *Runtime) requireNoError(err error) {
	rt.t.Helper()
	if err != nil {
		rt.t.Fatalf("runtimetest: %v", err)
	}
}
