package elfobj_test

import (
	"bytes"
	"debug/elf"
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// craft writes the header, contents and section headers, in a sparse file of at least size bytes.
func craft(t *testing.T, contents []byte, size int64, sections ...elf.Section64) span.Span {
	t.Helper()
	header := elf.Header64{Shoff: elfobj.HeaderSize + uint64(len(contents)), Shentsize: 64, Shnum: uint16(1 + len(sections)), Shstrndx: 1}
	copy(header.Ident[:], elf.ELFMAG+"\x02\x01\x01")
	var file bytes.Buffer
	for _, part := range []any{header, contents, elf.Section64{}, sections} {
		if err := binary.Write(&file, binary.LittleEndian, part); err != nil {
			t.Fatal(err)
		}
	}
	path := filepath.Join(t.TempDir(), "crafted.o")
	if err := os.WriteFile(path, file.Bytes(), 0o600); err != nil {
		t.Fatal(err)
	}
	if err := os.Truncate(path, max(size, int64(file.Len()))); err != nil {
		t.Fatal(err)
	}
	data, err := span.Open(path)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(data.Close)
	return data
}

func TestLimits(t *testing.T) {
	const long, many = 1 << 20, 1000
	// One long name, and then symbols that all have it.
	contents := append(bytes.Repeat([]byte("a"), long), make([]byte, many*elf.Sym64Size)...)
	names := elf.Section64{Type: uint32(elf.SHT_STRTAB), Off: elfobj.HeaderSize, Size: long}
	symbols := func(tableType elf.SectionType, size uint64) elf.Section64 {
		return elf.Section64{Type: uint32(tableType), Off: elfobj.HeaderSize + long, Size: size, Link: 1}
	}
	for _, test := range []struct {
		name, want string
		data       span.Span
	}{
		{"sections", "sections overlap", craft(t, contents, 0, slices.Repeat([]elf.Section64{names}, 10)...)},
		{"section names", "names overlap", craft(t, contents, 0, append([]elf.Section64{names}, make([]elf.Section64, many)...)...)},
		{"symbol names", "names overlap", craft(t, contents, 0, names, symbols(elf.SHT_SYMTAB, many*elf.Sym64Size))},
		{"dynamic names", "names overlap", craft(t, contents, 0, names, symbols(elf.SHT_DYNSYM, many*elf.Sym64Size))},
		{"symbols", "limit of 2 GiB", craft(t, contents, 4<<30, names, symbols(elf.SHT_SYMTAB, 3<<30))},
	} {
		file, err := elfobj.Parse(test.data)
		if err == nil {
			_, err = file.Symbols(elf.SHT_SYMTAB)
		}
		if err == nil {
			_, err = file.Interface()
		}
		if err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.want)
		}
	}
}
