package bounds

import (
	"bytes"
	"debug/elf"
	"slices"
	"strings"

	"fatlink/internal/elfobj"
)

// Code says what a file, or a whole link, has of CHERI. Ordinary code has nothing.
type Code uint8

// The bits of Code.
const (
	Purecap        Code = 1 << iota // every pointer is a capability
	CapabilityMode                  // instructions that run under a bounded PCC: Morello's C64
)

const (
	flagPurecap        = 0x10000 // EF_AARCH64_CHERI_PURECAP and EF_RISCV_CHERIABI
	flagCapabilityMode = 0x20000 // EF_RISCV_CAP_MODE
)

// HasPCC reports whether the PCC range matters. It does not for a purecap library
// of data alone.
func (c Code) HasPCC() bool { return c != Purecap }

// DefaultFormat is the format of a machine's CHERI variant; Morello's if it has none.
func DefaultFormat(header elfobj.Header) Format {
	name := "morello"
	if header.Machine == elf.EM_RISCV {
		if name = "cheri128"; header.Class == elf.ELFCLASS32 {
			name = "cheri64"
		}
	}
	format, _ := ParseFormat(name) // each of these is in the list
	return format
}

// HasCHERI reports whether a machine has a CHERI variant, so that any of a link's
// objects may ask for precise bounds.
func HasCHERI(machine elf.Machine) bool { return machine == elf.EM_AARCH64 || machine == elf.EM_RISCV }

// CodeOf examines an object or a linked file. For a link, ask the inputs: lld and
// mold clear the flag in their output.
func CodeOf(file *elfobj.File) (Code, error) {
	if !HasCHERI(file.Machine) {
		return 0, nil
	}
	var code Code
	if file.Flags&flagPurecap != 0 {
		code = Purecap
	}
	capabilityMode := file.Flags&flagCapabilityMode != 0 && slices.ContainsFunc(file.Sections, func(s elfobj.Section) bool {
		return s.Flags&elf.SHF_EXECINSTR != 0 && s.Size > 0
	})
	var err error
	if file.Machine == elf.EM_AARCH64 {
		capabilityMode, err = hasC64(file)
	}
	if capabilityMode {
		code |= CapabilityMode
	}
	return code, err
}

// hasC64 looks for the mapping symbol $c. A stripped file has none, but there the
// addresses of C64 functions are odd.
func hasC64(file *elfobj.File) (bool, error) {
	table := file.SectionOfType(elf.SHT_SYMTAB)
	if table == nil {
		symbols, err := file.Symbols(elf.SHT_DYNSYM)
		return file.Entry&1 != 0 || slices.ContainsFunc(symbols, func(s elfobj.Symbol) bool {
			return (s.Type() == elf.STT_FUNC || s.Type() == elf.STT_GNU_IFUNC) && s.Value&1 != 0
		}), err
	}
	// Every object of every AArch64 link comes here, so first search the raw names.
	if int(table.Link) < len(file.Sections) {
		if names, err := file.Bytes(&file.Sections[table.Link]); err != nil || !bytes.Contains(names, []byte("$c")) {
			return false, err
		}
	}
	symbols, err := file.Symbols(elf.SHT_SYMTAB)
	return slices.ContainsFunc(symbols, func(s elfobj.Symbol) bool {
		return s.Bind() == elf.STB_LOCAL && (s.Name == "$c" || strings.HasPrefix(s.Name, "$c."))
	}), err
}
