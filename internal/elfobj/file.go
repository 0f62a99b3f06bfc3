// Package elfobj reads and writes ELF files of either class and byte order.
//
// It is the project's only ELF reader; debug/elf supplies the constants. That
// package can only decode a whole symbol table, and doing so for the C library
// and the runtimes was most of a small link's own time. BenchmarkSymbols compares
// it with asking a library's hash table, as this one can.
//
// Two traps: a file with 0xff00 sections or more keeps the real count and the
// name table's index in section 0, and its symbols keep their section indexes
// in a table of their own.
package elfobj

import (
	"bytes"
	"debug/elf"
	"encoding/binary"

	"fatlink/internal/span"
)

// ByteOrder is what binary.LittleEndian and binary.BigEndian both offer.
type ByteOrder interface {
	binary.ByteOrder
	binary.AppendByteOrder
}

// Header is the part of the ELF header that says what a file is.
type Header struct {
	Class      elf.Class
	Order      ByteOrder
	OSABI      elf.OSABI
	ABIVersion uint8
	Type       elf.Type
	Machine    elf.Machine
	Entry      uint64
	Flags      uint32
}

// SameMachine reports whether the two files could be linked together.
func (h Header) SameMachine(other Header) bool {
	return h.Class == other.Class && h.Order == other.Order && h.Machine == other.Machine
}

// Table is the place of the section or program header table.
type Table struct {
	Offset, EntrySize, Count uint64
}

// Section is one section header.
type Section struct {
	Name       string
	NameOffset uint32
	Type       elf.SectionType
	Flags      elf.SectionFlag
	Addr       uint64
	Offset     uint64
	Size       uint64
	Link       uint32
	Info       uint32
	Align      uint64
	EntrySize  uint64
}

// File is an ELF file whose section headers have been read.
type File struct {
	Header
	Data         span.Span
	Sections     []Section // with the null section, so indexes are the file's own
	SectionTable Table
	SegmentTable Table
	NamesIndex   uint32 // of the section that holds the sections' names
}

// HeaderSize is enough bytes for the header of either class.
const HeaderSize = 64

// HasMagic reports whether head is the start of an ELF file.
func HasMagic(head []byte) bool { return bytes.HasPrefix(head, []byte(elf.ELFMAG)) }

// ReadHeader reads the ELF header alone.
func ReadHeader(data span.Span) (Header, error) {
	f := File{Data: data}
	err := f.readHeader()
	return f.Header, err
}

// Parse reads the header and the section headers.
func Parse(data span.Span) (*File, error) {
	f := &File{Data: data}
	if err := f.readHeader(); err != nil {
		return nil, err
	}
	if err := f.readSections(); err != nil {
		return nil, err
	}
	return f, nil
}

func (f *File) readHeader() error {
	head, err := f.Data.Head(HeaderSize)
	if err != nil {
		return err
	}
	if !HasMagic(head) || len(head) < elf.EI_NIDENT {
		return f.Data.Damaged(0, "no ELF header")
	}
	f.Class = elf.Class(head[elf.EI_CLASS])
	if f.Class != elf.ELFCLASS32 && f.Class != elf.ELFCLASS64 {
		return f.Data.Damaged(elf.EI_CLASS, "unknown ELF class %d", f.Class)
	}
	switch elf.Data(head[elf.EI_DATA]) {
	case elf.ELFDATA2LSB:
		f.Order = binary.LittleEndian
	case elf.ELFDATA2MSB:
		f.Order = binary.BigEndian
	default:
		return f.Data.Damaged(elf.EI_DATA, "unknown ELF byte order %d", head[elf.EI_DATA])
	}
	if uint64(len(head)) < f.sizeFor(52, 64) {
		return f.Data.Damaged(int64(len(head)), "the ELF header is cut short")
	}
	f.OSABI, f.ABIVersion = elf.OSABI(head[elf.EI_OSABI]), head[elf.EI_ABIVERSION]

	c := f.cursor(head[elf.EI_NIDENT:])
	f.Type, f.Machine = elf.Type(c.u16()), elf.Machine(c.u16())
	c.u32() // version
	f.Entry, f.SegmentTable.Offset, f.SectionTable.Offset = c.word(), c.word(), c.word()
	f.Flags = c.u32()
	c.u16() // header size
	f.SegmentTable.EntrySize, f.SegmentTable.Count = uint64(c.u16()), uint64(c.u16())
	f.SectionTable.EntrySize, f.SectionTable.Count = uint64(c.u16()), uint64(c.u16())
	f.NamesIndex = uint32(c.u16())
	return nil
}

