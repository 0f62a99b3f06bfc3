package register

import (
	"debug/elf"
	"encoding/binary"
	mathbits "math/bits"

	"fatlink/internal/elfobj"
)

// aarch64 encodes for AArch64. Functions start with a BTI landing pad, sign
// their return addresses, and return only to their callers, as GCS asks. All of
// that is hint instructions, which older processors skip.
type aarch64 struct{ *text }

const (
	x0  register = 0
	x1  register = 1
	x19 register = 19
	x29 register = 29
	x30 register = 30
	sp  register = 31
)

func (aarch64) abi() abi {
	return abi{
		arguments: []register{0, 1, 2, 3, 4, 5, 6, 7}, cursor: x19,
		pointer: uint32(elf.R_AARCH64_ABS64), relative32: uint32(elf.R_AARCH64_PREL32),
		featureProperty: elfobj.PropertyAArch64Features, features: elfobj.FeatureBTI | elfobj.FeaturePAC | elfobj.FeatureGCS,
		mappingSymbol: "$x",
		frame: frameRules{
			factors: []byte{4, 0x78 /* -8 */, byte(x30)},
			atCall:  []byte{cfaDefine, byte(sp), 0},
			enter: []byte{
				cfaAdvance | 2, cfaReturnSigned,
				cfaAdvance | 1, cfaSetOffset, 48,
				cfaAdvance | 1, cfaSaved | byte(x29), 4, cfaSaved | byte(x30), 3,
				cfaAdvance | 1, cfaSaved | byte(x19), 2,
			},
		},
	}
}

// emit appends an instruction, which is little-endian whatever the data is.
func (m aarch64) emit(instruction uint32) {
	m.bytes = binary.LittleEndian.AppendUint32(m.bytes, instruction)
}

func (m aarch64) enter() {
	m.emit(0xd503245f) // bti c
	m.emit(0xd503233f) // paciasp
	m.emit(0xd100c3ff) // sub sp, sp, #48
	m.emit(0xa9017bfd) // stp x29, x30, [sp, #16]
	m.emit(0xf90013f3) // str x19, [sp, #32]
	m.emit(0x910043fd) // add x29, sp, #16
}

func (m aarch64) leave() {
	m.emit(0xf94013f3) // ldr x19, [sp, #32]
	m.emit(0xa9417bfd) // ldp x29, x30, [sp, #16]
	m.emit(0x9100c3ff) // add sp, sp, #48
	m.emit(0xd50323bf) // autiasp
	m.emit(0xd65f03c0) // ret
}

// Instructions with their operands left zero.
const (
	insAdd, insADRP, insMOVZ, insMOVN = 0x91000000, 0x90000000, 0xd2800000, 0x92800000
	insLoad, insStore, insUBFM        = 0x39400000, 0x39000000, 0xd3400000
	insBL, insCompare, insBEQ, insBNE = 0x94000000, 0xeb00001f, 0x54000000, 0x54000001
)

// withImmediate emits the common form: a 12-bit immediate and two registers.
func (m aarch64) withImmediate(instruction uint32, target, source register, immediate int64) {
	m.emit(instruction | uint32(immediate)<<10 | uint32(source)<<5 | uint32(target))
}

// transfer loads or stores a field. Its offset counts in units of its size.
func (m aarch64) transfer(instruction uint32, value, base register, at field) {
	m.withImmediate(instruction|uint32(mathbits.TrailingZeros64(uint64(at.size)))<<30, value, base, at.offset/at.size)
}

func (m aarch64) load(to register, value operand) {
	switch v := value.(type) {
	case constant:
		if v < 0 {
			m.emit(insMOVN | uint32(^v)<<5 | uint32(to))
		} else {
			m.emit(insMOVZ | uint32(v)<<5 | uint32(to))
		}
	case address:
		m.relocate(uint32(elf.R_AARCH64_ADR_PREL_PG_HI21), v.symbol, v.addend)
		m.emit(insADRP | uint32(to))
		m.relocate(uint32(elf.R_AARCH64_ADD_ABS_LO12_NC), v.symbol, v.addend)
		m.withImmediate(insAdd, to, to, 0)
	case variable:
		m.load(to, address{symbol: symbol(v)})
		m.transfer(insLoad, to, to, field{0, pointerSize})
	case fromCursor:
		m.withImmediate(insAdd, to, x19, int64(v))
	case field:
		m.transfer(insLoad, to, x19, v)
	case bits:
		m.load(to, v.field)
		m.withImmediate(insUBFM, to, to, int64(v.first)<<6|int64(v.first+v.count-1))
	}
}

func (m aarch64) storeArgument(slot int, from register) {
	m.transfer(insStore, from, sp, field{int64(slot) * pointerSize, pointerSize})
}

func (m aarch64) storeResult(to symbol) {
	m.load(x1, address{symbol: to})
	m.transfer(insStore, x0, x1, field{0, pointerSize})
}

func (m aarch64) call(function symbol) {
	m.relocate(uint32(elf.R_AARCH64_CALL26), function, 0)
	m.emit(insBL)
}

func (m aarch64) jumpIf(a register, c condition, b register) int {
	m.emit(insCompare | uint32(b)<<16 | uint32(a)<<5)
	if c == equals {
		m.emit(insBEQ)
	} else {
		m.emit(insBNE)
	}
	return len(m.bytes) - 4
}

func (m aarch64) aim(jump, target int) {
	const mask = 1<<19 - 1
	distance := uint32((target-jump)/4) & mask
	binary.LittleEndian.PutUint32(m.bytes[jump:], binary.LittleEndian.Uint32(m.bytes[jump:])|distance<<5)
}
