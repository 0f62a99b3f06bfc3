package bitcode

import (
	"encoding/binary"

	"fatlink/internal/span"
)

// bits reads fields of any width, lowest bit first. The first fault sticks, and
// every later field reads as zero, so callers check once after a whole record.
type bits struct {
	source span.Span
	data   []byte
	at     uint64 // in bits
	err    error
}

func (b *bits) fail(format string, args ...any) {
	if b.err == nil {
		b.err = b.source.Damaged(int64(b.at/8), format, args...)
	}
	b.at = 8 * uint64(len(b.data))
}

func (b *bits) left() uint64 { return 8*uint64(len(b.data)) - b.at }

// maxWidth is the widest field that the format allows.
const maxWidth = 32

func (b *bits) fixed(width uint) uint64 {
	if rest := b.data[b.at/8:]; len(rest) >= 8 {
		value := binary.LittleEndian.Uint64(rest) >> (b.at % 8) & (1<<width - 1)
		b.at += uint64(width)
		return value
	}
	return b.fixedNearEnd(width)
}

func (b *bits) fixedNearEnd(width uint) uint64 {
	if uint64(width) > b.left() {
		b.fail("bitcode block ends inside a record")
		return 0
	}
	var word [8]byte
	copy(word[:], b.data[b.at/8:])
	value := binary.LittleEndian.Uint64(word[:]) >> (b.at % 8) & (1<<width - 1)
	b.at += uint64(width)
	return value
}

// vbr reads a number in chunks, each of whose top bit says that another follows.
func (b *bits) vbr(width uint) uint64 {
	more := uint64(1) << (width - 1)
	var value uint64
	for shift := uint(0); shift < 64; shift += width - 1 {
		chunk := b.fixed(width)
		value |= chunk &^ more << shift
		if chunk&more == 0 {
			return value
		}
	}
	b.fail("bitcode number is wider than 64 bits")
	return 0
}

// count reads how many items follow, each of at least width bits.
func (b *bits) count(width uint) uint64 {
	n := b.vbr(6)
	if n > b.left()/uint64(width) {
		b.fail("bitcode record of %d items runs past the end of its block", n)
		return 0
	}
	return n
}

func (b *bits) alignToWord() { b.at += min(-b.at%32, b.left()) }

// aligned returns n bytes that start and end on word boundaries.
func (b *bits) aligned(n uint64) []byte {
	b.alignToWord()
	if n > b.left()/8 {
		b.fail("%d bytes of bitcode run past the end of their block", n)
		return nil
	}
	data := b.data[b.at/8:][:n:n]
	b.at += 8 * n
	b.alignToWord()
	return data
}

// unaligned returns a copy of n bytes that start at any bit. They must be there.
func (b *bits) unaligned(n uint64) []byte {
	data := make([]byte, n)
	rest := data
	for ; len(rest) >= 4; rest = rest[4:] {
		binary.LittleEndian.PutUint32(rest, uint32(b.fixed(32)))
	}
	for i := range rest {
		rest[i] = byte(b.fixed(8))
	}
	return data
}

// text makes a string of operands that hold a character each.
func text(ops []uint64) string {
	chars := make([]byte, len(ops))
	for i, op := range ops {
		chars[i] = byte(op)
	}
	return string(chars)
}
