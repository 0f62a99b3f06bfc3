package backend

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"

	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// writeClaims writes an object that defines the names. Given first, it prevails
// over their definitions in bitcode, which LTO then drops.
func writeClaims(path string, names []string) error {
	b := elfobj.NewBuilder(elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: elf.EM_AMDGPU})
	for _, name := range names {
		b.AddSymbol(elfobj.Symbol{Name: name, Info: elf.ST_INFO(elf.STB_GLOBAL, elf.STT_NOTYPE), Special: elf.SHN_ABS})
	}
	var object bytes.Buffer
	if _, err := b.WriteTo(&object); err != nil {
		return err
	}
	return writeFile(path, object.Bytes())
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
	var object []byte
	locals := file.SectionOfType(elf.SHT_SYMTAB)
	for i := range file.Sections {
		group := &file.Sections[i]
		if group.Type != elf.SHT_GROUP || locals == nil || group.Info >= locals.Info {
			continue
		}
		if object == nil {
			if object, err = os.ReadFile(path); err != nil {
				return diag.File(path, "read", err)
			}
		}
		const flagsSize = 4
		if group.Size < flagsSize || group.Offset > uint64(len(object)-flagsSize) {
			return data.Damaged(0, "the group %s lies outside the file", group.Name)
		}
		clear(object[group.Offset:][:flagsSize])
	}
	if object == nil {
		return nil
	}
	return writeFile(path, object)
}

// writeFile makes a new file, since an old one may be a link into the cache.
func writeFile(path string, contents []byte) error {
	_ = os.Remove(path) // there may be none
	if err := os.WriteFile(path, contents, 0o666); err != nil {
		return diag.File(path, "write", err)
	}
	return nil
}
