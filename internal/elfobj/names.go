package elfobj

import (
	"strings"
	"unsafe"

	"fatlink/internal/span"
)

// nameReader makes one pass over a string table. Its names are slices of the
// table, and not copies. Past the limit they are empty, and err says so.
type nameReader struct {
	file  *File
	table string
	left  span.NameBudget
}

func (f *File) names(index uint32) (nameReader, error) {
	if uint64(index) >= uint64(len(f.Sections)) {
		return nameReader{}, f.Data.Damaged(int64(f.SectionTable.Offset), "string table %d does not exist", index)
	}
	raw, err := f.Bytes(&f.Sections[index])
	table := unsafe.String(unsafe.SliceData(raw), len(raw)) //nolint:gosec // nobody changes a span's bytes
	return nameReader{file: f, table: table, left: span.NewNameBudget(len(raw))}, err
}

func (r *nameReader) at(offset uint32) string {
	if uint64(offset) >= uint64(len(r.table)) || r.left < 0 {
		return ""
	}
	name, _, _ := strings.Cut(r.table[offset:], "\x00")
	r.left.Spend(name)
	return name
}

// is reports whether name stands at offset. It is safe for concurrent use.
func (r *nameReader) is(offset uint32, name string) bool {
	rest, found := strings.CutPrefix(r.table[min(uint64(offset), uint64(len(r.table))):], name)
	return found && (rest == "" || rest[0] == 0)
}

func (r *nameReader) err() error { return r.left.Check(r.file.Data) }
