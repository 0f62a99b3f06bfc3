package register

import (
	"debug/elf"
	"slices"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

// Call frame instructions (DWARF 5, 6.4.2). The first two hold an operand in
// their low six bits.
const (
	cfaAdvance      = 0x40
	cfaSaved        = 0x80
	cfaDefine       = 0x0c
	cfaSetRegister  = 0x0d
	cfaSetOffset    = 0x0e
	cfaReturnSigned = 0x2d // DW_CFA_AARCH64_negate_ra_state
)

// addUnwindTable describes the functions' frames, so that a debugger or an
// exception can pass from the runtime through them. The first function's symbol
// marks the start of their section.
func (b *builder) addUnwindTable(first symbol) {
	const version, pcRelativeInt32 = 1, 0x1b
	order, abi := b.Header.Order, b.machine.abi()
	var table text
	addEntry := func(id uint32, body []byte) {
		size := elfobj.AlignUp(uint64(8+len(body)), pointerSize)
		table.bytes = order.AppendUint32(order.AppendUint32(table.bytes, uint32(size-4)), id)
		table.bytes = append(append(table.bytes, body...), make([]byte, int(size)-8-len(body))...)
	}
	addEntry(0, slices.Concat([]byte{version, 'z', 'R', 0}, abi.frame.factors, []byte{1, pcRelativeInt32}, abi.frame.atCall))
	for _, f := range b.functions {
		at := uint64(len(table.bytes))
		table.relocations = append(table.relocations, elfobj.Relocation{
			Offset: at + 8, Symbol: uint32(first), Type: abi.relative32, Addend: int64(f.start),
		})
		extent := order.AppendUint32(make([]byte, 4), uint32(f.size))
		addEntry(uint32(at+4), slices.Concat(extent, []byte{0}, abi.frame.enter))
	}
	b.Relocate(b.AddSection(elfobj.NewSection{
		Name: ".eh_frame", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC, Align: pointerSize, Contents: span.Of(table.bytes),
	}), table.relocations...)
}

// frameRules is a machine's call frame information.
type frameRules struct {
	factors []byte // for code and data offsets, then the return address's register
	atCall  []byte // the state in which a function is entered
	enter   []byte // the steps of machine.enter
}
