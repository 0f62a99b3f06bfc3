package bitcode

import (
	"math"
	"strings"
)

// Codes of the records in a constants block.
const (
	constantSetType   = 1
	constantNull      = 2
	constantInteger   = 4
	constantAggregate = 7
	constantString    = 8
	constantInlineAsm = 30
)

// constant is a value of a module's or a function's constants block.
type constant struct {
	bytes []byte // of a string

	// The rest is filled in at depth Code.
	digest    Digest
	operands  []uint64 // value numbers, which may lie ahead
	integer   int64
	isInteger bool
	isAsm     bool
	settled   bool // digest covers the operands
	seenBy    *Definition
}

// constantLayout spells a record's operands in the letters of instructionLayout.
func constantLayout(code uint64) (layout string, known bool) {
	switch code {
	case constantNull, 3, constantInteger, 5, 6, constantString, 9, 22, 26: // also undef, other numbers, data, poison
		return "", true
	case constantAggregate:
		return "*a", true
	case 10: // binary operator
		return "naa", true
	case 11: // cast
		return "nta", true
	case 12, 20: // getelementptr, up to LLVM 18
		return "t*ta", true
	case 24, 32: // getelementptr with flags
		return "tn*ta", true
	case 31: // getelementptr with a range
		return "tnnnn*ta", true
	case 17: // comparison
		return "taa", true
	case constantInlineAsm:
		return "t", true
	}
	return "", false
}

func (m *moduleReader) readConstants() {
	var t irType
	for r := range m.records() {
		if r.code == constantSetType {
			t = m.irType(r.op(0))
			continue
		}
		c := constant{bytes: r.blob}
		if r.code == constantString && r.blob == nil {
			c.bytes = []byte(text(r.ops))
		}
		if m.depth == Code {
			c.digest = t.digest.with(r.code).withText(string(r.blob))
			if t.code == typeInteger && (r.code == constantNull || r.code == constantInteger) {
				c.integer, c.isInteger = signed(r.op(0)), true
			}
			m.decodeConstant(&c, r)
		}
		m.constants = append(m.constants, c)
	}
}

func (m *moduleReader) decodeConstant(c *constant, r *record) {
	spelling, known := constantLayout(r.code)
	if !known {
		m.notUnderstood("a constant of kind %d", r.code)
	}
	if c.isAsm = r.code == constantInlineAsm; c.isAsm {
		assembly := text(r.ops)
		if m.noteIncludes(assembly); strings.Contains(assembly, ".macro") {
			m.notUnderstood("an assembler macro, which any later function may use")
		}
	}
	letters := layout{spelling: spelling}
	for _, op := range r.ops {
		switch letters.next() {
		case 'a':
			c.operands = append(c.operands, op)
		case 't':
			c.digest = c.digest.with(uint64(m.irType(op).digest))
		default:
			c.digest = c.digest.with(op)
		}
	}
}

// constant returns the constant with a value number; nil for any other value.
func (m *Module) constant(value uint64) *constant {
	if i := value - uint64(len(m.Globals)); i < uint64(len(m.constants)) {
		return &m.constants[i]
	}
	return nil
}

// initialBytes returns the initializer of a variable that is an array of bytes.
func (m *Module) initialBytes(global *Global) []byte {
	if c := m.constant(global.initializer - 1); c != nil {
		return c.bytes
	}
	return nil
}

// signed decodes a number whose lowest bit is its sign. Minus zero is the least number.
func signed(op uint64) int64 {
	switch {
	case op&1 == 0:
		return int64(op >> 1)
	case op == 1:
		return math.MinInt64
	}
	return -int64(op >> 1)
}

// origin describes a global or a constant.
func (m *Module) origin(value uint64) Origin {
	origin := Origin{IsConstant: true}
	if c := m.constant(value); c != nil {
		origin.Integer, origin.IsInteger = c.integer, c.isInteger
	}
	const maxSteps = 4 // casts and offsets
	for range maxSteps {
		if value < uint64(len(m.Globals)) {
			origin.Space = m.Globals[value].AddressSpace
		}
		c := m.constant(value)
		if c == nil || len(c.operands) == 0 {
			break
		}
		value = c.operands[0]
	}
	return origin
}

// maxNesting is far deeper than any initializer that a compiler writes.
const maxNesting = 1000

// mention notes that a definition takes the value of a global or a constant,
// and so the address of every global within it. It returns the value's digest.
func (m *moduleReader) mention(by *Definition, value uint64, nesting int) Digest {
	if value < uint64(len(m.Globals)) {
		m.use(by, value).TakesAddress = true
		return m.Globals[value].nameDigest
	}
	c := m.constant(value)
	if c == nil || nesting > maxNesting {
		m.notUnderstood("a constant that is missing or nested too deeply")
		return 0
	}
	if c.seenBy == by {
		return c.digest
	}
	c.seenBy = by
	digest := c.digest
	for _, operand := range c.operands {
		digest = digest.with(uint64(m.mention(by, operand, nesting+1)))
	}
	if !c.settled {
		c.digest, c.settled = digest, true
	}
	return c.digest
}
