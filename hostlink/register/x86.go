package register

import (
	"debug/elf"
	"encoding/binary"

	"fatlink/internal/elfobj"
)

// x86 encodes for x86-64. Functions start with endbr64 for IBT, and return only
// to their callers, which is all that a shadow stack asks.
type x86 struct{ *text }

const (
	rax register = 0
	rcx register = 1
	rdx register = 2
	rbx register = 3
	rsi register = 6
	rdi register = 7
	r8  register = 8
	r9  register = 9
)

func (x86) abi() abi {
	const dwarfRBX, dwarfRBP, dwarfRSP, dwarfReturn = 3, 6, 7, 16
	return abi{
		arguments: []register{rdi, rsi, rdx, rcx, r8, r9}, cursor: rbx,
		pointer: uint32(elf.R_X86_64_64), relative32: uint32(elf.R_X86_64_PC32),
		featureProperty: elfobj.PropertyX86Features, features: elfobj.FeatureIBT | elfobj.FeatureSHSTK,
		frame: frameRules{
			factors: []byte{1, 0x78 /* -8 */, dwarfReturn},
			atCall:  []byte{cfaDefine, dwarfRSP, 8, cfaSaved | dwarfReturn, 1},
			enter: []byte{
				cfaAdvance | 5, cfaSetOffset, 16, cfaSaved | dwarfRBP, 2,
				cfaAdvance | 3, cfaSetRegister, dwarfRBP,
				cfaAdvance | 1, cfaSaved | dwarfRBX, 3,
			},
		},
	}
}

func (m x86) emit(code ...byte) { m.bytes = append(m.bytes, code...) }

func (m x86) enter() {
	m.emit(0xf3, 0x0f, 0x1e, 0xfa) // endbr64
	m.emit(0x55)                   // push %rbp
	m.emit(0x48, 0x89, 0xe5)       // mov %rsp, %rbp
	m.emit(0x53)                   // push %rbx
	m.emit(0x48, 0x83, 0xec, 40)   // sub $40, %rsp
}

func (m x86) leave() {
	m.emit(0x48, 0x8b, 0x5d, 0xf8) // mov -8(%rbp), %rbx
	m.emit(0xc9, 0xc3)             // leave; ret
}

// Operand sizes, as REX prefixes; addressing modes; and opcodes.
const (
	long, quad = 0x40, 0x48

	noOffset, byteOffset, direct = 0x00, 0x40, 0xc0

	opCompare, opAndByte, opStore, opLoad, opAddress, opShift, opConstant = 0x39, 0x83, 0x89, 0x8b, 0x8d, 0xc1, 0xc7
)

// instruction emits an opcode between its prefix and its ModR/M byte.
func (m x86) instruction(size, mode byte, reg, rm register, opcode ...byte) {
	m.emit(size | byte(reg>>3<<2|rm>>3))
	m.emit(opcode...)
	m.emit(mode | byte(reg&7<<3|rm&7))
}

// relative ends an instruction with the distance from its end to a symbol.
func (m x86) relative(relocationType elf.R_X86_64, to address) {
	m.relocate(uint32(relocationType), to.symbol, to.addend-4)
	m.emit(0, 0, 0, 0)
}

func (m x86) atSymbol(opcode byte, reg register, at address) {
	const rip = 5
	m.instruction(quad, noOffset, reg, rip, opcode)
	m.relative(elf.R_X86_64_PC32, at)
}

func (m x86) atCursor(size byte, reg register, offset int64, opcode ...byte) {
	m.instruction(size, byteOffset, reg, rbx, opcode...)
	m.emit(byte(offset))
}

func (m x86) load(to register, value operand) {
	switch v := value.(type) {
	case constant:
		m.instruction(quad, direct, 0, to, opConstant)
		m.bytes = binary.LittleEndian.AppendUint32(m.bytes, uint32(v))
	case address:
		m.atSymbol(opAddress, to, v)
	case variable:
		m.atSymbol(opLoad, to, address{symbol: symbol(v)})
	case fromCursor:
		m.atCursor(quad, to, int64(v), opAddress)
	case field:
		switch v.size {
		case 2:
			m.atCursor(long, to, v.offset, 0x0f, 0xb7) // movzwl
		case 4:
			m.atCursor(long, to, v.offset, opLoad)
		default:
			m.atCursor(quad, to, v.offset, opLoad)
		}
	case bits:
		const shiftRight, and = 5, 4 // these opcodes continue in the place of a register
		m.load(to, v.field)
		m.instruction(long, direct, shiftRight, to, opShift)
		m.emit(v.first)
		m.instruction(long, direct, and, to, opAndByte)
		m.emit(1<<v.count - 1)
	}
}

func (m x86) storeArgument(slot int, from register) {
	const indexed, rspAlone = 4, 0x24
	m.instruction(quad, byteOffset, from, indexed, opStore)
	m.emit(rspAlone, byte(pointerSize*slot))
}

func (m x86) storeResult(to symbol) { m.atSymbol(opStore, rax, address{symbol: to}) }

func (m x86) call(function symbol) {
	m.emit(0xe8)
	m.relative(elf.R_X86_64_PLT32, address{symbol: function})
}

func (m x86) jumpIf(a register, c condition, b register) int {
	m.instruction(quad, direct, b, a, opCompare)
	if c == equals {
		m.emit(0x0f, 0x84, 0, 0, 0, 0) // je
	} else {
		m.emit(0x0f, 0x85, 0, 0, 0, 0) // jne
	}
	return len(m.bytes) - 4
}

func (m x86) aim(jump, target int) {
	binary.LittleEndian.PutUint32(m.bytes[jump:], uint32(target-(jump+4)))
}
