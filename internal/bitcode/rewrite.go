package bitcode

// An array's length is part of its type, so new contents take a new type, which
// goes last and leaves the others their numbers. The variable and its constant
// switch to that type; their users see only a pointer. The functions then lie
// elsewhere, so the two kinds of record that give their places follow. The
// module's hash stays, as ThinLTO derives symbols' names from it.

import (
	"encoding/binary"
	"slices"
)

// rewriter copies a module, with some of its arrays replaced.
type rewriter struct {
	*cursor
	out    bitWriter
	arrays []Placed

	nextValue uint64 // the number of the next constant
	oldTypes  uint64 // their count; arrays[i] gets type oldTypes+i
	shift     uint64 // of what follows the constants, in words and modulo 2^64
}

func rewriteModule(block topBlock, globals int, arrays []Placed) ([]byte, error) {
	const (
		blockValueSymbols   = 14
		moduleSymbolsOffset = 13
	)
	c, err := block.open()
	if err != nil {
		return nil, err
	}
	w := rewriter{cursor: c, arrays: arrays, nextValue: uint64(globals)}
	var symbolsOffset, symbolsOffsetEnd uint64
	w.copyEntries(func(r *record) bool {
		switch {
		case !r.isBlock && r.code == moduleVariable:
			return w.variable(r)
		case !r.isBlock && r.code == moduleSymbolsOffset: // it ends in a field of 32 bits
			symbolsOffset, symbolsOffsetEnd = r.op(0), w.out.at+w.at-r.start
			return false
		case !r.isBlock:
			return false
		case r.code == blockInfo:
			w.copyBlock(r)
			w.enter(w.readBlockInfo)
		case r.code == blockTypes:
			w.editBlock(r, w.copyTypes)
		case r.code == blockConstants:
			end := r.end
			w.editBlock(r, w.copyConstants)
			w.shift = w.out.at/32 - end/32
		case r.code == blockValueSymbols:
			w.editBlock(r, func() { w.copyEntries(w.functionPlace) })
		default:
			w.copyBlock(r)
		}
		return true
	})
	w.endBlock()
	if symbolsOffsetEnd >= 32 && w.err == nil {
		w.out.patch(symbolsOffsetEnd-32, uint32(symbolsOffset+w.shift))
	}
	return w.out.data, w.err
}

// copyEntries copies the current block up to its end. It offers each record and
// nested block to edit, which reports whether it wrote something in its place.
func (w *rewriter) copyEntries(edit func(*record) bool) {
	copied := w.at
	for r := range w.entries() {
		w.copyBits(copied, r.start) // abbreviations that were defined on the way
		if copied = w.at; r.isBlock {
			copied = r.end
		}
		switch {
		case edit(r):
		case r.isBlock:
			w.copyBlock(r)
		case r.blob != nil && w.id != blockConstants:
			w.refuse("has a blob inside its module") // it would lose its alignment
		default:
			w.copyBits(r.start, copied)
		}
	}
	w.copyBits(copied, w.record.start)
}

func (w *rewriter) copyBits(from, to uint64) {
	if w.err != nil {
		return
	}
	for in := (bits{data: w.data, at: from}); in.at < to; {
		width := uint(min(to-in.at, maxWidth))
		w.out.fixed(in.fixed(width), width)
	}
}

func (w *rewriter) refuse(reason string) {
	if w.err == nil {
		w.err = cannotRewrite(w.source.Name(), reason)
	}
}

// nest writes the header of a block, and then lets body write the rest.
func (w *rewriter) nest(r *record, body func()) {
	w.out.fixed(enterBlock, w.width)
	w.out.vbr(r.code, 8)
	w.out.vbr(uint64(r.width), 4)
	w.out.alignToWord()
	w.out.fixed(0, 32)
	start := w.out.at
	body()
	w.out.patch(start-32, uint32((w.out.at-start)/32))
}

func (w *rewriter) copyBlock(r *record) { w.nest(r, func() { w.copyBits(w.at, r.end) }) }

