package rewrite

import (
	"bytes"
	"math/rand/v2"
	"testing"
)

// buildModuleWithData returns a module with one page of memory and a data segment for each of starts.
func buildModuleWithData(starts []uint32, contents [][]byte) []byte {
	data := buffer(nil).count(len(starts))
	for i, start := range starts {
		data = data.u32(dataActive).i32(start).op(opEnd).lengthPrefixed(contents[i])
	}
	return buffer(binaryHeader).section(sectionMemory, buffer{1, 0, 1}).section(sectionData, data)
}

func TestMergedDataSegmentsProduceSameMemory(t *testing.T) {
	random, h := rand.New(rand.NewPCG(1, 2)), newCompilerRuntime(t)
	for round := range 100 {
		var starts []uint32
		var contents [][]byte
		expected, address := make([]byte, 1<<16), 1000
		// Every other round has segments that overlap or are out of order.
		backwardShift := round % 2 * 40
		for i := range random.IntN(20) {
			address += random.IntN(2*maxDataGap) - backwardShift
			content := bytes.Repeat([]byte{byte(i + 1)}, random.IntN(30))
			starts, contents = append(starts, uint32(address)), append(contents, content)
			address += copy(expected[address:], content)
		}
		got, _ := h.instantiateBinary(t, mustRewrite(t, buildModuleWithData(starts, contents)).Binary).Memory().Read(0, 1<<16)
		if !bytes.Equal(got, expected) {
			t.Fatalf("the memory differs for segments at %v", starts)
		}
	}
}

func TestAdjacentDataSegmentsAreMerged(t *testing.T) {
	m, err := decode(buildModuleWithData([]uint32{0, 20, 1000, 10}, [][]byte{{1}, {2}, {3}, {4}}), DefaultLimits())
	if err != nil || m.dataCount != 2 {
		t.Fatalf("got %+v, %v; expected 2 segments", m, err)
	}
}
