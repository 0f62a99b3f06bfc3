package parts

import (
	"slices"

	"fatlink/internal/bitcode"
)

// castStandIns gives one to each shared function whose callers differ between
// parts: from the start, or once they have been inlined and it has not.
func (r *rehearsal) castStandIns() {
	stems := map[string]bool{}
	for name := range r.whole {
		stems[stem(name)] = true
	}
	needs := map[*global]bool{}
	for _, callee := range r.unseenCalls() {
		needs[callee] = true
	}
	for _, g := range r.reachable {
		_, survives := r.whole[quote(g.Name)]
		needs[g] = needs[g] || survives && r.isShared(g) && g.canStandIn()
	}
	// A survivor that can have no stand-in is served by those of its callers.
	shields := map[*global]bool{}
	var shieldsSurvivor func(*global) bool
	shieldsSurvivor = func(g *global) bool {
		if _, known := shields[g]; !known {
			shields[g] = false // ends a cycle
			shields[g] = slices.ContainsFunc(g.calls(), func(call bitcode.Call) bool {
				callee := g.callee(call)
				return !needs[callee] && (stems[stem(quote(callee.Name))] || shieldsSurvivor(callee))
			})
		}
		return shields[g]
	}
	for _, p := range r.current {
		called := r.whole.reach(p)
		p.standIns = nil
		for _, g := range p.reached {
			if name := quote(g.Name); needs[g] {
				p.standIns = append(p.standIns, standIn{
					callee: g, all: r.calls[g], propagated: r.propagated[name],
					tailCalled: r.whole[name].TailCalled, lasts: called[name] || shieldsSurvivor(g),
				})
			}
		}
	}
}
