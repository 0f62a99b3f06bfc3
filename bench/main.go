// Bench times fatlink beside LLVM's tools and prints Markdown.
//
//	go run ./bench [-run REGEXP] [-list] [-huge] [-time DURATION]
//
// Each area's file registers its benchmarks. A benchmark makes a workload, which
// is kept for later runs, and then compares contestants on it. They take turns,
// so that a change in the machine's load falls on all of them alike.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"time"
)

type benchmark struct {
	name string // AREA/NAME
	huge bool   // needs many gigabytes, so runs only on request
	run  func(*bench)
}

var benchmarks []benchmark

// register adds a benchmark. Call it from an init function.
func register(name string, run func(*bench)) {
	benchmarks = append(benchmarks, benchmark{name: name, run: run})
}

// registerHuge adds a benchmark that runs only with -huge.
func registerHuge(name string, run func(*bench)) {
	benchmarks = append(benchmarks, benchmark{name: name, huge: true, run: run})
}

func main() {
	pattern := flag.String("run", "", "run only the benchmarks that match this `regexp`")
	list := flag.Bool("list", false, "print the benchmarks' names")
	huge := flag.Bool("huge", false, "include the benchmarks that need many gigabytes")
	budget := flag.Duration("time", 5*time.Second, "how long to repeat each comparison; it runs at least three rounds")
	flag.Parse()

	chosen, err := choose(*pattern, *huge)
	switch {
	case err != nil:
	case *list:
		for _, each := range chosen {
			fmt.Println(each.name)
		}
	default:
		err = runBenchmarks(chosen, *budget)
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// choose returns the matching benchmarks by area, each area in its own order.
func choose(pattern string, huge bool) ([]benchmark, error) {
	filter, err := regexp.Compile(pattern)
	if err != nil {
		return nil, err
	}
	chosen := slices.DeleteFunc(slices.Clone(benchmarks), func(b benchmark) bool {
		return !filter.MatchString(b.name) || b.huge && !huge
	})
	if len(chosen) == 0 {
		return nil, fmt.Errorf("no benchmark matches %q", pattern)
	}
	area := func(b benchmark) string { return strings.Split(b.name, "/")[0] }
	slices.SortStableFunc(chosen, func(a, b benchmark) int { return cmp.Compare(area(a), area(b)) })
	return chosen, nil
}

// runBenchmarks goes on after a failure. A missed target is reported, and is no error.
func runBenchmarks(chosen []benchmark, budget time.Duration) error {
	scratch, err := os.MkdirTemp("", "fatlink-bench-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	shared, err := newBench(scratch, budget)
	if err != nil {
		return err
	}

	printMachine(os.Stdout)
	var outcomes []outcome
	var failures []error
	for _, each := range chosen {
		b := *shared
		b.name = each.name
		each.run(&b)
		outcomes = append(outcomes, b.outcomes...)
		if b.err != nil {
			fmt.Printf("\n### %s\n\nFAILED\n", each.name)
			failures = append(failures, fmt.Errorf("%s: %w", each.name, b.err))
		}
	}
	printSummary(os.Stdout, outcomes)
	return errors.Join(failures...)
}
