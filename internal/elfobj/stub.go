package elfobj

import (
	"debug/elf"
	"fmt"
	"io"
	"slices"

	"fatlink/internal/span"
)

// Stub is the interface of a shared library: what a linker reads of it, less
// its dependencies. It can be linked against, but not loaded.
type Stub struct {
	Header Header
	SOName string
	// Sections are what Symbol.Section indexes, from 1. A linker takes from them
	// the alignment and protection of a variable that it copies into a program.
	// With none, section 1 is writable and aligned to 64.
	Sections   []Section
	Symbols    []StubSymbol // global ones only; those of equal section and value are aliases
	Properties []Property
}

// StubSymbol is a definition, or a reference if it has no section.
type StubSymbol struct {
	Symbol
	Version SymbolVersion
}

// Stub reads the interface of a shared library.
func (f *File) Stub() (*Stub, error) {
	stub := &Stub{Header: f.Header, Sections: slices.Clone(f.Sections)}
	dynamic, err := f.Dynamic()
	if err != nil {
		return nil, err
	}
	for _, entry := range dynamic {
		if entry.Tag == elf.DT_SONAME {
			stub.SOName = entry.Text
		}
	}
	if stub.Properties, err = f.Properties(); err != nil {
		return nil, err
	}
	segments, err := f.Segments()
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(segments, func(s Segment) bool { return s.Type == elf.PT_GNU_RELRO }); i >= 0 {
		for j := range stub.Sections {
			if s := &stub.Sections[j]; s.Addr-segments[i].Addr < segments[i].MemSize {
				s.Flags &^= elf.SHF_WRITE
			}
		}
	}
	stub.Symbols, err = f.stubSymbols()
	return stub, err
}

func (f *File) stubSymbols() ([]StubSymbol, error) {
	symbols, err := f.Symbols(elf.SHT_DYNSYM)
	if err != nil {
		return nil, err
	}
	versions, err := f.SymbolVersions()
	if err != nil {
		return nil, err
	}
	var global []StubSymbol
	for i := range symbols {
		s := StubSymbol{Symbol: symbols[i]}
		if i < len(versions) {
			s.Version = versions[i]
		}
		if s.Bind() != elf.STB_LOCAL && (s.Undefined() || !s.Version.Local) {
			global = append(global, s)
		}
	}
	return global, nil
}

// WriteTo writes the stub.
func (s *Stub) WriteTo(w io.Writer) (int64, error) { return writeSpans(w, s.Spans) }

// Spans returns the stub's bytes.
func (s *Stub) Spans() (span.List, error) {
	o := newOutput(s.Header)
	o.Type, o.Entry = elf.ET_DYN, 0
	symbols, err := s.placeSymbols(o)
	if err != nil {
		return nil, err
	}
	var soname uint32
	var names nameTable
	names.add(s.SOName, &soname)
	names.addSymbols(symbols)
	versions := s.versions(&names)

	wordSize := o.sizeFor(4, 8)
	text := o.add(Section{Name: ".dynstr", Type: elf.SHT_STRTAB, Flags: elf.SHF_ALLOC, Align: 1}, span.Of(names.encode()))
	table, _ := o.encodeSymbols(symbols)
	dynsym := o.add(Section{
		Name: ".dynsym", Type: elf.SHT_DYNSYM, Flags: elf.SHF_ALLOC, Link: text, Info: 1, Align: wordSize, EntrySize: o.sizeFor(16, 24),
	}, span.Of(table))
	versions.addSections(o, dynsym, text, soname)

	dynamic := encoder{Header: o.Header}
	if s.SOName != "" {
		dynamic.word(uint64(elf.DT_SONAME), uint64(soname))
	}
	dynamic.word(uint64(elf.DT_NULL), 0)
	o.add(Section{
		Name: ".dynamic", Type: elf.SHT_DYNAMIC, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Link: text, Align: wordSize, EntrySize: 2 * wordSize,
	}, span.Of(dynamic.out))
	if len(s.Properties) > 0 {
		note := o.PropertyNote(s.Properties...)
		o.add(note.header(), note.Contents)
	}
	o.nameSections(nil)
	return o.spans(nil)
}

// placeSymbols adds an empty section for each one that holds a symbol, and
// returns the dynamic symbols.
func (s *Stub) placeSymbols(o *output) ([]Symbol, error) {
	const keptFlags = elf.SHF_ALLOC | elf.SHF_WRITE | elf.SHF_EXECINSTR | elf.SHF_TLS
	sections := s.Sections
	if len(sections) == 0 {
		sections = []Section{1: {Name: ".data", Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: 64}}
	}
	symbols, numbers := make([]Symbol, 1, 1+len(s.Symbols)), map[uint32]uint32{0: 0}
	for i := range s.Symbols {
		symbol := s.Symbols[i].Symbol
		if _, ok := numbers[symbol.Section]; !ok {
			if uint64(symbol.Section) >= uint64(len(sections)) {
				return nil, fmt.Errorf("stub symbol %s is in section %d, which does not exist", symbol.Name, symbol.Section)
			}
			from := &sections[symbol.Section]
			to := Section{Name: from.Name, Type: elf.SHT_PROGBITS, Flags: from.Flags & keptFlags, Addr: from.Addr, Align: from.Align}
			if from.Type == elf.SHT_NOBITS {
				to.Type = from.Type
			}
			numbers[symbol.Section] = o.add(to, nil)
		}
		symbol.Section = numbers[symbol.Section]
		symbols = append(symbols, symbol)
	}
	return symbols, nil
}
