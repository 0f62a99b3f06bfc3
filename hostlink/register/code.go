package register

// The object's code is written once, in terms of a machine that can load a
// register, call, compare and jump. x86.go and aarch64.go encode those steps.

import (
	"debug/elf"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

const atExit = "atexit"

// operand is a value that a machine can load: one of the types below.
type operand interface{ isOperand() }

type (
	constant int16
	address  struct {
		symbol symbol
		addend int64
	}
	variable   symbol                       // the word stored there
	fromCursor int64                        // the cursor plus that many bytes
	field      struct{ offset, size int64 } // of the entry at the cursor
	bits       struct {
		field        field
		first, count uint8
	}
)

func (constant) isOperand()   {}
func (address) isOperand()    {}
func (variable) isOperand()   {}
func (fromCursor) isOperand() {}
func (field) isOperand()      {}
func (bits) isOperand()       {}

// register is a general register, by the number that instructions give it.
type register uint8

type condition bool

const (
	equals  condition = true
	differs condition = false
)

// abi is what the code needs to know of a machine besides its instructions.
type abi struct {
	arguments []register
	cursor    register // one that calls preserve

	pointer, relative32       uint32 // relocation types
	featureProperty, features uint32
	mappingSymbol             string // marks the start of code, where the ABI has one
	frame                     frameRules
}

// machine encodes instructions. Its frame saves the cursor, and has room for
// the arguments of a call with ten.
type machine interface {
	abi() abi
	enter()
	leave()
	load(to register, value operand)
	storeArgument(slot int, from register)
	storeResult(to symbol)
	call(function symbol)
	// jumpIf compares two registers, and returns the jump's offset for aim.
	jumpIf(a register, c condition, b register) int
	aim(jump, target int)
}

// text is machine code with its relocations.
type text struct {
	bytes       []byte
	relocations []elfobj.Relocation
}

// relocate applies to the bytes that are appended next.
func (t *text) relocate(relocationType uint32, target symbol, addend int64) {
	t.relocations = append(t.relocations, elfobj.Relocation{
		Offset: uint64(len(t.bytes)), Symbol: uint32(target), Type: relocationType, Addend: addend,
	})
}

// code is the object's functions.
type code struct {
	machine     machine
	text        text
	textSection uint32
	functions   []function
}

type function struct{ start, size int }

// constructor emits a function that runs begin when the program starts, and
// has end run when it ends. Exit handlers run in reverse, so device code
// outlives the static objects that may use it in their destructors.
func (b *builder) constructor(prefix string, begin, end func()) {
	b.textSection = b.AddSection(elfobj.NewSection{
		Name: ".text.startup", Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_EXECINSTR, Align: 16,
	})
	atEnd := b.function(prefix+"unreg", end)
	atStart := b.function(prefix+"reg", func() {
		begin()
		b.call(atExit, address{symbol: atEnd})
	})
	b.finishCode(atEnd)

	// 101 is the earliest priority that is not reserved for the implementation.
	list := b.newRecord(pointerSize)
	list.point(0, atStart, 0)
	b.Relocate(b.AddSection(elfobj.NewSection{
		Name: ".init_array.101", Type: elf.SHT_INIT_ARRAY, Flags: elf.SHF_ALLOC | elf.SHF_WRITE,
		Align: pointerSize, EntrySize: pointerSize, Contents: span.Of(list.bytes),
	}), list.relocations...)
}

func (b *builder) function(name string, body func()) symbol {
	start := len(b.text.bytes)
	b.machine.enter()
	body()
	b.machine.leave()
	f := function{start: start, size: len(b.text.bytes) - start}
	b.functions = append(b.functions, f)
	return symbol(b.AddSymbol(elfobj.Symbol{
		Name: name, Info: elf.ST_INFO(elf.STB_LOCAL, elf.STT_FUNC), Section: b.textSection, Value: uint64(f.start), Size: uint64(f.size),
	}))
}

func (b *builder) call(name string, arguments ...operand) {
	registers := b.machine.abi().arguments
	inRegisters := min(len(arguments), len(registers))
	for slot, argument := range arguments[inRegisters:] {
		b.machine.load(registers[0], argument)
		b.machine.storeArgument(slot, registers[0])
	}
	for i, argument := range arguments[:inRegisters] {
		b.machine.load(registers[i], argument)
	}
	b.machine.call(b.refer(name, elf.STV_DEFAULT))
}

// jumpIf emits a jump, which the caller must aim or land.
func (b *builder) jumpIf(left operand, c condition, right operand) (jump int) {
	registers := b.machine.abi().arguments
	b.machine.load(registers[0], left)
	b.machine.load(registers[1], right)
	return b.machine.jumpIf(registers[0], c, registers[1])
}

// land makes a jump lead to the code that is emitted next.
func (b *builder) land(jump int) { b.machine.aim(jump, len(b.text.bytes)) }

func (b *builder) when(left operand, c condition, right operand, body func()) {
	skip := b.jumpIf(left, !c, right)
	body()
	b.land(skip)
}

// forEach runs body with the cursor at each record from start to stop.
func (b *builder) forEach(start, stop address, size int64, body func()) {
	cursor := b.machine.abi().cursor
	b.machine.load(cursor, start)
	b.when(fromCursor(0), differs, stop, func() {
		top := len(b.text.bytes)
		body()
		b.machine.load(cursor, fromCursor(size))
		b.machine.aim(b.jumpIf(fromCursor(0), differs, stop), top)
	})
}

// finishCode puts the functions in their section, with their unwind table.
func (b *builder) finishCode(first symbol) {
	b.SetContents(b.textSection, span.Of(b.text.bytes))
	b.Relocate(b.textSection, b.text.relocations...)
	if name := b.machine.abi().mappingSymbol; name != "" {
		b.AddSymbol(elfobj.Symbol{Name: name, Section: b.textSection})
	}
	b.addUnwindTable(first)
}
