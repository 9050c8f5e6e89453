package main

import (
	"slices"
	"time"

	"github.com/sluice/sluice/runtime"
)

const (
	// A round of a feature ends at whichever of these comes first, and has one operation at least.
	featureRound      = 40 * time.Millisecond
	featureRoundBytes = 8e6
)

type documentSize struct {
	name  string
	bytes int
}

var (
	baseSize = documentSize{"10KB", 10_000}
	sizes    = []documentSize{{"100B", 100}, baseSize, {"1MB", 1e6}, {"16MB", 16e6}}
)

// feature is written once, for every interface, store and size.
type feature struct {
	name string
	// start prepares for the operations.
	start func(trial) operation
	// maxBytes, unless 0, is the largest input: the product's limit, or less where a larger one would only lengthen the run.
	maxBytes int
	// guests lists the kinds of guest, if the kind matters. The first is used in every series, and the others through Go on disk.
	guests []string
	// only, unless empty, is the one interface that has the feature.
	only string
	// isExhaustive features have every size through each interface.
	isExhaustive bool
	// hasNoInput features have only baseSize.
	hasNoInput bool
	isDiskOnly bool
	// hasOwnRuntime is true if the feature would affect later trials, or depend on earlier ones.
	hasOwnRuntime bool
}

// operation uses a feature once and checks its output. It passes the measured part to timed.
type operation func(i int, timed func(func()))

// trial is one cell of the matrix.
type trial struct {
	*env
	adapter
	probe  probe
	rt     *runtime.Runtime
	inputs documents
	// guest is one of allGuests.
	guest string
}

// cell is a series of document sizes, with the other factors fixed.
type cell struct {
	via   string
	open  func(*env, *runtime.Runtime) adapter
	store storeKind
	sizes []documentSize
	guest string
}

func init() {
	for _, f := range features {
		for _, c := range f.listCells() {
			series := "feature/" + f.name + "/" + c.via + "/" + c.store.name
			if f.guests != nil {
				series += "/" + c.guest + "-guest"
			}
			for _, size := range c.sizes {
				if (f.maxBytes == 0 || size.bytes <= f.maxBytes) && (!f.hasNoInput || size == baseSize) {
					registerSized(series, size, func(e *env) round { return c.measure(e, f, size) })
				}
			}
		}
	}
}

func (f feature) listCells() []cell {
	disk, redis, guests := stores[0], stores[1], f.guests
	if guests == nil {
		guests = []string{"go"}
	}
	httpSizes, cliSizes := sizes[1:3], sizes[1:2]
	if f.isExhaustive {
		httpSizes, cliSizes = sizes, sizes
	}
	cells := []cell{
		{"go", newGoAdapter, disk, sizes, guests[0]},
		{"go", newGoAdapter, redis, sizes, guests[0]},
		{"http", newHTTPAdapter, disk, httpSizes, guests[0]},
		{"cli", newCLIAdapter, disk, cliSizes, guests[0]},
	}
	for _, guest := range guests[1:] {
		cells = append(cells, cell{"go", newGoAdapter, disk, sizes, guest})
		if f.isExhaustive && guest == "js" {
			cells = append(cells, cell{"http", newHTTPAdapter, disk, sizes[1:3], guest}, cell{"cli", newCLIAdapter, disk, sizes[1:2], guest})
		}
	}
	return slices.DeleteFunc(cells, func(c cell) bool {
		return f.only != "" && c.via != f.only || f.isDiskOnly && c.store.name != disk.name
	})
}

func registerSized(series string, size documentSize, subject setupFunc) {
	register(scenario{name: series + "/" + size.name, series: series, size: size.bytes, subject: subject})
}

func (e *env) getDocuments(size documentSize) documents {
	return e.getShared(size.name, func(e *env) documents { return generateOrdersOfSize(e, size.bytes) })
}

func (c cell) measure(e *env, f feature, size documentSize) round {
	var p probe
	if f.hasOwnRuntime {
		p = newProbe(e, c.store.open)
	} else {
		p = e.getShared(c.store.name, func(e *env) probe { return newFeatureFixture(e, c.store) })
	}
	p.env = e
	t := trial{env: e, adapter: c.open(e, p.rt), probe: p, rt: p.rt, inputs: e.getDocuments(size), guest: c.guest}
	e.Cleanup(t.purge)
	return newBoundedRound(size, f.start(t))
}

func newBoundedRound(size documentSize, operate operation) round {
	i := 0
	return func() (s sample) {
		timed := func(part func()) {
			start := time.Now()
			part()
			elapsed := time.Since(start)
			s.elapsed, s.latencies = s.elapsed+elapsed, append(s.latencies, elapsed)
		}
		allocations := countAllocations(func() {
			for start := time.Now(); time.Since(start) < featureRound && len(s.latencies)*size.bytes < featureRoundBytes; i++ {
				operate(i, timed)
			}
		})
		s.allocations = allocations
		return s
	}
}
