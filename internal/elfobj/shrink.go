package elfobj

// A linked file shrinks without any code or data changing its address. The
// segment that holds a shrunk section is split around the pages that fell free,
// and those pages are cut out of the file:
//
//	before:  | .rodata  .hip_fatbin..............  .eh_frame |
//	after:   | .rodata  .hip_fatbin |            | .eh_frame |
//
// Each split takes one more program header. Loaders and strip want that table
// at the start of the file, so it grows in place, and the few tables behind it
// move to a last segment of their own. Only headers point to those.

import (
	"cmp"
	"debug/elf"
	"slices"

	"fatlink/internal/span"
)

type shrunkSection struct {
	*Section
	contents span.List
	cut      uint64 // bytes that leave the file
}

// Shrink gives a section shorter contents. In a linked file the section keeps
// its address, and the file loses as many whole pages as it can.
func (e *Editor) Shrink(s *Section, contents span.List) {
	if !e.file.loaded(s) {
		e.Replace(s, contents)
		return
	}
	e.Header(s).Size = uint64(contents.Size())
	e.shrunk = append(e.shrunk, shrunkSection{Section: s, contents: contents})
}

// shrinking is the new layout of a linked file's segments.
type shrinking struct {
	file     *File
	sections []shrunkSection
	segments []Segment
	pageSize uint64
	moved    extent // of the tables that make way for program headers
}

// extent is a range of file offsets.
type extent struct{ start, end uint64 }

func (x extent) size() uint64             { return x.end - x.start }
func (x extent) holds(offset uint64) bool { return x.start <= offset && offset < x.end }
func (x extent) overlaps(y extent) bool   { return x.start < y.end && y.start < x.end }

func (s *Segment) extent() extent { return extent{s.Offset, s.Offset + s.FileSize} }
func (s *Section) extent() extent { return extent{s.Offset, s.Offset + s.Size} }

// shrunkBody returns the file from its ELF header to end, and updates o to match.
func (e *Editor) shrunkBody(o *output, end uint64) (span.List, error) {
	f := e.file
	segments, err := f.Segments()
	if err != nil {
		return nil, err
	}
	if !slices.ContainsFunc(segments, isLoad) {
		return nil, f.Data.Damaged(int64(f.SegmentTable.Offset), "no segment is loaded")
	}
	k := shrinking{file: f, sections: slices.Clone(e.shrunk), segments: slices.Clone(segments), pageSize: maxFileAlign}
	if cut := k.cutPages(); cut == 0 || !k.makeRoom(len(segments)) || k.moved.size()+movedAlign >= cut {
		k.sections, k.segments, k.moved = e.shrunk, segments, extent{}
	}
	splices := slices.Clone(e.overwrites)
	for _, s := range k.sections {
		size := uint64(s.contents.Size())
		if size > s.Size {
			return nil, f.Data.Damaged(int64(s.Offset), "%s cannot grow in a linked file", s.Name)
		}
		splices = append(splices, splice{s.Offset, s.Size, slices.Concat(s.contents, span.Zeros(int64(s.Size-s.cut-size)))})
	}
	tail, splices, err := k.place(o, splices, end)
	if err != nil {
		return nil, err
	}
	table := encoder{Header: f.Header}
	for i := range k.segments {
		table.segment(&k.segments[i])
	}
	o.segments.Count = uint64(len(k.segments))
	table.out = append(table.out, make([]byte, max(k.moved.end, o.segments.end())-o.segments.end())...)
	body, err := spliced(f.Data, f.sizeFor(52, 64), end, append(splices, overwrite(o.segments.Offset, table.out)))
	return append(body, tail...), err
}

func (t Table) end() uint64 { return t.Offset + t.Count*t.EntrySize }

// cutPages splits the segments, and returns how many bytes leave the file.
func (k *shrinking) cutPages() (total uint64) {
	for _, segment := range k.segments {
		if segment.Type == elf.PT_LOAD {
			k.pageSize = max(k.pageSize, segment.Align)
		}
	}
	for i := range k.sections {
		s := &k.sections[i]
		var holders []int
		for j := range k.segments {
			if k.segments[j].extent().overlaps(s.extent()) {
				holders = append(holders, j)
			}
		}
		size := uint64(s.contents.Size())
		if size > s.Size || s.Size-size < k.pageSize || len(holders) != 1 {
			continue
		}
		if whole := k.segments[holders[0]]; whole.Type == elf.PT_LOAD && whole.Offset <= s.Offset && s.extent().end <= whole.extent().end {
			s.cut = (s.Size - size) / k.pageSize * k.pageSize
			total += s.cut
			k.segments = slices.Replace(k.segments, holders[0], holders[0]+1, k.split(whole, s)...)
		}
	}
	return total
}

// split returns what remains of a segment before and after a section's free part.
func (k *shrinking) split(whole Segment, s *shrunkSection) []Segment {
	before := whole
	before.FileSize = s.Offset + uint64(s.contents.Size()) - whole.Offset
	before.MemSize = before.FileSize

	resume := whole.MemSize // the distance to the next section
	for i := range k.file.Sections {
		if next := &k.file.Sections[i]; k.file.loaded(next) && next.Size > 0 && next.Addr >= s.Addr+s.Size {
			resume = min(resume, next.Addr-whole.Addr)
		}
	}
	if resume == whole.MemSize {
		return []Segment{before}
	}
	after := whole
	after.Offset, after.Addr, after.PhysAddr = whole.Offset+resume, whole.Addr+resume, whole.PhysAddr+resume
	after.FileSize, after.MemSize = whole.FileSize-min(resume, whole.FileSize), whole.MemSize-resume
	return []Segment{before, after}
}

