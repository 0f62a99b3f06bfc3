package elfobj

import (
	"debug/elf"
	"fmt"
	"io"
	"math"

	"fatlink/internal/span"
)

// maxFileAlign bounds the padding before a section that no segment holds. The
// linker goes by the header's alignment; only readers in place gain from this one.
const maxFileAlign = 4096

// outputSection is a section of a file being written.
type outputSection struct {
	Section
	contents span.List
	placed   bool // its bytes are already at its offset
}

func (s *outputSection) setContents(contents span.List) {
	s.contents, s.placed = contents, false
	if s.Type != elf.SHT_NOBITS {
		s.Size = uint64(contents.Size())
	}
}

// output is a file being written: what the builder, the editor and the writer
// of stubs all arrive at.
type output struct {
	Header
	segments   Table
	sections   []outputSection
	namesIndex uint32
}

func newOutput(header Header) *output {
	return &output{Header: header, sections: make([]outputSection, 1)}
}

// add appends a section and returns its index.
func (o *output) add(header Section, contents span.List) uint32 {
	s := outputSection{Section: header}
	s.setContents(contents)
	o.sections = append(o.sections, s)
	return uint32(len(o.sections) - 1)
}

// nameSections writes the table of section names, which may hold other names too.
func (o *output) nameSections(names nameTable) {
	if o.namesIndex == 0 {
		o.namesIndex = o.add(Section{Name: ".shstrtab", Type: elf.SHT_STRTAB, Align: 1}, nil)
	}
	for i := range o.sections {
		names.add(o.sections[i].Name, &o.sections[i].NameOffset)
	}
	o.sections[o.namesIndex].setContents(span.Of(names.encode()))
}

// layOut places the sections that have no place yet from offset start, then
// the section table. It returns the file's header and its bytes from start on.
func (o *output) layOut(start uint64) (header []byte, tail span.List, err error) {
	zeros := make([]byte, maxFileAlign)
	end := start
	place := func(contents span.List, align uint64) uint64 {
		offset := AlignUp(end, align)
		if offset > end {
			tail = append(tail, span.FromBytes("padding", zeros[:offset-end]))
		}
		tail, end = append(tail, contents...), offset+uint64(contents.Size())
		return offset
	}
	for i := 1; i < len(o.sections); i++ {
		if s := &o.sections[i]; !s.placed {
			s.Offset = place(s.contents, min(s.Align, maxFileAlign))
		}
	}
	table := encoder{Header: o.Header}
	table.sectionTable(o.sections, o.namesIndex)
	tableOffset := place(span.Of(table.out), o.sizeFor(4, 8))
	if end > o.sizeFor(math.MaxUint32, math.MaxInt64) {
		return nil, nil, fmt.Errorf("%d bytes are too many for a file of class %v", end, o.Class)
	}
	head := encoder{Header: o.Header}
	head.fileHeader(o.segments, Table{Offset: tableOffset, Count: uint64(len(o.sections))}, o.namesIndex)
	return head.out, tail, nil
}

// spans returns the whole file. The body is what follows the ELF header and
// holds the sections that are already placed.
func (o *output) spans(body span.List) (span.List, error) {
	header, tail, err := o.layOut(o.sizeFor(52, 64) + uint64(body.Size()))
	if err != nil {
		return nil, err
	}
	return append(append(span.Of(header), body...), tail...), nil
}

func writeSpans(w io.Writer, spans func() (span.List, error)) (int64, error) {
	list, err := spans()
	if err != nil {
		return 0, err
	}
	return list.WriteTo(w)
}
