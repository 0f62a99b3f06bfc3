package members

import (
	"cmp"
	"context"
	"iter"

	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// state is how far a symbol has got. A later state is never given up for an earlier one.
type state uint8

const (
	unknown state = iota // not mentioned, or only by a weak reference
	undefined
	inShared
	common
	defined
)

type symbol struct {
	name       string
	state      state
	weak       bool // the definition is
	hidden     bool // a reference is, so that no shared library will do
	referenced bool
	lookedUp   bool   // in the shared libraries
	referrer   string // the first to need it
	object     *linkset.Taken
	shared     *linkset.Shared
	firstOffer int32 // in model.offers; 0 if there is none
}

type memberID struct {
	archive *linkset.Archive
	offset  int64
}

// model is the symbol table that the three ways of extraction share. The first
// error sticks, and ends all further loading.
type model struct {
	ctx context.Context //nolint:containedctx // a model lives for one call
	*Link
	inputs    []linkset.Input
	libraries []*library // by position
	shared    []*library // each once, in line order

	symbols map[string]*symbol
	spare   []symbol
	offers  []offer

	taken   []*linkset.Taken
	loaded  map[*linkset.Object]bool
	members map[memberID]bool // those loaded
	allowed map[memberID]bool // nil allows all
	err     error
}

func newModel(ctx context.Context, l *Link) (*model, error) {
	m := &model{
		ctx: ctx, Link: l, inputs: l.Resolved.Inputs,
		loaded: map[*linkset.Object]bool{}, members: map[memberID]bool{},
	}
	return m, m.readLibraries()
}

// member is the archive member behind an offer, and whether it may be loaded.
func (m *model) member(o offer) (memberID, bool) {
	archive := m.inputs[o.position].Archive
	if archive == nil {
		return memberID{}, false
	}
	id := memberID{archive, m.libraries[o.position].index[o.entry].Offset}
	return id, m.allowed == nil || m.allowed[id]
}

// peek reads the definition behind an archive's offer, without taking the member.
func (m *model) peek(o offer) *symtab.Symbol {
	entry := m.libraries[o.position].index[o.entry]
	member, err := m.inputs[o.position].Archive.Member(entry.Offset)
	if m.fail(err) {
		return nil
	}
	return member.Definition(entry.Symbol)
}

func (m *model) fail(err error) bool {
	m.err = cmp.Or(m.err, err)
	return m.err != nil
}

// extract takes the member behind an offer, and returns nil if there is nothing to take.
func (m *model) extract(o offer, s *symbol) *linkset.Taken {
	id, allowed := m.member(o)
	if !allowed || m.members[id] || m.fail(m.ctx.Err()) {
		return nil
	}
	member, err := id.archive.Member(id.offset)
	if m.fail(err) {
		return nil
	}
	name := m.libraries[o.position].index[o.entry].Symbol
	return m.take(&linkset.Taken{Object: member, Position: int(o.position), Symbol: name, Referrer: s.referrer})
}

// eager lists what an input loads without being asked: itself, or a whole archive.
func (m *model) eager(position int) []*linkset.Taken {
	input := m.inputs[position]
	var objects []*linkset.Object
	switch {
	case input.Object != nil:
		objects = []*linkset.Object{input.Object}
	case input.Whole:
		var err error
		objects, err = input.Archive.Members(m.ctx)
		m.fail(err)
	}
	var eager []*linkset.Taken
	for _, object := range objects {
		if m.err == nil && !m.loaded[object] {
			eager = append(eager, &linkset.Taken{Object: object, Position: position, Whole: input.Whole})
		}
	}
	return eager
}

// take loads an object and enters its definitions. Its references are for the caller.
func (m *model) take(t *linkset.Taken) *linkset.Taken {
	m.taken = append(m.taken, t)
	m.loaded[t.Object] = true
	if t.Archive != nil {
		m.members[memberID{t.Archive, t.Offset}] = true
	}
	symbols, err := t.Symbols()
	m.fail(err)
	for i := range symbols {
		if symbols[i].State != symtab.Undefined {
			m.define(t, &symbols[i])
		}
	}
	return t
}

// define lets a strong definition beat a COMMON one, and that a weak one.
func (m *model) define(t *linkset.Taken, definition *symtab.Symbol) {
	s := m.symbol(plainName(definition.Name))
	switch {
	case definition.State == symtab.Common:
		if s.state < common || s.weak {
			s.state, s.weak, s.object = common, false, t
			s.referrer = cmp.Or(s.referrer, t.Name())
		}
	case s.state < common, !definition.Weak && (s.weak || s.state == common):
		s.state, s.weak, s.object = defined, definition.Weak, t
	}
}

// refer enters a reference, and reports whether it left the symbol undefined.
func (m *model) refer(s *symbol, reference *symtab.Symbol, referrer string) bool {
	m.lookUp(s)
	s.referenced = true
	if reference.Hidden {
		if s.hidden = true; s.state == inShared {
			s.state = unknown
		}
	}
	if reference.Weak {
		return false
	}
	s.referrer = cmp.Or(s.referrer, referrer)
	s.state = max(s.state, undefined)
	return s.state == undefined
}

// defineShared enters a shared library's definitions, those not yet asked for included.
func (m *model) defineShared(position int) {
	lib := m.libraries[position]
	lib.entered = true
	for _, s := range lib.symbols {
		s.defineIn(lib.shared)
	}
}

func (s *symbol) defineIn(shared *linkset.Shared) {
	if s.state < inShared && !s.hidden {
		s.state, s.shared = inShared, shared
	}
}

func (m *model) defineNames(names *linkset.Names) {
	for _, name := range names.Defines {
		s := m.symbol(name)
		s.state, s.weak, s.object = defined, false, nil
	}
}

// references lists the undefined symbols among a file's.
func references(symbols []symtab.Symbol) iter.Seq[*symtab.Symbol] {
	return func(yield func(*symtab.Symbol) bool) {
		for i := range symbols {
			if symbols[i].State == symtab.Undefined && !yield(&symbols[i]) {
				return
			}
		}
	}
}

// wrapper renames references as --wrap does.
func (m *model) wrapper() func(name string) string {
	renamed := map[string]string{}
	for _, name := range m.Line.Values("wrap") {
		renamed[name], renamed["__real_"+name] = "__wrap_"+name, name
	}
	return func(name string) string { return cmp.Or(renamed[name], name) }
}

// initialises reports whether an offer would replace a COMMON symbol with real data.
func (m *model) initialises(o offer) bool {
	definition := m.peek(o)
	return definition != nil && definition.State == symtab.Defined && !definition.Weak && !definition.Function
}

func (m *model) byPosition(a, b *linkset.Taken) int {
	return cmp.Or(cmp.Compare(a.Position, b.Position), cmp.Compare(a.Offset, b.Offset))
}
