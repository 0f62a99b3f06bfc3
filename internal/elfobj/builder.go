package elfobj

import (
	"debug/elf"
	"io"
	"slices"

	"fatlink/internal/span"
)

// NewSection is a section to add to a file.
type NewSection struct {
	Name      string
	Type      elf.SectionType
	Flags     elf.SectionFlag
	Align     uint64
	EntrySize uint64
	Contents  span.List
	Size      uint64 // of an SHT_NOBITS section; others go by Contents
}

func (s *NewSection) header() Section {
	return Section{Name: s.Name, Type: s.Type, Flags: s.Flags, Align: max(s.Align, 1), EntrySize: s.EntrySize, Size: s.Size}
}

// Builder makes a relocatable object.
type Builder struct {
	header      Header
	sections    []NewSection
	symbols     []Symbol
	relocations map[uint32][]Relocation // by section
}

// NewBuilder starts an object for the machine of header.
func NewBuilder(header Header) *Builder {
	header.Type, header.Entry = elf.ET_REL, 0
	return &Builder{header: header, symbols: make([]Symbol, 1), relocations: map[uint32][]Relocation{}}
}

// SetType makes the file another kind than an object. It still has no segments.
func (b *Builder) SetType(fileType elf.Type) { b.header.Type = fileType }

// AddSection returns the section's index, for Symbol.Section and Relocate.
func (b *Builder) AddSection(s NewSection) uint32 {
	b.sections = append(b.sections, s)
	return uint32(len(b.sections))
}

// SetContents fills a section whose contents could not be known before its index.
func (b *Builder) SetContents(section uint32, contents span.List) {
	b.sections[section-1].Contents = contents
}

// AddSymbol returns the symbol's number for Relocation.Symbol. Local and global
// symbols may be added in any order.
func (b *Builder) AddSymbol(s Symbol) uint32 {
	b.symbols = append(b.symbols, s)
	return uint32(len(b.symbols) - 1)
}

// Relocate adds RELA relocations to a section.
func (b *Builder) Relocate(section uint32, relocations ...Relocation) {
	b.relocations[section] = append(b.relocations[section], relocations...)
}

// WriteTo writes the object.
func (b *Builder) WriteTo(w io.Writer) (int64, error) { return writeSpans(w, b.Spans) }

// Spans returns the object's bytes without reading its sections' contents.
func (b *Builder) Spans() (span.List, error) {
	o := newOutput(b.header)
	for i := range b.sections {
		o.add(b.sections[i].header(), b.sections[i].Contents)
	}
	symbols, numbers, locals := localsFirst(b.symbols)
	var names nameTable
	names.addSymbols(symbols)
	text := o.add(Section{Name: ".strtab", Type: elf.SHT_STRTAB, Align: 1}, span.Of(names.encode()))
	table, extended := o.encodeSymbols(symbols)
	wordSize := o.sizeFor(4, 8)
	symtab := o.add(Section{
		Name: ".symtab", Type: elf.SHT_SYMTAB, Link: text, Info: locals, Align: wordSize, EntrySize: o.sizeFor(16, 24),
	}, span.Of(table))
	if len(b.sections) >= int(elf.SHN_LORESERVE) {
		o.add(Section{Name: ".symtab_shndx", Type: elf.SHT_SYMTAB_SHNDX, Link: symtab, Align: 4, EntrySize: 4}, span.Of(extended))
	}
	for i := range b.sections {
		index := uint32(i + 1)
		if len(b.relocations[index]) == 0 {
			continue
		}
		relocations := slices.Clone(b.relocations[index])
		for j := range relocations {
			relocations[j].Symbol = numbers[relocations[j].Symbol]
		}
		o.add(Section{
			Name: ".rela" + b.sections[i].Name, Type: elf.SHT_RELA, Flags: elf.SHF_INFO_LINK,
			Link: symtab, Info: index, Align: wordSize, EntrySize: 3 * wordSize,
		}, span.Of(o.encodeRelocations(relocations, elf.SHT_RELA)))
	}
	o.nameSections(nil)
	return o.spans(nil)
}

// localsFirst puts symbols in the order that ELF demands, and gives each one's
// new number.
func localsFirst(symbols []Symbol) (sorted []Symbol, numbers []uint32, locals uint32) {
	sorted, numbers = make([]Symbol, 0, len(symbols)), make([]uint32, len(symbols))
	for _, local := range []bool{true, false} {
		locals = uint32(len(sorted))
		for i := range symbols {
			if (symbols[i].Bind() == elf.STB_LOCAL) == local {
				numbers[i] = uint32(len(sorted))
				sorted = append(sorted, symbols[i])
			}
		}
	}
	return sorted, numbers, locals
}
