package catalog_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/sluice/sluice/internal/guestbuild"
	"github.com/sluice/sluice/runtime/internal/budget"
	"github.com/sluice/sluice/runtime/internal/catalog"
	"github.com/sluice/sluice/runtime/internal/catalog/catalogtest"
	"github.com/sluice/sluice/runtime/internal/processor/wasm"
	"github.com/sluice/sluice/runtime/internal/storage"
	"github.com/sluice/sluice/runtime/model"
)

func newFixtureWithEngine(t *testing.T) *catalogtest.Fixture {
	f := catalogtest.New(t)
	nodeBudget := budget.New(1 << 30)
	engine := f.Must(wasm.NewEngine(wasm.EngineConfig{Budget: nodeBudget, Logger: f.Catalog.Logger}))
	t.Cleanup(func() { f.RequireNoError(engine.Close(context.Background())) })
	f.Catalog.Engine, f.Catalog.Budget = engine, nodeBudget.NewShare()
	return f
}

// deployModule deploys a module whose content depends on index, and returns its version.
func deployModule(f *catalogtest.Fixture, channel string, index int) string {
	f.Helper()
	module := guestbuild.AssembleWAT(f, fmt.Sprintf(`(module (memory (export "memory") 1) (data (i32.const 0) "%d") (func (export "process") (result i32) (i32.const 0)))`, index))
	return f.Must(f.Catalog.Deploy(f.Context(), channel, module, "", catalog.Deployment{})).Version
}

// listVersions returns the versions of the channel "orders".
func listVersions(f *catalogtest.Fixture) (versions []string) {
	f.Helper()
	for _, info := range f.Must(f.Catalog.ListVersions(f.Context(), "orders")) {
		versions = append(versions, info.Version)
	}
	return versions
}

func expectModuleRecordCount(f *catalogtest.Fixture, expected int) {
	f.Helper()
	var recordCount int
	for _, err := range f.Store.ScanRecords(f.Context(), "module/") {
		f.RequireNoError(err)
		recordCount++
	}
	f.ExpectEqual("module record count", recordCount, expected)
}

func TestChannelRetainsTenNewestVersions(t *testing.T) {
	f := newFixtureWithEngine(t)
	var newestFirst []string
	for index := range 12 {
		newestFirst = slices.Insert(newestFirst, 0, deployModule(f, "orders", index))
	}
	f.ExpectEqual("versions", listVersions(f), newestFirst[:10])
	expectModuleRecordCount(f, 10)
}

func TestSharedModuleIsDeletedWithItsLastChannel(t *testing.T) {
	f := newFixtureWithEngine(t)
	f.ExpectEqual("version", deployModule(f, "orders", 0), deployModule(f, "invoices", 0))
	expectModuleRecordCount(f, 1)
	f.RequireNoError(f.Catalog.Delete(t.Context(), "orders", false, nil))
	expectModuleRecordCount(f, 1)
	f.RequireNoError(f.Catalog.Delete(t.Context(), "invoices", false, nil))
	expectModuleRecordCount(f, 0)
}

func TestRollbackSelectsPreviousVersionOrPrefix(t *testing.T) {
	f := newFixtureWithEngine(t)
	rollBack := func(prefix string) error { return errorOf(f.Catalog.Rollback(t.Context(), "orders", prefix, false)) }
	first := deployModule(f, "orders", 1)
	f.ExpectError(rollBack(""), model.ErrConflict, "no earlier version")
	second, third := deployModule(f, "orders", 2), deployModule(f, "orders", 3)
	f.RequireNoError(rollBack(""))
	f.ExpectEqual("versions after a rollback", listVersions(f), []string{second, third, first})
	f.RequireNoError(rollBack(strings.ToUpper(first[:12])))
	f.ExpectEqual("versions after a rollback by prefix", listVersions(f), []string{first, second, third})
	f.ExpectError(rollBack("unknown"), model.ErrNotFound, `"unknown"`)
}

func TestInvalidModuleLeavesChannelUnchanged(t *testing.T) {
	f := newFixtureWithEngine(t)
	version := deployModule(f, "orders", 0)
	module := guestbuild.AssembleWAT(t, `(module (memory (export "memory") 1))`)
	f.ExpectError(errorOf(f.Catalog.Deploy(t.Context(), "orders", module, "", catalog.Deployment{})), model.ErrInvalidModule, "process")
	f.ExpectEqual("versions", listVersions(f), []string{version})
}

func TestChannelAtCheckpointRunsCheckpointVersion(t *testing.T) {
	f := newFixtureWithEngine(t)
	oldVersion := deployModule(f, "orders", 1)
	deployModule(f, "orders", 2)
	channel := f.Must(f.Catalog.GetChannelAtCheckpoint(t.Context(), f.Catalog.GetChannel("orders"), &storage.Checkpoint{ModuleVersion: oldVersion, Memory: model.MiB}))
	f.ExpectEqual("version", channel.Release.Hash, oldVersion)
	f.ExpectEqual("memory", channel.Settings.Memory, model.MiB)
}
