package ar

import (
	"encoding/binary"
	"strings"
)

// IndexEntry says that the member whose header is at Offset defines Symbol.
type IndexEntry struct {
	Symbol string
	Offset int64
}

// HasIndex reports whether the archive has a symbol index in GNU's form.
func (a *Archive) HasIndex() bool { return a.indexWidth != 0 }

// Index reads the symbol index, in file order: a big-endian count, that many
// offsets, and that many NUL-ended names.
func (a *Archive) Index() ([]IndexEntry, error) {
	raw, err := a.index.Table("the symbol index")
	if err != nil || len(raw) == 0 {
		return nil, err
	}
	width := a.indexWidth
	number := func(i int) uint64 {
		if width == 8 {
			return binary.BigEndian.Uint64(raw[8*i:])
		}
		return uint64(binary.BigEndian.Uint32(raw[4*i:]))
	}
	if len(raw) < width || number(0) >= uint64(len(raw)/width) {
		return nil, a.index.Damaged(0, "the symbol index is cut short")
	}
	entries := make([]IndexEntry, number(0))
	names := string(raw[width*(len(entries)+1):])
	for i := range entries {
		var found bool
		entries[i].Offset = int64(number(i + 1))
		if entries[i].Symbol, names, found = strings.Cut(names, "\x00"); !found {
			return nil, a.index.Damaged(0, "the symbol index has %d names for %d entries", i, len(entries))
		}
	}
	return entries, nil
}
