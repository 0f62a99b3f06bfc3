package elfobj

import (
	"debug/elf"
	"errors"
	"io"
	"slices"

	"fatlink/internal/diag"
	"fatlink/internal/span"
)

// Editor describes a changed copy of a file. Sections are named by pointers into
// the File's Sections, which never change.
//
// In a linked file, everything that a segment holds stays where it is, so only
// the sections that are not loaded may be removed or replaced; see also Shrink.
type Editor struct {
	file        *File
	changes     map[*Section]*change
	added       []NewSection
	symbols     []Symbol // the static table, if it was set
	relocations map[*Section][]Relocation
	overwrites  []splice
	shrunk      []shrunkSection
}

type change struct {
	header   Section
	contents span.List
	replaced bool
	removed  bool
}

// Edit starts an edit that changes nothing yet.
func (f *File) Edit() *Editor {
	return &Editor{file: f, changes: map[*Section]*change{}, relocations: map[*Section][]Relocation{}}
}

func (e *Editor) change(s *Section) *change {
	if e.changes[s] == nil {
		e.changes[s] = &change{header: *s}
	}
	return e.changes[s]
}

// Add appends a section after all others.
func (e *Editor) Add(s NewSection) { e.added = append(e.added, s) }

// Remove drops a section, with its relocations and the symbols defined in it.
func (e *Editor) Remove(s *Section) { e.change(s).removed = true }

// RemoveIf removes each section that matches, and returns how many did.
func (e *Editor) RemoveIf(matches func(*Section) bool) int {
	count := 0
	for i := 1; i < len(e.file.Sections); i++ {
		if s := &e.file.Sections[i]; matches(s) {
			e.Remove(s)
			count++
		}
	}
	return count
}

// Replace gives a section new contents.
func (e *Editor) Replace(s *Section, contents span.List) {
	c := e.change(s)
	c.contents, c.replaced = contents, true
}

// Header returns the section's header in the copy, so that the caller can change
// its name, type, flags or alignment, or shorten a loaded section.
func (e *Editor) Header(s *Section) *Section { return &e.change(s).header }

// SetSymbols replaces a symbol table with what Symbols read from it, after
// changes to values and sizes.
func (e *Editor) SetSymbols(table *Section, symbols []Symbol) {
	if table.Type == elf.SHT_SYMTAB {
		e.symbols = symbols
		return
	}
	raw, _ := e.file.encodeSymbols(symbols)
	e.setTable(table, raw)
}

// SetRelocations replaces the entries of a relocation section with as many others.
func (e *Editor) SetRelocations(s *Section, relocations []Relocation) {
	e.relocations[s] = relocations
	e.setTable(s, e.file.encodeRelocations(relocations, s.Type))
}

func (e *Editor) setTable(s *Section, raw []byte) {
	if e.file.loaded(s) {
		e.Overwrite(s.Offset, raw)
	} else {
		e.Replace(s, span.Of(raw))
	}
}

// Overwrite replaces bytes that a linked file's segments or program headers hold.
func (e *Editor) Overwrite(offset uint64, data []byte) {
	e.overwrites = append(e.overwrites, overwrite(offset, data))
}

// SetSegment replaces one program header.
func (e *Editor) SetSegment(index int, s Segment) {
	record := encoder{Header: e.file.Header}
	record.segment(&s)
	e.Overwrite(e.file.SegmentTable.Offset+uint64(index*len(record.out)), record.out)
}

// WriteTo writes the copy.
func (e *Editor) WriteTo(w io.Writer) (int64, error) { return writeSpans(w, e.Spans) }

// Spans returns the copy's bytes. Only the tables that change are read.
func (e *Editor) Spans() (span.List, error) {
	end, err := e.file.loadedEnd()
	if err != nil {
		return nil, err
	}
	o, err := e.output(end)
	if err != nil {
		return nil, err
	}
	var body span.List
	if len(e.shrunk) > 0 {
		body, err = e.shrunkBody(o, end)
	} else {
		body, err = spliced(e.file.Data, e.file.sizeFor(52, 64), end, e.overwrites)
	}
	if err != nil {
		return nil, err
	}
	return o.spans(body)
}