// makeRoom chooses the tables that must move for the program headers to grow
// from count, and reports whether all of them can.
func (k *shrinking) makeRoom(count int) bool {
	if len(k.segments) == count {
		return true
	}
	table := k.file.SegmentTable
	start := table.end()
	table.Count = uint64(len(k.segments) + 1)
	k.moved = extent{start, table.end()}
	// A table brings its segment along, and a segment its tables.
	const maxRounds = 16
	for round, before := 0, (extent{}); before != k.moved; round++ {
		if before = k.moved; round == maxRounds {
			return false
		}
		for i := range k.file.Sections {
			if s := &k.file.Sections[i]; s.Type != elf.SHT_NOBITS && s.extent().overlaps(k.moved) {
				if !isMovable(s) {
					return false
				}
				k.moved.end = max(k.moved.end, s.extent().end)
			}
		}
		for i := range k.segments {
			if s := &k.segments[i]; s.Type != elf.PT_LOAD && s.extent().overlaps(k.moved) {
				k.moved.end = max(k.moved.end, s.extent().end)
			}
		}
	}
	first := k.firstLoad()
	return first.Offset <= table.Offset && k.moved.end <= first.extent().end
}

func (k *shrinking) firstLoad() Segment {
	return k.segments[slices.IndexFunc(k.segments, isLoad)]
}

func isLoad(s Segment) bool { return s.Type == elf.PT_LOAD }

// isMovable reports whether nothing but headers and dynamic entries point to a section.
func isMovable(s *Section) bool {
	switch s.Type {
	case elf.SHT_NOTE, elf.SHT_HASH, elf.SHT_GNU_HASH, elf.SHT_DYNSYM, elf.SHT_STRTAB,
		elf.SHT_GNU_VERSYM, elf.SHT_GNU_VERDEF, elf.SHT_GNU_VERNEED:
		return true
	default:
		return s.Name == ".interp"
	}
}

// offset is where a byte of the file lies once the pages are cut.
func (k *shrinking) offset(old uint64) uint64 {
	offset := old
	for _, s := range k.sections {
		if old >= s.extent().end {
			offset -= s.cut
		}
	}
	return offset
}

// movedAlign is the alignment that the moved tables keep.
const movedAlign = 16

// place gives sections and segments their new offsets. It returns the bytes that
// go after the old segments, and the splices that are left for those.
func (k *shrinking) place(o *output, splices []splice, end uint64) (tail span.List, rest []splice, err error) {
	first := k.firstLoad()
	lastLoad, top := 0, uint64(0)
	for i, s := range k.segments {
		if s.Type == elf.PT_LOAD {
			lastLoad, top = i, max(top, s.Addr+s.MemSize)
		}
	}
	offset := AlignUp(k.offset(end), movedAlign) + k.moved.start%movedAlign
	addr := AlignUp(top, k.pageSize) + offset%k.pageSize
	shift := addr - (first.Addr + k.moved.start - first.Offset)
	move := func(oldOffset *uint64, addrs ...*uint64) {
		if !k.moved.holds(*oldOffset) {
			*oldOffset = k.offset(*oldOffset)
			return
		}
		*oldOffset += offset - k.moved.start
		for _, a := range addrs {
			*a += shift
		}
	}
	for i := range o.sections {
		move(&o.sections[i].Offset, &o.sections[i].Addr)
	}
	for i := range k.segments {
		s := &k.segments[i]
		if move(&s.Offset, &s.Addr, &s.PhysAddr); s.Type == elf.PT_PHDR && k.moved.size() > 0 {
			s.FileSize = uint64(len(k.segments)+1) * o.segments.EntrySize
			s.MemSize = s.FileSize
		}
	}
	if k.moved.size() == 0 {
		return nil, splices, nil
	}
	k.segments = slices.Insert(k.segments, lastLoad+1, Segment{
		Type: elf.PT_LOAD, Flags: elf.PF_R, Offset: offset, Addr: addr, PhysAddr: addr,
		FileSize: k.moved.size(), MemSize: k.moved.size(), Align: k.pageSize,
	})
	rest, pointErr := k.repointDynamic(extent{addr - shift, addr - shift + k.moved.size()}, shift)
	var inside []splice
	for _, s := range splices {
		if k.moved.holds(s.offset) {
			inside = append(inside, s)
		} else {
			rest = append(rest, s)
		}
	}
	tables, err := spliced(k.file.Data, k.moved.start, k.moved.end, inside)
	return append(span.Zeros(int64(offset-k.offset(end))), tables...), rest, cmp.Or(pointErr, err)
}

// repointDynamic shifts the dynamic entries that point to tables at those addresses.
func (k *shrinking) repointDynamic(addresses extent, shift uint64) ([]splice, error) {
	entries, err := k.file.Dynamic()
	var splices []splice
	for _, entry := range entries {
		switch entry.Tag {
		case elf.DT_HASH, elf.DT_GNU_HASH, elf.DT_SYMTAB, elf.DT_STRTAB, elf.DT_VERSYM, elf.DT_VERDEF, elf.DT_VERNEED:
			if addresses.holds(entry.Value) {
				e := encoder{Header: k.file.Header}
				e.word(uint64(entry.Tag), entry.Value+shift)
				splices = append(splices, overwrite(entry.Offset, e.out))
			}
		default:
		}
	}
	return splices, err
}
