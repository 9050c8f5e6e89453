package rewrite

import (
	"strings"
	"testing"
)

func TestLargeDispatcherHasFewBranches(t *testing.T) {
	m, err := decode(buildDispatcherModule(2000, maxLoopDepth, ""), DefaultLimits())
	if err != nil {
		t.Fatal(err)
	}
	e := emitter{m: m}
	if err := m.decodeCode(&e.function, 0, &m.bodies[0]); err != nil {
		t.Fatal(err)
	}
	d := e.findDispatcher()
	d.emitRegions()
	if d.dispatchBranchCount > maxDispatchBranches {
		t.Errorf("the dispatches have %d br_ifs, expected at most %d", d.dispatchBranchCount, maxDispatchBranches)
	}
}

func TestCostIncludesDispatchOfEachLoop(t *testing.T) {
	flat, nested := mustRewrite(t, buildDispatcherModule(2000, 0, "")).Cost, mustRewrite(t, buildDispatcherModule(2000, maxLoopDepth, "")).Cost
	if nested.FunctionBytes < 4*flat.FunctionBytes || nested.Time < 4*flat.Time {
		t.Errorf("the cost with %d nested loops is %+v, expected at least 4 times %+v", maxLoopDepth, nested, flat)
	}
}

// In Go's code these segments form one part. Finding its end for each of them would take minutes.
func TestLongRunOfContinuationsIsRewritten(t *testing.T) {
	wasm := buffer(buildDispatcherModule(19_000, 0, strings.Repeat("\x01", 100))).
		section(sectionCustom, buffer(nil).name("producers").name("Go cmd/compile"))
	if size := len(mustRewrite(t, wasm).Binary); size > len(wasm) {
		t.Errorf("the output has %d bytes, expected at most the input's %d", size, len(wasm))
	}
}

// buildDispatcherModule returns a module with one function in the form that findGoFrame and findDispatcher accept. It has
// segmentCount segments that contain segmentCode, inside loopDepth nested loops.
func buildDispatcherModule(segmentCount, loopDepth int, segmentCode string) []byte {
	body := buffer{1, 1, byte(I32)}.indexOp(opGlobalGet, goStackPointerGlobal).indexOp(opLocalSet, goStackPointerLocal).openBlock(opLoop)
	for range segmentCount {
		body = body.openBlock(opBlock)
	}
	body = body.indexOp(opLocalGet, goKeyLocal).op(opBrTable).count(segmentCount - 1)
	for s := range segmentCount {
		body = body.count(s)
	}
	for s := range segmentCount {
		body = body.op(opEnd).raw([]byte(segmentCode)...)
		if target := segmentCount - 1 - s; target < loopDepth {
			body = body.i32(0).openBlock(opIf).i32(uint32(target)).indexOp(opLocalSet, goKeyLocal).indexOp(opBr, uint32(target+1)).op(opEnd)
		}
	}
	body = body.op(opEnd, opUnreachable, opEnd)
	return buffer(binaryHeader).
		section(sectionType, buffer{1}.signature(Signature{Params: []ValueType{I32}, Results: []ValueType{I32}})).
		section(sectionFunction, []byte{1, 0}).
		section(sectionGlobal, buffer{1, byte(I32), 1}.i32(0).op(opEnd)).
		section(sectionCode, buffer{1}.lengthPrefixed(body))
}
