package attributes

import (
	"bytes"
	"debug/elf"
	"slices"

	"fatlink/internal/elfobj"
)

// noteHeaderSize includes four bytes for the owner, and so suits either alignment.
const noteHeaderSize = 16

// noteHome is the place of the property note in the linker's output.
type noteHome struct {
	file     *elfobj.File
	section  *elfobj.Section   // nil if there is none
	gathered bool              // section is only the note's part of one that a script gathers notes in
	linked   Note              // what the linker wrote
	others   []elfobj.Property // those in it that are not AArch64's, and stay
	segments []elfobj.Segment
	slot     int // the program header that is, or will be, PT_GNU_PROPERTY; or -1
}

func findNote(file *elfobj.File) (home noteHome, err error) {
	home = noteHome{file: file, section: file.Section(carrierSection), slot: -1}
	if home.section == nil {
		home.section = file.Section(elfobj.PropertySection)
	}
	view := *file
	if home.section == nil && file.Type != elf.ET_REL {
		if home.section, err = gatheredNote(file); home.section == nil {
			return home, err
		}
		home.gathered, view.Sections = true, []elfobj.Section{*home.section}
	}
	if _, err := file.Contents(home.section); err != nil {
		return home, err
	}
	if home.linked, home.others, err = readNote(&view); err != nil {
		return home, err
	}
	home.others = withoutPlaceholders(file.Header, home.others)
	if home.segments, err = file.Segments(); err != nil || home.section == nil {
		return home, err
	}
	// Loaders go by PT_GNU_PROPERTY, so at need the note gives up its own PT_NOTE.
	for _, candidate := range []elf.ProgType{elf.PT_GNU_PROPERTY, elf.PT_NULL, elf.PT_NOTE} {
		home.slot = slices.IndexFunc(home.segments, func(s elfobj.Segment) bool {
			return s.Type == candidate && (candidate != elf.PT_NOTE || home.isAllOf(s))
		})
		if home.slot >= 0 {
			break
		}
	}
	return home, nil
}

// gatheredNote finds the note where a script has put it, as with *(.note*). Notes
// of both alignments are mixed there and cannot be walked, so it goes by the header.
func gatheredNote(file *elfobj.File) (*elfobj.Section, error) {
	const typeOffset, propertyType = 8, 5 // NT_GNU_PROPERTY_TYPE_0
	typeAndOwner := append(file.Order.AppendUint32(nil, propertyType), "GNU\x00"...)
	for _, s := range file.Sections {
		if s.Type != elf.SHT_NOTE || s.Flags&elf.SHF_ALLOC == 0 {
			continue
		}
		contents, err := file.Bytes(&s)
		if err != nil {
			return nil, err
		}
		at := bytes.Index(contents, typeAndOwner) - typeOffset
		if at < 0 || file.Order.Uint32(contents[at:]) != 4 {
			continue
		}
		if size := noteHeaderSize + uint64(file.Order.Uint32(contents[at+4:])); size <= s.Size-uint64(at) {
			s.Name, s.Offset, s.Addr, s.Size = elfobj.PropertySection, s.Offset+uint64(at), s.Addr+uint64(at), size
			return &s, nil
		}
	}
	return nil, nil //nolint:nilnil // most outputs have no note
}

func (h *noteHome) isAllOf(s elfobj.Segment) bool {
	return s.Offset == h.section.Offset && s.FileSize == h.section.Size && s.MemSize == h.section.Size
}

// fits reports whether the wanted note can take the place of the linker's.
func (h *noteHome) fits(wanted Note) bool {
	size := uint64(wanted.section(h.file.Header, h.others...).Contents.Size())
	return size == 0 || h.section != nil && size <= h.section.Size && (h.slot >= 0 || h.section.Name != carrierSection)
}

// overwrite puts a note that is no larger in place of the present one.
func (h *noteHome) overwrite(editor *elfobj.Editor, wanted elfobj.NewSection) error {
	var contents bytes.Buffer
	if _, err := wanted.Contents.WriteTo(&contents); err != nil {
		return err
	}
	size := uint64(contents.Len())
	contents.Write(h.filler(h.section.Size - min(size, h.section.Size)))
	editor.Overwrite(h.section.Offset, contents.Bytes())
	if !h.gathered {
		header := editor.Header(h.section)
		header.Name, header.Flags, header.Size = elfobj.PropertySection, header.Flags&^elf.SHF_WRITE, size
	}

	for i, s := range h.segments {
		switch {
		case i == h.slot:
			s = elfobj.Segment{
				Type: elf.PT_GNU_PROPERTY, Flags: elf.PF_R, Align: wanted.Align,
				Offset: h.section.Offset, Addr: h.section.Addr, PhysAddr: h.section.Addr,
			}
		case s.Type == elf.PT_LOAD && h.isAllOf(s): // that of a writable carrier
			s.Flags = elf.PF_R
			editor.SetSegment(i, s)
			continue
		case s.Type != elf.PT_NOTE || !h.isAllOf(s):
			continue
		}
		if s.FileSize, s.MemSize = size, size; size == 0 {
			s = elfobj.Segment{Type: elf.PT_NULL}
		}
		editor.SetSegment(i, s)
	}
	return nil
}

// filler is a note that says nothing, for a PT_NOTE that holds other notes too.
func (h *noteHome) filler(size uint64) []byte {
	filler := make([]byte, size)
	if size >= noteHeaderSize {
		h.file.Order.PutUint32(filler, 4)
		h.file.Order.PutUint32(filler[4:], uint32(size-noteHeaderSize))
	}
	return filler
}
