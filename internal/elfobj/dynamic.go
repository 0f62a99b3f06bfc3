package elfobj

import "debug/elf"

// DynamicEntry is one entry of the dynamic section.
type DynamicEntry struct {
	Tag    elf.DynTag
	Value  uint64
	Text   string // for the tags whose value is a name or a search path
	Offset uint64 // of the entry in the file
}

// Dynamic reads the dynamic section, up to DT_NULL.
func (f *File) Dynamic() ([]DynamicEntry, error) {
	section := f.SectionOfType(elf.SHT_DYNAMIC)
	if section == nil {
		return nil, nil
	}
	raw, err := f.Bytes(section)
	if err != nil {
		return nil, err
	}
	names, err := f.names(section.Link)
	if err != nil {
		return nil, err
	}
	var entries []DynamicEntry
	entrySize := f.sizeFor(8, 16)
	for at := uint64(0); at+entrySize <= uint64(len(raw)); at += entrySize {
		c := f.cursor(raw[at:])
		entry := DynamicEntry{Tag: elf.DynTag(c.word()), Value: c.word(), Offset: section.Offset + at}
		switch entry.Tag {
		case elf.DT_NULL:
			return entries, names.err()
		case elf.DT_NEEDED, elf.DT_SONAME, elf.DT_RPATH, elf.DT_RUNPATH:
			entry.Text = names.at(uint32(entry.Value))
		}
		entries = append(entries, entry)
	}
	return entries, names.err()
}

// hiddenVersion is the bit of a version index that marks name@V, as against name@@V.
const hiddenVersion = 0x8000

// SymbolVersion is the version of one dynamic symbol.
type SymbolVersion struct {
	Name   string // empty for an unversioned symbol
	Hidden bool   // name@V, which an unversioned reference cannot use; else name@@V
	Local  bool   // not available outside the file
}

// SymbolVersions returns the version of each dynamic symbol, by the symbol's
// index, or nil if the file has no versions.
func (f *File) SymbolVersions() ([]SymbolVersion, error) {
	indexes, err := f.Bytes(f.SectionOfType(elf.SHT_GNU_VERSYM))
	if err != nil || len(indexes) == 0 {
		return nil, err
	}
	names, err := f.versionNames()
	if err != nil {
		return nil, err
	}
	versions := make([]SymbolVersion, len(indexes)/2)
	for i := range versions {
		index := f.Order.Uint16(indexes[2*i:])
		versions[i] = SymbolVersion{Hidden: index&hiddenVersion != 0, Local: index == 0}
		if index &^= hiddenVersion; index > 1 {
			versions[i].Name = names[index]
		}
	}
	return versions, nil
}

// versionNames maps version indexes to names. Definitions and needs are both
// linked lists, whose links are offsets from the record that holds them.
func (f *File) versionNames() (map[uint16]string, error) {
	const definitionSize, needSize = 20, 16
	names := map[uint16]string{}
	for _, sectionType := range []elf.SectionType{elf.SHT_GNU_VERDEF, elf.SHT_GNU_VERNEED} {
		section := f.SectionOfType(sectionType)
		if section == nil {
			continue
		}
		raw, err := f.Bytes(section)
		if err != nil {
			return nil, err
		}
		text, err := f.names(section.Link)
		if err != nil {
			return nil, err
		}
		// A record that is visited twice ends its list, so the walk is linear.
		visited := map[int]bool{}
		walk := func(record []byte, size int, visit func(record []byte)) {
			for ; len(record) >= size && !visited[len(record)]; record = f.follow(record, size-4) {
				visited[len(record)] = true
				visit(record)
			}
		}
		if sectionType == elf.SHT_GNU_VERDEF {
			walk(raw, definitionSize, func(definition []byte) {
				if name := f.follow(definition, 12); len(name) >= 4 {
					names[f.Order.Uint16(definition[4:])] = text.at(f.Order.Uint32(name))
				}
			})
		} else {
			walk(raw, needSize, func(library []byte) {
				walk(f.follow(library, 8), needSize, func(need []byte) {
					names[f.Order.Uint16(need[6:])] = text.at(f.Order.Uint32(need[8:]))
				})
			})
		}
		if err := text.err(); err != nil {
			return nil, err
		}
	}
	return names, nil
}

// follow returns what the link at record[field:] points to, or nil.
func (f *File) follow(record []byte, field int) []byte {
	step := uint64(f.Order.Uint32(record[field:]))
	if step == 0 || step > uint64(len(record)) {
		return nil
	}
	return record[step:]
}
