package members

import (
	"slices"

	"fatlink/internal/linkset"
)

func (m *model) restrictTo(choices []Choice) {
	m.allowed = make(map[memberID]bool, len(choices))
	for _, choice := range choices {
		m.allowed[memberID{choice.Member.Archive, choice.Member.Offset}] = true
	}
}

// takeRest adds the members that the linker took for reasons beyond the model,
// such as a call that first appears during LTO.
func (m *model) takeRest(choices []Choice) {
	for _, choice := range choices {
		if !m.loaded[choice.Member] {
			position := slices.IndexFunc(m.inputs, func(input linkset.Input) bool { return input.Archive == choice.Member.Archive })
			m.take(&linkset.Taken{Object: choice.Member, Position: position, Symbol: choice.Symbol, Referrer: choice.Referrer})
		}
	}
}

func (m *model) owner(name string) linkset.Owner {
	switch s := m.symbols[name]; {
	case s == nil:
	case s.object != nil:
		return linkset.Owner{Object: s.object, Weak: s.weak || s.state == common}
	case s.state == inShared && s.referenced:
		return linkset.Owner{Shared: s.shared}
	}
	return linkset.Owner{}
}

func (m *model) offersOf(name string) []linkset.Offer {
	var offers []linkset.Offer
	for o := range m.offersFor(m.symbol(name)) {
		id, _ := m.member(o)
		offers = append(offers, linkset.Offer{Position: int(o.position), Offset: id.offset})
	}
	return offers
}
