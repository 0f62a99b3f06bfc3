package bounds

import (
	"cmp"
	"debug/elf"
	"encoding/json"
	"maps"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// complete makes the corrections that move nothing, once the layout is right.
func (p *padder) complete(m *image, ranges []Range) error {
	if err := cmp.Or(p.checkStarts(m), p.checkArrays(m)); err != nil {
		return err
	}
	if len(p.needs) == 0 && allAre(ranges, Range.Precise) && allAre(ranges, Range.recorded) && m.passesAudit() {
		return nil
	}
	editor := m.Edit()
	record, err := json.Marshal(p.scope)
	if err := cmp.Or(err, p.restoreArraySizes(m, editor), p.alignLoading(m, ranges, editor)); err != nil {
		return err
	}
	editor.Add(elfobj.NewSection{Name: recordSection, Type: elf.SHT_PROGBITS, Contents: span.Of(record)})
	for _, r := range ranges {
		if !r.recorded() {
			header := editor.Header(r.first)
			header.Align = max(header.Align, r.Align)
		}
	}
	return editor.ApplyTo(p.Output)
}

// recorded reports whether the first section's header asks for the alignment. It
// must even where the address happens to fit, for any tool that moves the section.
// A note's header cannot, since there the alignment decides how notes are parsed.
func (r Range) recorded() bool {
	return r.Align <= max(r.first.Align, 1) || r.first.Type == elf.SHT_NOTE
}

// checkArrays makes sure that no array has gained or lost an entry: its section has
// grown by the padding alone, and each symbol that ended it has stayed in place.
func (p *padder) checkArrays(m *image) error {
	changed := func(s *elfobj.Section) error {
		return diag.Errorf(p.Output, "cannot make %s precise for %s: padding it would change the array that it holds", s.Name, p.Format.Name).
			WithFix("link with GNU ld or lld; in a linker script, define the array's end inside the section")
	}
	for _, name := range slices.Sorted(maps.Keys(p.needs)) {
		was, is, n := p.unpadded.named[name], m.named[name], p.needs[name]
		if was != nil && endSymbol(was) != "" && (is == nil || is.Size-was.Size >= max(n.start, n.end)) {
			return changed(was)
		}
	}
	for _, name := range p.references.undefined() {
		before, after := p.unpadded.symbols[name], m.symbols[name]
		if wrapper, wrapped := m.symbols[wrapPrefix+name]; wrapped {
			after = wrapper
		}
		if before.Section == 0 || after.Section == 0 || opens(name) || endsProgramPart(name) {
			continue
		}
		was := &p.unpadded.Sections[before.Section]
		is := m.named[was.Name]
		_, touched := p.needs[was.Name]
		if touched && is != nil && was.Flags&elf.SHF_EXECINSTR == 0 && before.Value == end(was) && after.Value != is.Addr+was.Size {
			return changed(was)
		}
	}
	return nil
}

// checkStarts makes sure that no gap has opened between a section and a symbol that
// the program may take for its start. A stripped output cannot show that none has.
func (p *padder) checkStarts(m *image) error {
	for _, is := range m.loaded {
		was := p.unpadded.named[is.Name]
		if was == nil || p.needs[is.Name].start == 0 {
			continue
		}
		for _, script := range p.scripts[:len(p.Scripts)] {
			for _, name := range script.strandedBefore(is.Name) {
				before, kept := p.unpadded.symbols[name]
				if p.references.users[name] != nil && (!kept || before.Value == was.Addr && m.symbols[name].Value != is.Addr) {
					return diag.Errorf(p.Output, "cannot make %s precise for %s: aligning it would part it from %s", is.Name, p.Format.Name, name).
						WithFix("in the linker script, define that symbol inside the section that it belongs to")
				}
			}
		}
	}
	return nil
}

// restoreArraySizes stops the loader from calling padding as constructors. Linkers
// give it the size of the whole section.
func (p *padder) restoreArraySizes(m *image, editor *elfobj.Editor) error {
	entries, err := m.Dynamic()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Tag != elf.DT_PREINIT_ARRAYSZ && entry.Tag != elf.DT_INIT_ARRAYSZ && entry.Tag != elf.DT_FINI_ARRAYSZ {
			continue
		}
		if i := slices.IndexFunc(p.dynamic, func(was elfobj.DynamicEntry) bool { return was.Tag == entry.Tag }); i >= 0 {
			entry.Value = p.dynamic[i].Value
			editor.SetDynamic(entry)
		}
	}
	return nil
}

// alignLoading asks the loader for a base address that keeps every range aligned.
// Loaders go by the largest alignment of any segment.
func (p *padder) alignLoading(m *image, ranges []Range, editor *elfobj.Editor) error {
	if allAre(ranges, Range.Precise) {
		return nil
	}
	align := slices.MaxFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Align, b.Align) }).Align
	for i, s := range m.segments {
		if s.Type == elf.PT_LOAD && (s.Addr-s.Offset)%align == 0 {
			s.Align = align
			editor.SetSegment(i, s)
			return nil
		}
	}
	return p.impossible(m, "no segment can be aligned enough")
}

// passesAudit reports whether the file needs no record of its scope.
func (m *image) passesAudit() bool {
	s, err := m.likelyScope()
	if err != nil {
		return false
	}
	ranges, err := m.measure(s)
	return err == nil && allAre(ranges, Range.Precise)
}