// ApplyInPlace makes the edit in the file itself, to which w writes. What
// changes is appended, so the cost does not depend on the file's size, and the
// ELF header goes last, so a full disk leaves the file valid. New contents must
// not be large spans of the same file, which would see it change.
func (e *Editor) ApplyInPlace(w io.WriterAt) error {
	if len(e.shrunk) > 0 {
		return errors.New("a loaded section cannot shrink in place")
	}
	size := e.file.Data.Size()
	o, err := e.output(uint64(size))
	if err != nil {
		return err
	}
	header, tail, err := o.layOut(uint64(size))
	if err != nil {
		return err
	}
	if _, err := tail.WriteTo(io.NewOffsetWriter(w, size)); err != nil {
		return err
	}
	for _, s := range append(slices.Clip(e.overwrites), overwrite(0, header)) {
		if _, err := s.contents.WriteTo(io.NewOffsetWriter(w, int64(s.offset))); err != nil {
			return err
		}
	}
	return nil
}

// loadedEnd is the offset up to which a file's layout is fixed by its segments.
func (f *File) loadedEnd() (uint64, error) {
	segments, err := f.Segments()
	if err != nil || len(segments) == 0 {
		return f.sizeFor(52, 64), err
	}
	if len(f.Sections) == 0 {
		return uint64(f.Data.Size()), nil
	}
	end := max(f.sizeFor(52, 64), f.SegmentTable.end())
	for _, s := range segments {
		if s.FileSize > 0 {
			if _, err := f.Data.Slice("a segment", s.Offset, s.FileSize); err != nil {
				return 0, err
			}
			end = max(end, s.Offset+s.FileSize)
		}
	}
	return end, nil
}

// loaded reports whether a section is part of a linked file's memory image.
func (f *File) loaded(s *Section) bool {
	return f.SegmentTable.Count > 0 && s.Flags&elf.SHF_ALLOC != 0
}

// output applies the edit. Unchanged sections below keepEnd keep their places.
func (e *Editor) output(keepEnd uint64) (*output, error) {
	f := e.file
	o := newOutput(f.Header)
	o.segments, o.namesIndex = f.SegmentTable, f.NamesIndex
	removed := make([]bool, max(len(f.Sections), 1))
	var moved uint64
	for i := 1; i < len(f.Sections); i++ {
		s, err := e.outputSection(&f.Sections[i], keepEnd)
		if err != nil {
			return nil, err
		}
		if c := e.changes[&f.Sections[i]]; c != nil {
			removed[i] = c.removed
		} else if !s.placed {
			moved += uint64(s.contents.Size())
		}
		o.sections = append(o.sections, s)
	}
	if moved > uint64(f.Data.Size()) {
		return nil, f.Data.Damaged(int64(f.SectionTable.Offset), "its sections overlap")
	}
	r := renumbering{file: f, output: o, removed: removed, symbols: slices.Clone(e.symbols), relocations: e.relocations}
	if slices.Contains(removed, true) {
		if err := r.removeSections(); err != nil {
			return nil, err
		}
	}
	for i := range e.added {
		o.add(e.added[i].header(), e.added[i].Contents)
	}
	return o, r.writeNames()
}

func (e *Editor) outputSection(s *Section, keepEnd uint64) (outputSection, error) {
	contents, err := e.file.Contents(s)
	if err != nil {
		return outputSection{}, err
	}
	loaded := e.file.loaded(s)
	out := outputSection{Section: *s, contents: span.List{contents}}
	out.placed = loaded || s.Offset+uint64(contents.Size()) <= keepEnd
	c := e.changes[s]
	if c == nil {
		return out, nil
	}
	if loaded && (c.removed || c.replaced) {
		return out, diag.Errorf(e.file.Data.Name(), "section %s is loaded, so it cannot change once the file is linked", s.Name)
	}
	if out.Section = c.header; c.replaced {
		out.setContents(c.contents)
	}
	return out, nil
}
