package plans

import (
	"bytes"
	"context"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"sync"
	"syscall"
	"time"
)

const (
	// With no record to go by, a command is taken to need baseNeed plus
	// needPerInputByte for each byte of its inputs: bitcode is dense.
	baseNeed         = 128 << 20
	needPerInputByte = 40
	// memoryPoll is how often a waiting command looks for memory that others have freed.
	memoryPoll = 500 * time.Millisecond
	peakFact   = "peak"
)

// memoryGate admits heavy commands while the memory lasts. One is always
// admitted, so whatever fits when run in turn does get run.
type memoryGate struct {
	available func() int64

	mu      sync.Mutex
	inside  []*claim
	loners  int           // claims that have or await the gate for themselves
	changed chan struct{} // closed when a claim leaves
}

// claim is one command's stay behind the gate.
type claim struct {
	need  func() int64 // asked only if there is company
	alone bool

	pid        int
	hadCompany bool
}

func newMemoryGate(available func() int64) *memoryGate {
	return &memoryGate{available: available, changed: make(chan struct{})}
}

// enter waits for room. Whatever it returns, leave must follow.
func (g *memoryGate) enter(ctx context.Context, c *claim) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if c.alone {
		g.loners++
	}
	for !g.admits(c) && ctx.Err() == nil {
		changed := g.changed
		g.mu.Unlock()
		select {
		case <-changed:
		case <-time.After(memoryPoll):
		case <-ctx.Done():
		}
		g.mu.Lock()
	}
	for _, other := range g.inside {
		other.hadCompany, c.hadCompany = true, true
	}
	g.inside = append(g.inside, c)
	return ctx.Err()
}

func (g *memoryGate) admits(c *claim) bool {
	switch {
	case c.alone:
		return len(g.inside) == 0
	case g.loners > 0:
		return false
	case len(g.inside) == 0:
		return true
	}
	// What the others hold is gone from the available memory; what they have yet to take is not.
	need := c.need()
	for _, other := range g.inside {
		need += max(other.need()-residentMemory(other.pid), 0)
	}
	return need <= g.available()
}

func (g *memoryGate) started(c *claim, pid int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	c.pid = pid
}

func (g *memoryGate) leave(c *claim) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.inside = slices.DeleteFunc(g.inside, func(other *claim) bool { return other == c })
	if c.alone {
		g.loners--
	}
	close(g.changed)
	g.changed = make(chan struct{})
}

// executeHeavy runs a command when there is memory for it, and once more, alone
// and on one thread, if it ran out in company.
func (j *Job) executeHeavy(ctx context.Context, command *Command) (result, error) {
	record := []string{j.run.subject(), j.action.Name, filepath.Base(command.Path)}
	c := &claim{need: sync.OnceValue(func() int64 { return j.run.expectedPeak(record, command) })}
	crowded := j.run.width.Load() > 1
	done, err := j.admitted(ctx, c, command)
	if (crowded || c.hadCompany) && ranOutOfMemory(done, err) {
		j.Notef("ran out of memory beside other jobs, so it ran again alone")
		done, err = j.admitted(ctx, &claim{alone: true}, command)
	}
	if err == nil {
		j.run.recordPeak(record, done.peak)
	}
	return done, err
}

func (j *Job) admitted(ctx context.Context, c *claim, command *Command) (result, error) {
	gate := j.run.memory
	defer gate.leave(c)
	if err := gate.enter(ctx, c); err != nil {
		return result{}, err
	}
	if c.alone {
		return j.spawn(ctx, withThreads(command, 1), nil)
	}
	return j.executeShared(ctx, command, func(pid int) { gate.started(c, pid) })
}

// ranOutOfMemory knows the kernel's SIGKILL, a driver's or shell's report of it
// in a child, and the last words of a failed allocation.
func ranOutOfMemory(done result, err error) bool {
	exit, ok := errors.AsType[*ExitError](err)
	if !ok {
		return false
	}
	signs := []string{": Killed", "signal 9", "out of memory", "std::bad_alloc", "Cannot allocate memory", "Memory allocation failure"}
	return exit.Status == 128+int(syscall.SIGKILL) ||
		slices.ContainsFunc(signs, func(sign string) bool { return bytes.Contains(done.Stderr, []byte(sign)) })
}

// expectedPeak is a little over what the command needed last time, or else a guess.
func (r *run) expectedPeak(record []string, command *Command) int64 {
	if fact, ok := r.Facts.Get(peakFact, record); ok {
		if peak, err := strconv.ParseInt(string(fact), 10, 64); err == nil {
			return peak + peak/8
		}
	}
	need := int64(baseNeed)
	inputs := command.Args
	if command.Files != nil {
		inputs = command.Files.Inputs
	}
	for _, input := range inputs {
		if info, err := os.Stat(input); err == nil {
			need += needPerInputByte * info.Size()
		}
	}
	return need
}

// recordPeak spares small commands the write, unless it corrects an older record.
func (r *run) recordPeak(record []string, peak int64) {
	if _, known := r.Facts.Get(peakFact, record); known || peak > baseNeed {
		r.Facts.Put(peakFact, record, strconv.AppendInt(nil, peak, 10))
	}
}
