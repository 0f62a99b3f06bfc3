package parts

import (
	"fmt"
	"iter"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
)

// traits are what the whole program says about a definition.
type traits struct {
	kept          bool // it is exported or marked as used, so the image has it by name
	addressTaken  bool
	addressCounts bool // some module may compare the variable's address
	reached       bool

	inlining
}

// hostUsedList is where clang lists the kernels and variables of other
// translation units that host code uses. Nothing reads it.
const hostUsedList = "__clang_gpu_used_external"

// uses yields the mentions, in g's own module, of the globals that g needs.
func (g *global) uses() iter.Seq2[*global, bitcode.Use] {
	return func(yield func(*global, bitcode.Use) bool) {
		if g.Definition == nil {
			return
		}
		for _, use := range g.Definition.Uses {
			used := &g.module.globals[use.Global]
			isIntrinsic := used.Kind == bitcode.Function && !used.Defined && used.symbol == nil
			if isIntrinsic || g.Name == hostUsedList && used.target().kept {
				continue
			}
			if !yield(used, use) {
				return
			}
		}
	}
}

// copyable reports whether the program could not tell two copies of g from one.
func (g *global) copyable() bool {
	switch {
	case g.kept || !g.defines():
		return false
	case g.Kind == bitcode.Variable:
		return g.Constant && !g.addressCounts && !g.isLDS()
	}
	return g.isCallable() && !g.addressTaken
}

// classify works out the roots of each module, and the traits of all that they reach.
func (p *program) classify() error {
	for _, s := range p.symbols {
		if other := s.dissenter(); other != nil {
			return fmt.Errorf("%s and %s disagree on exporting %s", s.prevailing.module.name, other.module.name, other.Name)
		}
		if d := s.prevailing; d != nil && d.isExported() {
			d.keep()
		}
	}
	for _, m := range p.modules {
		m.readLists()
	}
	for _, m := range p.modules {
		for _, root := range m.roots {
			p.reach(root)
		}
	}
	for i := 0; i < len(p.reachable); i++ {
		if err := p.follow(p.reachable[i]); err != nil {
			return err
		}
	}
	for _, g := range p.reachable {
		if g.Forwards && !g.copyable() { // the two have one address
			g.callee(g.calls()[0]).addressTaken = true
		}
	}
	p.predictInlining()
	same := comparisons{}
	for _, s := range p.symbols {
		d := s.prevailing
		// The comparison leaves out the values in hints. Only an inline function's are promised to agree.
		isInline := d != nil && (d.Linkage == bitcode.LinkOnceODR || d.Linkage == bitcode.WeakODR)
		s.interchangeable = isInline && d.reached && d.copyable() && !d.Forwards &&
			!slices.ContainsFunc(s.mentions, func(g *global) bool { return g.defines() && !same.equal(d, g) })
	}
	return nil
}

func (g *global) keep() {
	if !g.kept {
		g.kept, g.module.roots = true, append(g.module.roots, g)
	}
}

// isExported follows lld, which leaves out an inline definition whose address does not matter.
func (g *global) isExported() bool {
	isOmittable := g.Linkage == bitcode.LinkOnceODR && g.UnnamedAddress && (g.Kind == bitcode.Function || g.Constant)
	return g.Visibility != bitcode.Hidden && !isOmittable
}

// dissenter returns a mention that changes whether or how lld exports the
// symbol. A batch without that module would decide otherwise.
func (s *symbol) dissenter() *global {
	d := s.prevailing
	for _, g := range s.mentions {
		switch {
		case d == nil:
		case d.isExported() && g.Visibility != bitcode.Default && g.Visibility != d.Visibility,
			!d.isExported() && g.isExported() && (g.defines() || d.Visibility != bitcode.Hidden):
			return g
		}
	}
	return nil
}

// readLists takes roots from llvm.used, llvm.global_ctors and their like.
func (m *module) readLists() {
	for i := range m.globals {
		list := &m.globals[i]
		switch {
		case list.Linkage != bitcode.Appending:
		case list.Name == "llvm.used" || list.Name == "llvm.compiler.used":
			for used := range list.uses() {
				target := used.target()
				if target.keep(); target.module != m {
					m.roots = append(m.roots, target)
				} else if used.symbol == nil {
					m.unlendable = used.Name
				}
			}
		case list.Definition != nil && len(list.Definition.Uses) > 0:
			list.keep()
			m.unlendable = list.Name
		}
	}
}

func (g *global) listsConstructors() bool {
	return g.Linkage == bitcode.Appending && strings.HasSuffix(g.Name, "tors")
}

func (p *program) reach(g *global) {
	if g.reached {
		return
	}
	g.reached, p.reachable = true, append(p.reachable, g)
	g.addressCounts = !g.UnnamedAddress ||
		g.symbol != nil && slices.ContainsFunc(g.symbol.mentions, func(g *global) bool { return !g.UnnamedAddress })
}

func (p *program) follow(g *global) error {
	// LDS whose size is given at launch is declared and never defined.
	if !g.defines() && !g.isLDS() {
		return fmt.Errorf("%s uses %s, which no input defines", g.module.name, g.Name)
	}
	for used, use := range g.uses() {
		target := used.target()
		// LLVM treats a call through the wrong type as an indirect one.
		if used.Kind == bitcode.Function && used.Type != target.Type {
			return fmt.Errorf("%s and %s disagree on the type of %s", used.module.name, target.module.name, used.Name)
		}
		if g.Kind == bitcode.Alias && target != used {
			return fmt.Errorf("%s gives another name to a %s that %s overrides", g.module.name, used.Name, target.module.name)
		}
		target.addressTaken = target.addressTaken || use.TakesAddress
		p.reach(target)
	}
	return nil
}

// comparisons remembers which pairs of definitions are the same.
type comparisons map[[2]*global]bool

// equal reports whether b could stand in for a. The language promises that of
// inline functions, but macros and compiler options differ between files.
func (c comparisons) equal(a, b *global) bool {
	if same, known := c[[2]*global{a, b}]; known || a == b {
		return same || a == b
	}
	c[[2]*global{a, b}] = false // ends a cycle
	x, y := a.Definition, b.Definition
	if x == nil || y == nil || x.Digest == 0 || x.Digest != y.Digest || a.Linkage != b.Linkage || len(x.Uses) != len(y.Uses) {
		return false
	}
	for i := range x.Uses {
		// The digest has compared the names. Each module has its own of a local one.
		ours, theirs := &a.module.globals[x.Uses[i].Global], &b.module.globals[y.Uses[i].Global]
		if ours.symbol != theirs.symbol || (ours.Linkage == bitcode.Internal) != (theirs.Linkage == bitcode.Internal) {
			return false
		}
		// LTO fits a local function to the callers in its own module.
		if ours.Linkage == bitcode.Internal && (!ours.copyable() || ours.isCallable() || !c.equal(ours, theirs)) {
			return false
		}
	}
	c[[2]*global{a, b}] = true
	return true
}
