package attributes

import (
	"bytes"
	"debug/elf"
	"math"
	"slices"

	"fatlink/internal/elfobj"
)

// Finish gives the linker's output its attributes and properties, in place, and
// checks it against the shared libraries. An output that is right already is not
// written to. No loaded byte moves.
func (p *Plan) Finish(output *elfobj.File, path string) (Diagnostics, error) {
	linked, others, err := readNote(output)
	if err != nil {
		return nil, err
	}
	home, err := findNote(output)
	if err != nil {
		return nil, err
	}
	home.others = withoutPlaceholders(output.Header, others)
	var found Diagnostics
	final := p.settle(output, linked, home, &found)
	found = append(found, p.link.Options.checkLibraries(final.Note, p.link.Libraries)...)
	section, err := readSection(output)
	if err != nil {
		return nil, err
	}

	wantedSection := Encode(final.Subsections, output.Order)
	wantedNote := final.Note.section(output.Header, home.others...)
	sectionIsRight := section == string(wantedSection)
	noteIsRight := linked.withFeatures(linked.Features) == final.Note && !p.needsCarrier() && !p.needsRoom()
	if sectionIsRight && noteIsRight {
		return found, nil
	}
	editor := output.Edit()
	if !sectionIsRight {
		put(editor, attributeSection(wantedSection), holdsAttributes)
	}
	switch {
	case noteIsRight:
	case p.link.Relocatable:
		put(editor, wantedNote, holdsProperties)
	case home.section != nil:
		if err := home.overwrite(editor, wantedNote); err != nil {
			return nil, err
		}
	}
	return found, editor.ApplyTo(path)
}

// settle lowers the merged result to what the linked file can truthfully claim.
func (p *Plan) settle(output *elfobj.File, linked Note, home noteHome, found *Diagnostics) *Result {
	options := &p.link.Options
	limit := func(shortcoming string) {
		found.add(output.Data.Name(), finding(Warning, LinkerLimit, "%v %s", p.link.Linker.Flavor, shortcoming).
			withFix("link with lld 19 or later, or with GNU ld, and keep .note.gnu.property in any linker script"))
	}
	note := p.result.Note.withFeatures(p.features(linked))
	if p.link.Bitcode && !note.HasPAuth {
		note = note.withPAuthOf(linked)
	}
	if !p.can.forcesBTI && !p.link.Relocatable && (note.Features&BTI != 0 || options.pacPLT) && hasBareStubs(output) {
		switch {
		case note.Features&BTI == 0:
			limit("does not sign its PLT, so -z pac-plt has no effect")
		case options.forced&BTI != 0:
			limit("puts no landing pads in its PLT and thunks, so with -z force-bti the program may crash")
		default:
			limit("puts no landing pads in its PLT and thunks, so the output is not marked for BTI")
			note = note.withFeatures(note.Features &^ BTI)
		}
	}
	if !p.link.Relocatable && note != linked && !home.fits(note) {
		limit("left no room for the property note, so the output is not fully marked")
		note = linked.withFeatures(linked.Features & note.Features)
	}
	return p.result.revised(note, options.forced|options.denied)
}

// features trusts the linker's own note, where it makes one, about what only the
// linker sees: the objects of bitcode, and inputs such as those of -b binary.
func (p *Plan) features(linked Note) Features {
	options := &p.link.Options
	if p.can.dropsNotes || p.link.Relocatable && !p.link.Bitcode {
		return p.ceiling()
	}
	if p.link.Bitcode && options.pacPLT && p.can.marksPACPLT {
		linked.Features &^= PAC
	}
	return p.ceiling()&linked.Features | options.forced
}

// hasBareStubs reports whether a linker that knows nothing of BTI has made code:
// a PLT, or thunks, which it needs once a branch cannot span the code.
func hasBareStubs(output *elfobj.File) bool {
	const branchRange = 128 << 20
	low, high := uint64(math.MaxUint64), uint64(0)
	for _, s := range output.Sections {
		if s.Flags&elf.SHF_EXECINSTR == 0 || s.Size == 0 {
			continue
		}
		if s.Name == ".plt" || s.Name == ".plt.got" || s.Name == ".iplt" {
			return true
		}
		low, high = min(low, s.Addr), max(high, s.Addr+s.Size)
	}
	return high > low && high-low >= branchRange
}

// noteHome is the place of the property note in a linked file.
type noteHome struct {
	file     *elfobj.File
	section  *elfobj.Section   // nil if there is none
	others   []elfobj.Property // those in it that are not AArch64's, and stay
	segments []elfobj.Segment
	slot     int // the program header that is, or will be, PT_GNU_PROPERTY; or -1
}

func findNote(file *elfobj.File) (home noteHome, err error) {
	home = noteHome{file: file, section: file.Section(carrierSection), slot: -1}
	if home.section == nil {
		home.section = file.Section(elfobj.PropertySection)
	}
	if _, err := file.Contents(home.section); err != nil {
		return home, err
	}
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

func (h *noteHome) isAllOf(s elfobj.Segment) bool {
	return s.Offset == h.section.Offset && s.FileSize == h.section.Size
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
	header := editor.Header(h.section)
	header.Name, header.Size = elfobj.PropertySection, size

	for i, s := range h.segments {
		if i != h.slot && (s.Type != elf.PT_NOTE || !h.isAllOf(s)) {
			continue
		}
		if i == h.slot {
			s = elfobj.Segment{
				Type: elf.PT_GNU_PROPERTY, Flags: elf.PF_R, Align: wanted.Align,
				Offset: h.section.Offset, Addr: h.section.Addr, PhysAddr: h.section.Addr,
			}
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
	const headerSize = 16 // with four bytes for the owner, so that it suits either alignment
	filler := make([]byte, size)
	if size >= headerSize {
		h.file.Order.PutUint32(filler, 4)
		h.file.Order.PutUint32(filler[4:], uint32(size-headerSize))
	}
	return filler
}
