package parts

import (
	"maps"
	"slices"

	"fatlink/internal/bitcode"
)

// LTO fits a function to its callers, and a batch sees only its own. This file
// finds the shared functions for which that matters.
//
// The optimiser inlines a function's only call whatever its size, narrows an
// argument to the values that are passed, and drops a result that nobody takes.
// For these, a batch is given stand-ins for the other calls; see standins.go.
// Where the inliner may leave just one call, parts are joined; see lastcall.go.
//
// The back end budgets a function's registers by the launch bounds of the kernels
// that reach it, and infers the address spaces of its pointers. Parts that differ
// in these are joined.

// callers is what the calls of one function have to tell.
type callers struct {
	sites      int
	shapes     map[shape]int
	arguments  []argument
	resultUsed bool
	launches   map[string]bool // of the kernels that reach it

	pending []site // not yet in the above
}

// site is one call, and the function that makes it.
type site struct {
	bitcode.Call
	caller *global
}

// argument is what is passed for one parameter.
type argument struct {
	values   map[bitcode.Digest]bool // constants, and zero for anything computed
	spaces   map[int]bool
	integers []int64 // in link order
	other    bool    // something other than a constant integer
	// misleads is set, in the survey of the whole program, if some part passes
	// constants alone, and not all that the program does.
	misleads bool
}

const (
	computed     = 0
	unknownSpace = 0
	// anyLaunch is the launch of a kernel that states no bounds.
	anyLaunch = ` "amdgpu-flat-work-group-size"="1,1024"`
)

// survey collects the calls that some definitions make to functions that heed their callers.
func survey(reached []*global) map[*global]*callers {
	all := map[*global]*callers{}
	kernels := map[string][]*global{}
	for _, g := range reached {
		for _, call := range g.calls() {
			if callee := g.callee(call); callee.heedsCallers {
				if all[callee] == nil {
					all[callee] = &callers{shapes: map[shape]int{}, launches: map[string]bool{}}
				}
				all[callee].pending = append(all[callee].pending, site{call, g})
			}
		}
		if g.Kernel && g.heedsCallers {
			kernels[g.launch()] = append(kernels[g.launch()], g)
		}
	}
	for _, g := range reached {
		settle(all, g)
	}
	for launch, kernels := range kernels {
		for _, g := range closure(kernels, (*global).target) {
			if c := all[g]; c != nil {
				c.launches[launch] = true
			}
		}
	}
	return all
}

// settle adds up the calls of g, after those of its callers, whose arguments they may pass on.
func settle(all map[*global]*callers, g *global) {
	c := all[g]
	if c == nil || c.pending == nil {
		return
	}
	sites := c.pending
	c.pending = nil
	var arguments []argument // unseen by any call that g leads to itself
	for _, site := range sites {
		settle(all, site.caller)
		c.sites++
		c.shapes[site.shape(g, all[site.caller])]++
		c.resultUsed = c.resultUsed || !site.IgnoresResult
		for i, origin := range site.Arguments {
			if i == len(arguments) {
				arguments = append(arguments, argument{values: map[bitcode.Digest]bool{}, spaces: map[int]bool{}})
			}
			if from := site.passedOn(origin, all[site.caller]); from == nil {
				arguments[i].add(origin)
			} else {
				// The caller's stand-in serves a function that can have none.
				arguments[i].passOn(from, !origin.Derived && g.canStandIn())
			}
		}
	}
	c.arguments = arguments
}

// passedOn returns the argument of the caller's own calls that origin comes from; nil if none.
func (s site) passedOn(origin bitcode.Origin, from *callers) *argument {
	if from == nil || origin.Parameter == 0 || origin.Parameter > len(from.arguments) || !s.caller.copyable() {
		return nil
	}
	return &from.arguments[origin.Parameter-1]
}

func (a *argument) hasConstant() bool { return a != nil && (len(a.values) > 1 || !a.values[computed]) }

