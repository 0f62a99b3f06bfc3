package coff

import (
	"encoding/binary"
	"math"
	"slices"
	"strconv"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// NewSection is a section to be added.
type NewSection struct {
	Name            string
	Characteristics uint32
	Data            span.Span
}

func put32(raw []byte, at int, value int64) { binary.LittleEndian.PutUint32(raw[at:], uint32(value)) }

// Edit returns, unread, a copy of the object without
// the sections that remove picks, and with the added ones last.
func (f *File) Edit(remove func(name string) bool, add []NewSection) (span.List, error) {
	sections, names, err := f.without(remove)
	if err != nil {
		return nil, err
	}
	for _, added := range add {
		s := Section{Data: added.Data}
		if len(added.Name) <= 8 {
			copy(s.header[:], added.Name)
		} else {
			copy(s.header[:], longName(len(names)))
			names = append(append(names, added.Name...), 0)
		}
		put32(s.header[:], virtualSizeAt, added.Data.Size())
		put32(s.header[:], rawSizeAt, added.Data.Size())
		put32(s.header[:], characteristicsAt, int64(added.Characteristics))
		sections = append(sections, s)
	}
	put32(names, 0, int64(len(names)))
	return f.layOut(sections, names)
}

// without gives the sections and string table that remain. Symbols know their
// sections by number, so one that cannot go without renumbering is left empty.
func (f *File) without(remove func(name string) bool) ([]Section, []byte, error) {
	symbols, err := f.readSymbols()
	if err != nil {
		return nil, nil, err
	}
	var lastSection int
	var lastName uint64
	for _, s := range symbols {
		lastSection, lastName = max(lastSection, s.section), max(lastName, s.nameOffset)
	}
	sections := slices.Clone(f.Sections)
	for i, s := range sections {
		if !remove(s.Name) {
			lastSection, lastName = max(lastSection, i+1), max(lastName, s.nameOffset)
			continue
		}
		sections[i] = Section{}
		copy(sections[i].header[:], ".removed")
		put32(sections[i].header[:], characteristicsAt, LinkRemove)
	}
	names := f.strings
	for _, s := range f.Sections {
		if s.nameOffset > max(lastName, 3) && s.nameOffset < uint64(len(names)) && (s.nameOffset == 4 || names[s.nameOffset-1] == 0) {
			names = names[:s.nameOffset]
		}
	}
	return sections[:min(lastSection, len(sections))], []byte(names), nil
}

func longName(offset int) []byte {
	if offset <= 9_999_999 {
		return strconv.AppendInt([]byte("/"), int64(offset), 10)
	}
	name := []byte("//")
	for shift := 30; shift >= 0; shift -= 6 {
		name = append(name, base64Digits[offset>>shift&63])
	}
	return name
}

func (f *File) layOut(sections []Section, names []byte) (span.List, error) {
	tables := slices.Clone(f.header)
	parts := make(span.List, 1)
	end := int64(f.headerSize + sectionHeaderSize*len(sections))
	place := func(header []byte, pointerAt int, data span.Span) {
		if data.Size() > 0 {
			put32(header, pointerAt, end)
			parts, end = append(parts, data), end+data.Size()
		}
	}
	for _, s := range sections {
		place(s.header[:], rawDataAt, s.Data)
		place(s.header[:], relocationsAt, s.relocations)
		place(s.header[:], lineNumbersAt, s.lineNumbers)
		tables = append(tables, s.header[:]...)
	}
	if end > math.MaxUint32 || len(sections) > f.maxSections {
		return nil, diag.Errorf(f.Data.Name(), "a COFF object cannot hold %d sections and %d bytes", len(sections), end).
			WithFix("divide the source file, or compile it for fewer targets")
	}
	put32(tables, f.symbolTableAt, end)
	put32(tables, f.symbolTableAt+4, f.symbols.Size()/int64(f.symbolSize))
	if f.headerSize == HeaderSize {
		put32(tables, 44, int64(len(sections)))
	} else {
		binary.LittleEndian.PutUint16(tables[2:], uint16(len(sections)))
	}
	parts[0] = span.FromBytes("", tables)
	return append(parts, f.symbols, span.FromBytes("", names)), nil
}
