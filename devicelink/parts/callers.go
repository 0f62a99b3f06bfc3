package parts

import (
	"slices"
	"strings"

	"fatlink/internal/bitcode"
)

// LTO fits a function to its callers, and a batch sees only its own. This file
// finds the shared functions for which that matters.
//
// The optimiser inlines a function's only call whatever its size, narrows an
// argument to the values that are passed, and drops a result that nobody takes.
// For these, a batch is given stand-ins for the other calls; see standins.go.
//
// The back end budgets a function's registers by the launch bounds of the kernels
// that reach it, and infers the address spaces of its pointers. Stand-ins are
// gone by then, so parts that differ in these are joined.

// callers is what the calls of one function have to tell.
type callers struct {
	sites      int
	arguments  []argument
	resultUsed bool
	launches   map[string]bool // of the kernels that reach it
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
	anyLaunch = "1,1024"
)

// survey collects the calls that some definitions make to functions that heed their callers.
func survey(reached []*global) map[*global]*callers {
	all := map[*global]*callers{}
	kernels := map[string][]*global{}
	for _, g := range reached {
		for _, call := range g.calls() {
			if callee := g.callee(call); callee.heedsCallers {
				if all[callee] == nil {
					all[callee] = &callers{launches: map[string]bool{}}
				}
				all[callee].add(call)
			}
		}
		if g.Kernel && g.heedsCallers {
			kernels[g.launch()] = append(kernels[g.launch()], g)
		}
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

func (c *callers) add(call bitcode.Call) {
	c.sites++
	c.resultUsed = c.resultUsed || !call.IgnoresResult
	for i, origin := range call.Arguments {
		if i == len(c.arguments) {
			c.arguments = append(c.arguments, argument{values: map[bitcode.Digest]bool{}, spaces: map[int]bool{}})
		}
		a := &c.arguments[i]
		a.values[origin.Constant], a.spaces[origin.Space] = true, true
		if a.other = a.other || !origin.IsInteger; origin.IsInteger {
			a.integers = append(a.integers, origin.Integer)
		}
	}
}

// launch returns the bounds that a kernel hands down to its callees.
func (g *global) launch() string {
	named := g.Attributes.Named
	return strings.TrimSpace(strings.Join([]string{
		named["amdgpu-flat-work-group-size"], named["amdgpu-waves-per-eu"], named["amdgpu-max-num-workgroups"],
	}, " "))
}

// misleadsOptimiser compares one part's calls of g with all, and marks the arguments at fault in all.
func (c *callers) misleadsOptimiser(all *callers, g *global) bool {
	misleads := !g.inlined && (c.resultUsed != all.resultUsed || c.sites == 1 && all.sites > 1 && !g.neverInlined())
	for i, a := range c.arguments {
		if !a.values[computed] && len(a.values) != len(all.arguments[i].values) {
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
		if len(a.spaces) == 1 && !a.spaces[unknownSpace] && len(all.arguments[i].spaces) > 1 {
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
