package members

import (
	"cmp"

	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// ranked models mold. It gives each symbol one owner among all the files of the
// line, and then follows references from the plain objects to those owners.
type ranked struct {
	*model
	wrap    func(string) string
	claims  map[*symbol]rank // the plain objects' definitions
	settled map[*symbol]bool
	pending []*linkset.Taken
	live    map[*linkset.Shared]bool
}

// rank orders the definitions of a symbol: the lowest owns it.
type rank struct {
	class    int
	position int
}

func (r rank) beats(other rank) bool {
	return cmp.Or(cmp.Compare(r.class, other.class), cmp.Compare(r.position, other.position)) < 0
}

// The classes of definitions, best first.
const (
	strongObject = iota
	weakObject
	strongDefinition
	weakDefinition
	commonObject
	commonMember
	noDefinition
)

func (k *ranked) rankOf(definition *symtab.Symbol, position int, plain bool) rank {
	class := strongDefinition
	switch {
	case definition == nil:
		class = noDefinition
	case definition.State == symtab.Common && plain:
		class = commonObject
	case definition.State == symtab.Common:
		class = commonMember
	case plain && k.Linker.Rules.ObjectsOutrankMembers && definition.Weak:
		class = weakObject
	case plain && k.Linker.Rules.ObjectsOutrankMembers:
		class = strongObject
	case definition.Weak:
		class = weakDefinition
	}
	return rank{class, position}
}

func (k *ranked) run() {
	k.wrap, k.claims, k.settled, k.live = k.wrapper(), map[*symbol]rank{}, map[*symbol]bool{}, map[*linkset.Shared]bool{}
	for position, input := range k.inputs {
		for _, t := range k.eager(position) {
			k.claim(k.take(t))
		}
		if input.Names != nil {
			k.defineNames(input.Names)
			for _, name := range input.Names.Defines {
				k.settled[k.symbol(name)] = true
			}
		}
	}
	for name, referrer := range k.forced() {
		k.need(name, &symtab.Symbol{}, referrer)
	}
	k.need(k.entry(), &symtab.Symbol{}, "the entry point")
	for _, pattern := range k.Line.Values("undefined-glob") {
		for _, name := range k.offeredMatching(pattern) {
			k.need(name, &symtab.Symbol{}, "--undefined-glob")
		}
	}
	for position, input := range k.inputs {
		switch {
		case input.Shared != nil && !input.AsNeeded:
			k.enliven(position)
		case input.Names != nil:
			for _, name := range input.Names.Needs {
				k.need(name, &symtab.Symbol{}, input.Names.Source)
			}
		}
	}
	for i := 0; i < len(k.pending); i++ {
		k.follow(k.pending[i])
	}
}

func (k *ranked) claim(t *linkset.Taken) {
	k.pending = append(k.pending, t)
	symbols, _ := t.Symbols() // take has seen the error
	for i := range symbols {
		if symbols[i].State == symtab.Undefined {
			continue
		}
		s, claim := k.symbol(plainName(symbols[i].Name)), k.rankOf(&symbols[i], t.Position, true)
		if best, claimed := k.claims[s]; !claimed || claim.beats(best) {
			k.claims[s] = claim
		}
	}
}

func (k *ranked) follow(t *linkset.Taken) {
	symbols, _ := t.Symbols()
	for i := range symbols {
		switch s := &symbols[i]; s.State {
		case symtab.Undefined:
			k.need(k.wrap(s.Name), s, t.Name())
		case symtab.Common:
			k.settle(k.symbol(s.Name), commonObject)
		case symtab.Defined:
		}
	}
}

func (k *ranked) enliven(position int) {
	shared := k.inputs[position].Shared
	if k.live[shared] {
		return
	}
	k.live[shared] = true
	k.defineShared(position)
	for reference := range references(k.libraries[position].needs) {
		k.need(reference.Name, reference, shared.Path)
	}
}

func (k *ranked) need(name string, reference *symtab.Symbol, referrer string) {
	s := k.symbol(name)
	if k.refer(s, reference, referrer); !reference.Weak {
		k.settle(s, noDefinition)
	}
}

// settle brings in the symbol's owner, if it is of a better class than limit.
func (k *ranked) settle(s *symbol, limit int) {
	if k.lookUp(s); k.settled[s] || s.firstOffer == 0 {
		return
	}
	best, winner := rank{class: limit, position: -1}, offer{position: -1}
	if claim, claimed := k.claims[s]; claimed && claim.beats(best) {
		best = claim
	}
	for o := range k.offersFor(s) {
		// Reading a member is the cost here, so stop once no later offer can win.
		if !(rank{strongDefinition, int(o.position)}).beats(best) {
			break
		}
		if r := k.rankOf(k.definitionBehind(o, s), int(o.position), false); r.beats(best) {
			best, winner = r, o
		}
	}
	k.settled[s] = limit == noDefinition || winner.position >= 0
	switch {
	case winner.position < 0:
	case k.inputs[winner.position].Shared != nil:
		k.enliven(int(winner.position))
	default:
		if t := k.extract(winner, s); t != nil {
			k.pending = append(k.pending, t)
		}
	}
}

func (k *ranked) definitionBehind(o offer, s *symbol) *symtab.Symbol {
	if k.inputs[o.position].Shared != nil && !s.hidden {
		return k.libraries[o.position].definitions[o.entry]
	}
	switch id, allowed := k.member(o); {
	case !allowed:
		return nil
	case s.state == defined && s.object != nil && id == (memberID{s.object.Archive, s.object.Offset}):
		return &symtab.Symbol{State: symtab.Defined, Weak: s.weak} // with no search of a large member's table
	}
	return k.peek(o)
}
