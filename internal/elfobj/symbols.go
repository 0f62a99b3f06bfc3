package elfobj

import "debug/elf"

// Symbol is one entry of a symbol table.
type Symbol struct {
	Name  string
	Value uint64
	Size  uint64
	// Section is the index of the defining section, extended indexes included.
	// It is 0 for an undefined symbol, and for one that has a Special index.
	Section    uint32
	Special    elf.SectionIndex // SHN_ABS, SHN_COMMON or a processor's own; else 0
	Info       uint8
	Other      uint8
	NameOffset uint32
}

// Bind is the symbol's binding.
func (s *Symbol) Bind() elf.SymBind { return elf.ST_BIND(s.Info) }

// Type is the symbol's type.
func (s *Symbol) Type() elf.SymType { return elf.ST_TYPE(s.Info) }

// Visibility is the symbol's visibility.
func (s *Symbol) Visibility() elf.SymVis { return elf.ST_VISIBILITY(s.Other) }

// Undefined reports whether the symbol is a reference to another file.
func (s *Symbol) Undefined() bool { return s.Section == 0 && s.Special == 0 }

// Symbols reads the table of type SHT_SYMTAB or SHT_DYNSYM. The null symbol is
// included, so indexes are the file's own. A file without the table gives nil.
func (f *File) Symbols(tableType elf.SectionType) ([]Symbol, error) {
	table := f.SectionOfType(tableType)
	if table == nil {
		return nil, nil
	}
	return f.symbolsFrom(table, 0)
}

// GlobalSymbols is Symbols less the leading local ones, which are not even read.
func (f *File) GlobalSymbols(tableType elf.SectionType) ([]Symbol, error) {
	table := f.SectionOfType(tableType)
	if table == nil {
		return nil, nil
	}
	if f.Machine == elf.EM_CUDA { // ptxas puts weak symbols among the local ones
		return f.symbolsFrom(table, 0)
	}
	return f.symbolsFrom(table, uint64(table.Info))
}

func (f *File) symbolsFrom(table *Section, first uint64) ([]Symbol, error) {
	entrySize := f.sizeFor(16, 24)
	contents, err := f.Contents(table)
	if err != nil {
		return nil, err
	}
	count := uint64(contents.Size()) / entrySize
	if first > count {
		return nil, contents.Damaged(0, "%s has %d symbols but claims %d local ones", table.Name, count, first)
	}
	wanted, _ := contents.Slice("", first*entrySize, (count-first)*entrySize) // within it, as just checked
	raw, err := wanted.Table("the symbol table")
	if err != nil {
		return nil, err
	}
	names, err := f.names(table.Link)
	if err != nil {
		return nil, err
	}
	var extended []byte
	if table.Type == elf.SHT_SYMTAB {
		if extended, err = f.Bytes(f.SectionOfType(elf.SHT_SYMTAB_SHNDX)); err != nil {
			return nil, err
		}
	}

	symbols := make([]Symbol, count-first)
	c := f.cursor(raw)
	for i := range symbols {
		s := &symbols[i]
		index := s.decode(&c)
		s.Name = names.at(s.NameOffset)
		switch at := (first + uint64(i)) * 4; {
		case index < elf.SHN_LORESERVE:
			s.Section = uint32(index)
		case index != elf.SHN_XINDEX:
			s.Special = index
		case at+4 <= uint64(len(extended)):
			s.Section = f.Order.Uint32(extended[at:])
		default:
			return nil, contents.Damaged(0, "symbol %q lacks its extended section index", s.Name)
		}
		if uint64(s.Section) >= uint64(len(f.Sections)) {
			return nil, contents.Damaged(0, "symbol %q is in section %d, which does not exist", s.Name, s.Section)
		}
	}
	return symbols, names.err()
}

func (s *Symbol) decode(c *cursor) elf.SectionIndex {
	s.NameOffset = c.u32()
	if !c.is64 {
		s.Value, s.Size = c.word(), c.word()
	}
	s.Info, s.Other = c.u8(), c.u8()
	index := elf.SectionIndex(c.u16())
	if c.is64 {
		s.Value, s.Size = c.word(), c.word()
	}
	return index
}

// InfoOffset is where in the file the Info byte of a symbol of SHT_SYMTAB lies.
func (f *File) InfoOffset(symbol int) uint64 {
	return f.SectionOfType(elf.SHT_SYMTAB).Offset + uint64(symbol)*f.sizeFor(16, 24) + f.sizeFor(12, 4)
}
