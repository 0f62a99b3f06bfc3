package parts

import (
	"fmt"
	"iter"
	"maps"
	"math"
	"slices"

	"fatlink/internal/bitcode"
)

// callers is what is plain to see in the calls of one function.
type callers struct {
	arguments  []argument
	resultUsed bool
	kernels    []*global // of those that reach it, one for each kind of launch

	pending []site // not yet in the above
}

// site is one call, and the function that makes it.
type site struct {
	bitcode.Call
	caller *global
}

// argument is what is passed for one parameter.
type argument struct {
	spaces   map[int]bool
	indexed  bool           // some pointer is at an offset that is computed
	literals map[int64]bool // nil if anything but a few constant integers is passed
}

const unknownSpace = 0

// unseenCalls yields the caller and the callee of each call that some user of the callee does not see.
func (j *joiner) unseenCalls() iter.Seq2[*global, *global] {
	return func(yield func(caller, callee *global) bool) {
		if j.options.Level == 0 {
			return // no pass looks at a function's callers
		}
		for _, g := range j.reachable {
			for _, call := range g.calls() {
				// Whoever reaches g reaches its callee.
				if callee := g.callee(call); len(j.users[g]) < len(j.users[callee]) && !yield(g, callee) {
					return
				}
			}
		}
	}
}

// survey collects the calls of every function.
func (p *program) survey() map[*global]*callers {
	all := map[*global]*callers{}
	launches := map[string][]*global{}
	for _, g := range p.reachable {
		for _, call := range g.calls() {
			callee := g.callee(call)
			if all[callee] == nil {
				all[callee] = &callers{}
			}
			all[callee].pending = append(all[callee].pending, site{call, g})
		}
		if g.Kernel && len(g.calls()) > 0 {
			launch := g.spellAttributes(launchAttributes()...)
			launches[launch] = append(launches[launch], g)
		}
	}
	for _, g := range p.reachable {
		p.addUp(all, g)
	}
	for _, kernels := range launches {
		for _, g := range closure(kernels, (*global).target) {
			if c := all[g]; c != nil {
				c.kernels = append(c.kernels, kernels[0])
			}
		}
	}
	return all
}

// addUp adds up the calls of g, after those of its callers, whose arguments they may pass on.
func (p *program) addUp(all map[*global]*callers, g *global) {
	c := all[g]
	if c == nil || c.pending == nil {
		return
	}
	sites := c.pending
	c.pending = nil
	var arguments []argument // unseen by any call that g leads to itself
	for _, site := range sites {
		p.addUp(all, site.caller)
		c.resultUsed = c.resultUsed || !site.IgnoresResult
		for i, origin := range site.Arguments {
			if i == len(arguments) {
				arguments = append(arguments, p.options.newArgument())
			}
			arguments[i].add(site.passed(origin, all[site.caller]))
		}
	}
	c.arguments = arguments
}

func (o Options) newArgument() argument {
	a := argument{spaces: map[int]bool{}}
	if !o.reportsRanges() {
		a.literals = map[int64]bool{}
	}
	return a
}

// passed describes one argument of a call, given the calls of its caller.
func (s site) passed(origin bitcode.Origin, from *callers) argument {
	a := argument{spaces: map[int]bool{origin.Space: true}}
	if origin.IsInteger {
		a.literals = map[int64]bool{origin.Integer: true}
	}
	if from != nil && origin.Parameter > 0 && origin.Parameter <= len(from.arguments) && s.caller.copyable() {
		if a = from.arguments[origin.Parameter-1]; origin.Derived {
			a.literals = nil
		}
	}
	a.indexed = a.indexed || origin.Indexed
	return a
}

func (a *argument) add(more argument) {
	const maxLiterals = 10 // LLVM gives up on a range that has grown more often
	maps.Copy(a.spaces, more.spaces)
	a.indexed = a.indexed || more.indexed
	if a.literals != nil {
		maps.Copy(a.literals, more.literals)
	}
	if more.literals == nil || len(a.literals) > maxLiterals {
		a.literals = nil
	}
}

// space is the one kind of memory that a pointer is known to point to, or else unknownSpace.
func (a *argument) space() int {
	if spaces := slices.Collect(maps.Keys(a.spaces)); len(spaces) == 1 {
		return spaces[0]
	}
	return unknownSpace
}

// literalRange spells the range of the literals, for an LLVM that does not report its own.
func (a *argument) literalRange(t string) string {
	literals := slices.Sorted(maps.Keys(a.literals))
	if len(literals) == 0 || t != "i32" && t != "i64" {
		return ""
	}
	least, end := literals[0], literals[len(literals)-1]+1
	if end <= least || t == "i32" && end > math.MaxInt32 {
		return ""
	}
	return fmt.Sprintf("range(%s %d, %d)", t, least, end)
}

// launchAttributes are the bounds that a kernel hands down to its callees.
func launchAttributes() []string {
	return []string{"amdgpu-flat-work-group-size", "amdgpu-waves-per-eu", "amdgpu-max-num-workgroups"}
}

// launch spells the bounds on which all the kernels that make the calls agree.
func (c *callers) launch() (attributes string) {
	for _, name := range launchAttributes() {
		if len(c.kernels) > 0 && !slices.ContainsFunc(c.kernels, func(k *global) bool {
			return k.Attributes.Named[name] != c.kernels[0].Attributes.Named[name]
		}) {
			attributes += c.kernels[0].spellAttributes(name)
		}
	}
	return attributes
}

// spellAttributes writes those that a function has in LLVM's assembly language, each after a space.
func (g *global) spellAttributes(names ...string) string {
	var attributes string
	for _, name := range names {
		if value, ok := g.Attributes.Named[name]; ok {
			attributes += " " + quote(name) + "=" + quote(value)
		}
	}
	return attributes
}
