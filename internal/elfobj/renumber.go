package elfobj

import (
	"debug/elf"
	"encoding/binary"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// sectionAddrsig lists, as ULEB128 numbers, the symbols whose addresses matter.
const sectionAddrsig elf.SectionType = 0x6fff4c03

// sectionCREL holds relocations in LLVM's compact form.
const sectionCREL elf.SectionType = 0x40000014

// gone is the new number of a section or symbol that was removed.
const gone = ^uint32(0)

// renumbering keeps a file's cross-references right while sections are removed.
type renumbering struct {
	file        *File
	output      *output
	removed     []bool                    // by section
	symbols     []Symbol                  // nil until they have to change
	relocations map[*Section][]Relocation // those that differ from the file's
}

func (r *renumbering) readSymbols() (err error) {
	if r.symbols == nil {
		r.symbols, err = r.file.Symbols(elf.SHT_SYMTAB)
	}
	return err
}

func (r *renumbering) readRelocations(s *Section) ([]Relocation, error) {
	if relocations, ok := r.relocations[s]; ok {
		return slices.Clone(relocations), nil
	}
	return r.file.Relocations(s)
}

// infoIsSection reports whether sh_info holds a section index.
func (s *Section) infoIsSection() bool {
	return s.HoldsRelocations() || s.Type == sectionCREL || s.Flags&elf.SHF_INFO_LINK != 0
}

func (r *renumbering) isRemoved(index uint32) bool {
	return uint64(index) < uint64(len(r.removed)) && r.removed[index]
}

func (r *renumbering) removeSections() error {
	groups, err := r.removeDependents()
	if err != nil {
		return err
	}
	numbers := r.sectionNumbers()
	renumber := func(index uint32) uint32 {
		if uint64(index) >= uint64(len(numbers)) || numbers[index] == gone {
			return 0
		}
		return numbers[index]
	}
	if err := r.moveSymbols(numbers); err != nil {
		return err
	}
	for index, words := range groups {
		e := encoder{Header: r.file.Header}
		e.u32(words[0]) // the group's flags
		for _, member := range words[1:] {
			e.u32(renumber(member))
		}
		r.output.sections[index].setContents(span.Of(e.out))
	}
	kept, fixed := r.output.sections[:1], r.fixedSections()
	for i, s := range r.output.sections[1:] {
		switch {
		case !r.removed[i+1]:
			if s.Link = renumber(s.Link); s.infoIsSection() {
				s.Info = renumber(s.Info)
			}
			kept = append(kept, s)
		case i+1 < fixed:
			kept = append(kept, outputSection{placed: true})
		}
	}
	r.output.sections, r.output.namesIndex = kept, renumber(r.output.namesIndex)
	return nil
}

// fixedSections is how many sections must keep their numbers, because dynamic
// symbols use them. One that is removed from among them leaves a null header.
func (r *renumbering) fixedSections() int {
	for i := len(r.file.Sections) - 1; i > 0; i-- {
		if r.file.loaded(&r.file.Sections[i]) {
			return i + 1
		}
	}
	return 0
}

func (r *renumbering) sectionNumbers() []uint32 {
	numbers, next, fixed := make([]uint32, len(r.removed)), uint32(0), r.fixedSections()
	for i, removed := range r.removed {
		if numbers[i] = next; removed {
			numbers[i] = gone
		}
		if !removed || i < fixed {
			next++
		}
	}
	return numbers
}

// removeDependents removes the sections that describe a removed one, and groups
// that are left empty. It returns the words of the other groups, by section.
func (r *renumbering) removeDependents() (map[int][]uint32, error) {
	sections := r.file.Sections
	for i := range sections {
		if s := &sections[i]; s.Flags&elf.SHF_LINK_ORDER != 0 && r.isRemoved(s.Link) && !r.file.loaded(s) {
			r.removed[i] = true
		}
	}
	for i := range sections {
		if s := &sections[i]; s.infoIsSection() && r.isRemoved(s.Info) && !r.file.loaded(s) {
			r.removed[i] = true
		}
	}
	groups := map[int][]uint32{}
	for i := 1; i < len(sections); i++ {
		if sections[i].Type != elf.SHT_GROUP || r.removed[i] || sections[i].Size < 4 {
			continue
		}
		raw, err := r.file.Bytes(&sections[i])
		if err != nil {
			return nil, err
		}
		c := r.file.cursor(raw)
		words := []uint32{c.u32()}
		for len(c.rest) >= 4 {
			if member := c.u32(); !r.isRemoved(member) {
				words = append(words, member)
			}
		}
		if r.removed[i] = len(words) == 1 && len(raw) > 4; !r.removed[i] {
			groups[i] = words
		}
	}
	r.removed[0] = false
	return groups, nil
}

func (r *renumbering) symbolTable() int {
	return slices.IndexFunc(r.output.sections, func(s outputSection) bool { return s.Type == elf.SHT_SYMTAB })
}

// moveSymbols gives symbols their sections' new numbers, and drops those of
// removed sections.
func (r *renumbering) moveSymbols(sectionNumbers []uint32) error {
	table := r.symbolTable()
	if table < 0 || r.removed[table] {
		return nil
	}
	if err := r.readSymbols(); err != nil {
		return err
	}
	symbols := r.symbols
	r.symbols = make([]Symbol, 0, len(symbols))
	users, understood := r.symbolUsers(table)
	numbers, locals := make([]uint32, len(symbols)), uint32(0)
	for i, s := range symbols {
		numbers[i] = uint32(len(r.symbols))
		if s.Section = sectionNumbers[s.Section]; s.Section == gone {
			if numbers[i] = gone; understood {
				continue
			}
			// Its number must stay in use, so it becomes a symbol of no effect.
			if s = (Symbol{Special: elf.SHN_ABS}); uint32(i) >= r.file.Sections[table].Info {
				s = Symbol{Name: symbols[i].Name, Info: elf.ST_INFO(elf.STB_WEAK, elf.STT_NOTYPE)}
			}
		}
		if r.symbols = append(r.symbols, s); uint32(i) < r.file.Sections[table].Info {
			locals++
		}
	}
	r.output.sections[table].Info = locals
	if !slices.Contains(numbers, gone) {
		return nil
	}
	for _, user := range users {
		if err := r.renumberSymbolsIn(user, numbers); err != nil {
			return err
		}
	}
	return nil
}

// symbolUsers lists the sections that hold symbol numbers in a known form, and
// reports whether those are all that hold any.
func (r *renumbering) symbolUsers(table int) (users []int, understood bool) {
	understood = true
	for i := 1; i < len(r.file.Sections); i++ {
		switch s := &r.file.Sections[i]; {
		case r.removed[i] || s.Link != uint32(table) || s.Type == elf.SHT_SYMTAB_SHNDX || r.file.loaded(s):
		case s.HoldsRelocations() || s.Type == elf.SHT_GROUP || s.Type == sectionAddrsig:
			users = append(users, i)
		default:
			understood = false
		}
	}
	return users, understood
}

func (r *renumbering) renumberSymbolsIn(index int, numbers []uint32) error {
	s, out := &r.file.Sections[index], &r.output.sections[index]
	lost := false
	renumber := func(symbol uint32) uint32 {
		if uint64(symbol) >= uint64(len(numbers)) || numbers[symbol] == gone {
			lost = true
			return 0
		}
		return numbers[symbol]
	}
	switch s.Type {
	case elf.SHT_GROUP:
		out.Info = renumber(s.Info)
	case sectionAddrsig:
		raw, err := r.file.Bytes(s)
		if err != nil {
			return err
		}
		var kept []byte
		for symbol, n := binary.Uvarint(raw); n > 0; symbol, n = binary.Uvarint(raw) {
			if raw = raw[n:]; symbol < uint64(len(numbers)) && numbers[symbol] != gone {
				kept = binary.AppendUvarint(kept, uint64(numbers[symbol]))
			}
		}
		out.setContents(span.Of(kept))
	default:
		relocations, err := r.readRelocations(s)
		if err != nil {
			return err
		}
		for i := range relocations {
			relocations[i].Symbol = renumber(relocations[i].Symbol)
		}
		out.setContents(span.Of(r.file.encodeRelocations(relocations, s.Type)))
	}
	if lost {
		return diag.Errorf(r.file.Data.Name(), "%s refers to a symbol of a section that is being removed", s.Name)
	}
	return nil
}

// writeNames rebuilds the table of section names, and the symbol table if it
// changes. LLVM keeps both kinds of name in one string table.
func (r *renumbering) writeNames() error {
	o, table := r.output, r.symbolTable()
	if table < 0 {
		o.nameSections(nil)
		return nil
	}
	text := o.sections[table].Link
	if text == 0 || uint64(text) >= uint64(len(o.sections)) {
		return r.file.Data.Damaged(int64(r.file.SectionTable.Offset), "the symbol table has no string table")
	}
	var names nameTable
	if text == o.namesIndex {
		if err := r.readSymbols(); err != nil {
			return err
		}
		names.addSymbols(r.symbols)
	}
	o.nameSections(names)
	if r.symbols == nil {
		return nil
	}
	symbols, extended := o.encodeSymbols(r.symbols)
	o.sections[table].setContents(span.Of(symbols))
	for i := range o.sections {
		if s := &o.sections[i]; s.Type == elf.SHT_SYMTAB_SHNDX && s.Link == uint32(table) {
			s.setContents(span.Of(extended))
		}
	}
	return nil
}
