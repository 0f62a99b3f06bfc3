package bitcode

import (
	"iter"
	"slices"
)

// Abbreviation IDs that every block has. The file's own follow them.
const (
	endBlock = iota
	enterBlock
	defineAbbreviation
	unabbreviated
	firstAbbreviation
)

// encoding is how an abbreviation stores one operand.
type encoding uint8

const (
	encodingLiteral encoding = iota
	encodingFixed
	encodingVBR
	encodingArray // of the operand that follows
	encodingChar6
	encodingBlob
)

type operand struct {
	encoding encoding
	value    uint64 // of a literal; the width of a fixed or VBR field
}

type abbreviation []operand

// maxAbbreviation bounds the work that one abbreviated record can cause, since
// literals take no room in it. LLVM's longest has under 30 operands.
const maxAbbreviation = 128

// record is a record or a nested block. It is valid until the next one is read.
type record struct {
	code uint64 // of a record; the ID of a block
	ops  []uint64
	blob []byte

	start   uint64 // in bits, as end is
	isBlock bool
	width   uint
	end     uint64
}

// op returns an operand. Writers leave out those at the end that are zero.
func (r *record) op(i int) uint64 {
	if i < len(r.ops) {
		return r.ops[i]
	}
	return 0
}

// cursor walks the records of a block, and the blocks within it on request.
type cursor struct {
	bits
	scope
	inherited map[uint64][]abbreviation // by block ID, from BLOCKINFO
	record    record
}

// scope is the state of the innermost block.
type scope struct {
	id            uint64
	width         uint
	abbreviations []abbreviation
}

func (b topBlock) open() (*cursor, error) {
	data, err := b.body.Bytes()
	if err != nil {
		return nil, err
	}
	return &cursor{bits: bits{source: b.body, data: data}, scope: scope{id: b.id, width: b.width}}, nil
}

// entries yields the records and nested blocks of the current block. A nested
// block is skipped unless the loop's body calls enter. Check c.err afterwards.
func (c *cursor) entries() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for c.advance() {
			isBlock, end := c.record.isBlock, c.record.end
			if !yield(&c.record) {
				return
			}
			if isBlock && c.err == nil {
				c.at = end
			}
		}
	}
}

// records is entries without the nested blocks.
func (c *cursor) records() iter.Seq[*record] {
	return func(yield func(*record) bool) {
		for r := range c.entries() {
			if !r.isBlock && !yield(r) {
				return
			}
		}
	}
}

// enter runs read within the nested block that entries has just yielded.
func (c *cursor) enter(read func()) {
	outer, data := c.scope, c.data
	c.scope = scope{id: c.record.code, width: c.record.width, abbreviations: slices.Clip(c.inherited[c.record.code])}
	c.data = data[:c.record.end/8]
	read()
	c.scope, c.data = outer, data
}

// advance reads up to the next record or block, and reports whether there is one.
func (c *cursor) advance() bool {
	r := &c.record
	for c.err == nil {
		r.ops, r.blob, r.isBlock, r.start = r.ops[:0], nil, false, c.at
		switch id := c.fixed(c.width); id {
		case endBlock:
			return false
		case enterBlock:
			c.readBlockHeader()
		case defineAbbreviation:
			c.abbreviations = append(c.abbreviations, c.readAbbreviation())
			continue
		case unabbreviated:
			r.code = c.vbr(6)
			for range c.count(6) {
				r.ops = append(r.ops, c.vbr(6))
			}
		default:
			if id-firstAbbreviation >= uint64(len(c.abbreviations)) {
				c.fail("bitcode abbreviation %d is not defined", id)
				return false
			}
			c.readAbbreviated(c.abbreviations[id-firstAbbreviation])
		}
		return c.err == nil
	}
	return false
}

func (c *cursor) readBlockHeader() {
	r := &c.record
	r.isBlock, r.code = true, c.vbr(8)
	width := c.vbr(4)
	c.alignToWord()
	size := 32 * c.fixed(32)
	if width < 2 || width > maxWidth || size > c.left() {
		c.fail("bitcode block %d does not fit in the block around it", r.code)
	}
	r.width, r.end = uint(width), c.at+size
}

func (c *cursor) readAbbreviation() abbreviation {
	n := c.vbr(5)
	if n == 0 || n > maxAbbreviation {
		c.fail("bitcode abbreviation has %d operands", n)
		return nil
	}
	ops := make(abbreviation, n)
	for i := range ops {
		if c.fixed(1) == 1 {
			ops[i] = operand{encodingLiteral, c.vbr(8)}
			continue
		}
		op := operand{encoding: encoding(c.fixed(3))}
		valid := false
		switch op.encoding {
		case encodingFixed, encodingVBR:
			op.value = c.vbr(5)
			valid = op.value <= maxWidth && op != operand{encodingVBR, 1}
			if op.value == 0 {
				op.encoding = encodingLiteral
			}
		case encodingChar6:
			valid = true
		case encodingArray:
			valid = i > 0 && i == len(ops)-2
		case encodingBlob:
			valid = i > 0 && i == len(ops)-1 && ops[i-1].encoding != encodingArray
		}
		if !valid {
			c.fail("bitcode abbreviation is malformed")
		}
		ops[i] = op
	}
	return ops
}

func (c *cursor) readAbbreviated(ops abbreviation) {
	r := &c.record
	r.code = c.scalar(ops[0])
	for i := 1; i < len(ops); i++ {
		switch ops[i].encoding {
		case encodingBlob:
			r.blob = c.aligned(c.vbr(6))
		case encodingArray:
			c.readArray(ops[i+1])
			return
		default:
			r.ops = append(r.ops, c.scalar(ops[i]))
		}
	}
}

func (c *cursor) readArray(element operand) {
	r := &c.record
	// A string constant may be a whole device image, too large to hold as operands.
	if c.id == blockConstants && r.code == constantString && element == (operand{encodingFixed, 8}) {
		r.blob = c.unaligned(c.count(8))
		return
	}
	count := c.count(1)
	if count > 0 && element.encoding == encodingLiteral { // it would take no room, and LLVM refuses it too
		c.fail("bitcode array has a literal for its element")
		return
	}
	for range count {
		r.ops = append(r.ops, c.scalar(element))
	}
}

func (c *cursor) scalar(op operand) uint64 {
	const char6 = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._"
	switch op.encoding {
	case encodingFixed:
		return c.fixed(uint(op.value))
	case encodingVBR:
		return c.vbr(uint(op.value))
	case encodingChar6:
		return uint64(char6[c.fixed(6)])
	default:
		return op.value
	}
}

// readBlockInfo reads the abbreviations that later blocks start with. Each
// belongs to the block that the last record before it names.
func (c *cursor) readBlockInfo() {
	const codeSetBlock = 1
	c.inherited = map[uint64][]abbreviation{}
	var target uint64
	hand := func() {
		c.inherited[target] = append(c.inherited[target], c.abbreviations...)
		c.abbreviations = nil
	}
	for r := range c.records() {
		if r.code == codeSetBlock {
			hand()
			target = r.op(0)
		}
	}
	hand()
}
