package backend

import (
	"debug/elf"
	"encoding/binary"

	"fatlink/devicelink/parts"
	"fatlink/internal/elfobj"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
)

// writeClaims writes an object that defines the names. Given first, it prevails
// over their definitions in bitcode, which LTO then drops.
func writeClaims(path string, names []string) error {
	b := elfobj.NewBuilder(elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_AMDGPU})
	for _, name := range names {
		b.AddSymbol(elfobj.Symbol{Name: name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE), Special: elf.SHN_ABS})
	}
	return scratch.Copy(path, b)
}

// ungroup prepares a batch's object for the link with the others.
func ungroup(path string) error {
	data, err := span.Open(path)
	if err != nil {
		return err
	}
	defer data.Close()
	file, err := elfobj.Parse(data)
	if err != nil {
		return err
	}
	const exclude elf.SectionFlag = 0x80000000 // SHF_EXCLUDE
	edit, edited := file.Edit(), false
	symbols := file.SectionOfType(elf.SHT_SYMTAB)
	for i := range file.Sections {
		switch s := &file.Sections[i]; {
		case s.Name == parts.StandInSection:
			edit.Header(s).Flags |= exclude
		// A group's Info is the symbol that names it, and a table's is its count of local ones.
		case s.Type == elf.SHT_GROUP && symbols != nil && s.Info < symbols.Info:
			// LTO leaves a local copy of an inline function in its COMDAT group, and lld would
			// discard every batch's copy but the first. Without flags the group is a plain one.
			edit.Overwrite(s.Offset, make([]byte, 4))
		default:
			continue
		}
		edited = true
	}
	if !edited {
		return nil
	}
	return edit.ApplyTo(path)
}
