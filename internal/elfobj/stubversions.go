package elfobj

import (
	"debug/elf"

	"fatlink/internal/span"
)

// stubVersions is the symbol versioning of a stub. Index 1 is the library
// itself; then come the versions that it defines, then those that it needs.
type stubVersions struct {
	defined, needed []*stubVersion
	indexes         []uint16 // by dynamic symbol
}

type stubVersion struct {
	name       string
	nameOffset uint32
	index      uint16
}

func (s *Stub) versions(names *nameTable) *stubVersions {
	const baseIndex, hiddenBit = 1, 0x8000
	v := &stubVersions{indexes: make([]uint16, 1+len(s.Symbols))}
	add := func(list *[]*stubVersion, name string) uint16 {
		version := &stubVersion{name: name, index: uint16(baseIndex + len(v.defined) + len(v.needed))}
		names.add(name, &version.nameOffset)
		*list = append(*list, version)
		return version.index
	}
	add(&v.defined, s.SOName)
	for _, list := range []*[]*stubVersion{&v.defined, &v.needed} {
		known := map[string]uint16{"": baseIndex}
		for i := range s.Symbols {
			version := s.Symbols[i].Version
			if s.Symbols[i].Undefined() != (list == &v.needed) {
				continue
			}
			if known[version.Name] == 0 {
				known[version.Name] = add(list, version.Name)
			}
			if v.indexes[i+1] = known[version.Name]; version.Hidden {
				v.indexes[i+1] |= hiddenBit
			}
		}
	}
	return v
}

func (v *stubVersions) addSections(o *output, dynsym, text, soname uint32) {
	if len(v.defined) == 1 && len(v.needed) == 0 {
		return
	}
	add := func(s Section, contents []byte) {
		s.Flags = elf.SHF_ALLOC
		o.add(s, span.Of(contents))
	}
	indexes := encoder{Header: o.Header}
	for _, index := range v.indexes {
		indexes.u16(index)
	}
	add(Section{Name: ".gnu.version", Type: elf.SHT_GNU_VERSYM, Link: dynsym, Align: 2, EntrySize: 2}, indexes.out)
	if len(v.defined) > 1 {
		add(Section{Name: ".gnu.version_d", Type: elf.SHT_GNU_VERDEF, Link: text, Info: uint32(len(v.defined)), Align: 4},
			v.definitions(o.Header))
	}
	if len(v.needed) > 0 {
		add(Section{Name: ".gnu.version_r", Type: elf.SHT_GNU_VERNEED, Link: text, Info: 1, Align: 4}, v.needs(o.Header, soname))
	}
}

// nextRecord is the link from record i of a list to the one after it.
func nextRecord(i, count int, size uint32) uint32 {
	if i == count-1 {
		return 0
	}
	return size
}

func (v *stubVersions) definitions(h Header) []byte {
	const definitionSize, nameSize = 20, 8
	e := encoder{Header: h}
	for i, version := range v.defined {
		var flags elf.DynamicVersionFlag
		if i == 0 {
			flags = elf.VER_FLG_BASE
		}
		e.u16(1) // revision
		e.u16(uint16(flags))
		e.u16(version.index)
		e.u16(1) // names
		e.u32(elfHash(version.name), definitionSize, nextRecord(i, len(v.defined), definitionSize+nameSize))
		e.u32(version.nameOffset, 0)
	}
	return e.out
}

// needs lists all needed versions under one file name, since linkers match a
// reference by its version's name alone.
func (v *stubVersions) needs(h Header, file uint32) []byte {
	const recordSize = 16
	e := encoder{Header: h}
	e.u16(1) // revision
	e.u16(uint16(len(v.needed)))
	e.u32(file, recordSize, 0)
	for i, version := range v.needed {
		e.u32(elfHash(version.name))
		e.u16(0) // flags
		e.u16(version.index)
		e.u32(version.nameOffset, nextRecord(i, len(v.needed), recordSize))
	}
	return e.out
}

// elfHash is the hash function of the System V ABI.
func elfHash(name string) uint32 {
	var h uint32
	for i := range len(name) {
		h = h<<4 + uint32(name[i])
		h = (h ^ h>>24&0xf0) & 0x0fffffff
	}
	return h
}
