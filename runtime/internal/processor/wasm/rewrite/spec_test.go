//go:build spectest

package rewrite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/experimental"

	"github.com/sluice/sluice/internal/guestbuild"
)

// specHost is the module that the specification's scripts import from.
const specHost = `(module
  (global (export "global_i32") i32 (i32.const 666)) (global (export "global_i64") i64 (i64.const 666))
  (global (export "global_f32") f32 (f32.const 666.6)) (global (export "global_f64") f64 (f64.const 666.6))
  (table (export "table") 10 20 funcref) (memory (export "memory") 1 2)
  (func (export "print")) (func (export "print_i32") (param i32)) (func (export "print_i64") (param i64))
  (func (export "print_f32") (param f32)) (func (export "print_f64") (param f64))
  (func (export "print_i32_f32") (param i32 f32)) (func (export "print_f64_f64") (param f64 f64)))`

// specCommand is one command of a script, as wast2json writes it.
type specCommand struct {
	Type, Name, As, Filename, Text string
	ModuleType                     string `json:"module_type"`
	Line                           int
	Action                         struct {
		Type, Module, Field string
		Args                []specValue
	}
	Expected []specValue
}

// TestSpec runs the WebAssembly specification's scripts against rewritten modules.
func TestSpec(t *testing.T) {
	dir := os.Getenv("SLUICE_SPECTEST_DIR")
	paths, _ := filepath.Glob(filepath.Join(dir, "*.json"))
	if dir == "" || len(paths) == 0 {
		t.Fatal("set SLUICE_SPECTEST_DIR to a directory of spec tests converted by wast2json, such as wazero's internal/integration_test/spectest/v2/testdata")
	}
	counts := map[string]int{}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) { runScript(t, path, counts) })
	}
	t.Logf("%6d scripts", len(paths))
	for _, kind := range slices.Sorted(maps.Keys(counts)) {
		t.Logf("%6d %s", counts[kind], kind)
	}
}

func runScript(t *testing.T, path string, counts map[string]int) {
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	var file struct{ Commands []specCommand }
	if err := json.Unmarshal(text, &file); err != nil {
		t.Fatal(err)
	}
	s := scriptRunner{testRuntime: newCompilerRuntime(t), named: map[string]api.Module{}, registered: map[string]api.Module{}}
	ctx := experimental.WithImportResolver(t.Context(), func(name string) api.Module { return s.registered[name] })
	ctx = experimental.WithMemoryAllocator(ctx, experimental.MemoryAllocatorFunc(func(_, declared uint64) experimental.LinearMemory {
		if declared < maxPages<<16 {
			declared -= 1 << 16
		}
		return &specMemory{limit: declared}
	}))
	s.registered["spectest"], err = s.instantiate(ctx, guestbuild.AssembleWAT(t, specHost))
	if err != nil {
		t.Fatal(err)
	}
	for _, c := range file.Commands {
		if c.ModuleType == "text" {
			counts[c.Type+" skipped: it tests the text format"]++
			continue
		}
		var wasm []byte
		if c.Filename != "" {
			wasm, err = os.ReadFile(filepath.Join(filepath.Dir(path), c.Filename))
			if err != nil {
				t.Fatal(err)
			}
		}
		if err := s.runCommand(ctx, c, wasm); errors.Is(err, errEngineAccepts) {
			counts[c.Type+" skipped: "+err.Error()]++
		} else if err != nil {
			counts[c.Type+" FAILED"]++
			t.Errorf("line %d: %s: %v", c.Line, c.Type, err)
		} else {
			counts[c.Type+" passed"]++
		}
	}
}

// specMemory enforces the original's maximum, as the allocator of package wasm does.
type specMemory struct {
	bytes []byte
	limit uint64
}

func (m *specMemory) Free() {}

func (m *specMemory) Reallocate(size uint64) []byte {
	if size > m.limit {
		return nil
	}
	m.bytes = append(make([]byte, 0, size), m.bytes...)[:size]
	return m.bytes
}

type scriptRunner struct {
	*testRuntime
	named, registered map[string]api.Module // named[""] is the latest
}

var (
	errRejected = errors.New("rejected")
	// wazero ignores an element segment that does not fit its table.
	errEngineAccepts = errors.New("wazero accepts the original too")
)

func (s *scriptRunner) instantiate(ctx context.Context, wasm []byte) (api.Module, error) {
	limits := DefaultLimits()
	limits.AllowImportedState = true
	m, err := Rewrite(wasm, limits)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRejected, err)
	}
	compiled, err := s.CompileModule(ctx, m.Binary)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", errRejected, err)
	}
	instance, err := s.InstantiateModule(ctx, compiled, wazero.NewModuleConfig().WithName("").WithStartFunctions())
	if err == nil && m.HasStart {
		_, err = instance.ExportedFunction(ExportStart).Call(ctx)
	}
	return instance, err
}

func (s *scriptRunner) runCommand(ctx context.Context, c specCommand, wasm []byte) error {
	switch c.Type {
	case "module":
		instance, err := s.instantiate(ctx, wasm)
		s.named[""], s.named[c.Name] = instance, instance
		return err
	case "register":
		s.registered[c.As] = s.named[c.Name]
		return nil
	case "assert_invalid", "assert_malformed":
		if _, err := s.instantiate(ctx, wasm); !errors.Is(err, errRejected) {
			return fmt.Errorf("expected a rejection for %q, got %w", c.Text, err)
		}
		return nil
	case "assert_unlinkable", "assert_uninstantiable":
		_, err := s.instantiate(ctx, wasm)
		if err == nil {
			if _, err := s.InstantiateWithConfig(ctx, wasm, wazero.NewModuleConfig().WithName("")); err == nil {
				return errEngineAccepts
			}
		}
		if err == nil || errors.Is(err, errRejected) {
			return fmt.Errorf("expected instantiation to fail with %q, got %w", c.Text, err)
		}
		return nil
	default:
		return s.runAction(ctx, c)
	}
}

func (s *scriptRunner) runAction(ctx context.Context, c specCommand) error {
	instance := s.named[c.Action.Module]
	if instance == nil {
		return errors.New("its module did not load")
	}
	if c.Action.Type == "get" {
		return matchValues(c.Expected, []uint64{instance.ExportedGlobal(c.Action.Field).Get()})
	}
	var args []uint64
	for _, arg := range c.Action.Args {
		args = append(args, arg.encode()...)
	}
	results, err := instance.ExportedFunction(c.Action.Field).Call(ctx, args...)
	switch c.Type {
	case "action":
		return err
	case "assert_return":
		if err != nil {
			return err
		}
		return matchValues(c.Expected, results)
	case "assert_trap":
		if err == nil || !strings.Contains(err.Error(), translateTrap(c.Text)) {
			return fmt.Errorf("expected the trap %q, got %w", c.Text, err)
		}
		return nil
	case "assert_exhaustion":
		if !errors.Is(err, errOverflow) {
			return fmt.Errorf("expected an overflow, got %w", err)
		}
		_, err = instance.ExportedFunction(ExportRestore).Call(ctx)
		return err
	default:
		return errors.New("unknown command")
	}
}

// translateTrap translates the specification's wording into wazero's.
func translateTrap(text string) string {
	if strings.Contains(text, "element") || strings.Contains(text, "table") {
		return "invalid table access"
	}
	return text
}