func (a *argument) add(origin bitcode.Origin) {
	a.values[origin.Constant], a.spaces[origin.Space] = true, true
	if a.other = a.other || !origin.IsInteger; origin.IsInteger {
		a.integers = append(a.integers, origin.Integer)
	}
}

// passOn adds a call that passes the caller's own argument: its values, or only where it points.
func (a *argument) passOn(from *argument, withValues bool) {
	maps.Copy(a.spaces, from.spaces)
	if !withValues {
		a.values[computed], a.other = true, true
		return
	}
	maps.Copy(a.values, from.values)
	least, most, isRange := from.span()
	if a.other = a.other || !isRange; isRange {
		a.integers = append(a.integers, least, most)
	}
}

// launch returns the bounds that a kernel hands down to its callees.
func (g *global) launch() string {
	return g.spellAttributes("amdgpu-flat-work-group-size", "amdgpu-waves-per-eu", "amdgpu-max-num-workgroups")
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

// commonLaunch is the launch of all the kernels that make the calls; empty if they differ.
func (c *callers) commonLaunch() string {
	if launches := slices.Collect(maps.Keys(c.launches)); len(launches) == 1 {
		return launches[0]
	}
	return ""
}

// misleadsOptimiser compares one part's calls of g with all, and marks the arguments at fault in all.
func (c *callers) misleadsOptimiser(all *callers, g *global) bool {
	misleads := !g.inlined && c.resultUsed != all.resultUsed || c.sites < all.sites && c.mayLeaveOneCall(g)
	// Inlining some calls may leave only those that pass a constant.
	mayLoseCalls := !g.inlined && !g.neverInlined() && g.canStandIn() && c.sites < all.sites
	for i, a := range c.arguments {
		if !a.values[computed] && len(a.values) != len(all.arguments[i].values) || mayLoseCalls && len(a.values) > 1 {
			misleads, all.arguments[i].misleads = true, true
		}
	}
	return misleads
}

// misleadsBackEnd says how one part's calls of g differ from all; empty if they do not.
func (c *callers) misleadsBackEnd(all *callers, g *global) string {
	if g.inlined {
		return ""
	}
	if !c.launches[anyLaunch] && len(c.launches) != len(all.launches) {
		return "under different launch bounds"
	}
	for i, a := range c.arguments {
		if a.space() != unknownSpace && len(all.arguments[i].spaces) > 1 {
			return "with pointers to different kinds of memory"
		}
	}
	return ""
}

// joinByCallers gives each part its stand-ins, or joins where none would do.
func (j *joiner) joinByCallers(parts []*part) {
	inLinkOrder := slices.Clone(j.reachable)
	slices.SortStableFunc(inLinkOrder, func(a, b *global) int { return a.module.index - b.module.index })
	all := survey(inLinkOrder)
	reasons := map[*global]string{}
	misled := make([]map[*global]bool, len(parts))
	for i, part := range parts {
		misled[i] = map[*global]bool{}
		for g, c := range survey(part.reached) {
			misled[i][g] = j.options.Inlines && c.misleadsOptimiser(all[g], g)
			if reasons[g] == "" {
				reasons[g] = c.misleadsBackEnd(all[g], g)
			}
			if reasons[g] == "" && j.options.Inlines && c.sites < all[g].sites && all[g].mayLeaveOneCall(g) {
				reasons[g] = "in ways of which all but one may be inlined"
			}
			if reasons[g] == "" && misled[i][g] && !g.canStandIn() {
				reasons[g] = "in different ways"
			}
		}
	}
	firstUser := map[*global]*module{}
	for i, part := range parts {
		for _, g := range part.reached {
			switch {
			case reasons[g] != "" && firstUser[g] != nil:
				j.join(firstUser[g], part.own[0], "both call %s, %s, and its code depends on all its callers", g.Name, reasons[g])
			case reasons[g] != "":
				firstUser[g] = part.own[0]
			case misled[i][g]:
				part.standIns = append(part.standIns, standIn{g, all[g]})
			}
		}
	}
}
