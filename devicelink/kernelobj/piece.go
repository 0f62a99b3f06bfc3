package kernelobj

import (
	"debug/elf"
	"strings"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// piece is a new object, in which each symbol has a section to itself.
type piece struct {
	*elfobj.Builder
	from    *Object
	numbers map[string]uint32 // of its symbols
	copies  []copied
}

// copied is a symbol of the whole object, and its section in the piece.
type copied struct {
	*elfobj.Symbol
	to uint32
}

func (p *piece) copySection(s *elfobj.Section, offset, size uint64) (uint32, error) {
	section := elfobj.NewSection{Name: s.Name, Type: s.Type, Flags: s.Flags &^ elf.SHF_GROUP, Align: s.Align, EntrySize: s.EntrySize}
	if s.Type == elf.SHT_NOBITS {
		section.Size = size
		return p.AddSection(section), nil
	}
	contents, err := p.from.file.Contents(s)
	if err != nil {
		return 0, err
	}
	if contents, err = contents.Slice(s.Name, offset, size); err != nil {
		return 0, err
	}
	section.Contents = span.List{contents}
	return p.AddSection(section), nil
}

func (p *piece) copySymbol(name string) error {
	old := p.from.defined[name]
	if old == nil {
		return inseparable("the object does not export %s", name)
	}
	section := &p.from.file.Sections[old.Section]
	if old.Size != section.Size && !strings.HasSuffix(name, descriptorSuffix) {
		return inseparable("%s does not fill its section", name)
	}
	to, err := p.copySection(section, old.Value, old.Size)
	if err != nil {
		return err
	}
	p.numbers[name] = p.AddSymbol(elfobj.Symbol{Name: name, Size: old.Size, Section: to, Info: old.Info, Other: old.Other})
	p.copies = append(p.copies, copied{old, to})
	return nil
}

func (p *piece) copyRelocations() error {
	for _, c := range p.copies {
		for _, r := range p.from.relocationsOf(c.Symbol) {
			if int(r.Symbol) >= len(p.from.symbols) {
				return p.from.file.Data.Damaged(0, "a relocation of %s has no symbol", c.Name)
			}
			target := &p.from.symbols[r.Symbol]
			number, isOwn := p.numbers[target.Name]
			if !isOwn || target.Bind() == elf.STB_LOCAL {
				return inseparable("%s refers to code or data beside it", c.Name)
			}
			r.Offset, r.Symbol = r.Offset-c.Value, number
			p.Relocate(c.to, r)
		}
	}
	return nil
}
