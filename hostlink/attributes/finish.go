package attributes

import (
	"debug/elf"
	"math"

	"fatlink/internal/elfobj"
)

// Finish gives the linker's output its attributes and properties, in place, and
// checks it against the shared libraries. An output that is right already is not
// written to. No loaded byte moves.
func (p *Plan) Finish(output *elfobj.File, path string) (Diagnostics, error) {
	home, err := findNote(output)
	if err != nil {
		return nil, err
	}
	var found Diagnostics
	final := p.settle(output, home, &found)
	found = append(found, p.link.Options.checkLibraries(final.Note, p.link.Libraries)...)
	if !p.result.Note.HasPAuth { // or else NewPlan has checked
		p.checkRegistration(path, final.Note, &found)
	}
	section, err := readSection(output)
	if err != nil {
		return nil, err
	}

	wantedSection := Encode(final.Subsections, output.Order)
	wantedNote := final.Note.section(output.Header, home.others...)
	sectionIsRight := section == string(wantedSection)
	noteIsRight := home.linked.withFeatures(home.linked.Features) == final.Note && !p.needsCarrier() && !p.needsRoom()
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
func (p *Plan) settle(output *elfobj.File, home noteHome, found *Diagnostics) *Result {
	options, linked := &p.link.Options, home.linked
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
