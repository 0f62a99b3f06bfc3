package members

import (
	"fatlink/hostlink/ldline"
	"fatlink/internal/linkset"
	"fatlink/internal/symtab"
)

// lazy models lld. It goes left to right too, but remembers the first member to
// offer each symbol, and a later reference takes that member at once, depth first.
type lazy struct {
	*model
	reached       offer // offers before this one have been seen
	fortranCommon bool
}

func (z *lazy) run() {
	z.fortranCommon = z.Line.Enabled("fortran-common")
	for name, referrer := range z.forced() {
		z.need(name, &symtab.Symbol{}, referrer)
	}
	for position := range z.inputs {
		z.visit(position)
	}
	z.reached = offer{position: int32(len(z.inputs))}

	if entry := z.entry(); entry != "" {
		z.need(entry, &symtab.Symbol{}, "the entry point")
	}
	for _, pattern := range z.Line.Values("undefined-glob") {
		for _, name := range z.offeredMatching(pattern) {
			z.need(name, &symtab.Symbol{}, "--undefined-glob")
		}
	}
	// lld renames references only after it has resolved them under their own names.
	for _, name := range z.Line.Values("wrap") {
		if z.symbols[name] == nil && z.offersOf(name) == nil {
			continue
		}
		z.need("__wrap_"+name, &symtab.Symbol{}, "--wrap")
		if z.symbols["__real_"+name] != nil {
			z.need(name, &symtab.Symbol{}, "--wrap")
		}
	}
}

func (z *lazy) visit(position int) {
	input := z.inputs[position]
	z.reached = offer{position: int32(position)}
	for _, t := range z.eager(position) {
		z.follow(z.take(t))
	}
	switch {
	case input.Archive != nil:
		for entry, s := range z.libraries[position].symbols {
			z.reached.entry = int32(entry)
			if s.state == undefined || s.state == common && z.fortranCommon && z.initialises(z.reached) {
				z.follow(z.extract(z.reached, s))
			}
		}
	case input.Shared != nil:
		z.defineShared(position)
		for reference := range references(z.libraries[position].needs) {
			z.need(reference.Name, reference, input.Shared.Path)
		}
	case input.Names != nil:
		for _, name := range input.Names.Needs {
			z.need(name, &symtab.Symbol{}, input.Names.Source)
		}
		z.defineNames(input.Names)
	}
}

func (z *lazy) follow(t *linkset.Taken) {
	if t == nil {
		return
	}
	symbols, _ := t.Symbols() // take has seen the error
	for reference := range references(symbols) {
		z.need(reference.Name, reference, t.Name())
	}
}

func (z *lazy) need(name string, reference *symtab.Symbol, referrer string) {
	s := z.symbol(name)
	if !z.refer(s, reference, referrer) {
		return
	}
	for o := range z.offersFor(s) {
		if o.position > z.reached.position || o.position == z.reached.position && o.entry >= z.reached.entry {
			return
		}
		if _, allowed := z.member(o); allowed {
			z.follow(z.extract(o, s))
			return
		}
	}
}

// offeredMatching lists the archives' symbols that match a glob, in line order.
func (m *model) offeredMatching(pattern string) []string {
	var names []string
	for _, lib := range m.libraries {
		if lib == nil {
			continue
		}
		for _, entry := range lib.index {
			if ldline.Match(pattern, entry.Symbol) {
				names = append(names, entry.Symbol)
			}
		}
	}
	return names
}
