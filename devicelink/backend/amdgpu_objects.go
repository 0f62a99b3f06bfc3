package backend

import (
	"debug/elf"
	"encoding/binary"
	"errors"
	"os"

	"fatlink/internal/diag"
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

// keepGroups turns the COMDAT groups of a batch's local copies into plain groups.
// LTO leaves an inline function in its group, and lld would then discard every
// batch's copy but the first, whatever calls it.
func keepGroups(path string) error {
	data, err := span.Open(path)
	if err != nil {
		return err
	}
	defer data.Close()
	file, err := elfobj.Parse(data)
	if err != nil {
		return err
	}
	var flags []int64 // where each group's are
	symbols := file.SectionOfType(elf.SHT_SYMTAB)
	for i := range file.Sections {
		// A group's Info is the symbol that names it, and a table's is its count of local ones.
		if group := &file.Sections[i]; group.Type == elf.SHT_GROUP && symbols != nil && group.Info < symbols.Info {
			flags = append(flags, int64(group.Offset))
		}
	}
	if len(flags) == 0 {
		return nil
	}
	if err := clearWords(path, flags); err != nil {
		return diag.File(path, "write", err)
	}
	return nil
}

func clearWords(path string, offsets []int64) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	for _, offset := range offsets {
		if err == nil {
			_, err = file.WriteAt(make([]byte, 4), offset)
		}
	}
	return errors.Join(err, file.Close())
}
