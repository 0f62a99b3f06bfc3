package elfobj

import (
	"cmp"
	"debug/elf"
	"encoding/binary"
	"slices"
	"strings"
)

// encoder appends records in a file's class and byte order.
type encoder struct {
	Header
	out []byte
}

func (e *encoder) is64() bool   { return e.Class == elf.ELFCLASS64 }
func (e *encoder) u16(v uint16) { e.out = e.Order.AppendUint16(e.out, v) }

func (e *encoder) u32(values ...uint32) {
	for _, v := range values {
		e.out = e.Order.AppendUint32(e.out, v)
	}
}

// word appends addresses, offsets or sizes: 4 or 8 bytes each, by class.
func (e *encoder) word(values ...uint64) {
	for _, v := range values {
		if e.is64() {
			e.out = e.Order.AppendUint64(e.out, v)
		} else {
			e.u32(uint32(v))
		}
	}
}

func (e *encoder) pad(align uint64) {
	size := uint64(len(e.out))
	e.out = append(e.out, make([]byte, AlignUp(size, align)-size)...)
}

// AlignUp rounds offset up to a multiple of align. As in ELF, 0 means 1.
func AlignUp(offset, align uint64) uint64 {
	align = max(align, 1)
	return (offset + align - 1) / align * align
}

// fileHeader appends the ELF header. Counts that do not fit in it are left for
// sectionTable to put in section 0.
func (e *encoder) fileHeader(segments, sections Table, namesIndex uint32) {
	ident := [elf.EI_NIDENT]byte{
		elf.EI_CLASS: byte(e.Class), elf.EI_DATA: byte(elf.ELFDATA2LSB), elf.EI_VERSION: byte(elf.EV_CURRENT),
		elf.EI_OSABI: byte(e.OSABI), elf.EI_ABIVERSION: e.ABIVersion,
	}
	copy(ident[:], elf.ELFMAG)
	if e.Order == ByteOrder(binary.BigEndian) {
		ident[elf.EI_DATA] = byte(elf.ELFDATA2MSB)
	}
	if sections.Count >= uint64(elf.SHN_LORESERVE) {
		sections.Count = 0
	}
	e.out = append(e.out, ident[:]...)
	e.u16(uint16(e.Type))
	e.u16(uint16(e.Machine))
	e.u32(uint32(elf.EV_CURRENT))
	e.word(e.Entry, segments.Offset, sections.Offset)
	e.u32(e.Flags)
	e.u16(uint16(e.sizeFor(52, 64)))
	e.u16(uint16(segments.EntrySize))
	e.u16(uint16(segments.Count))
	e.u16(uint16(e.sizeFor(40, 64)))
	e.u16(uint16(sections.Count))
	e.u16(shortIndex(namesIndex))
}

// shortIndex is a section index as a 16-bit field holds it.
func shortIndex(index uint32) uint16 {
	if index >= uint32(elf.SHN_LORESERVE) {
		return uint16(elf.SHN_XINDEX)
	}
	return uint16(index)
}

func (e *encoder) sectionTable(sections []outputSection, namesIndex uint32) {
	first := Section{Info: sections[0].Info}
	if len(sections) >= int(elf.SHN_LORESERVE) {
		first.Size = uint64(len(sections))
	}
	if namesIndex >= uint32(elf.SHN_LORESERVE) {
		first.Link = namesIndex
	}
	e.section(&first)
	for i := range sections[1:] {
		e.section(&sections[i+1].Section)
	}
}

func (e *encoder) section(s *Section) {
	e.u32(s.NameOffset, uint32(s.Type))
	e.word(uint64(s.Flags), s.Addr, s.Offset, s.Size)
	e.u32(s.Link, s.Info)
	e.word(s.Align, s.EntrySize)
}

func (e *encoder) segment(s *Segment) {
	e.u32(uint32(s.Type))
	if e.is64() {
		e.u32(uint32(s.Flags))
	}
	e.word(s.Offset, s.Addr, s.PhysAddr, s.FileSize, s.MemSize)
	if !e.is64() {
		e.u32(uint32(s.Flags))
	}
	e.word(s.Align)
}

// encodeSymbols returns a symbol table, and the table of extended section
// indexes that goes with it in a file of very many sections.
func (h Header) encodeSymbols(symbols []Symbol) (table, extended []byte) {
	e := encoder{Header: h, out: make([]byte, 0, uint64(len(symbols))*h.sizeFor(16, 24))}
	extended = make([]byte, 4*len(symbols))
	for i := range symbols {
		s := &symbols[i]
		e.u32(s.NameOffset)
		if !e.is64() {
			e.word(s.Value, s.Size)
		}
		e.out = append(e.out, s.Info, s.Other)
		e.u16(cmp.Or(uint16(s.Special), shortIndex(s.Section)))
		if e.is64() {
			e.word(s.Value, s.Size)
		}
		if s.Section >= uint32(elf.SHN_LORESERVE) {
			h.Order.PutUint32(extended[4*i:], s.Section)
		}
	}
	return e.out, extended
}

// StringTable lays out names as ELF's string tables do, and returns the offset of each.
func StringTable(names []string) (table []byte, offsets []uint32) {
	var t nameTable
	offsets = make([]uint32, len(names))
	for i, name := range names {
		t.add(name, &offsets[i])
	}
	return t.encode(), offsets
}

// nameTable collects the names of a string table and where their offsets go.
type nameTable []nameUse

type nameUse struct {
	name   string
	offset *uint32
}

func (t *nameTable) add(name string, offset *uint32) {
	if *offset = 0; name != "" {
		*t = append(*t, nameUse{name, offset})
	}
}

func (t *nameTable) addSymbols(symbols []Symbol) {
	for i := range symbols {
		t.add(symbols[i].Name, &symbols[i].NameOffset)
	}
}

// encode fills in the offsets. A name that ends another shares its bytes, as
// f does with .text.f, so that a rebuilt table is no larger than a compiler's.
func (t nameTable) encode() []byte {
	slices.SortFunc(t, func(a, b nameUse) int { return compareFromEnd(b.name, a.name) })
	table, last := []byte{0}, ""
	for _, use := range t {
		if !strings.HasSuffix(last, use.name) {
			table, last = append(append(table, use.name...), 0), use.name
		}
		*use.offset = uint32(len(table) - 1 - len(use.name))
	}
	return table
}

func compareFromEnd(a, b string) int {
	for i, j := len(a)-1, len(b)-1; i >= 0 && j >= 0; i, j = i-1, j-1 {
		if a[i] != b[j] {
			return cmp.Compare(a[i], b[j])
		}
	}
	return cmp.Compare(len(a), len(b))
}
