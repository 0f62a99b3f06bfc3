package elfobj

import (
	"cmp"
	"debug/elf"
	"slices"
	"strings"

	"fatlink/internal/span"
)

// Note is one record of an SHT_NOTE section.
type Note struct {
	Owner string
	Type  uint32
	Data  []byte
}

// Notes reads an SHT_NOTE section. A nil section has none.
func (f *File) Notes(s *Section) ([]Note, error) {
	const headerSize = 12
	raw, err := f.Bytes(s)
	if err != nil {
		return nil, err
	}
	var notes []Note
	for at, size := uint64(0), uint64(len(raw)); at+headerSize <= size; {
		align := uint64(4)
		if s.Align == 8 {
			align = 8
		}
		c := f.cursor(raw[at:])
		ownerSize, dataSize, noteType := uint64(c.u32()), uint64(c.u32()), c.u32()
		data := AlignUp(at+headerSize+ownerSize, align)
		if data+dataSize > size {
			return nil, f.Data.Damaged(int64(s.Offset+at), "a note runs past the end of %s", s.Name)
		}
		owner := strings.TrimRight(string(c.rest[:ownerSize]), "\x00")
		notes = append(notes, Note{Owner: owner, Type: noteType, Data: raw[data : data+dataSize]})
		at = AlignUp(data+dataSize, align)
	}
	return notes, nil
}

// NoteSection encodes notes.
func (h Header) NoteSection(name string, align uint64, notes ...Note) NewSection {
	e := encoder{Header: h}
	for _, note := range notes {
		e.u32(uint32(len(note.Owner)+1), uint32(len(note.Data)), note.Type)
		e.out = append(e.out, note.Owner+"\x00"...)
		e.pad(align)
		e.out = append(e.out, note.Data...)
		e.pad(align)
	}
	return NewSection{Name: name, Type: elf.SHT_NOTE, Flags: elf.SHF_ALLOC, Align: align, Contents: span.Of(e.out)}
}

// PropertySection is the section that holds GNU properties.
const PropertySection = ".note.gnu.property"

const (
	propertyOwner    = "GNU"
	propertyNoteType = 5 // NT_GNU_PROPERTY_TYPE_0
)

// Property types. A link's output has a feature bit only if every input has it.
const (
	PropertyAArch64Features uint32 = 0xc0000000
	PropertyAArch64PAuth    uint32 = 0xc0000001 // two u64: platform and version
	PropertyX86Features     uint32 = 0xc0000002
)

// The bits of PropertyX86Features.
const (
	FeatureIBT uint32 = 1 << iota
	FeatureSHSTK
)

// The bits of PropertyAArch64Features.
const (
	FeatureBTI uint32 = 1 << iota
	FeaturePAC
	FeatureGCS
)

// Property is one GNU program property. Its data is in the file's byte order.
type Property struct {
	Type uint32
	Data []byte
}

// Properties reads the file's GNU properties, in file order.
func (f *File) Properties() ([]Property, error) {
	const headerSize = 8
	section := f.Section(PropertySection)
	notes, err := f.Notes(section)
	if err != nil {
		return nil, err
	}
	var properties []Property
	for _, note := range notes {
		if note.Owner != propertyOwner || note.Type != propertyNoteType {
			continue
		}
		for at, size := uint64(0), uint64(len(note.Data)); at < size; {
			if at+headerSize > size || uint64(f.Order.Uint32(note.Data[at+4:])) > size-at-headerSize {
				return nil, f.Data.Damaged(int64(section.Offset), "a property runs past the end of its note")
			}
			c := f.cursor(note.Data[at:])
			propertyType, dataSize := c.u32(), uint64(c.u32())
			properties = append(properties, Property{Type: propertyType, Data: c.rest[:dataSize]})
			at = AlignUp(at+headerSize+dataSize, f.sizeFor(4, 8))
		}
	}
	return properties, nil
}

// FeatureProperty makes a property of one 32-bit mask.
func (h Header) FeatureProperty(propertyType, features uint32) Property {
	return Property{Type: propertyType, Data: h.Order.AppendUint32(nil, features)}
}

// PropertyNote encodes properties, in the ascending order that linkers expect.
func (h Header) PropertyNote(properties ...Property) NewSection {
	align := h.sizeFor(4, 8)
	data := encoder{Header: h}
	byType := func(a, b Property) int { return cmp.Compare(a.Type, b.Type) }
	for _, p := range slices.SortedStableFunc(slices.Values(properties), byType) {
		data.u32(p.Type, uint32(len(p.Data)))
		data.out = append(data.out, p.Data...)
		data.pad(align)
	}
	return h.NoteSection(PropertySection, align, Note{Owner: propertyOwner, Type: propertyNoteType, Data: data.out})
}
