package main

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/internal/redistest"
	"github.com/sluice/sluice/queues"
	"github.com/sluice/sluice/queues/diskqueue"
	"github.com/sluice/sluice/queues/redisqueue"
	"github.com/sluice/sluice/runtime"
)

const scenarioTimeout = 5 * time.Minute

// env owns what one scenario starts. As with a testing.T, a failure ends the
// scenario, and must come from the scenario's own goroutine.
type env struct {
	ctx      context.Context
	cleanups []func()
	server   *redistest.Server
	// common owns the resources that a group of scenarios shares, and caches them in its shared map.
	common *env
	shared map[string]any
}

// cacheDir holds the run's compiled guests.
var cacheDir string

type failure struct{ error }

func withEnv(ctx context.Context, body func(*env)) (err error) {
	ctx, cancel := context.WithTimeout(ctx, scenarioTimeout)
	defer cancel()
	e := &env{ctx: ctx}
	defer func() {
		e.close()
		switch value := recover().(type) {
		case nil:
		case failure:
			err = value.error
		default:
			panic(value)
		}
	}()
	body(e)
	return nil
}

func (e *env) close() {
	if e != nil {
		for _, cleanup := range slices.Backward(e.cleanups) {
			cleanup()
		}
	}
}

// getShared returns the value for key, which create builds once per group of scenarios.
func (e *env) getShared[T any](key string, create func(*env) T) T {
	common := cmp.Or(e.common, e)
	if common.shared == nil {
		common.shared = map[string]any{}
	}
	if _, ok := common.shared[key]; !ok {
		common.shared[key] = create(common)
	}
	return common.shared[key].(T)
}

func (e *env) check(err error) {
	if err != nil {
		panic(failure{err})
	}
}

func (*env) Helper()                             {}
func (e *env) Fatalf(format string, args ...any) { e.check(fmt.Errorf(format, args...)) }
func (e *env) Cleanup(cleanup func())            { e.cleanups = append(e.cleanups, cleanup) }

func (e *env) TempDir() string {
	dir, err := os.MkdirTemp("", "sluice-bench-")
	e.check(err)
	e.Cleanup(func() { _ = os.RemoveAll(dir) })
	return dir
}

// getRedis returns the scenario's server, which has no persistence unless onSyncedRedis started it.
func (e *env) getRedis() *redistest.Server {
	if e.server == nil {
		e.server = redistest.Start(e)
	}
	return e.server
}

// buildGuest compiles the directory of this name under guests/.
func (e *env) buildGuest(name string) []byte {
	return e.getShared("guests/"+name, func(e *env) []byte {
		build := guestbuild.CompileGo
		if strings.HasPrefix(name, "rust-") {
			build = guestbuild.CompileRust
		}
		module, err := build(e.ctx, "guests/"+name)
		e.check(err)
		return module
	})
}

func onDisk(e *env) (queues.Store, error)  { return diskqueue.Open(e.TempDir()) }
func onRedis(e *env) (queues.Store, error) { return redisqueue.Open(e.ctx, e.getRedis().URL()) }

// onSyncedRedis starts the scenario's server with appendfsync always, for the peer too, and uses the default durability.
func onSyncedRedis(e *env) (queues.Store, error) {
	e.server = redistest.StartWithOptions(e, redistest.Options{Durable: true})
	return onRedis(e)
}

// onOwnRedis keeps one side's messages out of the other's server.
func onOwnRedis(e *env) (queues.Store, error) {
	return redisqueue.Open(e.ctx, redistest.Start(e).URL())
}

type storeKind struct {
	name string
	open func(*env) (queues.Store, error)
}

var stores = []storeKind{{"disk", onDisk}, {"redis", onOwnRedis}}

// openRuntime opens a runtime with default settings, and deploys each guest under its own name.
func (e *env) openRuntime(open func(*env) (queues.Store, error), guests ...string) *runtime.Runtime {
	return e.openConfiguredRuntime(runtime.Config{}, open, guests...)
}

func (e *env) openConfiguredRuntime(config runtime.Config, open func(*env) (queues.Store, error), guests ...string) *runtime.Runtime {
	var err error
	config.Store, err = open(e)
	e.check(err)
	config.CacheDir = cacheDir
	rt, err := runtime.Open(e.ctx, config)
	e.check(err)
	e.Cleanup(func() { _ = rt.Close(e.ctx) })
	for _, name := range guests {
		e.deploy(rt, runtime.Channel{Name: name, Module: e.buildGuest(name)})
	}
	return rt
}

func (e *env) deploy(rt *runtime.Runtime, channel runtime.Channel) {
	_, err := rt.Deploy(e.ctx, channel)
	e.check(err)
}
