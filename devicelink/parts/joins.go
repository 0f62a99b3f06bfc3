package parts

import (
	"fmt"
	"slices"

	"fatlink/internal/bitcode"
)

// joiner merges modules into parts, and records why.
type joiner struct {
	*program
	notes []string
	// behind has, for each global that leads to any bond, the nearest.
	behind map[*global]*bond
	// These are as settle last left them.
	current []*part
	users   map[*global][]*part // the parts that reach each definition
}

func (m *module) first() *module {
	for m.joined != nil {
		if m.joined.joined != nil {
			m.joined = m.joined.joined
		}
		m = m.joined
	}
	return m
}

func (j *joiner) join(a, b *module, reason string, args ...any) {
	x, y := a.first(), b.first()
	if x == y {
		return
	}
	if x.index > y.index {
		x, y = y, x
	}
	y.joined = x
	j.notes = append(j.notes, fmt.Sprintf("%s joins %s: ", b.name, a.name)+fmt.Sprintf(reason, args...))
}

// joinUsers joins all the parts that reach g.
func (j *joiner) joinUsers(g *global, reason string) {
	for _, user := range j.users[g] {
		j.join(j.users[g][0].own[0], user.own[0], "both call %s, %s", g.Name, reason)
	}
}

// joinUsersWhere joins the users of each chosen function. It reports whether any
// were apart; if none were, the parts and their stand-ins stay as they are.
func (j *joiner) joinUsersWhere(chosen func(*global) bool, reason string) bool {
	joins := len(j.notes)
	for _, g := range j.reachable {
		if chosen(g) {
			j.joinUsers(g, reason)
		}
	}
	if len(j.notes) == joins {
		return false
	}
	j.settle()
	return true
}

// settle brings the parts up to date with the joins, and makes those that follow from them.
func (j *joiner) settle() {
	for changed := true; changed; {
		joins := len(j.notes)
		j.current, j.users = j.parts(), map[*global][]*part{}
		for _, part := range j.current {
			for _, g := range part.reached {
				j.users[g] = append(j.users[g], part)
			}
		}
		j.joinUnlendable(j.current)
		changed = j.escort() || len(j.notes) > joins
	}
}

// escort has all users of a function that can have no stand-in, such as a static
// one, take all its callers along. It reports whether any part has grown.
func (j *joiner) escort() (grown bool) {
	for caller, callee := range j.unseenCalls() {
		switch {
		case callee.canStandIn():
		case j.behind[caller] != nil:
			j.joinUsers(callee, "which no stand-in can call, and one does so through "+caller.Name)
		default:
			for _, user := range j.users[callee] {
				if m := user.own[0]; !slices.Contains(m.escorts, caller) {
					m.escorts, grown = append(m.escorts, caller), true
				}
			}
		}
	}
	return grown
}

// A bond is something that all its users must be in one part for. It is a
// global that cannot be copied, or a decision that LLVM takes once for a module.
type bond struct {
	reason string
	owner  *module // the first user found
}

// bonds returns the bonds that each global is itself subject to.
func (j *joiner) bonds() map[*global][]*bond {
	// The back end lays out the LDS that functions use, and numbers the kernels
	// that reach it, for all kernels at once.
	lds := &bond{reason: "both use LDS outside a kernel's own body"}
	// A kernel whose callees are unknown reserves as many registers as the
	// hungriest function of its module.
	registers := &bond{}
	if i := slices.IndexFunc(j.reachable, (*global).hasUnknownCallees); i >= 0 {
		registers.reason = fmt.Sprintf("%s makes indirect or mutually recursive calls, and so depends on every function that is not inlined", j.reachable[i].Name)
		if j.reachable[i].listsConstructors() {
			registers.reason = "one kernel runs all constructors, and it depends on every function that is not inlined"
		}
	}
	bonds := map[*global][]*bond{}
	for _, g := range j.reachable {
		if !g.copyable() {
			bonds[g] = append(bonds[g], &bond{reason: "both use " + g.describe()})
		}
		if g.isCallable() && g.usesLDS() {
			bonds[g] = append(bonds[g], lds)
		}
		if survives := g.isCallable() && (!g.inlined || !g.copyable()); registers.reason != "" && (survives || g.hasUnknownCallees()) {
			bonds[g] = append(bonds[g], registers)
		}
	}
	return bonds
}

func (g *global) hasUnknownCallees() bool {
	return g.inCycle || g.listsConstructors() || g.Definition != nil && g.Definition.CallsIndirectly
}

func (g *global) usesLDS() bool {
	for used := range g.uses() {
		if used.isLDS() {
			return true
		}
	}
	return false
}

// describe says why g cannot be copied.
func (g *global) describe() string {
	switch {
	case g.isLDS():
		return "the LDS variable " + g.Name
	case g.Kind == bitcode.Variable && !g.Constant:
		return "the variable " + g.Name
	case g.kept:
		return g.Name + ", which the image exports or must keep"
	}
	return g.Name + ", whose address is taken"
}

// joinBySharing joins modules whose roots reach the same bond. Each global is
// visited once: whoever comes second shares all that lies behind it.
func (j *joiner) joinBySharing() {
	bonds := j.bonds()
	j.behind = j.bondsBehind(bonds)
	visitor := map[*global]*module{}
	for _, m := range j.modules {
		for pending := slices.Clone(m.roots); len(pending) > 0; pending = pending[1:] {
			g := pending[0]
			if j.behind[g] == nil {
				continue
			}
			if earlier := visitor[g]; earlier != nil {
				j.join(earlier, m, "%s", j.behind[g].reason)
				continue
			}
			visitor[g] = m
			for _, b := range bonds[g] {
				if b.owner == nil {
					b.owner = m
				}
				j.join(b.owner, m, "%s", b.reason)
			}
			for used := range g.uses() {
				pending = append(pending, used.target())
			}
		}
	}
}

// bondsBehind returns, for each global that leads to any bond, the nearest.
func (j *joiner) bondsBehind(bonds map[*global][]*bond) map[*global]*bond {
	behind, users := map[*global]*bond{}, map[*global][]*global{}
	var pending []*global
	for _, g := range j.reachable {
		for used := range g.uses() {
			users[used.target()] = append(users[used.target()], g)
		}
		if own := bonds[g]; own != nil {
			behind[g], pending = own[0], append(pending, g)
		}
	}
	for ; len(pending) > 0; pending = pending[1:] {
		for _, user := range users[pending[0]] {
			if behind[user] == nil {
				behind[user], pending = behind[pending[0]], append(pending, user)
			}
		}
	}
	return behind
}

// joinUnlendable joins each borrower to a lender that it would emit a piece of.
func (j *joiner) joinUnlendable(parts []*part) {
	for _, part := range parts {
		for _, lender := range part.borrowed {
			if lender.unlendable != "" {
				j.join(lender, part.own[0], "it needs code that cannot be linked without %s", lender.unlendable)
			}
		}
	}
}
