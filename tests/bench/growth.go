package main

import "fmt"

// minPeakBytes is the floor for peaks, below which they are mostly allocator noise.
const minPeakBytes = 1e6

// growth compares each scenario of a series with the size before it.
type growth struct {
	latest   map[string]sizedSummary
	compared int
	flagged  []string
}

type sizedSummary struct {
	size int
	summary
}

func (g *growth) add(s scenario, now summary) {
	if s.series == "" {
		return
	}
	if g.latest == nil {
		g.latest = map[string]sizedSummary{}
	}
	before, ok := g.latest[s.series]
	g.latest[s.series] = sizedSummary{s.size, now}
	if !ok {
		return
	}
	g.compared++
	input := float64(s.size) / float64(before.size)
	checkGrowth := func(metric string, factor float64) {
		if factor > input {
			g.flagged = append(g.flagged, fmt.Sprintf("%s: %.1fx the %s for %.0fx the input", s.name, factor, metric, input))
		}
	}
	checkGrowth("time", float64(now.median)/float64(before.median))
	checkGrowth("memory", now.peakBytes/max(before.peakBytes, minPeakBytes))
}

func (g *growth) print() {
	if g.compared == 0 {
		return
	}
	fmt.Printf("\nIn %d steps from one size to the next, %d figures grew faster than the input.\n\n", g.compared, len(g.flagged))
	for _, line := range g.flagged {
		fmt.Println("-", line)
	}
}
