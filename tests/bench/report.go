package main

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"runtime/debug"
	"slices"
	"strings"
	"time"
)

// reportedModules matches the modules whose versions affect the results.
var reportedModules = regexp.MustCompile(`/(wazero|extism/go-sdk|asynq|go-redis/v9|bbolt|watermill|watermill-redisstream|nats-server/v2|nats.go|sdk-go|dbos-transact-golang|echo/v5)$`)

func printHeading(rounds int) {
	fmt.Printf("Hardware: %s, %d cores, %s/%s.\n\n", readCPUModel(), runtime.GOMAXPROCS(0), runtime.GOOS, runtime.GOARCH)
	fmt.Printf("Versions: %s.\n\n", strings.Join(listVersions(), ", "))
	fmt.Printf("Each side of a comparison ran %d rounds, in turn. The ratio compares the rates of their median rounds, or where it says so their median times. The seed is %d, and a backlog is %d messages.\n\n", rounds, seed, backlog)
	fmt.Println("| scenario | side | per second | median | p99 | allocations | peak MB | ratio | target | result |")
	fmt.Println("|---|---|--:|--:|--:|--:|--:|--:|--:|---|")
}

func readCPUModel() string {
	info, _ := os.ReadFile("/proc/cpuinfo")
	if model := regexp.MustCompile(`model name\s*: (.*)`).FindSubmatch(info); model != nil {
		return string(model[1])
	}
	return "unknown processor"
}

func listVersions() []string {
	list := []string{runtime.Version()}
	if banner, err := exec.Command("redis-server", "--version").Output(); err == nil {
		version, _, _ := strings.Cut(string(banner), " sha=")
		list = append(list, version)
	}
	if build, ok := debug.ReadBuildInfo(); ok {
		for _, module := range build.Deps {
			if reportedModules.MatchString(module.Path) {
				list = append(list, strings.TrimPrefix(module.Path, "github.com/")+" "+module.Version)
			}
		}
	}
	return list
}

func printRows(s scenario, subject, baseline []sample) {
	subjectSummary := summarise(subject)
	if baseline == nil {
		fmt.Printf("| %s | Sluice | %s | | | |\n", s.name, subjectSummary)
		return
	}
	baselineSummary := summarise(baseline)
	ratio, basis, target, result := subjectSummary.rate/baselineSummary.rate, "", "", ""
	if s.byLatency {
		ratio, basis = float64(baselineSummary.median)/float64(subjectSummary.median), " by time"
	}
	if s.target > 0 {
		target, result = fmt.Sprintf("%gx", s.target), formatVerdict(ratio >= s.target)
	}
	fmt.Printf("| %s | Sluice | %s | %.3fx%s | %s | %s |\n", s.name, subjectSummary, ratio, basis, target, result)
	fmt.Printf("| | %s | %s | | | |\n", s.peer, baselineSummary)
}

// printFigure prints a row that is one reading, with no rounds. The target may be empty.
func printFigure(name, reading, target string, met bool) {
	result := ""
	if target != "" {
		result = formatVerdict(met)
	}
	fmt.Printf("| %s | %s | | | | | | | %s | %s |\n", name, reading, target, result)
}

func formatVerdict(met bool) string {
	if met {
		return "met"
	}
	return "**missed**"
}

type summary struct {
	rate        float64
	median, p99 time.Duration
	allocations float64 // for each operation
	peakBytes   float64
}

func summarise(samples []sample) summary {
	var rates []float64
	var latencies []time.Duration
	var allocations uint64
	for _, s := range samples {
		rates = append(rates, float64(len(s.latencies))/s.elapsed.Seconds())
		latencies = append(latencies, s.latencies...)
		allocations += s.allocations
	}
	slices.Sort(rates)
	slices.Sort(latencies)
	n := len(latencies)
	return summary{rates[len(rates)/2], latencies[n/2], latencies[n*99/100], float64(allocations) / float64(n), samples[0].peakBytes}
}

func (s summary) String() string {
	return fmt.Sprintf("%.0f | %s | %s | %.0f | %.1f", s.rate, roundToThreeDigits(s.median), roundToThreeDigits(s.p99), s.allocations, s.peakBytes/1e6)
}

func roundToThreeDigits(d time.Duration) time.Duration {
	unit := time.Duration(1)
	for d/unit >= 1000 {
		unit *= 10
	}
	return d.Round(unit)
}
