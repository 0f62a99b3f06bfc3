package members

import (
	"iter"
	"strings"

	"fatlink/internal/ar"
	"fatlink/internal/diag"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// offer is a definition held out by an archive's index or a shared library.
type offer struct {
	position int32 // of the input
	entry    int32 // in its library's symbols
	next     int32 // the symbol's next offer, in line order
}

// library is an archive or a shared library, however often the line names it.
// An archive's index is entered whole. A shared library is only asked about the
// symbols that the link refers to, and symbols grows as it is.
type library struct {
	symbols []*symbol
	index   []ar.IndexEntry // parallel to symbols

	shared      *linkset.Shared
	definitions []*symtab.Symbol // parallel to symbols
	needs       []symtab.Symbol
	positions   []int32
	entered     bool
}

// maxOffers bounds the entries of all indexes, an archive counting each time that it is named.
const maxOffers = 100_000_000

func (m *model) readLibraries() error {
	m.libraries = make([]*library, len(m.inputs))
	read, indexed, offered := map[linkset.Input]*library{}, 0, 0
	for position, input := range m.inputs {
		key := linkset.Input{Archive: input.Archive, Shared: input.Shared}
		if key == (linkset.Input{}) {
			continue
		}
		if read[key] == nil {
			lib, err := m.readLibrary(input)
			if err != nil {
				return err
			}
			read[key], indexed = lib, indexed+len(lib.index)
		}
		m.libraries[position] = read[key]
		read[key].positions = append(read[key].positions, int32(position))
		if offered += len(read[key].index); offered > maxOffers {
			return diag.Errorf(input.Path(), "the archives on the line pass the limit of %d symbols, repeats included", maxOffers).
				WithFix("name each archive once, between --start-group and --end-group")
		}
	}

	m.symbols = make(map[string]*symbol, indexed)
	m.offers = make([]offer, 1, 2*indexed+1)
	// Backwards, so that each offer belongs at the head of its symbol's list.
	for position := len(m.inputs) - 1; position >= 0; position-- {
		if m.inputs[position].Archive != nil {
			m.offerIndex(position, m.libraries[position])
		}
	}
	return nil
}

func (m *model) readLibrary(input linkset.Input) (lib *library, err error) {
	lib = &library{shared: input.Shared}
	if input.Archive != nil {
		lib.index, err = input.Archive.Index(m.ctx)
		return lib, err
	}
	m.shared = append(m.shared, lib)
	lib.needs, err = input.Shared.References(m.Linker.Rules.IgnoresVersions)
	return lib, err
}

func (m *model) offerIndex(position int, lib *library) {
	if lib.symbols == nil {
		lib.symbols = make([]*symbol, len(lib.index))
		for i, entry := range lib.index {
			lib.symbols[i] = m.symbol(plainName(entry.Symbol))
		}
	}
	for entry := len(lib.symbols) - 1; entry >= 0; entry-- {
		m.addOffer(lib.symbols[entry], offer{position: int32(position), entry: int32(entry)})
	}
}

func (m *model) addOffer(s *symbol, o offer) {
	m.offers = append(m.offers, o)
	link := &s.firstOffer
	for *link != 0 && m.offers[*link].position < o.position {
		link = &m.offers[*link].next
	}
	m.offers[len(m.offers)-1].next, *link = *link, int32(len(m.offers)-1)
}

// lookUp brings a symbol up to date with the shared libraries, when it first matters.
func (m *model) lookUp(s *symbol) {
	if s.lookedUp {
		return
	}
	s.lookedUp = true
	for _, lib := range m.shared {
		definition := lib.shared.Definition(s.name)
		if definition == nil {
			continue
		}
		for _, position := range lib.positions {
			m.addOffer(s, offer{position: position, entry: int32(len(lib.symbols))})
		}
		lib.symbols, lib.definitions = append(lib.symbols, s), append(lib.definitions, definition)
		if lib.entered {
			s.defineIn(lib.shared)
		}
	}
}

// plainName is the name that a definition answers to: s@@V is the default s.
func plainName(name string) string {
	plain, _, _ := strings.Cut(name, "@@")
	return plain
}

func (m *model) symbol(name string) *symbol {
	s := m.symbols[name]
	if s == nil {
		if len(m.spare) == 0 {
			m.spare = make([]symbol, 256)
		}
		s, m.spare = &m.spare[0], m.spare[1:]
		s.name, m.symbols[name] = name, s
	}
	return s
}

func (m *model) offersFor(s *symbol) iter.Seq[offer] {
	return func(yield func(offer) bool) {
		m.lookUp(s)
		for at := s.firstOffer; at != 0; at = m.offers[at].next {
			if !yield(m.offers[at]) {
				return
			}
		}
	}
}
