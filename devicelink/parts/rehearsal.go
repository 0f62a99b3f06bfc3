package parts

import (
	"cmp"
	"slices"
	"strconv"

	"fatlink/internal/bitcode"
)

// LTO fits a function to its callers: it inlines an only call whatever its size,
// narrows each argument to what is passed, and budgets registers by the kernels'
// launch bounds. A batch sees only its own calls, so it is given a stand-in for
// the others. Whether that does is not for a model of LLVM to say. The parts that
// share functions are rehearsed together, in trials that stop short of the costly passes:
//
//  1. Propagation shows what all the calls of each function have in common.
//  2. The interprocedural passes show the code as the whole link would have it.
//  3. The same passes run with the stand-ins. Any code that comes out differently
//     joins the users of the likeliest stand-in, and this trial is repeated.

// Trial is one run of LLVM's optimiser that the plan depends on.
type Trial struct {
	Batch            // its input
	Purpose string   // in a few words
	Args    []string // further options of lld
	// Next takes the result. It returns the plan, or else another trial.
	Next func(Summary) (*Plan, *Trial)
}

// maxChecks bounds the runs with stand-ins. After that, all who need one are joined.
const maxChecks = 3

type rehearsal struct {
	*joiner
	cast              Batch // the same in every trial, so that LLVM numbers local names alike
	calls             map[*global]*callers
	propagated, whole Summary
	checks            int
}

func (j *joiner) rehearse() (*Plan, *Trial) {
	j.settle()
	contested := len(j.specialisers(maxClones+1)) > 0 && len(j.specialisers(1)) > 1
	cast := slices.DeleteFunc(slices.Clone(j.current), func(p *part) bool { return !slices.ContainsFunc(p.reached, j.isShared) })
	if contested {
		cast = append(cast, j.specialisers(1)...)
	}
	if plan := j.plan(); len(plan.Batches) == 0 || len(cast) == 0 || j.options.Level == 0 {
		return plan, nil
	}
	r := &rehearsal{joiner: j, cast: newBatch(cast, j.users), calls: j.survey()}
	return nil, &Trial{Batch: r.cast, Purpose: "follow arguments", Args: j.options.propagation(), Next: r.afterPropagation}
}

func (j *joiner) isShared(g *global) bool { return g.isCallable() && len(j.users[g]) > 1 }

func (r *rehearsal) afterPropagation(propagated Summary) (*Plan, *Trial) {
	r.propagated = propagated
	r.joinSpecialisers(propagated)
	if !slices.ContainsFunc(r.reachable, r.isShared) {
		return r.plan(), nil
	}
	return nil, &Trial{Batch: r.cast, Purpose: "rehearse", Args: r.options.interprocedural(), Next: func(whole Summary) (*Plan, *Trial) {
		r.whole = whole
		r.joinSpecialisers(whole)
		return r.check()
	}}
}

// check gives the parts their stand-ins, and returns the trial of those.
func (r *rehearsal) check() (*Plan, *Trial) {
	if r.castStandIns(); r.checks == maxChecks {
		r.joinAll()
	}
	batch := r.cast
	plan := r.plan()
	if batch.Callers = standInModule(r.current); batch.Callers == "" || len(plan.Batches) == 0 {
		return plan, nil
	}
	r.checks++
	return nil, &Trial{Batch: batch, Purpose: "check stand-ins " + strconv.Itoa(r.checks), Args: r.options.interprocedural(), Next: r.judge}
}

func (r *rehearsal) joinAll() {
	for _, g := range r.reachable {
		if r.isShared(g) {
			r.joinUsers(g, "and no stand-ins were found that leave their code as it is")
		}
	}
	r.settle()
}

// judge compares a run with the stand-ins to the one without.
func (r *rehearsal) judge(accompanied Summary) (*Plan, *Trial) {
	off := map[*part]bool{}
	for _, p := range r.current {
		for name := range r.whole.reach(p) {
			// A digest of zero is that of code which cannot be compared.
			if want, known := r.whole[name]; known && (want.Digest == 0 || want.Digest != accompanied[name].Digest) {
				off[p] = off[p] || len(p.standIns) > 0
			}
		}
	}
	joins := len(r.notes)
	for _, g := range r.suspects(off) {
		r.joinUsers(g, "and LLVM fits their code to all of its calls")
	}
	if len(r.notes) == joins {
		return r.plan(), nil
	}
	r.settle()
	return r.check()
}

// suspects returns, for each part that is off, those of the functions with a
// stand-in that have the greatest share of their users off.
func (r *rehearsal) suspects(off map[*part]bool) []*global {
	shares := map[*global]float64{}
	for _, p := range r.current {
		for _, s := range p.standIns {
			if off[p] {
				shares[s.callee]++
			}
		}
	}
	share := func(s standIn) float64 { return shares[s.callee] / float64(len(r.users[s.callee])) }
	suspected := map[*global]bool{}
	for _, p := range r.current {
		if !off[p] {
			continue
		}
		greatest := share(slices.MaxFunc(p.standIns, func(a, b standIn) int { return cmp.Compare(share(a), share(b)) }))
		for _, s := range p.standIns {
			suspected[s.callee] = suspected[s.callee] || share(s) == greatest
		}
	}
	return slices.DeleteFunc(slices.Clone(r.reachable), func(g *global) bool { return !suspected[g] })
}

// castStandIns gives one to each shared function whose callers differ between
// parts: from the start, or once they have been inlined and it has not.
func (r *rehearsal) castStandIns() {
	stems, tailCalled := map[string]bool{}, map[string]bool{}
	for name, s := range r.whole {
		stems[stem(name)] = true
		for _, callee := range s.TailCalls {
			tailCalled[callee] = true
		}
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
					tailCalled: tailCalled[name], lasts: called[name] || shieldsSurvivor(g),
				})
			}
		}
	}
}
