package parts

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"fatlink/internal/bitcode"
)

// maxClones is how many copies fitted to constant arguments LLVM allows for each
// function that it would fit. The allowance is pooled over a module, and goes to the best.
const maxClones = 3

// specialisedMark is in the name of each such copy.
const specialisedMark = ".specialized."

// specialisers returns the parts that use a function which is not inlined and
// has at least that many calls with a constant argument.
func (j *joiner) specialisers(calls int) []*part {
	if !j.options.inlines() {
		return nil
	}
	counts := map[*global]int{}
	for _, g := range j.reachable {
		for _, call := range g.calls() {
			if callee := g.callee(call); !callee.inlined && slices.ContainsFunc(call.Arguments, mayBeConstant(g)) {
				counts[callee]++
			}
		}
	}
	return slices.DeleteFunc(slices.Clone(j.current), func(p *part) bool {
		return !slices.ContainsFunc(p.reached, func(g *global) bool { return counts[g] >= calls })
	})
}

func mayBeConstant(caller *global) func(bitcode.Origin) bool {
	return func(origin bitcode.Origin) bool { return origin.IsConstant || origin.Parameter > 0 && !caller.Kernel }
}

// joinSpecialisers joins the parts that share a fitted copy, which can have no
// stand-in, and all who draw on the allowance if a trial may have used it up.
func (j *joiner) joinSpecialisers(trial Summary) {
	most := trial.mostSpecialised()
	if most == 0 {
		return
	}
	firstUser := map[string]*module{}
	for _, p := range j.current {
		for _, name := range slices.Sorted(maps.Keys(trial.reach(p))) {
			if strings.Contains(name, specialisedMark) {
				firstUser[name] = cmp.Or(firstUser[name], p.own[0])
				j.join(firstUser[name], p.own[0], "both call %s with constants that LLVM fits a copy to", stem(name))
			}
		}
	}
	if parts := j.specialisers(1); most >= maxClones {
		for _, p := range parts {
			j.join(parts[0].own[0], p.own[0], "both pass constants to functions, and LLVM has one allowance for fitting copies to them")
		}
	}
	j.settle()
}

// mostSpecialised returns the greatest number of copies of one function that LLVM has fitted to constants.
func (s Summary) mostSpecialised() (most int) {
	copies := map[string]int{}
	for name := range s {
		if original, _, isCopy := strings.Cut(name, specialisedMark); isCopy {
			copies[original]++
			most = max(most, copies[original])
		}
	}
	return most
}
