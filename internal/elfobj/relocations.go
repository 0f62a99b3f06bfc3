package elfobj

import (
	"debug/elf"
	"encoding/binary"
	"math/bits"
)

// Relocation is one entry of an SHT_REL or SHT_RELA section.
type Relocation struct {
	Offset uint64 // in the section of an object; an address in a linked file
	Symbol uint32
	Type   uint32
	Addend int64 // 0 in SHT_REL, which keeps it at Offset
}

// HoldsRelocations reports whether Relocations can read the section.
func (s *Section) HoldsRelocations() bool { return s.Type == elf.SHT_REL || s.Type == elf.SHT_RELA }

// Relocations reads an SHT_REL or SHT_RELA section.
func (f *File) Relocations(s *Section) ([]Relocation, error) {
	raw, err := f.Bytes(s)
	if err != nil || len(raw) == 0 {
		return nil, err
	}
	entrySize := f.sizeFor(8, 16)
	if s.Type == elf.SHT_RELA {
		entrySize = f.sizeFor(12, 24)
	}
	if uint64(len(raw))%entrySize != 0 {
		return nil, f.Data.Damaged(int64(s.Offset), "%s ends within a relocation", s.Name)
	}
	relocations := make([]Relocation, uint64(len(raw))/entrySize)
	c := f.cursor(raw)
	for i := range relocations {
		r := &relocations[i]
		r.Offset = c.word()
		if info := c.word(); c.is64 {
			info = f.symbolHigh(info)
			r.Symbol, r.Type = elf.R_SYM64(info), elf.R_TYPE64(info)
		} else {
			r.Symbol, r.Type = elf.R_SYM32(uint32(info)), elf.R_TYPE32(uint32(info))
		}
		if s.Type == elf.SHT_RELA {
			if r.Addend = int64(c.word()); !c.is64 {
				r.Addend = int64(int32(r.Addend))
			}
		}
	}
	return relocations, nil
}

func (h Header) encodeRelocations(relocations []Relocation, sectionType elf.SectionType) []byte {
	e := encoder{Header: h}
	for _, r := range relocations {
		if e.is64() {
			e.word(r.Offset, h.symbolHigh(elf.R_INFO(r.Symbol, r.Type)))
		} else {
			e.u32(uint32(r.Offset), elf.R_INFO32(r.Symbol, r.Type))
		}
		if sectionType == elf.SHT_RELA {
			e.word(uint64(r.Addend))
		}
	}
	return e.out
}

// symbolHigh converts r_info to or from the usual form. Little-endian MIPS64
// alone keeps the symbol in the low half.
func (h Header) symbolHigh(info uint64) uint64 {
	if h.Machine == elf.EM_MIPS && h.Order == ByteOrder(binary.LittleEndian) {
		return bits.RotateLeft64(info, 32)
	}
	return info
}
