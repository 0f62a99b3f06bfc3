package bounds

import (
	"cmp"
	"debug/elf"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
)

// image is a linked file as it lies in memory.
type image struct {
	*elfobj.File
	segments []elfobj.Segment
	loaded   []*elfobj.Section          // those that take up addresses, by address
	named    map[string]*elfobj.Section // the first of those with each name
	symbols  map[string]elfobj.Symbol   // the defined ones that a linker may have made
}

func readImage(file *elfobj.File) (*image, error) {
	if file.Type != elf.ET_EXEC && file.Type != elf.ET_DYN {
		return nil, diag.Errorf(file.Data.Name(), "is not a program or shared library, so it has no addresses yet").
			WithFix("give the linked file")
	}
	m := &image{File: file, named: map[string]*elfobj.Section{}, symbols: map[string]elfobj.Symbol{}}
	for i := range file.Sections {
		s := &file.Sections[i]
		if s.Flags&elf.SHF_ALLOC == 0 || s.Size == 0 || s.Type == elf.SHT_NOBITS && s.Flags&elf.SHF_TLS != 0 {
			continue
		}
		if end(s) < s.Addr {
			return nil, file.Data.Damaged(int64(file.SectionTable.Offset), "section %s wraps around the address space", s.Name)
		}
		m.loaded = append(m.loaded, s)
	}
	slices.SortStableFunc(m.loaded, func(a, b *elfobj.Section) int { return cmp.Compare(a.Addr, b.Addr) })
	for _, s := range slices.Backward(m.loaded) {
		m.named[s.Name] = s
	}
	if len(file.Sections) == 0 {
		return nil, diag.Errorf(file.Data.Name(), "has no section headers, so its ranges cannot be measured").
			WithFix("keep the section headers")
	}
	var err error
	if m.segments, err = file.Segments(); err != nil {
		return nil, err
	}
	return m, m.readSymbols()
}

func (m *image) readSymbols() error {
	for _, table := range []elf.SectionType{elf.SHT_DYNSYM, elf.SHT_SYMTAB} {
		symbols, err := m.Symbols(table)
		if err != nil {
			return err
		}
		for _, s := range symbols {
			sizeless := s.Size == 0 && (s.Type() == elf.STT_NOTYPE || s.Type() == elf.STT_OBJECT)
			if !s.Undefined() && (sizeless || isTableSymbol(s.Name)) {
				m.symbols[s.Name] = s
			}
		}
	}
	return nil
}

func end(s *elfobj.Section) uint64 { return s.Addr + s.Size }

// stripped reports whether only the exported symbols are left.
func (m *image) stripped() bool { return m.SectionOfType(elf.SHT_SYMTAB) == nil }

// from returns the first section at or after an address, or nil.
func (m *image) from(address uint64) *elfobj.Section {
	i, _ := slices.BinarySearchFunc(m.loaded, address, func(s *elfobj.Section, address uint64) int { return cmp.Compare(s.Addr, address) })
	if i == len(m.loaded) {
		return nil
	}
	return m.loaded[i]
}

// last returns the last section that matches, or nil.
func (m *image) last(matches func(*elfobj.Section) bool) *elfobj.Section {
	for _, s := range slices.Backward(m.loaded) {
		if matches(s) {
			return s
		}
	}
	return nil
}

// firstOf returns the first of these sections that exists, or nil.
func (m *image) firstOf(names ...string) *elfobj.Section {
	for _, name := range names {
		if s := m.named[name]; s != nil {
			return s
		}
	}
	return nil
}

// loadAlign is the most that is known of the address at which the file is loaded.
func (m *image) loadAlign() uint64 {
	if m.Type == elf.ET_EXEC {
		return 1 << 63
	}
	align := uint64(1)
	for _, s := range m.segments {
		if s.Type == elf.PT_LOAD {
			align = max(align, s.Align)
		}
	}
	return align
}

// pcc returns the sections at the two ends of the PCC range, or nils. The range
// holds all that code reaches relative to itself: the read-only sections, the GOT
// and PLT, and what is read-only after relocation.
func (m *image) pcc() (first, last *elfobj.Section) {
	var relro elfobj.Segment
	if i := slices.IndexFunc(m.segments, func(s elfobj.Segment) bool { return s.Type == elf.PT_GNU_RELRO }); i >= 0 {
		relro = m.segments[i]
	}
	for _, s := range m.loaded {
		inside := s.Flags&elf.SHF_WRITE == 0 ||
			slices.Contains([]string{".got", ".got.plt", ".igot.plt", ".plt", ".iplt"}, s.Name) ||
			s.Addr >= relro.Addr && s.Addr-relro.Addr < relro.MemSize && s.Name != ".relro_padding"
		if inside && (last == nil || end(s) > end(last)) {
			first, last = cmp.Or(first, s), s
		}
	}
	return first, last
}
