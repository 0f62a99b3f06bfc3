package main

import (
	"fmt"
	"os"
	"slices"
	"time"
)

// These names give a contestant its column in the summary.
const (
	nameFatlink = "fatlink"
	nameLLVM    = "LLVM 22"
	nameFloor   = "floor" // the work that no tool can avoid
)

const (
	minRounds = 3
	maxRounds = 101
	slowRun   = 5 * time.Second
)

// contestant is one way to do a comparison's job.
type contestant struct {
	name    string
	command command
	then    []command    // further commands, whose times are added
	env     []string     // more variables; FATLINK_CACHE is off unless set here
	prepare func()       // called before each run, untimed
	output  string       // a file whose size is reported
	verify  func() error // called once, after the first run
}

// result is what was measured of one contestant. The own figures are those of
// the process that was started, without its children.
type result struct {
	name            string
	wall, ownCPU    time.Duration // medians
	peak, ownMemory int64         // resident bytes; peak is that of the largest process
	size            int64
}

// results are in the contestants' order. The first is the one being judged.
type results []result

// of returns the named contestant's result, or zeros.
func (rs results) of(name string) result {
	if i := slices.IndexFunc(rs, func(r result) bool { return r.name == name }); i >= 0 {
		return rs[i]
	}
	return result{}
}

// outcome is one finished comparison.
type outcome struct {
	name, title string
	rounds      int
	results     results
	verdicts    []verdict
}

// compare times the contestants, judges the first by the targets, and prints the outcome.
func (b *bench) compare(title string, contestants []contestant, targets ...target) results {
	rs := make(results, len(contestants))
	for i, c := range contestants {
		rs[i] = b.warmUp(c)
	}
	rounds := b.race(contestants, rs)
	if b.err != nil {
		return rs
	}
	o := outcome{name: b.name, title: title, rounds: rounds, results: rs}
	for _, target := range targets {
		o.verdicts = append(o.verdicts, target(rs))
	}
	o.print(os.Stdout)
	b.outcomes = append(b.outcomes, o)
	return rs
}

// warmUp fills the page cache and checks the contestant's work. It measures
// memory too, which would disturb a timed run.
func (b *bench) warmUp(c contestant) result {
	r := b.sample(c, true)
	if c.verify != nil && b.err == nil {
		if err := c.verify(); err != nil {
			b.check(fmt.Errorf("%s: %w", c.name, err))
		}
	}
	if r.wall < slowRun { // what only a first run does, such as probing tools, would show
		r = b.sample(c, true)
	}
	if c.output != "" {
		if info, err := os.Stat(b.path(c.output)); b.check(err) {
			r.size = info.Size()
		}
	}
	return r
}

// race sets the times in rs, and returns the number of rounds.
func (b *bench) race(contestants []contestant, rs results) int {
	walls := make([][]time.Duration, len(contestants))
	cpus := make([][]time.Duration, len(contestants))
	rounds := 0
	for start := time.Now(); rounds < minRounds || rounds < maxRounds && time.Since(start) < b.budget; rounds++ {
		for turn := range contestants {
			i := (turn + rounds) % len(contestants) // each goes first in turn
			r := b.sample(contestants[i], false)
			walls[i], cpus[i] = append(walls[i], r.wall), append(cpus[i], r.ownCPU)
		}
	}
	for i := range rs {
		rs[i].wall, rs[i].ownCPU = median(walls[i]), median(cpus[i])
	}
	return rounds
}

// sample runs a contestant once.
func (b *bench) sample(c contestant, watchMemory bool) result {
	total := result{name: c.name}
	if c.prepare != nil && b.err == nil {
		c.prepare()
	}
	for _, step := range append([]command{c.command}, c.then...) {
		if b.err != nil {
			break
		}
		r, err := measure(b.command(step, c.env...), watchMemory)
		if err != nil {
			b.check(fmt.Errorf("%s: %w", c.name, err))
		}
		total.wall += r.wall
		total.ownCPU += r.ownCPU
		total.peak = max(total.peak, r.peak)
		total.ownMemory = max(total.ownMemory, r.ownMemory)
	}
	return total
}

func median(times []time.Duration) time.Duration {
	slices.Sort(times)
	return (times[(len(times)-1)/2] + times[len(times)/2]) / 2
}
