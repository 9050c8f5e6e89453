//go:build !wasip1

package guest_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"strings"
	"testing"

	"github.com/tetratelabs/wazero"
	"github.com/tetratelabs/wazero/api"
	"github.com/tetratelabs/wazero/imports/wasi_snapshot_preview1"

	"github.com/sluice/sluice/abi"
	"github.com/sluice/sluice/internal/guestbuild"
)

// longValue does not fit the SDK's first buffer.
var longValue = strings.Repeat("x", 1000)

// stubHost runs the probe on bare wazero, restoring its memory before each message.
type stubHost struct {
	module          api.Module
	reseed, process api.Function
	image           []byte

	input, output []byte
	errorText     string
	retryMillis   uint64
	options       []string
}

func newStubHost(t testing.TB) *stubHost {
	t.Helper()
	ctx := t.Context()
	const pagesIn16MiB = 256
	engine := wazero.NewRuntimeWithConfig(ctx, wazero.NewRuntimeConfig().WithMemoryLimitPages(pagesIn16MiB))
	t.Cleanup(func() { engine.Close(context.Background()) })
	wasi_snapshot_preview1.MustInstantiate(ctx, engine)

	h := &stubHost{}
	imports := engine.NewHostModuleBuilder(abi.Module)
	define := func(name string, params, results int, f func(stack []uint64)) {
		i32 := bytes.Repeat([]byte{api.ValueTypeI32}, 4)
		call := api.GoFunc(func(_ context.Context, stack []uint64) { f(stack) })
		imports.NewFunctionBuilder().WithGoFunction(call, i32[:params], i32[:results]).Export(name)
	}
	getRange := func(arguments []uint64) []byte {
		b, _ := h.module.Memory().Read(uint32(arguments[0]), uint32(arguments[1]))
		return b
	}
	writeResult := func(arguments []uint64, value []byte) uint64 {
		if buf := getRange(arguments); len(value) <= len(buf) {
			copy(buf, value)
		}
		return uint64(len(value))
	}
	parts := map[abi.Part]string{abi.PartData: longValue, abi.PartEdge: "low"}
	define(abi.ImportDocumentRead, 2, 1, func(s []uint64) { s[0] = writeResult(s, h.input) })
	define(abi.ImportDocumentWrite, 2, 0, func(s []uint64) { h.output = append(h.output[:0], getRange(s)...) })
	define(abi.ImportRegisterGet, 4, 1, func(s []uint64) { s[0] = writeResult(s[2:], bytes.ToUpper(getRange(s))) })
	define(abi.ImportRegisterList, 2, 1, func(s []uint64) { s[0] = writeResult(s, []byte("a\nb.c\n")) })
	define(abi.ImportErrorSet, 2, 0, func(s []uint64) { h.errorText = string(getRange(s)) })
	define(abi.ImportRetryAfter, 1, 0, func(s []uint64) { h.retryMillis = uint64(uint32(s[0])) })
	define(abi.ImportOptionSet, 4, 0, func(s []uint64) { h.options = append(h.options, string(getRange(s))+"="+string(getRange(s[2:]))) })
	define(abi.ImportAnswerRead, 3, 1, func(s []uint64) { s[0] = writeResult(s[1:], []byte(parts[abi.Part(s[0])])) })
	define(abi.ImportContentTypeGet, 2, 1, func(s []uint64) { s[0] = 0 })
	define(abi.ImportContentTypeSet, 2, 0, func([]uint64) {})
	define(abi.ImportRegisterSet, 4, 0, func([]uint64) {})
	define(abi.ImportLog, 3, 0, func([]uint64) {})
	for _, op := range abi.Ops {
		define(string(op), 4, 1, func(s []uint64) { s[0] = uint64(abi.StatusOK) })
	}
	_, err := imports.Instantiate(ctx)
	if err != nil {
		t.Fatal(err)
	}
	config := wazero.NewModuleConfig().WithStartFunctions(abi.ExportInitialize).WithRandSource(rand.Reader)
	if h.module, err = engine.InstantiateWithConfig(ctx, guestbuild.BuildGo(t, "testdata/probe"), config); err != nil {
		t.Fatal(err)
	}
	h.reseed, h.process = h.module.ExportedFunction(abi.ExportReseed), h.module.ExportedFunction(abi.ExportProcess)
	h.image = bytes.Clone(h.memory())
	return h
}

func (h *stubHost) memory() []byte {
	all, _ := h.module.Memory().Read(0, h.module.Memory().Size())
	return all
}

func (h *stubHost) runMessage(t testing.TB, document string) abi.Verdict {
	t.Helper()
	copy(h.memory(), h.image)
	h.input = []byte(document)
	if status, err := h.reseed.Call(t.Context()); err != nil || status[0] != 0 {
		t.Fatalf("reseed: %v, %v", status, err)
	}
	verdict, err := h.process.Call(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	return abi.Verdict(verdict[0])
}

func (h *stubHost) countChangedPages() (pages int) {
	const pageBytes = 4096
	for offset, current := 0, h.memory(); offset < len(h.image); offset += pageBytes {
		if !bytes.Equal(current[offset:offset+pageBytes], h.image[offset:offset+pageBytes]) {
			pages++
		}
	}
	return pages
}
