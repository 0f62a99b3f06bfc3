// Package coff reads Windows object files, and adds and removes their sections.
//
// An object is a header, the section headers, each section's data and
// relocations, the symbols, and a string table for names of over 8 bytes. The
// "bigobj" form has a longer header, and 32-bit section numbers in its symbols.
package coff

import (
	"bytes"
	"encoding/binary"
	"strconv"
	"strings"

	"fatlink/internal/span"
)

// Section characteristics.
const (
	LinkRemove = 0x00000800
	MemoryRead = 0x40000000

	relocationOverflow = 0x01000000
)

// HeaderSize is enough bytes for the header of either form.
const HeaderSize = 56

const (
	smallHeaderSize   = 20
	sectionHeaderSize = 40
	relocationSize    = 10
	lineNumberSize    = 6

	bigObjectID  = "\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8"
	base64Digits = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
)

// Where a section header keeps its fields.
const (
	virtualSizeAt     = 8
	rawSizeAt         = 16
	rawDataAt         = 20
	relocationsAt     = 24
	lineNumbersAt     = 28
	relocationCountAt = 32
	lineNumberCountAt = 34
	characteristicsAt = 36
)

// form is what differs between ordinary and big objects.
type form struct {
	headerSize, symbolTableAt, symbolSize, maxSections int
}

// File is an object whose tables have been read.
type File struct {
	Data     span.Span
	Sections []Section

	form
	header  []byte
	symbols span.Span
	strings string // with its leading size, from which offsets count
}

// Section is one section, unread.
type Section struct {
	Name string
	Data span.Span

	header      [sectionHeaderSize]byte
	nameOffset  uint64 // 0 for a name in the header
	relocations span.Span
	lineNumbers span.Span
}

func u16(raw []byte, at int) uint64 { return uint64(binary.LittleEndian.Uint16(raw[at:])) }
func u32(raw []byte, at int) uint64 { return uint64(binary.LittleEndian.Uint32(raw[at:])) }

// HasMagic reports whether head is the start of an object. The ordinary form has
// no magic but its machine.
func HasMagic(head []byte) bool {
	if isBig(head) {
		return true
	}
	if len(head) < smallHeaderSize || u16(head, 16) != 0 { // objects have no optional header
		return false
	}
	switch u16(head, 0) {
	case 0x14c, 0x8664, 0x1c4, 0xaa64, 0xa641, 0xa64e: // x86, x86-64, Arm, AArch64, Arm64EC, Arm64X
		return true
	}
	return false
}

func isBig(head []byte) bool {
	return len(head) >= HeaderSize && bytes.HasPrefix(head, []byte("\x00\x00\xff\xff")) && string(head[12:28]) == bigObjectID
}

// Parse reads the header, the section headers and the string table.
func Parse(data span.Span) (*File, error) {
	head, err := data.Head(HeaderSize)
	if err != nil {
		return nil, err
	}
	if !HasMagic(head) {
		return nil, data.Damaged(0, "no COFF header")
	}
	f := &File{Data: data, form: form{headerSize: smallHeaderSize, symbolTableAt: 8, symbolSize: 18, maxSections: 0xfeff}}
	count := u16(head, 2)
	if isBig(head) {
		f.form, count = form{headerSize: HeaderSize, symbolTableAt: 48, symbolSize: 20, maxSections: 1<<31 - 1}, u32(head, 44)
	}
	f.header = head[:f.headerSize]
	if err := f.findSymbols(); err != nil {
		return nil, err
	}
	table, err := data.Read("the section table", uint64(f.headerSize), count*sectionHeaderSize)
	if err != nil {
		return nil, err
	}
	f.Sections = make([]Section, count)
	for i := range f.Sections {
		if f.Sections[i], err = f.readSection(table[i*sectionHeaderSize:]); err != nil {
			return nil, err
		}
	}
	return f, nil
}

