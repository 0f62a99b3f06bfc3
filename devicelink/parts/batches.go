package parts

import (
	"crypto/sha256"
	"encoding/binary"
	"slices"
)

// Work is counted in IR instructions.
const (
	functionWork = 40  // what a function costs the back end, however short
	startWork    = 300 // starting lld
	// A batch of small parts aims for this many times its overhead.
	batchFactor = 4
	longWork    = 50_000 // some seconds
)

// batch gives each large part a batch of its own, and runs of small parts one between them.
//
// Whether a run ends after a part is a draw that goes by that part alone, with
// its first kernel's name for a seed and odds that grow with its size. An edit, or
// a new or lost module, can therefore move no boundary but its own.
func batch(parts []*part, users map[*global][]*part) []Batch {
	var batches []Batch
	var run []*part
	for _, current := range parts {
		current.weigh(users)
		if current.work >= current.overhead {
			batches = append(batches, newBatch([]*part{current}, users))
			continue
		}
		if run = append(run, current); current.draw()*batchFactor*float64(current.overhead) < float64(current.work) {
			batches, run = append(batches, newBatch(run, users)), nil
		}
	}
	if len(run) > 0 {
		batches = append(batches, newBatch(run, users))
	}
	slices.SortFunc(batches, func(a, b Batch) int { return a.Own[0] - b.Own[0] })
	return batches
}

// isLopsided reports whether one batch is long and most of the work. lld's own
// partitions then finish sooner, since a batch has one thread.
func isLopsided(batches []Batch) bool {
	total, largest := 0, 0
	for _, b := range batches {
		total, largest = total+b.work, max(largest, b.work)
	}
	return largest > longWork && largest > total/2
}

func (p *part) weigh(users map[*global][]*part) {
	p.work, p.overhead = 0, startWork
	for _, g := range p.reached {
		if g.size == 0 || g.inlined && g.copyable() {
			continue
		}
		own := functionWork + g.Definition.Instructions
		for _, call := range g.calls() {
			if callee := g.callee(call); callee.inlined {
				own += callee.size
			}
		}
		if len(users[g]) > 1 {
			p.overhead += own
		} else {
			p.work += own
		}
	}
}

// draw returns a number from 0 to 1 that an edit to the part's code leaves alone.
func (p *part) draw() float64 {
	var name string
	if i := slices.IndexFunc(p.reached, func(g *global) bool { return g.Kernel }); i >= 0 {
		name = p.reached[i].Name
	}
	sum := sha256.Sum256([]byte(name))
	return float64(binary.LittleEndian.Uint32(sum[:])) / (1 << 32)
}

func newBatch(parts []*part, users map[*global][]*part) Batch {
	var b Batch
	owned, included := map[*module]bool{}, map[*module]bool{}
	for _, part := range parts {
		b.work += part.work
		for _, m := range part.own {
			owned[m], b.Own = true, append(b.Own, m.index)
		}
		for _, m := range slices.Concat(part.own, part.borrowed) {
			included[m] = true
		}
	}
	for m := range included {
		b.Inputs = append(b.Inputs, m.index)
		for i := range m.globals {
			if g := &m.globals[i]; g.symbol != nil && g.defines() && g.target().kept && !owned[g.target().module] {
				b.Foreign = append(b.Foreign, g.SymbolName())
			}
		}
	}
	slices.Sort(b.Own)
	slices.Sort(b.Inputs)
	slices.Sort(b.Foreign)
	b.Foreign, b.Callers = slices.Compact(b.Foreign), standInModule(parts)
	if len(b.Inputs) == len(b.Own) && len(b.Foreign) == 0 {
		b.Separable = separable(parts, users)
	}
	return b
}