func (w *rewriter) editBlock(r *record, copyEntries func()) {
	w.nest(r, func() {
		w.enter(func() {
			copyEntries()
			w.endBlock()
		})
	})
}

func (w *rewriter) endBlock() {
	w.out.fixed(endBlock, w.width)
	w.out.alignToWord()
}

func (w *rewriter) write(code uint64, ops ...uint64) {
	w.out.fixed(unabbreviated, w.width)
	for _, field := range append([]uint64{code, uint64(len(ops))}, ops...) {
		w.out.vbr(field, 6)
	}
}

func (w *rewriter) arrayOf(value uint64) int {
	return slices.IndexFunc(w.arrays, func(a Placed) bool { return a.value == value })
}

func (w *rewriter) copyTypes() {
	var byteType uint64
	w.copyEntries(func(r *record) bool {
		switch {
		case r.isBlock || r.code == typeStructName:
			return false
		case r.code == typeCount:
			w.write(typeCount, r.op(0)+uint64(len(w.arrays)))
			return true
		case r.code == typeTypedPointer:
			w.refuse("has typed pointers, as LLVM 14 writes")
		case r.code == typeInteger && r.op(0) == 8:
			byteType = w.oldTypes
		}
		w.oldTypes++
		return false
	})
	for _, array := range w.arrays {
		w.write(typeArray, uint64(len(array.Bytes)), byteType)
	}
}

func (w *rewriter) variable(r *record) bool {
	const opType, opInitializer = 2, 4
	i := w.arrayOf(r.op(opInitializer) - 1)
	if i >= 0 {
		r.ops[opType] = w.oldTypes + uint64(i)
		w.write(moduleVariable, r.ops...)
	}
	return i >= 0
}

func (w *rewriter) copyConstants() {
	var currentType uint64
	w.copyEntries(func(r *record) bool {
		if r.isBlock {
			return false
		}
		if r.code == constantSetType {
			currentType = r.op(0)
			return false
		}
		i := w.arrayOf(w.nextValue)
		if w.nextValue++; i < 0 {
			return false
		}
		w.write(constantSetType, w.oldTypes+uint64(i))
		w.writeString(r, w.arrays[i].Bytes)
		w.write(constantSetType, currentType)
		return true
	})
}

func (w *rewriter) writeString(old *record, contents []byte) {
	switch {
	case len(contents) == 0:
		w.write(constantNull)
	case old.blob == nil:
		w.refuse("does not store its device code as bytes")
	default:
		w.copyBits(old.start, old.start+uint64(w.width)) // the abbreviation for an array of 8-bit fields
		w.out.vbr(uint64(len(contents)), 6)
		for _, b := range contents {
			w.out.fixed(uint64(b), 8)
		}
	}
}

func (w *rewriter) functionPlace(r *record) bool {
	const codeFunction = 3 // its value number, and its block's offset in words
	if r.isBlock || r.code != codeFunction || len(r.ops) < 2 {
		return false
	}
	r.ops[1] += w.shift
	w.write(codeFunction, r.ops...)
	return true
}

// bitWriter is the inverse of bits.
type bitWriter struct {
	data []byte
	at   uint64 // in bits
}

func (b *bitWriter) fixed(value uint64, width uint) {
	start := b.at / 8
	if used := b.at % 8; used > 0 {
		value = value<<used | uint64(b.data[start])
	}
	b.at += uint64(width)
	b.data = binary.LittleEndian.AppendUint64(b.data[:start], value)[:(b.at+7)/8]
}

func (b *bitWriter) vbr(value uint64, width uint) {
	more := uint64(1) << (width - 1)
	for ; value >= more; value >>= width - 1 {
		b.fixed(value&(more-1)|more, width)
	}
	b.fixed(value, width)
}

func (b *bitWriter) alignToWord() { b.fixed(0, uint(-b.at%32)) }

// patch overwrites the 32 bits at a place that has been written.
func (b *bitWriter) patch(at uint64, value uint32) {
	for i := range uint64(32) {
		place, bit := &b.data[(at+i)/8], (at+i)%8
		*place = *place&^(1<<bit) | byte(value>>i&1)<<bit
	}
}
