package elfobj

import (
	"strings"
	"unsafe"
)

// Names may share their bytes, so a small table can spell terabytes. What they
// have beyond shortName may come to maxSharing times the table, plus spareNameBytes.
const (
	shortName      = 1 << 10
	maxSharing     = 16
	spareNameBytes = 256 << 20
)

// nameReader makes one pass over a string table. Its names are slices of the
// table, and not copies. Past the limit they are empty, and err says so.
type nameReader struct {
	file  *File
	table string
	left  int64
}

func (f *File) names(index uint32) (nameReader, error) {
	if uint64(index) >= uint64(len(f.Sections)) {
		return nameReader{}, f.Data.Damaged(int64(f.SectionTable.Offset), "string table %d does not exist", index)
	}
	raw, err := f.Bytes(&f.Sections[index])
	table := unsafe.String(unsafe.SliceData(raw), len(raw)) //nolint:gosec // nobody changes a span's bytes
	return nameReader{file: f, table: table, left: maxSharing*int64(len(raw)) + spareNameBytes}, err
}

func (r *nameReader) at(offset uint32) string {
	if uint64(offset) >= uint64(len(r.table)) || r.left < 0 {
		return ""
	}
	name, _, _ := strings.Cut(r.table[offset:], "\x00")
	r.left -= int64(max(len(name)-shortName, 0))
	return name
}

// is reports whether name stands at offset. It is safe for concurrent use.
func (r *nameReader) is(offset uint32, name string) bool {
	rest, found := strings.CutPrefix(r.table[min(uint64(offset), uint64(len(r.table))):], name)
	return found && (rest == "" || rest[0] == 0)
}

func (r *nameReader) err() error {
	if r.left >= 0 {
		return nil
	}
	return r.file.Data.Damaged(0, "its names overlap, past the limit of %d times their table", maxSharing)
}