func (f *File) findSymbols() (err error) {
	at, size := u32(f.header, f.symbolTableAt), u32(f.header, f.symbolTableAt+4)*uint64(f.symbolSize)
	f.strings = "\x04\x00\x00\x00"
	if at == 0 {
		return nil
	}
	if f.symbols, err = f.Data.Slice("the symbol table", at, size); err != nil {
		return err
	}
	length, err := f.Data.Read("the string table", at+size, 4)
	if err != nil {
		return err
	}
	table, err := f.Data.Read("the string table", at+size, max(u32(length, 0), 4))
	f.strings = string(table)
	return err
}

func (f *File) stringAt(offset uint64) string {
	return beforeNUL(f.strings[min(offset, uint64(len(f.strings))):])
}

func beforeNUL(text string) string {
	text, _, _ = strings.Cut(text, "\x00")
	return text
}

func (f *File) readSection(raw []byte) (s Section, err error) {
	s = Section{Name: beforeNUL(string(raw[:8])), header: [sectionHeaderSize]byte(raw)}
	if s.nameOffset = longNameOffset(s.Name); s.nameOffset != 0 {
		s.Name = f.stringAt(s.nameOffset)
	}
	part := func(pointerAt int, size uint64) (data span.Span) {
		if offset := u32(raw, pointerAt); offset != 0 && size != 0 && err == nil {
			data, err = f.Data.Slice("section "+s.Name, offset, size)
		}
		return data.Named(f.Data.Name())
	}
	relocations := u16(raw, relocationCountAt)
	if u32(raw, characteristicsAt)&relocationOverflow != 0 && relocations == 0xffff {
		first, err := f.Data.Read("a relocation", u32(raw, relocationsAt), relocationSize)
		if err != nil {
			return s, err
		}
		relocations = u32(first, 0)
	}
	s.Data = part(rawDataAt, u32(raw, rawSizeAt))
	s.relocations = part(relocationsAt, relocations*relocationSize)
	s.lineNumbers = part(lineNumbersAt, u16(raw, lineNumberCountAt)*lineNumberSize)
	return s, err
}

// longNameOffset reads "/decimal" or "//base64", and gives 0 for a plain name.
func longNameOffset(name string) (offset uint64) {
	if digits, found := strings.CutPrefix(name, "//"); found {
		for _, digit := range digits {
			offset = offset<<6 | uint64(max(strings.IndexRune(base64Digits, digit), 0))
		}
	} else if digits, found := strings.CutPrefix(name, "/"); found {
		offset, _ = strconv.ParseUint(digits, 10, 32)
	}
	return offset
}

// symbol is what this package needs of a symbol record.
type symbol struct {
	name       string
	nameOffset uint64
	section    int // from 1; 0 for none, and negative for special values
	defines    bool
}

func (f *File) readSymbols() ([]symbol, error) {
	const external, weakExternal = 2, 105
	table, err := f.symbols.Bytes()
	var symbols []symbol
	for at := 0; at < len(table) && err == nil; {
		raw := table[at : at+f.symbolSize]
		s := symbol{name: beforeNUL(string(raw[:8])), section: int(u16(raw, 12))}
		if u32(raw, 0) == 0 {
			s.nameOffset = u32(raw, 4)
			s.name = f.stringAt(s.nameOffset)
		}
		if f.headerSize == HeaderSize {
			s.section = int(int32(u32(raw, 12)))
		} else if s.section > f.maxSections {
			s.section = int(int16(s.section))
		}
		class, auxiliary := raw[len(raw)-2], int(raw[len(raw)-1])
		isCommon := u32(raw, 8) != 0
		s.defines = class == external && (s.section != 0 || isCommon) || class == weakExternal
		symbols = append(symbols, s)
		at += (1 + auxiliary) * f.symbolSize
	}
	return symbols, err
}

// Definitions lists the global symbols that the object defines.
func (f *File) Definitions() ([]string, error) {
	symbols, err := f.readSymbols()
	var names []string
	for _, s := range symbols {
		if s.defines {
			names = append(names, s.name)
		}
	}
	return names, err
}
