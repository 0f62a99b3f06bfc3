package backend

import (
	"debug/elf"
	"encoding/binary"
	"os"
	"strings"

	"fatlink/bundler"
	"fatlink/internal/diag"
	"fatlink/internal/elfobj"
	"fatlink/internal/scratch"
	"fatlink/internal/span"
)

func isIntelSPIRV(target bundler.Target) bool {
	return isSPIRV(target) && strings.Contains(target.Triple+"-", "-intel-")
}

// wrapForIntel puts a SPIR-V module into the ELF file in which the OpenMP runtime
// expects the code for an Intel GPU.
func wrapForIntel(path string) error {
	const (
		intelGraphics = 205 // EM_INTELGT
		owner         = "INTELONEOMPOFFLOAD"

		version, imageCount, imageDetails = 1, 2, 3 // the types of its notes
	)
	module, err := os.ReadFile(path)
	if err != nil {
		return diag.File(path, "read", err)
	}
	header := elfobj.Header{Class: elf.ELFCLASS64, Order: binary.LittleEndian, Machine: intelGraphics}
	notes := header.NoteSection(".note.inteloneompoffload", 4,
		elfobj.Note{Owner: owner, Type: version, Data: []byte("1.0")},
		// The image's index, 1 for SPIR-V, and no options for compiling or for linking it.
		elfobj.Note{Owner: owner, Type: imageDetails, Data: []byte("0\x001\x00\x00")},
		elfobj.Note{Owner: owner, Type: imageCount, Data: []byte("1")})
	notes.Flags = 0
	b := elfobj.NewBuilder(header)
	b.SetType(elf.ET_DYN)
	b.AddSection(notes)
	b.AddSection(elfobj.NewSection{Name: "__openmp_offload_spirv_0", Type: elf.SHT_PROGBITS, Align: 4, Contents: span.Of(module)})
	return scratch.Copy(path, b)
}