func (f *File) readSections() error {
	if f.SectionTable.Offset == 0 {
		return nil
	}
	entrySize := f.sizeFor(40, 64)
	if f.SectionTable.Count == 0 || f.NamesIndex == uint32(elf.SHN_XINDEX) {
		raw, err := f.Data.Read("the first section header", f.SectionTable.Offset, entrySize)
		if err != nil {
			return err
		}
		first := f.decodeSection(raw)
		if f.SectionTable.Count == 0 {
			f.SectionTable.Count = first.Size
		}
		if f.NamesIndex == uint32(elf.SHN_XINDEX) {
			f.NamesIndex = first.Link
		}
	}
	raw, err := f.readTable("the section header table", f.SectionTable, entrySize)
	if err != nil {
		return err
	}
	f.Sections = make([]Section, f.SectionTable.Count)
	for i := range f.Sections {
		f.Sections[i] = f.decodeSection(raw[uint64(i)*entrySize:])
	}
	if err := f.checkOverlap(); err != nil || f.NamesIndex == 0 {
		return err
	}
	names, err := f.names(f.NamesIndex)
	if err != nil {
		return err
	}
	for i := range f.Sections {
		f.Sections[i].Name = names.at(f.Sections[i].NameOffset)
	}
	return names.err()
}

// maxOverlap is how many times over the sections may cover the file. The gABI
// allows no overlap, but NVIDIA's tools list some sections twice.
const maxOverlap = 4

// checkOverlap keeps the work on all of the sections linear in the file's size.
func (f *File) checkOverlap() error {
	size, covered := uint64(f.Data.Size()), uint64(0)
	for i := range f.Sections {
		s := &f.Sections[i]
		// A cubin's uninitialised memory has section types of its own.
		empty := s.Type == elf.SHT_NOBITS || i == 0 || f.Machine == elf.EM_CUDA && s.Type >= elf.SHT_LOPROC
		if empty || s.Offset > size || s.Size > size-s.Offset { // the last two are reported when it is read
			continue
		}
		if covered += s.Size; covered > maxOverlap*size {
			return f.Data.Damaged(int64(f.SectionTable.Offset), "the sections overlap, past the limit of %d times the file's size", maxOverlap)
		}
	}
	return nil
}

func (f *File) readTable(what string, table Table, entrySize uint64) ([]byte, error) {
	if table.Count == 0 {
		return nil, nil
	}
	if table.EntrySize != entrySize {
		return nil, f.Data.Damaged(0, "%s has entries of %d bytes, not %d", what, table.EntrySize, entrySize)
	}
	if table.Count > uint64(f.Data.Size())/entrySize {
		return nil, f.Data.Damaged(0, "%s claims %d entries, more than the file holds", what, table.Count)
	}
	contents, err := f.Data.Slice(what, table.Offset, table.Count*entrySize)
	if err != nil {
		return nil, err
	}
	return contents.Table(what)
}

func (f *File) decodeSection(raw []byte) Section {
	c := f.cursor(raw)
	return Section{
		NameOffset: c.u32(), Type: elf.SectionType(c.u32()), Flags: elf.SectionFlag(c.word()),
		Addr: c.word(), Offset: c.word(), Size: c.word(),
		Link: c.u32(), Info: c.u32(), Align: c.word(), EntrySize: c.word(),
	}
}

// Section returns the first section of that name, or nil.
func (f *File) Section(name string) *Section {
	for i := range f.Sections {
		if f.Sections[i].Name == name {
			return &f.Sections[i]
		}
	}
	return nil
}

// SectionOfType returns the first section of that type, or nil.
func (f *File) SectionOfType(sectionType elf.SectionType) *Section {
	for i := range f.Sections {
		if f.Sections[i].Type == sectionType {
			return &f.Sections[i]
		}
	}
	return nil
}

// Contents returns a section's bytes, unread. A nil or NOBITS section has none.
func (f *File) Contents(s *Section) (span.Span, error) {
	if s == nil || s.Type == elf.SHT_NOBITS || s.Size == 0 {
		return span.FromBytes(f.Data.Name(), nil), nil
	}
	return f.Data.Slice("section "+s.Name, s.Offset, s.Size)
}

// Bytes reads a section's contents.
func (f *File) Bytes(s *Section) ([]byte, error) {
	contents, err := f.Contents(s)
	if err != nil {
		return nil, err
	}
	return contents.Table("a section")
}
