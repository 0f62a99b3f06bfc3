package parts

import "slices"

// part is modules whose code must be generated together.
type part struct {
	own []*module
	// reached is what its roots and escorts reach in the linked program.
	reached []*global
	// borrowed are the further modules in which it finds those definitions.
	borrowed []*module
	standIns []standIn
	// work is what it costs in any link, and overhead what a batch of its own adds.
	work, overhead int
}

// parts returns the parts as they stand. Modules with nothing to emit make none.
func (p *program) parts() []*part {
	var parts []*part
	byFirst := map[*module]*part{}
	for _, m := range p.modules {
		first := m.first()
		if byFirst[first] == nil {
			byFirst[first] = &part{}
			parts = append(parts, byFirst[first])
		}
		byFirst[first].own = append(byFirst[first].own, m)
	}
	for _, part := range parts {
		roots := part.roots()
		for _, m := range part.own {
			roots = append(roots, m.escorts...)
		}
		part.reached = closure(roots, (*global).target)
		needed := map[*module]bool{}
		for _, g := range closure(roots, (*global).nearest) {
			if g.defines() && g.module.first() != part.own[0] && !needed[g.module] {
				needed[g.module], part.borrowed = true, append(part.borrowed, g.module)
			}
		}
	}
	return slices.DeleteFunc(parts, func(p *part) bool { return len(p.reached) == 0 })
}

func (p *part) roots() []*global {
	var roots []*global
	for _, m := range p.own {
		roots = append(roots, m.roots...)
	}
	return roots
}

// nearest is target, but takes the module's own copy of an inline function. An
// edit to the module with the prevailing copy then touches no other part.
func (g *global) nearest() *global {
	if g.symbol != nil && g.symbol.interchangeable && g.defines() {
		return g
	}
	return g.target()
}

// closure returns the roots and all that they reach, resolving each mention as told.
func closure(roots []*global, resolve func(*global) *global) []*global {
	var reached []*global
	seen := map[*global]bool{}
	add := func(g *global) {
		if !seen[g] {
			seen[g], reached = true, append(reached, g)
		}
	}
	for _, root := range roots {
		add(root)
	}
	for i := 0; i < len(reached); i++ {
		for used := range reached[i].uses() {
			add(resolve(used))
		}
	}
	return reached
}
