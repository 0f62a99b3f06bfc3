package register

import (
	"debug/elf"

	"fatlink/internal/elfobj"
	"fatlink/internal/span"
)

const pointerSize = 8

// record is the contents of a section of numbers and pointers.
type record struct {
	order       elfobj.ByteOrder
	pointerType uint32
	bytes       []byte
	relocations []elfobj.Relocation
}

func (b *builder) newRecord(size int64) *record {
	return &record{order: b.Header.Order, pointerType: b.machine.abi().pointer, bytes: make([]byte, size)}
}

func (r *record) put(at field, value uint64) {
	switch to := r.bytes[at.offset:]; at.size {
	case 2:
		r.order.PutUint16(to, uint16(value))
	case 4:
		r.order.PutUint32(to, uint32(value))
	default:
		r.order.PutUint64(to, value)
	}
}

func (r *record) point(offset int64, to symbol, addend int64) {
	r.relocations = append(r.relocations, elfobj.Relocation{Offset: uint64(offset), Symbol: uint32(to), Type: r.pointerType, Addend: addend})
}

// addRecord adds a writable section, and returns a symbol for all of it.
func (b *builder) addRecord(sectionName, symbolName string, r *record) symbol {
	section := b.AddSection(elfobj.NewSection{
		Name: sectionName, Type: elf.SHT_PROGBITS, Flags: elf.SHF_ALLOC | elf.SHF_WRITE, Align: pointerSize, Contents: span.Of(r.bytes),
	})
	b.Relocate(section, r.relocations...)
	return b.define(symbolName, section, int64(len(r.bytes)))
}

// largeImages is the size from which images must not lie between a program's
// code and its data, which 32-bit offsets connect. It leaves the program as much again.
const largeImages = 1 << 30

// sectionLarge is SHF_X86_64_LARGE.
const sectionLarge elf.SectionFlag = 0x10000000

// addImages adds the read-only section that holds the images.
func (b *builder) addImages(s elfobj.NewSection) uint32 {
	s.Flags = elf.SHF_ALLOC
	switch {
	case s.Contents.Size()+b.OtherImageBytes < largeImages:
	case b.Header.Machine == elf.EM_X86_64:
		// lld goes by the flag, and GNU ld by the name.
		s.Name, s.Type, s.Flags = ".lrodata"+s.Name, elf.SHT_PROGBITS, s.Flags|sectionLarge
	default:
		// AArch64 has no large sections, but its code reaches data 4 GiB away. Only
		// the unwind tables must stay near, and writable sections follow those.
		s.Flags |= elf.SHF_WRITE
	}
	return b.AddSection(s)
}
