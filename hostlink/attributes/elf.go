package attributes

import (
	"debug/elf"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// ReadMarks reads what an AArch64 file says about itself. Attributes mean nothing
// outside a relocatable object, so other files give only their note.
func ReadMarks(file *elfobj.File) (Marks, error) {
	note, _, err := readNote(file)
	if err != nil || file.Type != elf.ET_REL {
		return Marks{Note: note}, err
	}
	section, err := readSection(file)
	return Marks{Section: section, Note: note}, err
}

func holdsAttributes(s *elfobj.Section) bool { return s.Type == SectionType }

// readSection goes by type, as linkers do. A second section is not allowed; it
// is appended, and so fails to parse.
func readSection(file *elfobj.File) (string, error) {
	var contents []byte
	for i := range file.Sections {
		s := &file.Sections[i]
		if !holdsAttributes(s) {
			continue
		}
		if s.Size > uint64(MaxSectionSize-len(contents)) {
			return "", diag.Errorf(file.Data.Name(), "its attribute section is larger than the limit of %d bytes", MaxSectionSize).
				WithFix(fixProducer)
		}
		part, err := file.Bytes(s)
		if err != nil {
			return "", err
		}
		contents = append(contents, part...)
	}
	return string(contents), nil
}

// readNote also returns the properties that are not AArch64's.
func readNote(file *elfobj.File) (note Note, others []elfobj.Property, err error) {
	properties, err := file.Properties()
	if err != nil {
		return Note{}, nil, err
	}
	for _, p := range properties {
		switch {
		case p.Type == elfobj.PropertyAArch64Features && len(p.Data) == 4:
			// Within one file, linkers take the union.
			note.Features, note.HasFeatures = note.Features|Features(file.Order.Uint32(p.Data)), true
		case p.Type == elfobj.PropertyAArch64PAuth && len(p.Data) == 16:
			pair := PAuth{Platform: file.Order.Uint64(p.Data), Version: file.Order.Uint64(p.Data[8:])}
			if note.HasPAuth && pair != note.PAuth {
				return Note{}, nil, diag.Errorf(file.Data.Name(), "its property note names two PAuth ABIs").WithFix(fixProducer)
			}
			note.PAuth, note.HasPAuth = pair, true
		case p.Type == elfobj.PropertyAArch64Features, p.Type == elfobj.PropertyAArch64PAuth:
			return Note{}, nil, file.Data.Damaged(int64(file.Section(elfobj.PropertySection).Offset),
				"property %#x has %d bytes", p.Type, len(p.Data))
		default:
			others = append(others, p)
		}
	}
	return note, others, nil
}

// section encodes the note beside other properties. With none at all, the
// section has no contents.
func (n Note) section(header elfobj.Header, others ...elfobj.Property) elfobj.NewSection {
	properties := slices.Clone(others)
	if n.HasFeatures {
		properties = append(properties, header.FeatureProperty(elfobj.PropertyAArch64Features, uint32(n.Features)))
	}
	if n.HasPAuth {
		pair := header.Order.AppendUint64(header.Order.AppendUint64(nil, n.PAuth.Platform), n.PAuth.Version)
		properties = append(properties, elfobj.Property{Type: elfobj.PropertyAArch64PAuth, Data: pair})
	}
	section := header.PropertyNote(properties...)
	if len(properties) == 0 {
		section.Contents = nil
	}
	return section
}

func attributeSection(contents []byte) elfobj.NewSection {
	return elfobj.NewSection{Name: SectionName, Type: SectionType, Contents: span.Of(contents)}
}

// put makes wanted the file's only section that matches, or removes them all if
// wanted has no contents. None of them may be loaded.
func put(editor *elfobj.Editor, wanted elfobj.NewSection, matches func(*elfobj.Section) bool) {
	pending := wanted.Contents.Size() > 0
	editor.RemoveIf(func(s *elfobj.Section) bool {
		if !matches(s) {
			return false
		}
		if !pending {
			return true
		}
		pending = false
		editor.Replace(s, wanted.Contents)
		header := editor.Header(s)
		header.Name, header.Type, header.Flags, header.Align = wanted.Name, wanted.Type, wanted.Flags, max(wanted.Align, 1)
		return false
	})
	if pending {
		editor.Add(wanted)
	}
}

func holdsProperties(s *elfobj.Section) bool { return s.Name == elfobj.PropertySection }
