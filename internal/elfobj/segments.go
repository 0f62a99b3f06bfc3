package elfobj

import "debug/elf"

// Segment is one program header.
type Segment struct {
	Type     elf.ProgType
	Flags    elf.ProgFlag
	Offset   uint64
	Addr     uint64
	PhysAddr uint64
	FileSize uint64
	MemSize  uint64
	Align    uint64
}

// extendedSegments is PN_XNUM: the real count is in section 0.
const extendedSegments = 0xffff

// Segments reads the program headers.
func (f *File) Segments() ([]Segment, error) {
	table := f.SegmentTable
	if table.Count == extendedSegments && len(f.Sections) > 0 {
		table.Count = uint64(f.Sections[0].Info)
	}
	raw, err := f.readTable("the program header table", table, f.sizeFor(32, 56))
	if err != nil {
		return nil, err
	}
	segments := make([]Segment, table.Count)
	c := f.cursor(raw)
	for i := range segments {
		s := &segments[i]
		s.Type = elf.ProgType(c.u32())
		if c.is64 {
			s.Flags = elf.ProgFlag(c.u32())
		}
		s.Offset, s.Addr, s.PhysAddr, s.FileSize, s.MemSize = c.word(), c.word(), c.word(), c.word(), c.word()
		if !c.is64 {
			s.Flags = elf.ProgFlag(c.u32())
		}
		s.Align = c.word()
	}
	return segments, nil
}
