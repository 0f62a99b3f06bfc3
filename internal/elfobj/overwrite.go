package elfobj

import "io"

// OverwriteSegment changes one program header in the file itself, to which w writes.
func (f *File) OverwriteSegment(w io.WriterAt, index int, s Segment) error {
	e := encoder{Header: f.Header}
	e.segment(&s)
	_, err := w.WriteAt(e.out, int64(f.SegmentTable.Offset+uint64(index)*f.SegmentTable.EntrySize))
	return err
}

// OverwriteDynamic changes the value of one dynamic entry in the same way.
func (f *File) OverwriteDynamic(w io.WriterAt, entry DynamicEntry) error {
	e := encoder{Header: f.Header}
	e.word(uint64(entry.Tag), entry.Value)
	_, err := w.WriteAt(e.out, int64(entry.Offset))
	return err
}
