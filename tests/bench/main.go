// Bench measures Sluice against its peers and prints a Markdown table. Run it with `make bench`.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"runtime/pprof"
	"slices"
	"strings"
)

func main() {
	only := flag.String("only", "", "run the scenarios whose names match this regular expression")
	rounds := flag.Int("rounds", 15, "measured rounds for each side of a comparison, after one to warm up; a third as many with no peer")
	profile := flag.String("cpuprofile", "", "write a CPU profile of the whole run, set-up and peers too, to this file")
	flag.IntVar(&backlog, "backlog", backlog, "how many messages wait in the backlog scenarios")
	flag.Uint64Var(&seed, "seed", seed, "what the inputs are generated from")
	flag.Parse()
	if err := runWithProfile(*profile, func() error { return run(*only, *rounds) }); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithProfile(path string, work func() error) error {
	if path == "" {
		return work()
	}
	file, err := os.Create(path)
	if err != nil {
		return fmt.Errorf("-cpuprofile: %w", err)
	}
	if err = pprof.StartCPUProfile(file); err == nil {
		err = work()
		pprof.StopCPUProfile()
	}
	return errors.Join(err, file.Close())
}

func run(only string, rounds int) error {
	pattern, err := regexp.Compile(only)
	if err != nil {
		return fmt.Errorf("-only: %w", err)
	}
	if rounds < 1 {
		return errors.New("-rounds must be at least 1")
	}
	var names []string
	for _, s := range scenarios {
		names = append(names, s.name)
	}
	if !slices.ContainsFunc(names, pattern.MatchString) {
		return fmt.Errorf("no scenario matches %q: there are %q", only, names)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	printHeading(rounds)
	// A guest's code is compiled once for the run, except where compiling is what is measured.
	if cacheDir, err = os.MkdirTemp("", "sluice-bench-cache-"); err != nil {
		return err
	}
	defer os.RemoveAll(cacheDir)

	selected := slices.DeleteFunc(slices.Clone(scenarios), func(s scenario) bool { return !pattern.MatchString(s.name) })
	slices.SortStableFunc(selected, func(a, b scenario) int { return strings.Compare(a.getGroup(), b.getGroup()) })
	var failures []error
	var trend growth
	var common *env
	for i, s := range selected {
		if ctx.Err() != nil {
			break
		}
		if i == 0 || s.getGroup() != selected[i-1].getGroup() {
			common.close()
			common = &env{ctx: ctx}
		}
		if subject, baseline, err := s.measure(common, rounds); err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", s.name, err))
		} else {
			printRows(s, subject, baseline)
			trend.add(s, summarise(subject))
		}
	}
	common.close()
	trend.print()
	return errors.Join(append(failures, ctx.Err())...)
}
