package parts

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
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
//
// Short functions with plain arguments need only the first.

// Trial is one run of LLVM's optimiser that the plan depends on.
type Trial struct {
	Batch            // its input
	Purpose string   // in a few words
	Args    []string // further options of lld
	// Next takes the result. It returns the plan, or else another trial.
	Next func(Summary) (*Plan, *Trial)
}

// maxChecks bounds the runs with stand-ins. After that, the users of every shared function are joined.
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
	if j.options.Level == 1 {
		// Constants are then left to a pass that folds them only if it meets their call before others.
		j.joinUsersWhere(j.isShared, "and at -O1 their code depends on the order of all its calls")
	}
	cast := slices.DeleteFunc(slices.Clone(j.current), func(p *part) bool { return !slices.ContainsFunc(p.reached, j.isShared) })
	if plan := j.plan(); len(plan.Batches) == 0 || len(cast) == 0 || j.options.Level == 0 {
		return plan, nil
	}
	r := &rehearsal{joiner: j, cast: newBatch(cast, j.users), calls: j.survey()}
	return nil, &Trial{Batch: r.cast, Purpose: "follow arguments", Args: []string{propagation}, Next: r.afterPropagation}
}

func (j *joiner) isShared(g *global) bool { return g.isCallable() && len(j.users[g]) > 1 }

func (r *rehearsal) afterPropagation(propagated Summary) (*Plan, *Trial) {
	r.propagated = propagated
	r.joinSpecialised(propagated)
	if !slices.ContainsFunc(r.reachable, r.needsCheck) {
		r.castStandIns()
		return r.plan(), nil
	}
	return nil, &Trial{Batch: r.cast, Purpose: "rehearse", Args: r.options.interprocedural(), Next: func(whole Summary) (*Plan, *Trial) {
		r.whole = whole
		r.joinSpecialised(whole)
		r.joinLastCalled()
		return r.check()
	}}
}

// joinSpecialised joins the users of each function of which a trial has made copies for
// constant arguments. A copy can have no stand-in, and all calls compete for a few of them.
func (r *rehearsal) joinSpecialised(trial Summary) {
	inputs, copied := map[string]bool{}, map[string]bool{}
	for _, g := range r.reachable {
		inputs[quote(g.Name)] = true
	}
	for name := range trial {
		if strings.Contains(name, ".specialized.") && !inputs[name] {
			copied[stem(name)] = true
		}
	}
	isCopied := func(g *global) bool { return r.isShared(g) && copied[stem(quote(g.Name))] }
	r.joinUsersWhere(isCopied, "of which LLVM makes copies for some constant arguments")
}

// joinLastCalled joins the users of each function that the inliner has left with one call.
// LLVM then does not unroll a loop around it, but would beside a stand-in's second call.
func (r *rehearsal) joinLastCalled() {
	calledOnce := map[string]bool{}
	for name, s := range r.whole {
		if s.Calls == 1 {
			calledOnce[stem(name)] = true
		}
	}
	hasLastCall := func(g *global) bool { return r.isShared(g) && calledOnce[stem(quote(g.Name))] && !g.neverInlined() }
	r.joinUsersWhere(hasLastCall, "of whose calls all but one are inlined")
}

// needsCheck is false for a function that is sure to be inlined, and whose callers
// can tell it nothing before then but what the propagation has shown.
func (r *rehearsal) needsCheck(g *global) bool {
	if !r.isShared(g) {
		return false
	}
	// LLVM passes the contents of variables in place of pointers to them, and follows those too.
	pointsToVariables := func(a argument) bool { return !a.spaces[unknownSpace] }
	return !g.inlined || !r.options.reportsRanges() || slices.ContainsFunc(r.calls[g].arguments, pointsToVariables)
}

// check gives the parts their stand-ins, and returns the trial of those.
func (r *rehearsal) check() (*Plan, *Trial) {
	if r.castStandIns(); r.checks == maxChecks {
		r.joinUsersWhere(r.isShared, "and no stand-ins were found that leave their code as it is")
	}
	batch := r.cast
	plan := r.plan()
	if batch.Callers = standInModule(r.current); batch.Callers == "" || len(plan.Batches) == 0 {
		return plan, nil
	}
	r.checks++
	return nil, &Trial{Batch: batch, Purpose: "check stand-ins " + strconv.Itoa(r.checks), Args: r.options.interprocedural(), Next: r.judge}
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
	suspected := r.suspects(off)
	if !r.joinUsersWhere(func(g *global) bool { return suspected[g] }, "and LLVM fits their code to all of its calls") {
		return r.plan(), nil
	}
	return r.check()
}

// suspects returns, for each part that is off, those of the functions with a
// stand-in that have the greatest share of their users off.
func (r *rehearsal) suspects(off map[*part]bool) map[*global]bool {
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
	return suspected
}
