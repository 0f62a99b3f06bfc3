package elfobj

import "fatlink/internal/span"

// IsCutShort reports whether data is an ELF file that ends before its section
// headers do. It reads the file's header alone.
func IsCutShort(data span.Span) bool {
	f := File{Data: data}
	if f.readHeader() != nil || f.SectionTable.Offset == 0 {
		return false
	}
	table := f.SectionTable
	if table.Count == 0 { // too many for the header to count
		return f.readSections() != nil
	}
	return table.Offset+table.Count*table.EntrySize > uint64(data.Size())
}
