package bounds

import (
	"cmp"
	"debug/elf"
	"encoding/json"
	"io"
	"maps"
	"os"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// complete makes the corrections that move nothing, once the layout is right.
func (p *padder) complete(m *image, ranges []Range) error {
	if err := p.checkArrays(m); err != nil {
		return err
	}
	output, err := os.OpenFile(p.Output, os.O_WRONLY, 0)
	if err != nil {
		return diag.File(p.Output, "open", err)
	}
	defer output.Close()
	if err := cmp.Or(p.restoreArraySizes(m, output), p.alignLoading(m, ranges, output), p.editHeaders(m, ranges, output)); err != nil {
		return err
	}
	return output.Close()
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

// restoreArraySizes stops the loader from calling padding as constructors. Linkers
// give it the size of the whole section.
func (p *padder) restoreArraySizes(m *image, w io.WriterAt) error {
	entries, err := m.Dynamic()
	if err != nil {
		return err
	}
	for _, entry := range entries {
		if entry.Tag != elf.DT_PREINIT_ARRAYSZ && entry.Tag != elf.DT_INIT_ARRAYSZ && entry.Tag != elf.DT_FINI_ARRAYSZ {
			continue
		}
		i := slices.IndexFunc(p.dynamic, func(was elfobj.DynamicEntry) bool { return was.Tag == entry.Tag })
		if i < 0 || p.dynamic[i].Value == entry.Value {
			continue
		}
		entry.Value = p.dynamic[i].Value
		if err := m.OverwriteDynamic(w, entry); err != nil {
			return diag.File(p.Output, "write", err)
		}
	}
	return nil
}

// alignLoading asks the loader for a base address that keeps every range aligned.
// Loaders go by the largest alignment of any segment.
func (p *padder) alignLoading(m *image, ranges []Range, w io.WriterAt) error {
	if allAre(ranges, Range.Precise) {
		return nil
	}
	align := slices.MaxFunc(ranges, func(a, b Range) int { return cmp.Compare(a.Align, b.Align) }).Align
	for i, s := range m.segments {
		if s.Type == elf.PT_LOAD && (s.Addr-s.Offset)%align == 0 {
			s.Align = align
			return m.OverwriteSegment(w, i, s)
		}
	}
	return p.impossible(m, "no segment can be aligned enough")
}

// editHeaders records each alignment, even where the address happened to fit, so
// that a tool that moves the section keeps it exact.
func (p *padder) editHeaders(m *image, ranges []Range, w io.WriterAt) error {
	editor := m.Edit()
	edited := false
	for _, r := range ranges {
		if r.first.Align < r.Align && r.Align > 1 && r.first.Type != elf.SHT_NOTE {
			header := editor.Header(r.first)
			header.Align, edited = max(header.Align, r.Align), true
		}
	}
	if edited || len(p.needs) > 0 || !m.passesAudit() {
		record, err := json.Marshal(p.scope)
		if err != nil {
			return err
		}
		editor.Add(elfobj.NewSection{Name: recordSection, Type: elf.SHT_PROGBITS, Contents: span.Of(record)})
		return editor.ApplyInPlace(w)
	}
	return nil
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
