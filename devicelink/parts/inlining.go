package parts

import (
	"slices"

	"fatlink/internal/bitcode"
)

// inlining is what the optimiser can be expected to do with a function.
type inlining struct {
	size int // in instructions, once all that may be inlined into it has been
	// inlined is set if every call is inlined, however many there are.
	inlined bool
	inCycle bool // it calls itself through another function

	refused, mayBeCold  bool // at some call
	measuring, measured bool
}

// Sizes up to which LLVM inlines for amdgcn, whose thresholds are 11 times the
// usual. An instruction costs 5, so -O2's 225 allows 495, a cold call's 45
// allows 99, and -Oz's 5 allows 11.
const (
	inlinedSize      = 400
	inlinedSizeCold  = 80
	inlinedSizeSmall = 10
	callSize         = 10
	hugeSize         = 1 << 30
)

func (p *program) predictInlining() {
	limit := inlinedSize
	if !p.options.inlines() {
		limit = 0
	} else if slices.ContainsFunc(p.reachable, func(g *global) bool { return g.Kernel && g.Attributes.Small }) {
		limit = inlinedSizeSmall
	}
	for _, g := range p.reachable {
		for _, call := range g.calls() {
			callee := g.callee(call)
			callee.refused = callee.refused || call.NoInline
			callee.mayBeCold = callee.mayBeCold || g.Definition.HasBranchHints
		}
	}
	for _, g := range p.reachable {
		g.measure(limit)
	}
}

func (g *global) calls() []bitcode.Call {
	if g.Definition == nil {
		return nil
	}
	return g.Definition.Calls
}

func (g *global) callee(call bitcode.Call) *global { return g.module.globals[call.Callee].target() }

func (g *global) neverInlined() bool { return !g.isCallable() || g.Attributes.NoInline }

func (g *global) measure(limit int) {
	if g.measured || !g.isCallable() && !g.Kernel || g.Definition == nil {
		return
	}
	g.measuring, g.measured, g.size = true, true, g.Definition.Instructions
	recursive := false
	for _, call := range g.calls() {
		callee := g.callee(call)
		if callee.measuring {
			recursive, callee.inCycle = true, callee.inCycle || callee != g
			continue
		}
		callee.measure(limit)
		if g.size += callSize; !callee.neverInlined() {
			g.size = min(g.size+callee.size-callSize, hugeSize)
		}
	}
	if g.Attributes.Small {
		limit = min(limit, inlinedSizeSmall)
	} else if g.mayBeCold {
		limit = min(limit, inlinedSizeCold)
	}
	wanted := g.size <= limit || g.Attributes.AlwaysInline && limit > 0
	g.inlined = wanted && !recursive && !g.inCycle && !g.neverInlined() && !g.refused
	g.measuring = false
}
