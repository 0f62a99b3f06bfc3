package prune

// A runtime finds a fat binary through a wrapper, a record of three words whose
// second points to it. Depending on the file, that pointer is the word itself,
// a relocation's addend, or a symbol's value. All of them follow a fat binary
// that moves.

import (
	"debug/elf"
	"slices"

	"fatlink/internal/elfobj"
)

// pointer is one place that refers to an offset in a section.
type pointer struct {
	offset uint64
	used   bool // it is known to be how the program finds what lies there
	rigid  bool // it cannot follow, so nothing in the section may move
	follow func(move)
}

// references is everything in a file that may point to a fat binary.
type references struct {
	file        *elfobj.File
	symbols     map[*elfobj.Section][]elfobj.Symbol
	relocations map[*elfobj.Section][]elfobj.Relocation
	wrappers    map[*elfobj.Section][]byte
	changed     map[*elfobj.Section]bool
}

func readReferences(file *elfobj.File) (*references, error) {
	r := &references{
		file: file, symbols: map[*elfobj.Section][]elfobj.Symbol{}, relocations: map[*elfobj.Section][]elfobj.Relocation{},
		wrappers: map[*elfobj.Section][]byte{}, changed: map[*elfobj.Section]bool{},
	}
	linked := file.Type != elf.ET_REL
	for i := range file.Sections {
		var err error
		switch s := &file.Sections[i]; {
		case s.Type == elf.SHT_SYMTAB || s.Type == elf.SHT_DYNSYM:
			if s == file.SectionOfType(s.Type) {
				r.symbols[s], err = file.Symbols(s.Type)
			}
		case s.Type == elf.SHT_RELA && linked == (s.Flags&elf.SHF_ALLOC != 0):
			r.relocations[s], err = file.Relocations(s)
		case linked && file.Class == elf.ELFCLASS64 && (s.Name == ".hipFatBinSegment" || s.Name == ".nvFatBinSegment"):
			var raw []byte
			raw, err = file.Bytes(s)
			r.wrappers[s] = slices.Clone(raw)
		}
		if err != nil {
			return nil, err
		}
	}
	return r, nil
}

// into lists the pointers into the section of that index.
func (r *references) into(index uint32) []pointer {
	return slices.Concat(r.symbolsIn(index), r.relocationsInto(index), r.wrappersInto(&r.file.Sections[index]))
}

// base is what a file's symbols add to an offset in the section.
func (r *references) base(index uint32) uint64 {
	if r.file.Type == elf.ET_REL {
		return 0
	}
	return r.file.Sections[index].Addr
}

func (r *references) symbolsIn(index uint32) (pointers []pointer) {
	for table, symbols := range r.symbols {
		for i := range symbols {
			s := &symbols[i]
			if s.Section != index || s.Type() == elf.STT_SECTION {
				continue
			}
			pointers = append(pointers, pointer{offset: s.Value - r.base(index), follow: func(m move) {
				s.Value, s.Size, r.changed[table] = s.Value+m.to-m.from, min(s.Size, m.newSize), true
			}})
		}
	}
	return pointers
}

func (r *references) relocationsInto(index uint32) (pointers []pointer) {
	for table, relocations := range r.relocations {
		var symbols []elfobj.Symbol
		if int(table.Link) < len(r.file.Sections) {
			symbols = r.symbols[&r.file.Sections[table.Link]]
		}
		for i := range relocations {
			relocation := &relocations[i]
			var symbol elfobj.Symbol
			if int(relocation.Symbol) < len(symbols) {
				symbol = symbols[relocation.Symbol]
			}
			p := pointer{offset: symbol.Value + uint64(relocation.Addend) - r.base(index), used: true, follow: func(m move) {
				relocation.Addend, r.changed[table] = relocation.Addend+int64(m.to-m.from), true
			}}
			isAddress := relocation.Symbol == 0 && r.file.Type != elf.ET_REL
			if !isAddress && symbol.Section != index || p.offset >= r.file.Sections[index].Size {
				continue
			}
			if !isAddress && symbol.Type() != elf.STT_SECTION {
				p.follow, p.rigid = func(move) {}, relocation.Addend != 0 // the symbol does the moving
			}
			pointers = append(pointers, p)
		}
	}
	return pointers
}

func (r *references) wrappersInto(section *elfobj.Section) (pointers []pointer) {
	const wordSize = 8
	for table, raw := range r.wrappers {
		for at := 0; at+wordSize <= len(raw); at += wordSize {
			word := raw[at:]
			if offset := r.file.Order.Uint64(word) - section.Addr; offset < section.Size {
				pointers = append(pointers, pointer{offset: offset, used: true, follow: func(m move) {
					r.file.Order.PutUint64(word, section.Addr+m.to)
					r.changed[table] = true
				}})
			}
		}
	}
	return pointers
}

// store puts the tables that changed into the edit.
func (r *references) store(edit *elfobj.Editor) {
	for table := range r.changed {
		switch table.Type {
		case elf.SHT_SYMTAB, elf.SHT_DYNSYM:
			edit.SetSymbols(table, r.symbols[table])
		case elf.SHT_RELA:
			edit.SetRelocations(table, r.relocations[table])
		default:
			edit.Overwrite(table.Offset, r.wrappers[table])
		}
	}
}
