package parts

import (
	"strings"

	"fatlink/internal/bitcode"
)

// LTO fits a function to its callers: it inlines the only call, whatever the
// size, drops an argument that is always the same and a result that nobody takes,
// and budgets registers by the kernels' launch bounds. A batch sees only its own
// callers. So for a function that several parts share and that is not simply
// inlined, there are three cases:
//
//   - Each part's calls tell the optimiser what all calls together do. Nothing is needed.
//   - All calls together tell it nothing. The function is pinned, so that a part's tell it nothing either.
//   - Otherwise its users are joined.

// callers is what the calls of one function have to tell.
type callers struct {
	sites      map[*bitcode.Call]bool
	arguments  []map[bitcode.Digest]bool // the origins of each; see bitcode.Call
	resultUsed bool
	launches   map[string]bool // of the kernels that reach it
}

type callersOf map[*global]*callers

func (all callersOf) get(g *global) *callers {
	if all[g] == nil {
		all[g] = &callers{sites: map[*bitcode.Call]bool{}, launches: map[string]bool{}}
	}
	return all[g]
}

// survey collects the calls that some definitions make to functions that heed their callers.
func survey(reached []*global) callersOf {
	all := callersOf{}
	kernels := map[string][]*global{}
	for _, g := range reached {
		calls := g.calls()
		for i := range calls {
			if callee := g.callee(calls[i]); callee.heedsCallers {
				all.get(callee).add(&calls[i])
			}
		}
		if g.isKernel() && len(calls) > 0 {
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

func (c *callers) add(call *bitcode.Call) {
	c.sites[call], c.resultUsed = true, c.resultUsed || !call.IgnoresResult
	for i, origin := range call.Arguments {
		if i == len(c.arguments) {
			c.arguments = append(c.arguments, map[bitcode.Digest]bool{})
		}
		c.arguments[i][origin] = true
	}
}

// anyLaunch is the launch of a kernel that states no bounds.
const anyLaunch = "1,1024"

// launch returns the bounds that a kernel hands down to its callees.
func (g *global) launch() string {
	named := g.Attributes.Named
	return strings.TrimSpace(named["amdgpu-flat-work-group-size"] + " " + named["amdgpu-waves-per-eu"] + " " + named["amdgpu-max-num-workgroups"])
}

// differs says how the calls of g in one part mislead; all is those of every part.
func (c *callers) differs(all *callers, g *global) string {
	const computed = 0
	for i, origins := range c.arguments {
		if !origins[computed] && len(origins) != len(all.arguments[i]) {
			return "with different arguments"
		}
	}
	switch {
	case g.inlined:
	case len(c.sites) == 1 && len(all.sites) > 1 && !g.neverInlined():
		return "but one does so only once"
	case c.resultUsed != all.resultUsed:
		return "but one ignores the result"
	case !c.launches[anyLaunch] && len(c.launches) != len(all.launches):
		return "under different launch bounds"
	}
	return ""
}

// pinnable reports whether g is compiled for all its callers as it would be for unknown ones.
func (all *callers) pinnable(g *global) bool {
	for _, origins := range all.arguments {
		if len(origins) == 1 && !origins[0] {
			return false
		}
	}
	d := g.Definition
	return g.Linkage == bitcode.External && !d.PassesPointer && !d.IgnoresArgument && all.resultUsed && all.launches[anyLaunch]
}

// joinByCallers pins or joins for each function that some part would fit to its own calls.
func (j *joiner) joinByCallers(parts []*part) {
	all := survey(j.reachable)
	difference := map[*global]string{}
	for _, part := range parts {
		for g, c := range survey(part.reached) {
			if difference[g] == "" {
				difference[g] = c.differs(all[g], g)
			}
		}
	}
	firstUser := map[*global]*module{}
	for _, part := range parts {
		for _, g := range part.reached {
			switch {
			case difference[g] == "":
			case all[g].pinnable(g):
				part.pinned = append(part.pinned, g)
			case firstUser[g] == nil:
				firstUser[g] = part.own[0]
			default:
				j.join(firstUser[g], part.own[0], "both call %s, %s, and its code depends on all its callers", g.Name, difference[g])
			}
		}
	}
}
